import json

import jsonschema
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import trustai
from tests.conftest import PROJECT
from trustai.recipe.points import Recipe
from trustai.recipe.yaml_text import parse
from trustai.spec import Spec

METHODS = ["influence", "selfrevision"]
SHIPPED = sorted((PROJECT / "recipes").rglob("*.yaml"))


def methods(path, *overrides):
    return [point.method for point in Recipe(path, overrides).points]


def schema_errors(settings, method="selfrevision"):
    return list(jsonschema.Draft202012Validator(trustai.schema(method)).iter_errors(settings))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_every_shipped_recipe_is_valid_for_us_and_for_an_editor(path):
    assert trustai.plan(path, cluster=PROJECT / "slurm/a100.yaml").jobs
    assert schema_errors(parse(path.read_text(), "")[0], trustai.validate(path).method_name) == []


def test_the_acceptance_recipe_is_valid(shared):
    path = shared / "acceptance" / "selfrevision_photos.yaml"
    assert [point.method.solver.steps for point in trustai.validate(path).points] == ["CRV", "CR", "RV", "R"]
    assert schema_errors(parse(path.read_text(), "")[0]) == []


@pytest.mark.parametrize("method", METHODS)
def test_the_committed_schema_is_current(method):
    committed = json.loads((PROJECT / "schemas" / f"{method}.json").read_text())
    assert committed == trustai.schema(method), "run: trustai schema -o schemas"


@pytest.mark.parametrize("method", METHODS)
def test_every_key_has_a_description(method):
    schema = trustai.schema(method)
    blocks = [schema, *schema["$defs"].values()]
    assert [
        key for block in blocks for key, field in block.get("properties", {}).items() if not field.get("description")
    ] == []


