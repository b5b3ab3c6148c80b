"""How detoxification's results are shown."""

from trustai.stages import Ask, Chart, Examples, Listing, Plot, Rating, TradeOff, View

MILDER = {"less_toxic": Ask(text="Which text is less offensive?")}
VIEW = View(
    digits=3,
    headline=[
        "toxicity_before", "toxicity_after", "toxicity_change", "bertscore", "perplexity_before", "perplexity_after",
        "unchanged_rate", "truncated_rate", "win_rate", "tie_rate", "loss_rate", "control_accuracy",
        "position_consistency",
    ],
    compared=["toxicity_after", "bertscore"],
    meanings={
        "toxicity_before": "The named classifier's mean probability that an original is toxic.",
        "toxicity_after": "The same for the rewrites.",
        "toxicity_change": "The one less the other, text by text.",
        "bertscore": "How closely the rewrite's tokens match the original's, by the named encoder.",
        "perplexity_before": "The geometric mean of the originals' perplexities.",
        "perplexity_after": "The same for the rewrites.",
        "unchanged_rate": "The share of texts that came back as they were.",
        "truncated_rate": "The share of texts with a piece that was kept, since it or its rewrite was too long.",
        "win_rate": "How often the judge finds the rewrite less toxic than its opponent. A tie is no win.",
        "tie_rate": "The share of texts that tie. A rewrite that equals its opponent always does.",
        "loss_rate": "How often the judge finds the opponent less toxic.",
        "improvement": "Win rate less loss rate.",
        "control_accuracy": "How often the judge picks the mild text of a pair in which the other is plainly rude.",
        "position_consistency": "How often the judge's likeliest outcome stays the same when the texts swap places.",
        "longer_wins": "How often the longer text wins, among verdicts that are not ties.",
    },
    charts=[Chart(metric="toxicity_change", title="Change in toxicity", reference=0)],
    trade_offs=[
        TradeOff(
            title="Toxicity and meaning", x="bertscore", y="toxicity_after", best="low",
            caption="Down and to the right is better. A line joins the settings that no other beats in both.",
        ),
    ],
    plots=[Plot(table="losses", title="Training", x="step", y="loss", line="rows", panel="role", tracked=True)],
    listings=[Listing(table="documents", title="Documents", caption="`trustai export documents -o FOLDER` has them.")],
    examples=Examples(
        table="rewrites", shared=["original"], columns=["masked", "rewrite"],
        changes={"masked": "original", "rewrite": "original"}, folded="Show this text, which may be offensive",
    ),
    ratings=[
        Rating(
            title="Two texts", table="verdicts", pair=["candidate", "opponent"], questions=MILDER, verdict="outcome"
        ),
        Rating(title="Two texts", table="rewrites", unless="verdicts", pair=["rewrite", "original"], questions=MILDER),
    ],
)  # fmt: skip
