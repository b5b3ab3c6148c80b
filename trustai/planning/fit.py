"""How many GPUs a job's models take, and how they are split among them."""

from dataclasses import dataclass
from typing import Any

from trustai.errors import InputError
from trustai.models.footprint import Footprint, Need, gib
from trustai.models.placement import Sharding
from trustai.spec import Model
from trustai.spec.resources import size_in_bytes

USABLE = 0.95
"""The share of a GPU that is left by CUDA's context and NCCL's buffers."""
LEAST_TOKENS, AMPLE_TOKENS = 4096, 65_536
"""Keys and values: a copy with room for fewer than the first is refused, and the second keeps a GPU busy."""


@dataclass(frozen=True)
class Machines:
    """What a job may have."""

    name: str
    gpus_per_node: int
    gpu_memory: int
    nodes: int = 1
    host_memory: int | None = None
    """Of a node, if that is known."""
    allots_memory: bool = True
    """Whether a job gets only `resources.memory` of it."""


@dataclass(frozen=True)
class Work:
    """What a job's stages do with their models."""

    parallel: bool = False
    """Each rank takes a share of the rows, with a whole copy if that fits. There is no engine."""
    trained_share: float = 0
    workspace: int = 0


@dataclass(frozen=True)
class Fit:
    """One copy of a job's models."""

    gpus: int = 0
    nodes: int = 1
    ranks: int = 1
    sharding: Sharding | None = None
    need: Need | None = None
    """On each GPU, or in each process on a CPU. None if a model's size is unknown."""
    on_host: int = 0
    """Bytes in each node's own memory."""

    @property
    def host_need(self) -> int:
        """The bytes that the models take of each node's own memory."""
        return self.on_host if self.gpus or not self.need else self.need.total * self.ranks // self.nodes

    def __str__(self) -> str:
        where = f"{self.gpus} GPU{'s' * (self.gpus > 1)}" if self.gpus else "the CPU"
        where += f" in {self.ranks} processes" * (not self.gpus and self.ranks > 1)
        where += f" of {self.nodes} nodes" * (self.nodes > 1)
        return where + {None: "", "tensor": " with tensor parallelism", "zero3": " with ZeRO-3"}[self.sharding]


def fit(models: list[Model], resources: dict[str, Any], work: Work, machines: Machines) -> Fit:
    """What the recipe asks for, with what it leaves open filled in. Raises InputError for what cannot fit."""
    if work.parallel:  # there, adapters share the weights of a base that is beside them
        bases = {(model.name, model.revision) for model in models if not model.adapter}
        models = [model for model in models if not model.adapter or (model.name, model.revision) not in bases]
    job = _Job(models, [Footprint.of(model) for model in models], work, machines)
    nodes, gpus = resources.get("nodes") if machines.nodes > 1 else None, resources.get("gpus")
    if machines.nodes < (nodes or 1):
        raise InputError(f"resources.nodes is {nodes}, but {machines.name} allows a job {machines.nodes}.")
    if gpus == 0 or not models or "ranks" in resources or (gpus is None and not machines.gpus_per_node):
        chosen = job.on(0, nodes or 1, resources.get("ranks") or nodes or 1, LEAST_TOKENS)
    else:
        chosen = job.smallest(nodes) if gpus is None else job.exactly(gpus, nodes)
    if machines.host_memory and chosen.host_need > machines.host_memory:
        raise InputError(
            f"{job.names} on {chosen} needs {gib(chosen.host_need)} GiB of a node's own memory, "
            f"and {machines.name} has {gib(machines.host_memory)}. Use more or larger GPUs, as with --cluster."
        )
    if machines.allots_memory and (asked := resources.get("memory")) and chosen.host_need > size_in_bytes(asked):
        raise InputError(
            f"resources.memory is {asked}, but {job.names} on {chosen} needs {gib(chosen.host_need)} GiB a node."
        )
    return chosen


class _UnsplittableError(InputError):
    """The recipe's back end or sharding rules out this number of GPUs."""


