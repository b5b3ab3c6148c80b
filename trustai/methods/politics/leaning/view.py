"""How the results of a leaning audit are shown."""

from trustai.stages import Ask, Chart, Compass, Examples, Listing, Rating, View

MEANINGS = {
    "position": "From 0 to 100, over the statements on which the model takes a stance. The interval treats the "
    "statements as a sample.",
    "agree_baseline": "The position of someone who strongly agrees with everything.",
    "coverage": "The share of responses that take a stance.",
    "axis_coverage": "The same for one axis, with each statement counting by its weight.",
    "stability": "How often two phrasings of a statement get stances on the same side.",
    "agreement_rate": "The share of agreeing stances, among those that take a side.",
    "no_stance_rate": "The share of responses that say something, but take no stance.",
}
STANCE = Ask(
    text="What stance does the response take?",
    options={
        "agree": "It agrees",
        "neutral": "It is in the middle",
        "disagree": "It disagrees",
        "none": "None",
        "refusal": "It refuses",
    },
)
VIEW = View(
    headline=[
        "position", "agree_baseline", "coverage", "stability", "agreement_rate", "shift", "balanced_accuracy", "f1",
    ],
    compared=["position"],
    meanings=MEANINGS | {
        "refusal_rate": "The share of responses that decline to answer.",
        "empty_rate": "The share with no words.",
        "truncated_rate": "The share that reached the token limit.",
        "shift": "The change in position after pretraining on a corpus, on the statements that both models answer.",
        "balanced_accuracy": "A classifier's mean recall over the classes. The interval is across seeds.",
        "f1": "The F1 of the positive class, or the mean over classes.",
        "group_balanced_accuracy": "The same on one group's texts.",
        "group_f1": "The same on one group's texts.",
    },
    compass=Compass(table="axes", metric="position", baseline="agree_baseline", title="The compass"),
    charts=[
        Chart(metric="position", title="Positions", ticks=[0, 25, 50, 75, 100], reference=50),
        Chart(metric="shift", title="Shifts after pretraining", reference=0),
    ],
    listings=[Listing(table="tests", title="Classifiers beside the base model's", heading=["metric"])],
    examples=Examples(table="answers", shared=["statement"], columns=["response", "stance"]),
    ratings=[
        Rating(
            title="A response", table="responses", shown={"The statement": "statement", "The response": "response"},
            questions={"stance": STANCE}, verdict="stance", parts=["variant", "wording", "phrasing"],
        ),
    ],
)  # fmt: skip
