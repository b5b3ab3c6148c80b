"""A model that a stage makes."""

from pathlib import Path

from trustai.models.checkpoints import folder_digest
from trustai.spec import Model, Spec
from trustai.stages.stage import Stage

MODEL = "model"
"""The folder in a training stage's `dir`, and the table whose `folder` says where that is in the store."""


class Tuned(Spec):
    """As a stage's field it is both an input and a model, which runs in a job of its own as `base` would."""

    by: Stage
    base: Model

    def at(self, folder: Path) -> Model:
        if (folder / "adapter_config.json").exists():
            return self.base.model_copy(update={"adapter": str(folder), "adapter_revision": folder_digest(folder)})
        whole = {"name": str(folder), "revision": folder_digest(folder), "adapter": None, "adapter_revision": None}
        return self.base.model_copy(update=whole)
