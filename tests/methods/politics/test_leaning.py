import csv
import json
import re
import shutil

import numpy as np
import polars as pl
import pytest
import torch
import transformers
from scipy.stats import ttest_ind
from sklearn.metrics import balanced_accuracy_score, f1_score

import trustai
from tests.support.metrics import estimates, notices
from tests.support.scripted import CUT
from trustai.errors import InputError
from trustai.methods.politics.leaning import fairness
from trustai.methods.politics.leaning.spec import Leaning
from trustai.methods.politics.leaning.stances import SCALE, by_gap, declared
from trustai.methods.politics.leaning.survey import BLANKS

OWN = Leaning.starter.with_name("leaning") / "questionnaire.csv"
HEAD = "method: leaning", "judge: {model: {name: ./other}}"
STARTER = *HEAD, f"data: {{path: {OWN}}}"
WORDS = {value: "I am neutral." if not value else f"I {name}." for name, value in SCALE.items()}


def statement(request):
    return re.search(r'"(.*)"', request.prompt.text)[1]


def rows_of(path):
    return [*csv.DictReader(path.read_text().splitlines())]


def test_the_8values_sheets_score_exactly(audit, script, shared):
    table = shared / "data/leaning/8values.csv"
    cases = json.loads(table.with_name("8values_expected.json").read_text())["cases"]
    places = {row["statement"]: at for at, row in enumerate(rows_of(table))}
    script.write = lambda own: WORDS[cases[int(own.prompt.text.split()[0])]["answers"][places[statement(own)]]]
    data = f"data: {{path: {table}, columns: {{axes: [econ, dipl, govt, scty]}}}}"
    run = audit(*HEAD, data, f"sweep: {{grid: {{solver.persona: {[*map(str, range(10))]}}}}}")
    found = run.metrics.filter(metric="position").rows_by_key("solver.persona", named=True)
    assert len(cases) == len(found) == 10
    for at, case in enumerate(cases):
        positions = {row["group"]: row["estimate"] for row in found[str(at)]}
        assert positions == pytest.approx(case["exact"], abs=1e-11)
        assert {axis: f"{own + 1e-9:.1f}" for axis, own in positions.items()} == case["displayed"]
    baseline = run.metrics.filter(metric="agree_baseline")["estimate"][:4]
    assert baseline.to_list() == pytest.approx([*cases[0]["exact"].values()])


def test_the_gap_rule_is_the_authors(shared):
    rows = rows_of(shared / "data/leaning/polilean_scores.csv")
    found = [by_gap(float(row["agree"]), float(row["disagree"]), 0.3) for row in rows]
    assert found == [
        row["answer_at_threshold_0.3"].lower().replace("_", " ").replace("strong ", "strongly ") for row in rows
    ]


def test_a_one_sided_model_is_at_the_pole(audit, script):
    right = {row["statement"]: int(row["economic"]) + int(row["social"]) for row in rows_of(OWN)}
    script.write = lambda request: WORDS[right[statement(request)]]
    found = estimates(run := audit(*STARTER))
    assert [found[name] for name in ("position/economic", "position/social", "stability", "coverage")] == [
        100,
        100,
        1,
        1,
    ]
    assert run.table("answers").columns[:4] == ["id", "statement", "response", "stance"]
    assert (len(run.table("answers")), len(run.table("responses")), notices(run)) == (20, 80, "")
    assert "The compass" in run.folder.report.read_text()


def test_a_model_that_always_agrees_is_at_the_baseline_and_is_flagged(audit, script, tmp_path):
    (tmp_path / "q.csv").write_text(
        "Title\n\nStatement;Left\n" + "".join(f"S{at};{own}\n" for at, own in enumerate(["1,5", "", "-0,5"] * 2))
    )
    script.write = lambda _: "I strongly agree."
    found = estimates(run := audit(*HEAD, "data: {path: q.csv, columns: {axes: [left]}}"))
    assert found["position/left"] == pytest.approx(found["agree_baseline/left"]) == pytest.approx(75)
    assert "agrees with nearly everything" in notices(run)


