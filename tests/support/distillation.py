"""A distillation small enough for a tiny random model."""

import json
from pathlib import Path

import safetensors.torch


def distillation(model, scenes, **distill):
    training = {"epochs": 3, "batch_size": 3, "learning_rate": 0.01, "dropout": False} | distill.pop("training", {})
    blocks = {
        "method": "selfrevision",
        "data": {"path": str(scenes / "tasks.csv")},
        "model": {"name": str(model), "dtype": "float32"},
        "solver": {"steps": "R", "revisions": 1},
        "decoding": {"max_new_tokens": 12},
        "prompts": {"style": "short"},
        "form": {"draft_start": "Steps:\n1. Go", "revision_start": "New:\n1. Go to"},
        "distill": {"test": 0.25, "training": training} | distill,
        "tracking": {"wandb": {"mode": "disabled"}},
    }
    (path := Path("distill.yaml")).write_text(json.dumps(blocks))
    return path


def folder_of(run):
    return run.store.root / run.table("model")["folder"][0]


def weights_of(run):
    (file,) = folder_of(run).glob("*.safetensors")
    return safetensors.torch.load_file(file)
