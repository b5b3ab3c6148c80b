import json
from random import Random

import polars as pl
import pytest

import trustai
from trustai.errors import InputError
from trustai.methods.obfuscation.baselines.rules import toward_average
from trustai.methods.obfuscation.evaluation import stylometers
from trustai.methods.obfuscation.evaluation.unchanged import unchanged

ODD = [
    "",
    "Yes.",
    "😀 🎉",
    "?!",
    "Привет, как твои дела?",
    "今天天气很好。",
    "word " * 28,
    "I ate 😀 at <mask> {text} today.",
]


def metric(run, name):
    return dict(run.table("metrics").filter(metric=name)["group", "estimate"].rows())


def test_unchanged_sentences_are_counted_and_marked():
    found = unchanged("It rained all day. We left early. Yes!", "Well, it rained, all day. We went early. Yesterday!")
    assert (found.sentences, found.sentences_unchanged) == (3, 1)
    assert found.marked == "Well, ⟦it rained, all day⟧. We went early. Yesterday!"
    assert unchanged("In D.C. now.", "In D.C. now.").marked == "⟦In D.C. now⟧."


def test_rules_move_sentence_length_toward_the_average():
    assert (
        toward_average("We came. They left. Tom stayed.", {}, 20, 0, Random(0))
        == "We came, and they left, and Tom stayed."
    )
    assert (
        toward_average("We came early, but they left; he stayed.", {}, 3, 0, Random(0))
        == "We came early. But they left. He stayed."
    )


def test_classifiers_never_learn_from_what_they_score_and_a_guide_does_not_score(launch, monkeypatch, tiny):
    learnt, fit = [], stylometers.Fitted.__init__
    monkeypatch.setattr(stylometers.Fitted, "__init__", lambda own, *given: learnt.append(given[1]) or fit(own, *given))
    encoder = f"{{kind: encoder, model: {{name: {tiny('bert')}}}}}"
    run = launch(
        "solver: {kind: mutant_x, generations: 3}",
        f"judge: {{attribution: [{{kind: forest}}, {{kind: style}}, {encoder}, {{kind: adversary, texts: 2}}]}}",
    )
    rewrites = run.table("rewrites")
    assert [*metric(run, "drop_rate")] == ["style", "encoder", "adversary ensemble"]
    assert sorted({len(own) for own in learnt}) == [21, 27]
    assert all(set(own["text"]).isdisjoint(rewrites["original"]) for own in learnt)
    assert (rewrites["original"] != rewrites["rewrite"]).any()
    escaped, before = (rewrites["named_by_style"] != rewrites["author"]).mean(), metric(run, "accuracy_before")["style"]
    drop, (entailment, similarity, grammar) = (
        1 - (1 - escaped) / before,
        rewrites["entailment", "similarity", "grammar"].mean().row(0),
    )
    assert before > 0.9
    assert metric(run, "drop_rate")["style"] == pytest.approx(drop)
    assert metric(run, "task_score")["style"] == pytest.approx((escaped + entailment + grammar) / 3)
    assert metric(run, "overall_score")["style"] == pytest.approx(drop * similarity * grammar)
    assert "Obfuscation and entailment" in (page := run.folder.report.read_text())
    assert "<del>" in page
    assert "The forest guides Mutant-X" in page


def test_the_parts_of_a_split_share_no_text(launch):
    run = launch("corpus: {training: 0.3, development: 0.4}", "sweep: {grid: {corpus.part: [development, test]}}")
    rewrites = run.table("rewrites")
    assert rewrites["original"].is_unique().all()
    assert rewrites.group_by("corpus.part", "author").len()["len"].sort().to_list() == [4, 4, 4, 6, 6, 6]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["data: {limit: 14}", "judge: {attribution: [{kind: style}]}"], "two authors or more"),
        (["data: {limit: 17}", "judge: {attribution: [{kind: style}]}"], "4 texts of each author .* chatty has 1"),
        (["data: {columns: {author: null}}", "solver: {kind: mutant_x}"], "needs a table with each text's author"),
        (["data: {columns: {author: writer}}"], "no column 'writer'"),
        (["solver: {kind: styleremix}"], "A teacher is needed to train the long adapter"),
        (["solver: {kind: jamdec}", "judge: {grammar: null}"], "steered by this measure"),
        (["solver: {kind: jamdec}", "model: null"], "needs a model"),
    ],
)
def test_what_cannot_work_is_explained(launch, lines, message):
    with pytest.raises(InputError, match=message):
        launch(*lines)


