"""One of the processes that hold a model. Rank 0 runs the engine, for requests on its pipes; the others follow it."""

import json
import logging
import os
import pickle
import re
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from trustai.errors import InputError, TrustaiError, describe
from trustai.models.collector import rare_collection
from trustai.models.placement import Placement
from trustai.models.supervisor import Failure, Order
from trustai.spec import Model
lazy from trustai.models.engine_process import Stepping
lazy from trustai.models.loading import engine_of, load_engine
lazy from trustai.models.sharding import load_shard

log = logging.getLogger("trustai")


def main(start: Callable[[Order, int], Stepping | None]) -> None:
    """`start` returns what answers on rank 0, and returns None on the others when their part is over."""
    order, rank = Order(**json.loads(sys.argv[1])), int(os.environ["RANK"])
    for warning in (signal.SIGTERM, signal.SIGUSR2):  # Slurm sends them to every process, and they are for the parent
        signal.signal(warning, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[int(sys.argv[2])], daemon=True).start()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints must stay out of the replies
    log.setLevel(logging.DEBUG)
    log.addHandler(notes := BufferingHandler(sys.maxsize if rank == 0 else 1))

    def reply(value: Any) -> None:
        """With what was logged since the last, for the launch's log."""
        pickle.dump((value, [(record.levelno, notes.format(record)) for record in notes.buffer]), replies)
        replies.flush()
        notes.flush()

    try:
        with rare_collection():
            engine = start(order, rank)
        if engine:
            while (requests := pickle.load(sys.stdin.buffer)) is not None:
                reply(engine.step(requests))
            engine.close()
            reply(None)
    except Exception as error:
        _failure(error, rank, Placement(**order.placement).ranks).write(Path(order.folder), rank)
        os._exit(1)
    os._exit(0)  # taking torch and its process groups apart is slow, and can hang


def _start(order: Order, rank: int) -> Stepping | None:
    """Rank 0 returns its engine. The others return when it has closed."""
    placement, spec = Placement(**order.placement), Model.model_validate(order.work["model"])
    if not placement.sharding:
        return load_engine(spec, len(placement.gpus))
    runner, processor = load_shard(spec, placement, order.address, rank)
    if rank == 0:
        return engine_of(runner, processor, spec, order.work["halvings"])
    runner.follow()
    return None


def _failure(error: Exception, rank: int, ranks: int) -> Failure:
    where, trace = f"Rank {rank} of the model" if ranks > 1 else "The model", traceback.format_exc()
    message = str(error) if isinstance(error, TrustaiError) else f"{where} failed. {describe(error)}"
    if isinstance(error, InputError):
        return Failure("input", message, trace)
    if type(error).__name__ == "OutOfMemoryError":
        return Failure("memory", message, trace)
    cut_off = type(error).__name__.startswith("Dist") or re.search("gloo|Connection (closed|reset)", str(error))
    return Failure("cut off" if cut_off and ranks > 1 else "error", message, trace)


def _end_with(parent: int) -> None:
    """However the parent dies, and whatever this process is waiting for."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(0)


if __name__ == "__main__":
    main(_start)