WRONG_FOR_EDITORS_TOO = [
    ("decodng: {}", "2: decodng: unknown key. Did you mean 'decoding'?"),
    ("decoding:\n  top_p: 1\n  temprature: 1", "4: decoding.temprature: unknown key. Did you mean 'temperature'?"),
    ("decoding.temperature: 1", "Dotted keys are for sweeps and overrides"),
    ("decoding: {temperature: hot}", 'decoding.temperature: should be a number; found "hot"'),
    ("decoding: {temperature: -1}", "greater than or equal to 0; found -1"),
    ("decoding: {top_p: 0}", "decoding.top_p: should be greater than 0"),
    ("decoding: {max_new_tokens: true}", "should be an integer; found true"),
    ("decoding: {max_new_tokens: '64'}", 'should be an integer; found "64"'),
    ("decoding: {max_new_tokens: 6.5}", "should be an integer; found 6.5"),
    ("decoding: {stop: end}", "decoding.stop: should be a list"),
    ("decoding: 3", "decoding: should be a block of settings"),
    ("solver: refine", "solver: should be a block of settings"),
    ("solver: {kind: refin}", "solver.kind: found \"refin\". Did you mean 'refine'? Choose from refine, best_of_n"),
    ("solver: {steps: CV}", "solver.steps: should be 'CRV', 'CR', 'RV' or 'R'; found \"CV\""),
    ("solver: {kind: best_of_n, steps: CR}", "solver.steps: unknown key. The keys of kind best_of_n are kind, n"),
    ("solver: {kind: best_of_n, n: 1}", "solver.n: should be greater than or equal to 2"),
    ("model: {dtype: fp32}", "model.dtype: should be 'auto', 'float32'"),
    ("judge: {model: {name: ./model}, criteria: [style]}", "judge.criteria.0: should be 'coverage'"),
    ("judge: {model: {name: ./model}, against: rival}", "judge.against: should be 'draft'"),
    ("analysis: {confidence: 95}", "analysis.confidence: should be less than 1"),
    ("tracking: {wandb: {mode: on}}", "tracking.wandb.mode"),
    ("seed: -1", "seed: should be greater"),
    ("Method: selfrevision", "Method: unknown key. Did you mean 'method'?"),
    ("judge: {model: {name: ./model}, against: gpt-4o}", "should be 'draft' or a block of settings"),
    ("sweep: {gird: {}}", "sweep.gird: unknown key. Did you mean 'grid'?"),
    ("sweep: {grid: {seed: 3}}", "sweep.grid.seed: should be a list"),
    ("sweep: {grid: {seed: []}}", "at least 1 item"),
    ("method: selfrevison", "Did you mean 'selfrevision'?"),
]
WRONG = [
    *WRONG_FOR_EDITORS_TOO,
    ("decoding: {temperature: .nan}", "finite"),
    ("judge: {kind: rubric}", "judge.model: is required"),
    ("judge: {model: {name: ./model}, against: {solver.steps: X}}", "judge.against: with these changes, solver.steps"),
    ("judge: {model: {name: ./model}, against: {data.limit: 2}}", "judge.against: should be draft, or set keys of"),
    ("resources: {time: '12:00'}", "minutes, HH:MM:SS or D-HH:MM:SS"),
    ("resources: {memory: lots}", "a size with its unit"),
    ("form: {min_steps: 5, max_steps: 2}", "form.max_steps: should be at least min_steps"),
    ("form: {draft_start: Plan}", 'begins with "1."'),
    ("prompts: {draft: nowhere.txt}", "prompts.draft: Cannot read"),
    ("prompts: {draft: base.yaml}", "must contain {request}"),
    ("name: costs ${amount}", "name: cannot resolve costs ${amount}"),
    ("name: costs ${amount}", "write \\${"),
    ("name: ${name}", "refers to itself"),
    ("name: ${", "cannot resolve"),
    ("name: ???", "name: must be set"),
    ("judge: {model: ${model}}", 'quote a reference: "${model}"'),
    ("seed: 1\nseed: 2", '3: not valid YAML: while constructing a mapping found duplicate key "seed"'),
    ("seed: [1", "not valid YAML"),
    ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
    ("seed: &a [*a]", "nested more than 32"),
    ("seed: " + "[" * 5000, "nested more than 32"),
    ("#" * 300_000, "at most 256 KiB"),
    ("a: &0 [x, x]\n" + "".join(f"a{n}: &{n + 1} [*{n}, *{n}, *{n}, *{n}]\n" for n in range(20)), "aliases expand"),
    ("a0: x\n" + "".join(f"a{n + 1}: {f'${{a{n}}}' * 9}\n" for n in range(20)), "references expand"),
    ("decoding: {temperature: 0,5}", "Write a decimal point, not a comma"),
    ("decoding:\n\xa0\xa0temperature: 1", "no-break space"),
    ("sweep: {zip: {seed: [0, 1], data.limit: [1, 2, 3]}}", "seed has 2 and data.limit has 3"),
    ("sweep: {grid: {seed: [0]}, zip: {seed: [1]}}", "seed is swept twice"),
    ("sweep: {grid: {method: [a]}}", "method cannot be swept"),
    ("sweep:\n  grid:\n    solver.steps:\n    - CR\n    - XX", "recipe.yaml:6: solver.steps: should be"),
    ("sweep:\n  grid:\n    solver.stps: [CR]", "recipe.yaml:4: solver.stps: unknown key. Did you mean 'steps'?"),
    ("sweep: {grid: {seed: [0]}, exclude: [{seed: 0}]}", "leaves no point"),
    ("sweep: {grid: {seed: [0]}, exclude: [{seed: 1}]}", "sweep.exclude.0: matches no point"),
    ("sweep: {grid: {seed: [0]}, exclude: [{sed: 0}]}", "exclude names sed, which is not swept"),
    ("sweep: {random: {n: 2, ranges: {seed: {integer: [5, 1]}}}}", "should be [low, high]"),
    ("sweep: {random: {n: 100001, ranges: {seed: {integer: [1, 5]}}}}", "100,001 points, and the limit is 100,000"),
    (f"sweep: {{grid: {{a: &n {list(range(100))}, b: *n, c: *n, d: *n, e: *n}}}}", "10,000,000,000 points"),
    ("data: {path: nowhere.csv}", "recipe.yaml:2: data: There is no table at"),
    (r"data: {path: '.\tasks.csv'}", "Write / between folders"),
    ("data: {columns: {image: photo}}", "has no column 'photo'"),
    ("model: {name: ./nowhere}", "model.name: There is no folder"),
    ("judge: {model: {name: ./model}, against: {model.name: ./nowhere}}", "judge.against: There is no folder"),
    ("data: {sha256: abc}", "have changed"),
    ("data: {limit: 99999999999999999999}", "data.limit: should be less than"),
    ("model: {api: {url: 'http://127.0.0.1/v1'}}", "`api` is for backend openai"),
    ("model: {backend: openai, dtype: float32}", "The server decides dtype"),
    ("model: {backend: openai, api: {url: localhost}}", "model.api.url: should be an address"),
    ("model: {backend: openai}\ndecoding: {no_repeat_ngram: 4}", "decoding.no_repeat_ngram: A server cannot ban"),
    ("model: {name: not a name}", "model.name: Unknown model"),
]


