"""Finds a model's files and fixes which version of them is meant, without loading any weights."""

import contextlib
import hashlib
import json
import math
import re
from pathlib import Path
from typing import Any

lazy from huggingface_hub import errors, hf_hub_download, snapshot_download
lazy from huggingface_hub.constants import HF_HUB_CACHE
lazy from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from trustai.errors import InputError
from trustai.spec import Model
from trustai.spec.model import is_folder

HASHED_WHOLE = 16 << 20
UNKNOWN = "unknown"
"""The revision of a model that is known only by its shape."""

MAX_HEADER = 64 << 20
INDEX = "model.safetensors.index.json"
MODEL_FILES = {".json", ".jinja", ".txt", ".model", ".tiktoken", ".py", ".safetensors", ".bin"}


class HubUnreachableError(InputError):
    """Whether the model exists cannot be told from here."""


def pin(model: Model) -> Model:
    """The model with its revisions as commits, or as digests for folders. Refuses one that cannot do the job."""
    if model.is_remote:
        return model
    model = _with_base(model)
    try:
        config, revision = _locate(model.name, model.revision, "config.json")
    except InputError:
        if not _shape(model):
            raise
        return model.model_copy(update={"revision": UNKNOWN})
    settings = _read_json(config)
    if model.sees_images and not any(re.search("vision|visual|image", key) for key in settings):
        raise InputError(f"{model.name} is a text-only model, and this method shows it images.")
    adapter = model.adapter and _locate(model.adapter, model.adapter_revision, "adapter_config.json")[1]
    return model.model_copy(update={"revision": revision, "adapter_revision": adapter})


def read_config(model: Model) -> dict[str, Any]:
    if model.revision == UNKNOWN:
        return _shape(model)
    return _read_json(_file(model, "config.json") or _download(model.name, model.revision, "config.json"))


def vocabulary_of(model: Model) -> dict[str, int] | None:
    """A pinned model's ordinary tokens with their numbers, if its files say them in a form that is read here."""
    for name in ("tokenizer.json", "vocab.json") if model.revision != UNKNOWN else ():
        with contextlib.suppress(InputError):
            content = _read_json(_file(model, name) or _locate(model.name, model.revision, name)[0])
            tokens = content["model"]["vocab"] if name == "tokenizer.json" else content
            return tokens if isinstance(tokens, dict) else {token: at for at, (token, _) in enumerate(tokens)}
    return None


