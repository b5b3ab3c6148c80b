"""Trustworthy-AI experiments from typed recipes. docs/python.md describes this interface."""

import os

from trustai.errors import InputError, TrustaiError, WorkError
lazy from trustai.api import (
    Run,
    RunFailedError,
    cancel,
    doctor,
    export,
    gc,
    init,
    launch,
    logs,
    plan,
    rate,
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
    "cancel", "doctor", "export", "gc", "init", "launch", "logs", "plan", "rate", "report", "resume",
    "schema", "scripts", "status", "sync", "validate",
]  # fmt: skip

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
if "OMP_WAIT_POLICY" not in os.environ:  # by default torch's idle threads spin so long that shared cores crawl
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
