"""Finds a model's files and fixes which version of them is meant, without loading any weights."""

import contextlib
import hashlib
import json
import re
from pathlib import Path

from trustai.errors import InputError
from trustai.spec import Model
from trustai.spec.model import is_folder

HASHED_WHOLE = 16 << 20
MODEL_FILES = {".json", ".jinja", ".txt", ".model", ".tiktoken", ".py", ".safetensors", ".bin"}


class HubUnreachableError(InputError):
    """Whether the model exists cannot be told from here."""


def pin(model: Model) -> Model:
    """The model with its revisions as commits, or as digests for folders. Refuses one that cannot do the job."""
    if model.is_remote:
        return model
    config, revision = _locate(model.name, model.revision, "config.json")
    try:
        settings = json.loads(config.read_bytes())
    except ValueError:
        raise InputError(f"{config} is not valid JSON.") from None
    if model.sees_images and not any(re.search("vision|visual|image", key) for key in settings):
        raise InputError(f"{model.name} is a text-only model, and this method shows it images.")
    adapter = model.adapter and _locate(model.adapter, model.adapter_revision, "adapter_config.json")[1]
    return model.model_copy(update={"revision": revision, "adapter_revision": adapter})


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


def _locate(name: str, revision: str | None, filename: str) -> tuple[Path, str]:
    if not is_folder(name):
        path = _cached(name, revision or "main", filename) or _download(name, revision, filename)
        return path, path.parent.name
    if not (path := Path(name, filename)).is_file():
        raise InputError(f"{name} has no {filename}." if Path(name).is_dir() else f"There is no folder {name}.")
    return path, folder_digest(Path(name))


def _repository(name: str) -> Path:
    # The hub's own look-up imports its HTTP client, which would double the time that `validate` takes.
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, "--".join(["models", *name.split("/")]))


def _cached(name: str, revision: str, filename: str) -> Path | None:
    repository = _repository(name)
    reference = repository / "refs" / revision
    path = repository / "snapshots" / (reference.read_text() if reference.is_file() else revision) / filename
    return path if path.is_file() else None


def _download(name: str, revision: str | None, filename: str) -> Path:
    from huggingface_hub import errors, hf_hub_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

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