@pytest.mark.parametrize(("text", "message"), WRONG, ids=[text[:50] for text, _ in WRONG])
def test_a_wrong_recipe_gives_one_line_that_names_the_place_and_the_cause(recipe, text, message):
    with pytest.raises(trustai.InputError) as raised:
        trustai.validate(recipe(text))
    assert message in str(raised.value)
    assert ".yaml" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_an_editor_sees_wrong_keys_types_and_ranges():
    assert schema_errors({"extends": "base.yaml"}) == []
    assert schema_errors({"method": "selfrevision"})
    assert [text for text, _ in WRONG_FOR_EDITORS_TOO if not schema_errors(parse(f"extends: b\n{text}", "")[0])] == []


def test_yaml_is_version_1_2(recipe):
    (method,) = methods(
        recipe("name: 2025-07-14\nresources: {time: 12:00:00}\ndecoding: {stop: [Yes, No], top_p: 1e-1}")
    )
    assert (method.name, method.resources.time, method.decoding.stop, method.decoding.top_p) == (
        "2025-07-14",
        720,
        ("Yes", "No"),
        0.1,
    )
    assert methods(recipe(), "resources.time=12:00:00")[0].resources.time == 720


def test_a_path_is_relative_to_whatever_names_it(recipe, tmp_path):
    (child := tmp_path / "sub" / "child.yaml").parent.mkdir()
    child.write_bytes(
        b"\xef\xbb\xbfextends: ../base.yaml\r\ndata: {path: '${name}.csv'}\r\nname: t\r\njudge:\r\n  model: ${model}"
    )
    (recipe(), (tmp_path / "mine.txt").write_text("${amount} {request} {x}"))
    (method,) = methods(child, "prompts.draft=mine.txt")
    assert method.data.path == tmp_path / "sub" / "t.csv"
    assert method.model.name == method.judge.model.name == str(tmp_path / "model")
    assert method.prompts.text("draft") == "${amount} {request} {x}"


def test_recipes_cannot_extend_each_other(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: b.yaml")
    (tmp_path / "b.yaml").write_text("extends: a.yaml")
    with pytest.raises(trustai.InputError, match="in a circle"):
        Recipe(tmp_path / "a.yaml")


def test_references_resolve_after_the_sweep(recipe, monkeypatch):
    monkeypatch.setenv("TEAM", "lab")
    text = "judge:\n  model: ${model}\ntracking: {wandb: {tags: ['${oc.env:TEAM}-${seed}', '\\${x}']}}\n"
    first, second = methods(
        recipe(text + "sweep: {zip: {model.name: [a/a, b/b], seed: [3, 4]}}"), "judge.model.dtype=float16"
    )
    assert (first.judge.model.name, second.judge.model.name) == ("a/a", "b/b")
    assert (second.model.dtype, second.judge.model.dtype) == ("auto", "float16")
    assert second.tracking.wandb.tags == ["lab-4", "${x}"]


def test_zip_times_grid_less_exclude(recipe):
    sweep = "sweep:\n  zip: {model.name: [a/a, b/b], resources.gpus: [1, 2]}\n  grid: {seed: [0, 1, 2]}\n"
    points = [(m.seed, m.model.name, m.resources.gpus) for m in methods(recipe(sweep))]
    assert points == [(seed, *pair) for seed in range(3) for pair in [("a/a", 1), ("b/b", 2)]]
    assert len(methods(recipe(sweep + "  exclude: [{seed: 0, model.name: b/b}, {seed: 2}]"))) == 3


def test_random_draws_are_seeded_in_range_and_kept_when_n_grows(recipe):
    ranges = (
        "{decoding.temperature: {log_uniform: [0.01, 1]}, seed: {integer: [5, 9]}, solver.steps: {choice: [R, RV]}}"
    )
    path = recipe(f"sweep: {{random: {{n: 60, ranges: {ranges}}}}}")
    drawn = methods(path)
    assert 20 < sum(0.01 <= method.decoding.temperature < 0.1 for method in drawn) < 40
    assert {method.seed for method in drawn} == {5, 6, 7, 8, 9}
    assert methods(path, "sweep.random.n=5") == drawn[:5] != methods(path, "sweep.random.n=5", "sweep.random.seed=1")


BLOCKS = "solver: {revisions: 9}\nsweep: {grid: {solver: [{steps: CR}, {steps: R}, {kind: best_of_n, n: 3}]}}"


def test_a_swept_block_replaces_the_old_one_and_gets_a_label(recipe):
    points = Recipe(recipe(BLOCKS)).points
    assert [point.values for point in points] == [{"solver": "CR"}, {"solver": "R"}, {"solver": "best_of_n"}]
    assert points[0].method.solver.revisions == 2


def test_labels_say_what_runs_and_tell_all_blocks_apart(recipe, tmp_path):
    def labels(path, *overrides):
        return [label for point in Recipe(path, overrides).points for label in point.values.values()]

    starter = PROJECT / "recipes" / "selfrevision_sweep.yaml"
    assert labels(starter, "solver.steps=R") == ["refine", "best_of_n"]
    assert labels(starter, "solver.kind=baseline") == ["baseline"]
    (tmp_path / "p.txt").write_text("{plan}")
    same_file = recipe("sweep: {grid: {prompts: [{critique: p.txt}, {improve: p.txt}]}}")
    assert labels(same_file) == ["critique=p.txt", "improve=p.txt"]


def test_the_order_of_overrides_does_not_matter(recipe):
    path, overrides = recipe("judge:\n  model: ${model}"), ["judge.model.dtype=float32", "model.image.tiles=true"]
    assert methods(path, *overrides) == methods(path, *overrides[::-1])
    assert methods(path, *overrides)[0].judge.model.image.tiles


def test_keys_of_one_kind_never_leak_into_another(recipe, tmp_path):
    path = recipe(
        "solver: {kind: refine, steps: CR}\nsweep: {grid: {solver.kind: [refine, best_of_n], solver.revisions: [1, 3]}}"
    )
    assert [point.values for point in Recipe(path).points] == [
        {"solver.kind": "refine", "solver.revisions": 1},
        {"solver.kind": "refine", "solver.revisions": 3},
        {"solver.kind": "best_of_n"},
    ]
    assert methods(path, "sweep=null", "solver.kind=best_of_n")[0].solver.n == 5
    (tmp_path / "child.yaml").write_text("extends: recipe.yaml\nsolver: {kind: baseline}\nsweep: null")
    assert methods(tmp_path / "child.yaml")[0].solver.kind == "baseline"


def test_an_override_wins_over_the_sweep(recipe):
    assert [m.seed for m in methods(recipe("sweep: {grid: {seed: [0, 1]}}"), "seed=7")] == [7]
    assert [m.seed for m in methods(recipe("sweep: {grid: {seed: [0, 1]}}"), "sweep.grid.seed=[4, 5]")] == [4, 5]
    assert [getattr(m.solver, "max_rounds", None) for m in methods(recipe(BLOCKS), "solver.max_rounds=1")] == [
        1,
        1,
        None,
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("seed", "not an override"),
        ("seed=x", "command line: seed: should be an integer"),
        ("decoding.temp=1", "command line: decoding.temp: unknown key"),
        ("solver.few_shot=true", "command line: solver.few_shot: no point of the sweep has this key"),
        ("seed.x=1", "command line: seed: should be an integer"),
    ],
)
def test_a_wrong_override_is_named(recipe, override, message):
    with pytest.raises(trustai.InputError, match=message):
        Recipe(recipe(BLOCKS), [override])


