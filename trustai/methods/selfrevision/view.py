"""How SelfReVision's results are shown."""

from trustai.methods.selfrevision.blocks import Wording
from trustai.stages import Ask, Chart, Examples, Gallery, Listing, Plot, Rating, View

BETTER = {name: Ask(text=f"Which plan is better in {words}?") for name, words in Wording()}
SUCCESS = {"true": "Yes", "false": "No"}
VIEW = View(
    headline=[
        "success_rate",
        "refined_success_rate/all",
        "draft_success_rate/all",
        "read_rate",
        "refused_rate",
        "dev_loss",
        "dev_loss_before",
        "win_rate",
        "tie_rate/overall",
        "loss_rate/overall",
        "refined_vs_draft_win_rate/overall",
        "tuned_vs_refined_win_rate/overall",
        "tuned_vs_refined_loss_rate/overall",
        "traced_rate",
        "rating",
        "rating_gain/overall",
        "control_accuracy",
        "position_consistency",
        "longer_wins",
        "copy_rate",
        "truncated_rate",
        "calls",
        "tokens",
    ],
    compared=[
        "win_rate/overall", "improvement/overall", "rating/overall", "success_rate/all", "dev_loss", "changed_rate",
    ],
    meanings={
        "win_rate": "The share of tasks in which the judge prefers the final plan to its opponent. A tie is no win.",
        "tie_rate": "The share of tasks that tie. A final plan that equals its opponent always does.",
        "loss_rate": "The share of tasks in which the judge prefers the opponent.",
        "improvement": "Win rate less loss rate.",
        "rating": "The final plan's expected rating, from 1 to 5.",
        "rating_gain": "The final plan's expected rating less its opponent's.",
        "control_accuracy": "How often the judge prefers a task's own draft to the draft for another request.",
        "position_consistency": "How often the judge's likeliest outcome stays the same when the plans swap places.",
        "longer_wins": "How often the longer plan wins, among verdicts that are not ties.",
        "changed_rate": "The share of final plans whose words differ from the draft's.",
        "copy_rate": "The share of revisions that repeat the plan, or its beginning, in nine words out of ten.",
        "similarity": "The share of words that a revision and its plan have in common, in order.",
        "accept_rate": "The share of verifications that prefer the revision.",
        "truncated_rate": "The share of plans and critiques that reached the token limit.",
        "steps": "Steps in the final plan.",
        "calls": "Model calls for a task, with the draft and without the judge.",
        "tokens": "Tokens generated for a task, with the draft.",
        "dev_loss": "The kept model's cross-entropy for a token of a development plan.",
        "dev_loss_before": "The same before training.",
        "dev_loss_change": "The one less the other, plan by plan.",
        "refined_vs_draft_win_rate": "How often the solver's plan beats the draft, on the held-out tasks.",
        "refined_vs_draft_loss_rate": "How often the draft beats the solver's plan.",
        "tuned_vs_refined_win_rate": "How often the tuned model's single call beats the solver's plan.",
        "tuned_vs_refined_loss_rate": "How often the solver's plan beats the tuned model's single call.",
        "success_rate": "The share of final plans after which the blocks make the shape.",
        "draft_success_rate": "The same for the drafts.",
        "refined_success_rate": "The same for the solver's plans, beside a tuned model.",
        "success_gain": "The final plan's success less the draft's.",
        "read_rate": "The share of the final plans' steps in which the simulator reads an action.",
        "refused_rate": "The share of their moves that are impossible.",
        "traced_rate": "The share of steps with a readable path. Whether a path is right is for people to rate.",
    },
    charts=[
        Chart(metric="win_rate", title="Win rate", ticks=[0, 0.25, 0.5, 0.75, 1]),
        Chart(metric="improvement", title="Wins less losses", ticks=[-1, -0.5, 0, 0.5, 1], reference=0),
        Chart(metric="rating_gain", title="Gain in rating", reference=0),
        Chart(metric="tokens", title="Tokens generated for a task"),
    ],
    plots=[
        Plot(table="losses", title="Training", x="step", y="loss", line="rows", tracked=True),
        Plot(
            table="curve", title="Win rate against rounds", x="rounds", y="win_rate", line="revisions",
            panel="criterion", band=("low", "high"), caption="A line for each number of revisions in a round.",
        ),
        Plot(
            table="curve", title="Win rate against revisions", x="revisions", y="win_rate", line="rounds",
            panel="criterion", caption="A line for each number of rounds.",
        ),
        Plot(
            table="curve", title="Win rate against tokens", x="tokens", y="win_rate", line="revisions",
            panel="criterion", caption="Tokens generated for a task. A line for each number of revisions in a round.",
        ),
    ],
    listings=[
        Listing(table="curve", title="The refinement curve", heading=["criterion"], caption="Costs are for a task."),
        Listing(table="model", title="The tuned model", caption="`trustai export model -o FOLDER` copies it."),
        Listing(table="skipped", title="Images that were left out"),
    ],
    galleries=[
        Gallery(
            table="moves", title="Block plans", heading=["id", "plan", "shape"], picture="picture",
            text=["text", "note"],
        ),
        Gallery(
            table="traces", title="Step traces", heading=["request", "id", "plan"], picture="picture",
            text=["text", "cause", "error"], caption="Each path runs from the green dot to the red one.",
        ),
    ],
    examples=Examples(
        table="plans", heading="request", image="image", shared=["draft"], columns=["critiques", "refined", "final"]
    ),
    ratings=[
        Rating(
            title="Two plans", table="verdicts", beside="plans", picture="image", shown={"The request": "request"},
            pair=["candidate", "opponent"], questions=BETTER, question="criterion", verdict="outcome",
        ),
        Rating(
            title="Two plans", table="plans", unless="verdicts", picture="image", shown={"The request": "request"},
            pair=["final", "draft"], questions=BETTER,
        ),
        Rating(
            title="Blocks", table="builds", picture="picture", shown={"The shape": "goal"}, verdict="success",
            parts=["plan"], questions={"built": Ask(text="Do the blocks make that shape?", options=SUCCESS)},
        ),
        Rating(
            title="A path", table="traces", picture="picture", shown={"The step": "text"}, parts=["plan", "step"],
            questions={"traced": Ask(text="Does the path, from green to red, carry out the step?", options=SUCCESS)},
        ),
    ],
)  # fmt: skip
