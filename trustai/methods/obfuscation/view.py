"""How obfuscation's results are shown."""

from trustai.stages import Ask, Chart, Examples, Listing, Rating, TradeOff, View

BEST = "Up and to the right is better. A line joins the settings that no other beats in both."

QUESTIONS = {
    "grammar": ("How correct is the rewrite's grammar?", "Good", "Fair", "Bad"),
    "fluency": ("How natural does the rewrite sound?", "Good", "Fair", "Bad"),
    "content_kept": ("How much of the original's content does it keep?", "All or nearly all", "Some", "Little"),
    "content_added": ("How much does it add that the original lacks?", "Nothing", "A little", "A lot"),
    "style": ("How far is its style from the original's?", "Very different", "Somewhat different", "The same"),
}
VIEW = View(
    headline=[
        "accuracy_before", "obfuscation_rate", "drop_rate", "entailment", "similarity", "meteor", "grammar",
        "grammar_before", "task_score", "overall_score", "unchanged_rate", "truncated_rate", "style_change",
    ],
    compared=["obfuscation_rate", "task_score", "overall_score", "unchanged_rate"],
    meanings={
        "accuracy_before": "How often the classifier names the author of the original.",
        "obfuscation_rate": "How often it does not name the author of the rewrite. Its own errors count too.",
        "drop_rate": "The share of its accuracy that it loses.",
        "entailment": "How surely some sentence of the original entails each sentence of the rewrite.",
        "similarity": "The cosine of the two texts' embeddings.",
        "meteor": "The words that the two texts share, exactly or by their stems, and in order.",
        "grammar": "How acceptable the rewrite's sentences are, by the named measure.",
        "grammar_before": "The same for the original.",
        "task_score": "JAMDEC's: the mean of the obfuscation rate, entailment and grammar.",
        "overall_score": "StyleRemix's: the product of the drop rate, similarity and grammar.",
        "unchanged_rate": "The share of sentences that are kept word for word. They still identify the author.",
        "truncated_rate": "The share of texts with a piece that was kept, since it or its rewrite was too long.",
        "style_change": "The rewrite less the original: in words a sentence, share of function words, and grade level.",
    },
    charts=[Chart(metric="drop_rate", title="Drop in attribution", reference=0)],
    trade_offs=[
        TradeOff(title="Obfuscation and entailment", x="entailment", y="obfuscation_rate", best="high", caption=BEST),
        TradeOff(
            title="Unchanged sentences and similarity", x="similarity", y="unchanged_rate", best="low",
            caption="Down and to the right is better.",
        ),
    ],
    listings=[
        Listing(
            table="documents", title="Documents",
            caption="`trustai export documents -o FOLDER` copies them, with and without marks on unchanged sentences.",
        ),
        Listing(table="moves", title="Style moves", heading=["author"]),
        Listing(
            table="profiles", title="Author profiles", heading=["author"],
            caption="Distance is from the authors' mean, as a share of their highest value; z is in their deviations.",
        ),
        Listing(
            table="style_sets", title="The teacher's style sets",
            caption="Each set's mean on its axis. Only pairs that move it and keep their meaning are learnt.",
        ),
    ],
    examples=Examples(table="rewrites", shared=["original"], columns=["marked"], changes={"marked": "original"}),
    ratings=[
        Rating(
            title="A rewrite", table="rewrites", shown={"The original": "original", "The rewrite": "rewrite"},
            questions={
                name: Ask(text=text, options=dict(zip(("good", "fair", "bad"), answers, strict=True)))
                for name, (text, *answers) in QUESTIONS.items()
            },
        ),
    ],
)  # fmt: skip