def stored_weights(model: Model, dtype_size: int, ask_hub: bool) -> tuple[int, int] | None:
    """The parameters and the bytes of a checkpoint, from its index or its header. `dtype_size` is its config's."""
    if model.revision == UNKNOWN:
        return None
    if single := _file(model, "model.safetensors"):
        with single.open("rb") as file, contextlib.suppress(ValueError, KeyError, TypeError):
            header = json.loads(file.read(min(int.from_bytes(file.read(8), "little"), MAX_HEADER)))
            shapes = [tensor["shape"] for name, tensor in header.items() if name != "__metadata__"]
            return sum(map(math.prod, shapes)), single.stat().st_size
    index = _file(model, INDEX)
    if not index and ask_hub and not is_folder(model.name):
        with contextlib.suppress(InputError):
            index = _download(model.name, model.revision, INDEX)
    totals = _read_json(index).get("metadata", {}) if index else {}
    if size := totals.get("total_size"):
        return int(totals.get("total_parameters") or size // dtype_size), int(size)
    return None


def has_weights(model: Model) -> bool:
    """Whether a pinned model can be loaded with no network."""
    adapter = model.model_copy(update={"name": model.adapter, "revision": model.adapter_revision})
    if model.adapter and not any(_file(adapter, f"adapter_model.{kind}") for kind in ("safetensors", "bin")):
        return False
    for name in ("model.safetensors", "pytorch_model.bin"):
        index = _file(model, f"{name}.index.json")
        if all(
            _file(model, part) for part in (set(_read_json(index).get("weight_map", {}).values()) if index else [name])
        ):
            return True
    return False


def require(model: Model) -> Model:
    """As `pin`, but a shape will not do."""
    return pin(
        model.model_copy(update={"shapes": None, "revision": None if model.revision == UNKNOWN else model.revision})
    )


def fetch(model: Model) -> None:
    """Download all that loading a pinned model reads, and none of its weights in other formats."""
    for name, revision in [(model.name, model.revision), (model.adapter, model.adapter_revision)]:
        if name and not is_folder(name):
            wanted = [f"*{suffix}" for suffix in MODEL_FILES - {".bin"}]
            unwanted = ["onnx/*", "original/*", "openvino/*", "coreml/*", "consolidated*"]
            folder = Path(snapshot_download(name, revision=revision, allow_patterns=wanted, ignore_patterns=unwanted))
            if not any(folder.glob("*.safetensors")):
                snapshot_download(name, revision=revision, allow_patterns=["pytorch_model*.bin", "adapter_model.bin"])


def folder_digest(folder: Path) -> str:
    """Changes when the model does. Large files are known by size and time, since hashing them takes minutes."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in MODEL_FILES and path.is_file():
            status = path.stat()
            large = status.st_size > HASHED_WHOLE
            digest.update(repr((path.name, status.st_size, large and status.st_mtime_ns)).encode())
            with path.open("rb") as file:
                digest.update(file.read(1 << 16 if large else -1))
    return digest.hexdigest()


def cached_bytes(name: str) -> int:
    """How much of a hub model is on this machine, with the files that are being downloaded."""
    total = 0
    for blob in _repository(name).glob("blobs/*"):
        with contextlib.suppress(FileNotFoundError):  # it is renamed when complete
            total += blob.stat().st_size
    return total


def _with_base(model: Model) -> Model:
    """A peft folder that is named as the model stands for its own base model, with itself as the adapter."""
    settings = Path(model.name, "adapter_config.json")
    if not is_folder(model.name) or not settings.is_file() or _file(model, "config.json"):
        return model
    if model.adapter or not (name := (own := _read_json(settings)).get("base_model_name_or_path")):
        raise InputError(f"{model.name} is an adapter. Name it as model.adapter, and its base model as model.name.")
    return model.model_copy(update={"name": name, "revision": own.get("revision"), "adapter": model.name})


def _shape(model: Model) -> dict[str, Any]:
    if model.shapes and not model.shapes.is_file():
        raise InputError(f"There is no file of shapes at {model.shapes}.")
    shape = _read_json(model.shapes).get(model.name) if model.shapes else None
    return shape if isinstance(shape, dict) else {}


def _file(model: Model, filename: str) -> Path | None:
    if not is_folder(model.name):
        return _cached(model.name, model.revision or "main", filename)
    return path if (path := Path(model.name, filename)).is_file() else None


def _read_json(path: Path) -> dict[str, Any]:
    with contextlib.suppress(ValueError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    raise InputError(f"{path} is not valid JSON.")


def _locate(name: str, revision: str | None, filename: str) -> tuple[Path, str]:
    if not is_folder(name):
        path = _cached(name, revision or "main", filename) or _download(name, revision, filename)
        return path, path.parent.name
    if not (path := Path(name, filename)).is_file():
        raise InputError(f"{name} has no {filename}." if Path(name).is_dir() else f"There is no folder {name}.")
    return path, folder_digest(Path(name))


def _repository(name: str) -> Path:
    # The hub's own look-up imports its HTTP client, which would double the time that `validate` takes.
    return Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))


def _cached(name: str, revision: str, filename: str) -> Path | None:
    repository = _repository(name)
    reference = repository / "refs" / revision
    path = repository / "snapshots" / (reference.read_text() if reference.is_file() else revision) / filename
    return path if path.is_file() else None


def _download(name: str, revision: str | None, filename: str) -> Path:
    try:
        with disable_progress_bars():
            return Path(hf_hub_download(name, filename, revision=revision))
    except errors.GatedRepoError:
        raise InputError(f"{name} is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
    except errors.RevisionNotFoundError:
        raise InputError(f"{name} has no revision {revision!r}.") from None
    except (errors.HFValidationError, OSError, errors.EntryNotFoundError, errors.HfHubHTTPError) as error:
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if isinstance(error, errors.HFValidationError) or getattr(response, "status_code", None) in (401, 403, 404):
            raise InputError(
                f"Unknown model {name!r}: there is no such folder, and the hub gives no {filename} for that name. "
                "Check the spelling; for a private model, set HF_TOKEN."
            ) from None
        raise HubUnreachableError(f"{name} is not in the local cache, and the hub cannot be reached.") from None
