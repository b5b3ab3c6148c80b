"""Tiny transformers against a dense Hessian and true retraining; and real distilgpt2."""

import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.torch
import torch
import transformers
from scipy.stats import spearmanr
from tokenizers.processors import TemplateProcessing
from torch.func import functional_call

import trustai
from tests.support.influence import TEXTS, scores_of, texts_and_queries


def dense_scores(module, names, losses, damping, count):
    """In float64, a row at a time, through torch's own Hessian. The last two rows are the queries."""
    module = module.double()
    shapes = {name: module.get_parameter(name).shape for name in names}
    theta = torch.cat([module.get_parameter(name).detach().flatten() for name in names])

    def each(flat):
        parts = flat.split([shape.numel() for shape in shapes.values()])
        weights = {name: part.view(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}
        return torch.stack(
            [losses(lambda **inputs: functional_call(module, weights, (), inputs), row) for row in range(count + 2)]
        )

    gradients = torch.autograd.functional.jacobian(each, theta)
    hessian = torch.autograd.functional.hessian(lambda flat: each(flat)[:count].mean(), theta, vectorize=True)
    damping = damping or -1.1 * float(torch.linalg.eigvalsh(hessian)[0])
    solved = torch.linalg.solve(hessian + damping * torch.eye(len(theta)), gradients.T)
    return (-gradients[:count] @ solved[:, count:]).numpy(), (gradients * solved.T).sum(1)[:count].numpy(), damping


def distance(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


def test_every_solver_matches_a_dense_hessian_on_a_causal_model(influence, tiny):
    module = transformers.AutoModelForCausalLM.from_pretrained(tiny("llama"), attn_implementation="eager")
    words, layers = transformers.AutoTokenizer.from_pretrained(tiny("llama")), ["layers.1.self_attn.k_proj"]

    def losses(call, row):
        tokens = torch.tensor([[words.bos_token_id, *words.encode(TEXTS[row])]])
        return torch.nn.functional.cross_entropy(call(input_ids=tokens).logits[0, :-1], tokens[0, 1:], reduction="sum")

    truth, own, least = dense_scores(module, [f"model.{layers[0]}.weight"], losses, None, len(TEXTS) - 2)
    model = {"kind": "causal", "name": tiny("llama"), "layers": layers, "batch_size": 4}
    found = influence(**texts_and_queries(), model=model, solver={"kind": "exact"}, analysis={"self_influence": True})
    damping = found.metrics.filter(metric="damping")["estimate"].item()
    assert least * 0.99 < damping < least * 1.1
    truth, own, _ = dense_scores(module, [f"model.{layers[0]}.weight"], losses, 2 * least, len(TEXTS) - 2)
    model["damping"] = 2 * least
    exact = influence(**texts_and_queries(), model=model, solver={"kind": "exact"}, analysis={"self_influence": True})
    assert distance(scores_of(exact), truth) < 1e-4
    assert distance(exact.table("rows")["self_influence"].to_numpy(), own) < 1e-4
    solvers = [
        {"kind": "cg"},
        {"kind": "svrg"},
        {"kind": "accelerated_svrg"},
        {"kind": "lissa"},
        {"kind": "arnoldi", "rank": 512},
    ]
    for solver in solvers:
        assert distance(scores_of(influence(**texts_and_queries(), model=model, solver=solver)), truth) < 5e-3, solver


def test_a_sequence_to_sequence_model_matches_a_dense_hessian(influence, tiny):
    module = transformers.AutoModelForSeq2SeqLM.from_pretrained(tiny("t5"), attn_implementation="eager")
    words, name = transformers.AutoTokenizer.from_pretrained(tiny("t5")), "encoder.block.1.layer.1.layer_norm"

    def losses(call, row):
        text, target = (torch.tensor([words.encode(own)]) for own in (TEXTS[row], TEXTS[row - 1][:6].strip()))
        return call(input_ids=text, labels=target).loss * target.numel()

    truth = dense_scores(module, [f"{name}.weight"], losses, 30.0, len(TEXTS) - 2)[0]
    tables = texts_and_queries([TEXTS[row - 1][:6] for row in range(len(TEXTS))])
    run = influence(**tables, model={"kind": "seq2seq", "name": tiny("t5"), "layers": [name], "damping": 30})
    assert distance(scores_of(run), truth) < 5e-3


def test_influence_correlates_with_true_retraining(influence, tiny):
    """A classifier is trained to its minimum, with each row left out in turn."""
    random, words = np.random.default_rng(0), ["red", "cup", "table", "Pick", "Put", "Yes", "No", "plan"]
    texts = [" ".join(random.choice(words, 3)) for _ in range(26)]
    rows = pl.DataFrame({"text": texts * 2, "target": [*"ab" * 13, *"ba" * 13]}).sample(
        fraction=1, shuffle=True, seed=0
    )
    rows = pl.concat([rows, rows.head(30)])  # each text has both classes, so the minimum is finite
    rows.head(2).write_csv("queries.csv")
    training = {"epochs": 150, "learning_rate": 0.05, "batch_size": 100, "dropout": False}
    model = {
        "kind": "classification",
        "name": tiny("llama"),
        "layers": ["score"],
        "damping": 1e-3,
        "training": training,
    }

    def launch(rows):
        rows.write_csv("texts.csv")
        data = {"path": "texts.csv", "columns": {"target": "target"}}
        return influence(data=data, queries={"path": "queries.csv"}, model=model, solver={"kind": "exact"})

    whole, dropped = launch(rows), range(2, 10)
    after = [
        launch(rows.with_row_index().filter(pl.col("index") != row).drop("index")).table("queries")["loss"]
        for row in dropped
    ]
    changes = np.array(after) - whole.table("queries")["loss"].to_numpy()
    assert spearmanr(changes.ravel(), -scores_of(whole)[dropped].ravel()).statistic > 0.8


def test_ekfac_is_its_definition_and_is_marked_as_an_approximation(influence, tiny, monkeypatch):
    module = transformers.AutoModelForCausalLM.from_pretrained(tiny("gpt2")).double().eval()
    words, layer, seen = (
        transformers.AutoTokenizer.from_pretrained(tiny("gpt2")),
        module.transformer.h[1].mlp.c_proj,
        [],
    )
    layer.register_forward_hook(lambda _, inputs, output: seen.append((inputs[0], output)))
    signals = []
    for text in TEXTS:
        tokens = torch.tensor([[words.bos_token_id, *words.encode(text)]])
        loss = torch.nn.functional.cross_entropy(module(tokens[:, :-1]).logits[0], tokens[0, 1:], reduction="sum")
        signals.append(
            (
                torch.nn.functional.pad(seen[-1][0][0].detach(), (0, 1), value=1),
                torch.autograd.grad(loss, seen[-1][1])[0][0],
            )
        )
    right, left = (torch.linalg.eigh(sum(own[side].T @ own[side] for own in signals[:-2]))[1] for side in (0, 1))
    rotated = torch.stack([(left.T @ s.T @ a @ right).flatten() for a, s in signals])
    values = rotated[:-2].square().mean(0)
    truth = (-rotated[:-2] / (values + 0.1 * values.mean()) @ rotated[-2:].T).numpy()
    model = {"kind": "causal", "name": tiny("gpt2"), "layers": ["h.1.mlp.c_proj"], "batch_size": 3}
    run = influence(**texts_and_queries(), model=model, solver={"kind": "ekfac", "fisher": "empirical"})
    assert distance(scores_of(run), truth) < 2e-3
    assert not run.table("top")["converged"].any()
    sampled = scores_of(influence(**texts_and_queries(), model=model, solver={"kind": "ekfac"}))
    monkeypatch.setattr("trustai.methods.influence.networks.ekfac.KEPT_BYTES", 0)
    again = influence("other", **texts_and_queries(), model=model | {"batch_size": 16}, solver={"kind": "ekfac"})
    assert distance(scores_of(again), sampled) < 2e-3


def test_subsets_are_refitted_and_convergence_is_measured_through_an_adapter(influence, tiny):
    training = {"epochs": 4, "learning_rate": 0.01, "batch_size": 5}
    model = {"kind": "causal", "name": tiny("llama"), "layers": 1, "lora": {"rank": 2}, "training": training}
    subset = influence(**texts_and_queries(), model=model, analysis={"kind": "subset", "alpha": 0.2}).table("subset")
    assert subset["predicted_change"].to_list() == pytest.approx(subset["superquantile"].to_list())
    assert (subset["dropped"].to_list(), (subset["refit_change"] > 0).all()) == ([2, 2], True)
    analysis = {"kind": "convergence", "sizes": [3, 9], "repetitions": 3, "solvers": ["cg"], "products": 10}
    run = influence(**texts_and_queries(), model=model | {"damping": 200}, analysis=analysis)
    assert run.metrics.filter(metric="slope", group="point")["estimate"].item() < 0
    assert run.table("solver_errors")["error"][-1] < 1e-2
    assert not [*Path("store").rglob("checkpoints")]


@pytest.mark.parametrize(
    ("model", "more", "message"),
    [
        ({"layers": ["atn"]}, {}, "no module 'atn'"),
        ({"layers": 3}, {}, "has 2 blocks"),
        ({}, {"solver": {"kind": "exact"}}, "at most 12,000 weights"),
        ({"kind": "classification"}, {}, "no trained head"),
        ({"kind": "seq2seq"}, {}, "not of kind seq2seq"),
        ({"lora": {}}, {}, "until it is trained"),
    ],
)
def test_what_cannot_work_says_why(influence, tiny, model, more, message):
    with pytest.raises(trustai.InputError, match=message):
        influence(**texts_and_queries(TEXTS), model={"kind": "causal", "name": tiny("llama")} | model, **more)


def test_a_text_beyond_the_context_is_refused(influence, tiny):
    tables = texts_and_queries()
    Path("texts.csv").write_text(f"text\nshort\n{'z' * 200}\n")
    with pytest.raises(trustai.InputError, match="Row 1 has 200 tokens, and the model's context is 128"):
        influence(**tables, model={"kind": "causal", "name": tiny("gpt2")})


def test_planted_texts_come_out_on_top_for_distilgpt2(project):
    run = trustai.launch(project / "recipes/influence_distilgpt2.yaml", {"tracking.wandb.mode": "disabled"})
    assert run.table("top").filter(effect="helpful").group_by("query", maintain_order=True).first()[
        "row"
    ].to_list() == [0, 10, 20, 30]
    assert "Miners in Dolmarrow" in run.folder.report.read_text()


def test_rows_that_are_held_out_have_no_influence_and_ids_are_kept(influence, tiny):
    tables = texts_and_queries(["p", "q", "r"] * 4)
    pl.read_csv("texts.csv").with_columns(id=pl.Series([*"abcdefghij"])).write_csv("texts.csv")
    training = {"epochs": 2, "learning_rate": 0.01, "development": 0.3}
    words = transformers.AutoTokenizer.from_pretrained(shutil.copytree(tiny("t5"), "t5"))
    words.backend_tokenizer.post_processor = TemplateProcessing("$A <end>", special_tokens=[("<end>", 2)])
    words.save_pretrained("t5")  # T5's head reads the last token, which must end the text
    model = {"kind": "classification", "name": "./t5", "lora": {"rank": 2}, "training": training}
    run = influence(**tables, model=model, solver={"kind": "ekfac"})
    rows = run.table("rows")
    assert (len(rows), rows["id"].to_list()) == (7, ["abcdefghij"[row] for row in run.table("query_influence")["row"]])
    (adapter,) = Path("store").rglob("adapter_model.safetensors")
    assert any("classification_head" in name for name in safetensors.torch.load_file(adapter))
