"""Trains a module's unfrozen weights. After a kill it goes on from its last checkpoint, to the very same result."""

import math
import shutil
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch

from trustai.errors import InputError, WorkError
from trustai.models.group import Group
from trustai.models.placement import Placement
from trustai.spec.training import Training
from trustai.store.files import read_json
from trustai.training.optimisers import Losses, Optimiser, Zero
from trustai.training.snapshots import reader, write_snapshot

CHECKPOINT_EVERY = 60.0
"""Seconds, or twenty times as long as the last checkpoint took."""
CPU_CHARACTERS = 1600
"""That a CPU computes at once. More leave its cache, and fewer wait for the weights."""


def split(rows: int, settings: Training, seed: int) -> list[np.ndarray]:
    """The rows that are held out, and those that are trained on."""
    return np.split(np.random.default_rng([seed, 0]).permutation(rows), [math.ceil(settings.development * rows)])


@dataclass
class Trainer:
    module: Any
    losses: Losses
    rows: int
    settings: Training
    seed: int
    folder: Path
    """For checkpoints."""
    group: Group = field(default_factory=Group)
    placement: Placement = field(default_factory=Placement)
    progress: Callable[[int, int], None] = lambda *_: None
    held_out: Sequence[int] | None = None
    """The development rows, where they must not be drawn at random."""
    sizes: Sequence[int] = ()
    """Each row's characters. With them, a step's rows are computed in order of size, so that little is padding."""

    def __post_init__(self) -> None:
        settings, share = self.settings, -(-self.settings.batch_size // self.group.size)
        self._held_out, self._training = split(self.rows, settings, self.seed)
        if self.held_out is not None:
            self._held_out = np.array(self.held_out, np.int64)
            self._training = np.setdiff1d(np.arange(self.rows), self._held_out)
        if not len(self._training):
            raise InputError("training.development leaves no row to train on.")
        on_cpu = (
            round(CPU_CHARACTERS / max(1, float(np.mean(self.sizes)))) or 1
            if self.sizes and not self.placement.gpus
            else 0
        )
        self._micro = min(settings.micro_batch_size or on_cpu or share, share)
        self._batches, self._per_epoch = -(-share // self._micro), -(-len(self._training) // settings.batch_size)
        self._order = -1, self._training
        self._history: list[tuple[int, str, float]] = []
        self.development: dict[str, list[float]] = {}
        """Each held-out row's loss, "before" training and at its "best"."""

    def run(self) -> pl.DataFrame:
        """Leaves the module with its final weights, or its best. Returns `step, rows, loss`."""
        if self.group.size > 1 or self.placement.sharding:
            self._optimiser: Optimiser = Zero(self.module, self.losses, self.settings, self.placement, self._batches)
        else:
            self._optimiser = Optimiser(self.module, self.losses, self.settings)
        steps, due = self._per_epoch * self.settings.epochs, time.monotonic() + CHECKPOINT_EVERY
        if not (done := self._resume()) and len(self._held_out):
            self._evaluate(0)
        for step in range(done, steps):
            self.progress(step, steps)
            self._history.append((step + 1, "training", self._step(step, self._rate(step, steps))))
            best_yet = len(self._held_out) and (step + 1) % self._per_epoch == 0 and self._evaluate(step + 1)
            # After a new best, a checkpoint lets the earlier best go.
            if self.group.share((began := time.monotonic()) >= due) or best_yet:
                self._checkpoint(step + 1)
                due = time.monotonic() + max(CHECKPOINT_EVERY, 20 * (time.monotonic() - began))
        if (best := self._best()) not in (None, steps):
            self._optimiser.restore(reader(self.folder / f"best-{best}"), None)
        self.module.eval()
        self.progress(steps, steps)
        return pl.DataFrame(self._history, {"step": int, "rows": str, "loss": float}, orient="row")

    def _step(self, step: int, rate: float) -> float:
        """All that is random in a step comes from its number, so no generator's state need be kept."""
        epoch, start = step // self._per_epoch, step % self._per_epoch * self.settings.batch_size
        if self._order[0] != epoch:
            self._order = epoch, np.random.default_rng([self.seed, 1, epoch]).permutation(self._training)
        rows = self._order[1][start : start + self.settings.batch_size]
        torch.manual_seed(int(np.random.default_rng([self.seed, 2, step, self.group.rank]).integers(1 << 62)))
        self.module.train(self.settings.dropout)
        loss = sum(
            self.group.gather(self._optimiser.step(self._split(rows, self._batches, True), len(rows), rate))
        ) / len(rows)
        return _finite(loss, "training", step + 1)

    def _split(self, rows: np.ndarray, count: int, in_any_order: bool = False) -> list[Sequence[int]]:
        """This rank's share, as so many batches, of which the last may be empty."""
        own = rows[self.group.part(len(rows))].tolist()
        own = sorted(own, key=self.sizes.__getitem__) if self.sizes and in_any_order else own
        return [own[index * self._micro : (index + 1) * self._micro] for index in range(count)]

    def _rate(self, step: int, steps: int) -> float:
        rising = round(self.settings.warmup * steps)
        if step < rising:
            return self.settings.learning_rate * (step + 1) / (rising + 1)
        gone = (step - rising) / (steps - rising)
        shapes = {"linear": 1 - gone, "cosine": (1 + math.cos(math.pi * gone)) / 2, "constant": 1.0}
        return self.settings.learning_rate * shapes[self.settings.schedule]

    def _evaluate(self, step: int) -> bool:
        """Keeps the weights if they are the best so far, and returns whether they are."""
        self.module.eval()
        batches = self._split(self._held_out, -(-len(self._held_out) // (self.group.size * self._micro)))
        with torch.no_grad():
            own = [loss for batch in batches for loss in self._optimiser.losses(batch or [0]).tolist()[: len(batch)]]
        losses = [*chain(*self.group.gather(own))]
        self._history.append((step, "development", _finite(sum(losses) / len(losses), "development", step)))
        if not step:
            self.development["before"] = losses
        elif self._best() == step:
            self.development["best"] = losses
            write_snapshot(self.folder / f"best-{step}", self._optimiser.state(moments=False), {}, self.group)
        return self._best() == step

    def _best(self) -> int | None:
        trained = ((loss, step) for step, rows, loss in self._history if rows == "development" and step)
        return min(trained, default=(0, None))[1]

    def _checkpoint(self, step: int) -> None:
        facts = {"history": self._history, "development": self.development}
        write_snapshot(self.folder / f"step-{step}", self._optimiser.state(moments=True), facts, self.group)
        for folder in [*self.folder.iterdir()] if self.group.rank == 0 else ():
            if folder.name not in (f"step-{step}", f"best-{self._best()}"):
                shutil.rmtree(folder)

    def _resume(self) -> int:
        """Returns the steps that are done."""
        saved = [int(path.parent.name.removeprefix("step-")) for path in self.folder.glob("step-*/facts.json")]
        if step := self.group.share(max(saved, default=0)):
            self._step(0, rate=0.0)  # the optimiser makes room for its moments at its first step
            self._optimiser.restore(reader(folder := self.folder / f"step-{step}"), step)
            facts = read_json(folder / "facts.json")
            self._history, self.development = [*map(tuple, facts["history"])], facts["development"]
        return step


def _finite(loss: float, rows: str, step: int) -> float:
    if not math.isfinite(loss):
        advice = "Lower training.learning_rate." if step else "The model's own weights give that."
        raise WorkError(f"The {rows} loss is {loss} at step {step}. {advice}")
    return loss