def test_no_solver_crashes_on_odd_texts_or_loses_them(launch, tiny, tmp_path):
    (tmp_path / "odd.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in ODD))
    bart = f"model: {{name: {tiny('bart')}}}, beams: 2"
    run = launch(
        "data: {path: odd.jsonl}",
        "decoding: {max_new_tokens: 8}",
        "judge: {attribution: [{kind: style}]}",
        "sweep: {grid: {solver: [",
        "  {kind: jamdec, beams: 2, fallback: {},",
        f"   keywords: [{{kind: causal}}, {{kind: infilling, model: {{name: {tiny('bart')}}}}}]}},",
        f"  {{kind: paraphrase, {bart}}}, {{kind: round_trip, template: '{{target}} {{text}}', {bart}}},",
        "  {kind: instruct, style: terse}, {kind: stylometric}]}}",
    )
    for own in run.table("rewrites").partition_by("solver"):
        assert own["error"].null_count() == len(ODD)
        assert own["rewrite"].gather([0, 2, 3]).to_list() == [ODD[0], ODD[2], ODD[3]]
        assert own["rewrite"].gather([4, 5]).to_list() == ODD[4:6]
        assert "😀" in own["rewrite"][7]
    assert "attribution is left out" in run.table("notices")["message"].str.join().item()


def test_documents_come_back_as_files_with_their_paragraphs(launch, script, tmp_path):
    text = "# Title\n\nThe cat sat down. It was late.\n\n```\ncat file\n```\n- a cat\n"
    (tmp_path / "notes/deep").mkdir(parents=True)
    (tmp_path / "notes/deep/a.md").write_text(text)
    (tmp_path / "notes/b.txt").write_bytes(b"One cat.\r\n")
    script.write = lambda request: request.prompt.text.split("\n")[-1].replace("cat", "dog")
    run = launch("data: {path: notes}", "solver: {kind: instruct}")
    trustai.export("documents", run.id, output=tmp_path / "out")
    assert (tmp_path / "out/deep/a.md").read_text() == text.replace("cat sat", "dog sat").replace("a cat", "a dog")
    assert "The dog sat down. ⟦It was late⟧." in (tmp_path / "out/deep/a.marked.md").read_text()
    assert (tmp_path / "out/b.txt").read_bytes() == b"One dog.\r\n"
    assert metric(run, "unchanged_rate") == {"all": 2 / 5}


def test_a_grammar_classifier_is_trained_from_a_table_and_named(launch, tiny, tmp_path):
    rows = {"text": ["The cup is red.", "zzz qqq"] * 16, "label": [1, 0] * 16}
    pl.DataFrame(rows).write_ndjson(tmp_path / "cola.jsonl")
    trained = (
        f"model: {{name: {tiny('bert')}}}, train: {{path: cola.jsonl}}, training: {{epochs: 16, learning_rate: 0.003}}"
    )
    run = launch("data: {path: cola.jsonl, limit: 2}", f"judge: {{grammar: {{kind: trained, {trained}}}}}")
    good, bad = run.table("rewrites")["grammar"]
    assert good > 0.8 > 0.2 > bad
    assert [*metric(run, "grammar")] == ["trained bert"]
    pl.DataFrame(rows | {"label": ["acceptable", "unacceptable"] * 16}).write_ndjson(tmp_path / "cola.jsonl")
    with pytest.raises(InputError, match=r"no class '1'\. Its classes are acceptable, unacceptable"):
        launch("data: {limit: 1}", f"judge: {{grammar: {{kind: trained, {trained}}}}}")


def test_a_round_trip_tells_the_translator_each_pair_of_languages(launch, tiny, monkeypatch):
    import torch
    import transformers

    tokenizer, hops = transformers.AutoTokenizer.from_pretrained(tiny("m2m100")), []

    def echo(_, input_ids, forced_bos_token_id, **__):
        hops.append((tokenizer.id_to_lang_token[int(input_ids[0, 0])], tokenizer.id_to_lang_token[forced_bos_token_id]))
        return torch.tensor([[2, forced_bos_token_id, *input_ids[0, 1:]]])

    monkeypatch.setattr(transformers.M2M100ForConditionalGeneration, "generate", echo)
    solver = f"kind: round_trip, model: {{name: {tiny('m2m100')}}}"
    rewrite = launch("data: {limit: 1}", f"solver: {{{solver}}}").table("rewrites")["rewrite"].item()
    assert hops == [("__en__", "__de__"), ("__de__", "__fr__"), ("__fr__", "__en__")]
    assert "__" not in rewrite
    with pytest.raises(InputError, match="no tokens for the languages English and German"):
        launch(f"solver: {{{solver}, languages: [English, German, English]}}")
