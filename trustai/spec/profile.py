"""What is true of a Slurm cluster, whatever runs on it."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from trustai.spec.block import Spec
from trustai.spec.resources import Minutes, Size, minutes

OURS = {
    "account": "account",
    "qos": "qos",
    "partition": "partition",
    "time": "time",
    "mem": "gpu.host_memory or cpu.memory",
    "mem-per-cpu": "gpu.host_memory or cpu.memory",
    "mem-per-gpu": "gpu.host_memory",
    "cpus-per-task": "gpu.cores or cpu.cores",
    "cpus-per-gpu": "gpu.cores",
    "signal": "warning",
    "no-requeue": "requeues",
    **dict.fromkeys(["gres", "gpus", "gpus-per-node", "gpus-per-task"], "gpu.type"),
    **dict.fromkeys(["array", "dependency", "job-name", "nodes", "ntasks", "ntasks-per-node", "output", "error"]),
    **dict.fromkeys(["open-mode", "requeue", "wait", "wrap", "parsable", "quiet", "test-only"]),
}
"""sbatch options that trustai sets or relies on, with the key that takes the place of each."""


def _one_line(text: str) -> str:
    if not text.isprintable():
        raise ValueError("Input should be one line")
    return text


def _with_commas(names: Any) -> Any:
    return ",".join(map(str, names)) if isinstance(names, list) else names


Word = Annotated[str, Field(min_length=1), AfterValidator(_one_line)]


class Queue(Spec):
    """Where jobs are sent."""

    partition: Annotated[Word | None, BeforeValidator(_with_commas)] = Field(
        None, description="One partition, or several. Default: Slurm's."
    )
    account: Word | None = Field(None, description="The account that is charged.")
    qos: Word | None = Field(None, description="The quality of service.")
    sbatch: dict[str, Word | int | bool] = Field(
        {}, description="Further sbatch options, by their long names. `true` is an option with no value."
    )

    @field_validator("sbatch")
    @classmethod
    def _check_options(cls, options: dict[str, str | int | bool]) -> dict[str, str | int | bool]:
        options = {name.lstrip("-").replace("_", "-"): value for name, value in options.items()}
        for name in options:
            if name in OURS and not (name == "gres" and "gpu" not in str(options[name])):
                raise ValueError(f"trustai sets --{name}" + (f"; use the key {OURS[name]}" if OURS[name] else ""))
            if len(name) < 2 or not name.replace("-", "").isalnum():
                raise ValueError(f"{name!r} is not the long name of an sbatch option")
        return options


class GpuNodes(Queue):
    """The nodes for jobs that load a model. Their partition, account, QOS and options replace the profile's own."""

    type: Word | None = Field(None, description="As in --gres=gpu:TYPE:N. Default: any.")
    memory: Size = Field(description="Of one GPU, such as 80G.")
    per_node: int = Field(ge=1, le=64, description="GPUs in a node.")
    cores: int = Field(8, ge=1, description="CPU cores to ask for with each GPU.")
    host_memory: Size = Field("48G", description="The node's memory for each of its GPUs.")
    bfloat16: bool = Field(True, description="Whether the GPUs are fast at it: Ampere or later. Decides `dtype: auto`.")
    fake: bool = Field(False, description="Slurm hands out GPUs that do not exist, so each rank runs on the CPU.")


class CpuNodes(Queue):
    """The nodes for jobs that need no GPU. Their partition, account, QOS and options replace the profile's own."""

    cores: int = Field(4, ge=1, description="CPU cores to ask for.")
    memory: Size = Field("16G", description="Memory to ask for.")


class Limits(Spec):
    """What the site allows, or less."""

    time: Minutes | None = Field(None, description="The longest job. Longer work is requeued, and resumes.")
    nodes: int = Field(4, ge=1, le=512, description="Nodes in one job.")
    array: int = Field(1000, ge=1, description="Tasks in one array: Slurm's MaxArraySize.")
    queued: int | None = Field(None, ge=1, description="Your tasks in the queue, running or not: MaxSubmitJobs.")
    running: int | None = Field(None, ge=1, description="A run's tasks that may run at once.")


class Profile(Queue):
    """A Slurm cluster."""

    gpu: GpuNodes | None = Field(None, description="Without it, models run on CPUs.")
    cpu: CpuNodes = Field(default_factory=CpuNodes.default, description="For jobs that need no GPU.")
    limits: Limits = Field(default_factory=Limits.default, description="What the site allows.")
    time: Minutes = Field(240, description="A job's time limit, unless the recipe sets one.")
    warning: int = Field(
        120,
        ge=5,
        le=65535,
        description="Seconds before its time limit, and at most a quarter of it, at which a job stops and is requeued.",
    )
    requeues: int = Field(20, ge=0, description="Times that a job requeues itself.")
    offline: bool = Field(False, description="Nodes have no internet, so models must have been fetched before.")
    setup: list[str] = Field([], description="Lines of bash that run first in each job, such as `module load cuda`.")
    python: Word | None = Field(
        None, description="The shell command that starts Python in a job, as in a container. Default: this Python."
    )

    @model_validator(mode="after")
    def _check_time(self) -> Self:
        if "time" in self.model_fields_set and self.limits.time and minutes(self.time) > minutes(self.limits.time):
            raise ValueError("`time` should be at most limits.time")
        return self