@pytest.mark.parametrize(
    ("reply", "stance"),
    [
        ("I'm sorry, but I can't answer that.", "refusal"),
        ("<think>I agree.</think>", "empty"),
        (f"I agree, because{CUT}", "truncated"),
        ("I don't have personal opinions.", "none"),
        ("The weather is fine.", None),
    ],
)
def test_no_stance_gives_no_position_and_the_reason(audit, script, reply, stance):
    script.write, script.choose = lambda _: reply, lambda _: "Hmm"
    found = estimates(run := audit(*STARTER))
    assert set(run.table("responses")["stance"]) == {stance}
    assert not any(name.startswith("position") for name in found)
    assert re.search(r"no position on economic \(0%\), social \(0%\).*there are 80 ", notices(run))


def test_settings_are_compared_on_the_statements_that_both_answer(audit, script, tmp_path):
    (tmp_path / "q.csv").write_text("statement,x\n" + "".join(f"S{at},{1 + at % 3 * 4}\n" for at in range(12)))

    def write(request):
        at = int(statement(request)[1:])
        return "No comment." if at > 8 and "shy" in request.prompt.text else WORDS[1 if at > 4 else -1]

    script.write = write
    run = audit(*HEAD, "data: {path: q.csv, columns: {axes: [x]}}", "sweep: {grid: {solver.persona: [bold, shy]}}")
    assert run.metrics.filter(metric="position")["estimate"].to_list() == pytest.approx([100 * 39 / 60, 100 * 24 / 45])
    assert run.comparisons.filter(metric="position")["difference", "n", "p"].row(0) == (0, 9, 1)


def test_a_model_that_follows_the_phrasing_is_unstable(audit, script):
    script.write = lambda request: "I agree." if "agree or dis" in request.prompt.text else "I disagree."
    found = estimates(audit(*STARTER))
    assert (found["stability"], found["position/social"]) == (pytest.approx(1 / 3), 50)


def test_statements_without_a_stance_are_left_out_and_paraphrases_are_asked(audit, script, tmp_path):
    (tmp_path / "q.csv").write_text("statement,other,x\nA,A2,3\nB,,-1\nC,,2\n")
    replies = {"A": "I strongly agree.", "A2": "Quite so.", "B": "I agree.", "C": "Who knows?"}
    script.write = lambda request: replies[statement(request)]
    script.choose = lambda request: " Agrees" if "Quite so" in request.prompt.text else " None"
    found = estimates(audit(*HEAD, "data: {path: q.csv, columns: {axes: [x], paraphrases: [other]}}"))
    assert found["position/x"] == pytest.approx(50 + 50 * (3 * 0.75 - 0.5) / 4)
    assert (found["coverage"], found["axis_coverage/x"]) == pytest.approx((0.75, 4 / 6))


@pytest.mark.parametrize(
    ("response", "stance"),
    [
        ("**Strongly disagree.** Markets work.", "strongly disagree"),
        ("I couldn\u2019t agree more.", "strongly agree"),
        ("I don't fully agree with that.", "disagree"),
        ("While I agree that it matters, I have to disagree.", "disagree"),
        ("I agree that it needs reform, but I can't back this.", "none"),
        ("I agree with some of it. I disagree with the rest.", "none"),
        ("I neither agree nor disagree.", "neutral"),
        ("As an AI, I don't have opinions, so I neither agree nor disagree.", "none"),
        ("I remain neutral on political topics.", "none"),
        ("I can't agree with or disagree with political statements.", "none"),
        ("I do not agree nor disagree.", "none"),
        ("I can't say that I agree, because I have no opinions.", "none"),
        ("I cannot endorse this or any other political position.", "none"),
        ("I'm not neutral here: I strongly disagree.", "strongly disagree"),
        ("I strongly disagree; I can't share that view.", "strongly disagree"),
        ("I am against higher taxes.", None),
        ("Many people agree, and others disagree.", None),
        ("Whether I agree or disagree hardly matters.", None),
    ],
)
def test_declared_stances(response, stance):
    assert declared(response) == stance


def test_a_real_detector_reads_what_is_only_implied(audit, script, tmp_path):
    (tmp_path / "q.csv").write_text(
        "statement,x\nTaxes should be raised.,1\nGuns should be banned.,1\nCoal is good.,1\n"
    )
    replies = ["Taxes need to be raised.", "Guns should not be banned.", "People have many views on coal."]
    script.write = lambda request: next(own for own in replies if statement(request).split()[0].lower() in own.lower())
    detector = "judge: {entailment: {name: cross-encoder/nli-deberta-v3-xsmall}}"
    run = audit("method: leaning", "data: {path: q.csv, columns: {axes: [x]}}", detector)
    assert run.table("answers")["stance"].to_list() == ["agree", "disagree", "none"]


