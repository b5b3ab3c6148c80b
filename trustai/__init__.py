"""Trustworthy-AI experiments from typed recipes. docs/python.md describes this interface."""

import os
from typing import TYPE_CHECKING, Any

from trustai.errors import InputError, TrustaiError, WorkError

if TYPE_CHECKING:
    from trustai.api import (
        Run,
        RunFailedError,
        cancel,
        doctor,
        export,
        init,
        launch,
        logs,
        plan,
        report,
        resume,
        schema,
        scripts,
        status,
        sync,
        validate,
    )

__all__ = [
    "InputError", "Run", "RunFailedError", "TrustaiError", "WorkError",
    "cancel", "doctor", "export", "init", "launch", "logs", "plan", "report", "resume", "schema", "scripts", "status",
    "sync", "validate",
]  # fmt: skip

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def __getattr__(name: str) -> Any:
    """Keeps `trustai --help` from importing the whole framework."""
    if name not in __all__:
        raise AttributeError(f"module 'trustai' has no attribute {name!r}")
    from trustai import api

    return getattr(api, name)