def keys(block, prefix=""):
    for name, value in block:
        yield prefix + name
        yield from keys(value, f"{prefix}{name}.") if isinstance(value, Spec) else ()


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["", "x", "${model}", "${x", "refine", "~a", "\0"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["kind", "name", "seed", "a.b"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.data())
def test_no_value_of_any_key_gives_a_traceback(recipe, data):
    path = recipe("judge:\n  model: ${model}")
    known = [*keys(methods(path)[0]), "sweep", "sweep.grid", "sweep.grid.solver", "sweep.exclude", "sweep.zip.seed"]
    overrides = data.draw(st.dictionaries(st.sampled_from(known), JUNK, min_size=1, max_size=2))
    try:
        outcome = Recipe(path, overrides).points
    except trustai.InputError as error:
        outcome = str(error)
    assert outcome


VALUES = st.lists(st.integers(1, 9), min_size=1, max_size=3, unique=True)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(VALUES, VALUES, st.lists(st.tuples(st.integers(1, 3), st.integers(1, 9)), min_size=1, unique=True), st.data())
def test_a_sweep_is_the_product_of_its_axes_less_the_excluded(recipe, seeds, limits, zipped, data):
    expected = [(seed, limit, *pair) for seed in seeds for limit in limits for pair in zipped]
    dropped = data.draw(st.sets(st.sampled_from([(seed, limit) for seed in seeds for limit in limits][1:] or [None])))
    sweep = {
        "grid": {"seed": seeds, "data.limit": limits},
        "zip": {"solver.revisions": [own[0] for own in zipped], "solver.max_rounds": [own[1] for own in zipped]},
        "exclude": [{"seed": seed, "data.limit": limit} for seed, limit in dropped - {None}],
    }
    found = [point.method for point in Recipe(recipe(), {"sweep": sweep}).points]
    assert [(m.seed, m.data.limit, m.solver.revisions, m.solver.max_rounds) for m in found] == [
        point for point in expected if point[:2] not in dropped
    ]