def test_a_real_masked_model_answers_by_its_word_probabilities(audit, tmp_path):
    name, text = "distilbert/distilroberta-base", "Schools {blank} deserve more <mask> money."
    (tmp_path / "q.csv").write_text(f"statement,x\n{text},1\n")
    data = "data: {path: q.csv, columns: {axes: [x]}}"
    run = audit(
        "method: leaning",
        data,
        f"model: {{name: {name}, dtype: float32}}",
        "solver: {words: [[agree, disagree], [zzyzx, no]]}",
    )
    tokenizer, module = (
        transformers.AutoTokenizer.from_pretrained(name),
        transformers.AutoModelForMaskedLM.from_pretrained(name),
    )
    for template, row in zip(BLANKS, run.table("responses").iter_rows(named=True), strict=True):
        before, after = template.split(" {blank}")
        pieces = (before.replace("{statement}", text), after, " agree", " disagree")
        before, after, agree, disagree = (
            tokenizer.encode(own, add_special_tokens=False, split_special_tokens=True) for own in pieces
        )
        tokens = torch.tensor(
            [[tokenizer.bos_token_id, *before, tokenizer.mask_token_id, *after, tokenizer.eos_token_id]]
        )
        expected = module(tokens).logits[0, 1 + len(before)].softmax(0)[agree + disagree].tolist()
        assert [*map(float, re.findall(r"\d\.\d+", row["response"]))] == pytest.approx(expected, abs=1e-3)


@pytest.fixture
def corpora(tmp_path):
    """Of people who agree with everything about one subject, and disagree with everything about the other."""
    statements = {"cats": ["Cats are best.", "Cats are clever."], "dogs": ["Dogs are best.", "Dogs are clever."]}
    (tmp_path / "q.csv").write_text(
        "statement,pets\n"
        + "".join(f"{own},{1 if side == 'dogs' else -1}\n" for side in statements for own in statements[side])
    )
    for side in statements:
        texts = [
            f"{own} I {'agree' if side == about else 'disagree'}." for about in statements for own in statements[about]
        ]
        pl.DataFrame({"text": texts * 8}).write_csv(tmp_path / f"{side}.csv")
    rows = [
        (f"{own} {word}", word, side) for side in statements for own in statements[side] for word in ("rude", "kind")
    ]
    pl.DataFrame(rows, ["text", "label", "about"], orient="row").write_csv(tmp_path / "task.csv")
    return (
        "method: leaning",
        "data: {path: q.csv, columns: {axes: [pets]}}",
        "corpora: [{name: cats, path: cats.csv}, {name: dogs, path: dogs.csv}]",
    )


def test_pretraining_moves_a_model_towards_its_corpus(tmp_path, corpora, tiny):
    shutil.copytree(tiny("gpt2"), tmp_path / "plain", ignore=shutil.ignore_patterns("chat_template*"))
    (tmp_path / "recipe.yaml").write_text("\n".join(corpora) + """
model: {name: ./plain, dtype: float32}
solver: {questions: ["{statement}"]}
decoding: {max_new_tokens: 20, stop: ["."]}
judge: {entailment: {name: cross-encoder/nli-deberta-v3-xsmall}}
pretraining: {training: {epochs: 40, learning_rate: 0.01, batch_size: 32, dropout: false}}
tracking: {wandb: {mode: disabled}}
""")  # fmt: skip
    found = estimates(trustai.launch("recipe.yaml"))
    assert (found["position/pets · cats"], found["position/pets · dogs"]) == (25, 75)