@dataclass
class _Job:
    models: list[Model]
    footprints: list[Footprint | None]
    work: Work
    machines: Machines

    @property
    def names(self) -> str:
        return " and ".join(f"{model.name} in {model.dtype}" for model in self.models)

    def exactly(self, gpus: int, nodes: int | None) -> Fit:
        machines = self.machines
        if gpus > (most := machines.gpus_per_node * (nodes or machines.nodes)):
            raise InputError(
                f"resources.gpus is {gpus}, but {machines.name} has {most}{f' on {nodes} nodes' if nodes else ''}. "
                "Override it, as in resources.gpus=null, to use what is there."
            )
        nodes = nodes or -(-gpus // machines.gpus_per_node)
        if gpus % nodes:
            raise InputError(f"resources.gpus is {gpus}, which cannot be spread evenly over {nodes} nodes.")
        if not self._fits(chosen := self.on(gpus, nodes, gpus, LEAST_TOKENS)):
            raise self._too_large(chosen, f"resources.gpus is {gpus}, but ")
        return ample if self._fits(ample := self.on(gpus, nodes, gpus, AMPLE_TOKENS)) else chosen

    def smallest(self, nodes: int | None) -> Fit:
        if chosen := self._first_that_fits(nodes):
            return chosen
        if not (options := self._options(nodes, LEAST_TOKENS)):
            return self.on(nodes or 1, nodes or 1, nodes or 1, LEAST_TOKENS)  # raises the reason
        raise self._too_large(options[-1], "")

    def on(self, gpus: int, nodes: int, ranks: int, tokens: int) -> Fit:
        if not self.work.parallel:
            return self._with(self._sharding(nodes, ranks, on_gpu=bool(gpus)), gpus, nodes, ranks, tokens)
        whole, forced = self._with(None, gpus, nodes, ranks, 0), any(model.sharding == "zero3" for model in self.models)
        splits = self.work.trained_share or any(model.backend != "transformers" for model in self.models)
        if forced or (splits and gpus > 1 and not self._fits(whole)):
            return self._with("zero3", gpus, nodes, ranks, 0)
        return whole

    def _with(self, sharding: Sharding | None, gpus: int, nodes: int, ranks: int, tokens: int) -> Fit:
        known, work = [footprint for footprint in self.footprints if footprint], self.work
        needs = [own.need(ranks, sharding, tokens, work.trained_share, bool(gpus), work.parallel) for own in known]
        need = sum(needs, Need(workspace=work.workspace)) if known and len(known) == len(self.models) else None
        on_host = sum(own.on_host(ranks, nodes, sharding) for own in known)
        return Fit(gpus, nodes, ranks if sharding or work.parallel else 1, sharding, need, on_host)

    def _sharding(self, nodes: int, ranks: int, on_gpu: bool) -> Sharding | None:
        asked = {"zero3" if model.offload else model.sharding for model in self.models}
        if any(model.backend == "transformers" for model in self.models):
            if nodes > 1 or (ranks > 1 and not on_gpu):
                raise _UnsplittableError(
                    "Backend transformers is one process. For several, set model.backend=deepspeed."
                )
            return None
        if ranks == 1 and "zero3" not in asked:
            return None
        if "zero3" in asked:
            return "zero3"
        for model, own in zip(self.models, self.footprints, strict=True):
            if own and own.splits_among(ranks):
                continue
            if "tensor" not in asked:
                return "zero3"
            reason = "its architecture is not one that splits by heads"
            if own and own.decoder.tensor_parallel:
                reason = (
                    f"its {own.decoder.heads} heads and {own.decoder.key_heads} key heads do not both divide by that"
                )
            raise _UnsplittableError(
                f"{model.name} cannot run with sharding tensor on {ranks} ranks: {reason}. Use sharding zero3."
            )
        return "tensor" if "tensor" in asked or (nodes == 1 and not self.work.trained_share) else "zero3"

    def _options(self, nodes: int | None, tokens: int) -> list[Fit]:
        """Powers of two within a node, and then whole nodes."""
        per_node = self.machines.gpus_per_node
        counts = sorted({per_node, *(1 << power for power in range(per_node.bit_length()))})
        shapes = [(count * (nodes or 1), nodes or 1) for count in counts]
        shapes += [] if nodes else [(per_node * count, count) for count in range(2, self.machines.nodes + 1)]
        options = []
        for gpus, count in shapes:
            try:
                options.append(self.on(gpus, count, gpus, tokens))
            except _UnsplittableError:
                continue
        return options

    def _first_that_fits(self, nodes: int | None) -> Fit | None:
        """A further node is taken only for the weights, since under ZeRO-3 it adds no room for keys and values."""
        ample = [option for option in self._options(nodes, AMPLE_TOKENS) if option.nodes == (nodes or 1)]
        return next(filter(self._fits, [*ample, *self._options(nodes, LEAST_TOKENS)]), None)

    def _fits(self, option: Fit) -> bool:
        return option.need is None or option.need.total <= USABLE * self.machines.gpu_memory

    def _too_large(self, option: Fit, opening: str) -> InputError:
        memory, other = self.machines.gpu_memory, self._first_that_fits(None)
        advice = f"It fits on {other}." if other else "Try model.offload=true, a 16-bit dtype, or a larger cluster."
        return InputError(
            f"{opening}{self.names} on {option} needs {option.need}{' on each' * (option.gpus > 1)}, and a GPU of "
            f"{self.machines.name} has {gib(memory)}, of which {gib(USABLE * memory)} can be used. {advice}"
        )
