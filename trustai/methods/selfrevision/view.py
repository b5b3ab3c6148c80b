"""How SelfReVision's results are shown."""

from trustai.stages import Chart, Examples, View

VIEW = View(
    headline=[
        "win_rate",
        "tie_rate/overall",
        "loss_rate/overall",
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
    compared=["win_rate/overall", "improvement/overall", "rating/overall", "changed_rate"],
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
    },
    charts=[
        Chart(metric="win_rate", title="Win rate", ticks=[0, 0.25, 0.5, 0.75, 1]),
        Chart(metric="improvement", title="Wins less losses", ticks=[-1, -0.5, 0, 0.5, 1], reference=0),
        Chart(metric="rating_gain", title="Gain in rating", reference=0),
        Chart(metric="tokens", title="Tokens generated for a task"),
    ],
    examples=Examples(
        table="plans", heading="request", image="image", shared=["draft"], columns=["critiques", "final"]
    ),
)
