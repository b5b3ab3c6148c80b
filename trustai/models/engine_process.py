"""An engine in a child process, stepped through its pipes. The child ends when they close, however the parent dies."""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterable, Sequence
from logging.handlers import BufferingHandler
from typing import IO, Any, Protocol

from trustai.errors import RowError, WorkError, describe
from trustai.models.requests import Answer, Request
from trustai.spec import Model

log = logging.getLogger("trustai.models")


class Stepping(Protocol):
    def step(self, requests: Iterable[tuple[int, Request]]) -> Sequence[tuple[int, Answer | RowError]]: ...

    def close(self) -> None: ...


class EngineProcess:
    def __init__(self, spec: Model, gpus: tuple[str, ...], copies: int) -> None:
        import psutil

        # Busy torch processes that share cores slow each other a hundredfold.
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count() or 1
        environment = {"CUDA_VISIBLE_DEVICES": ",".join(gpus), "OMP_NUM_THREADS": str(max(1, cores // copies))}
        # multiprocessing would run the user's own script again in the child, unless it had a main guard.
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | environment,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        self._call((spec, len(gpus)))

    def step(self, requests: Iterable[tuple[int, Request]]) -> list[tuple[int, Answer | RowError]]:
        return list(self._call(list(requests)))

    def close(self) -> None:
        with contextlib.suppress(WorkError):  # it has failed, and has said why
            self._call(None)
        self._child.communicate()

    def _call(self, message: Any) -> Any:
        assert self._child.stdin and self._child.stdout
        try:
            _write(self._child.stdin, message)
            reply, notes = pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError):
            raise WorkError(f"The model's process ended with status {self._child.wait()}.") from None
        for level, text in notes:
            log.log(level, "%s", text)
        if isinstance(reply, WorkError):
            raise reply
        return reply


def engine_failure(error: Exception) -> WorkError:
    """A failure of the engine is one of every stage that uses it, never of a row."""
    return error if isinstance(error, WorkError) else WorkError(f"The model failed. {describe(error)}")


def _write(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe)
    pipe.flush()


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies
    log.setLevel(logging.DEBUG)
    log.addHandler(notes := BufferingHandler(sys.maxsize))

    def reply(value: Any) -> None:
        """With what was logged since the last, for the launch's log."""
        _write(replies, (value, [(record.levelno, notes.format(record)) for record in notes.buffer]))
        notes.flush()

    try:
        spec, gpus = pickle.load(sys.stdin.buffer)
        from trustai.models.loading import load_engine

        engine = load_engine(spec, gpus)
        reply(None)
        while (requests := pickle.load(sys.stdin.buffer)) is not None:
            reply(engine.step(requests))
        engine.close()
        reply(None)
    except (BrokenPipeError, EOFError):
        os._exit(0)
    except Exception as error:
        log.debug("The engine failed", exc_info=True)
        reply(engine_failure(error))


if __name__ == "__main__":
    _serve()