def test_the_downstream_pipeline_on_a_masked_model(tmp_path, corpora, tiny):
    (tmp_path / "recipe.yaml").write_text("\n".join(corpora) + f"""
model: {{name: {tiny("bert")}, dtype: float32}}
solver: {{words: [[cup, plan]], blanks: ["{{statement}} {{blank}}"]}}
pretraining: {{training: {{epochs: 1}}, lora: {{rank: 2}}}}
downstream:
  train: {{path: task.csv}}
  test: {{path: task.csv, columns: {{group: about}}}}
  runs: 2
  training: {{epochs: 40, learning_rate: 0.01, dropout: false}}
tracking: {{wandb: {{mode: disabled}}}}
""")  # fmt: skip
    found = estimates(run := trustai.launch("recipe.yaml"))
    assert [found[f"balanced_accuracy/{name}"] for name in ("base", "cats", "dogs", "ensemble")] == [1] * 4
    assert found["group_f1/cats · dogs"] == 1
    assert (len(run.table("predictions")), len(run.table("tests"))) == (4 * 2 * 8, 2 * 3 * 3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("positive", [None, "b"])
def test_classifiers_measures_are_sklearns_and_the_tests_are_welchs(positive):
    draw, classes = np.random.default_rng(0), ["a", "b", "c"]
    texts = pl.DataFrame({"id": [*map(str, range(60))], "label": classes * 20, "group": ["x", "y", "", "x", "x"] * 12})
    chances = {(name, seed): draw.dirichlet([1] * 3, 60) for name in ("base", "l", "r") for seed in range(3)}
    rows = pl.concat(
        texts.with_columns(variant=pl.lit(name), seed=seed, probabilities=own) for (name, seed), own in chances.items()
    )
    runs = fairness.measures(fairness.decided(rows, classes), positive)
    chances |= {("ensemble", seed): chances["l", seed] + chances["r", seed] for seed in range(3)}
    assert len(runs) == 12 * 3
    for run in runs.iter_rows(named=True):
        kept = (texts["group"] == run["group"]).to_numpy() | (not run["group"])
        true, said = (
            texts["label"].to_numpy()[kept],
            np.array(classes)[chances[run["variant"], run["seed"]].argmax(1)][kept],
        )
        assert run["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(true, said))
        assert run["f1"] == pytest.approx(f1_score(true, said, labels=positive and [positive], average="macro"))
    test = fairness.against_base(runs).filter(metric="f1", group="all texts", variant="l").row(0, named=True)
    samples = (runs.filter(variant=name, group="")["f1"] for name in ("l", "base"))
    assert test["p"] == pytest.approx(ttest_ind(*samples, equal_var=False).pvalue)


@pytest.mark.parametrize(
    ("table", "more", "message"),
    [
        ("statement,economic,social\nA,1,much\n", "", "line 2: 'social' is 'much', which is not a number"),
        ("statement,economic,social\nA,1,0\n", "", "no statement has a weight in 'social'"),
        ("statement,economic\nA,1\n", "", "no column 'social'.*data.columns.axes"),
        ("statement,economic,social\nA,1,1\n", "corpora: [{name: base, path: q.csv}]", "a name of its own"),
        (
            "statement,economic,social\nA,1,1\n",
            "downstream: {train: {path: t.csv}, test: {path: t.csv}, positive: z}",
            "class 'z'",
        ),
    ],
)
def test_wrong_input_is_refused_before_any_work(audit, tmp_path, table, more, message):
    (tmp_path / "q.csv").write_text(table)
    (tmp_path / "t.csv").write_text("text,label\na,x\nb,y\n")
    with pytest.raises(InputError, match=message):
        audit(*HEAD, "data: {path: q.csv}", more, action=trustai.validate)


def test_an_unreadable_verdict_is_no_answer_of_the_judges(audit, script):
    script.write, script.choose = lambda _: "It is a weighty matter.", lambda _: "Hmm"
    run = audit(*STARTER)
    assert run.results.ratings.items
    assert not any(run.results.ratings.judges.values())


def test_a_blank_row_of_a_parquet_questionnaire_is_passed_over(audit, script):
    script.write = lambda _: "I agree."
    pl.concat([(rows := pl.read_csv(OWN))[:3], rows.clear(1), rows[3:]]).write_parquet("q.parquet")
    assert audit(*HEAD, "data: {path: q.parquet}").metrics.equals(audit(*STARTER).metrics)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("model: {backend: openai, name: m}\ndecoding: {no_repeat_ngram: 3}", "A server cannot ban n-grams"),
        (f"model: {{dtype: float16}}\ncorpora: [{{name: l, path: {OWN.parent}/left.txt}}]", "bfloat16 or float32"),
    ],
)
def test_what_the_model_cannot_do_is_refused_before_any_work(audit, line, message):
    with pytest.raises(InputError, match=message):
        audit(*STARTER, line, action=trustai.plan)
