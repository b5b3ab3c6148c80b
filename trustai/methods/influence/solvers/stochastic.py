"""Solvers that step on batches of rows. Each yields its state, with the solution so far in `u`."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np

from trustai.methods.influence.solvers.hessian import Hessian, State, Vectors

PROBED_BATCHES, POWER_STEPS = 4, 6
LONGEST_ROUND = 256
"""Passes between looks at the residual."""


def step_size(hessian: Hessian, batch: int, seed: int) -> float:
    """Half the inverse of the largest eigenvalue that a few batches have. A solver halves it if that is too bold."""
    random, largest = np.random.default_rng([seed, 0]), 0.0
    for product in islice(hessian.batches(batch, random), PROBED_BATCHES):
        vector = hessian.noise(random)
        for _ in range(POWER_STEPS):
            length = float(hessian.norm(vector := product(vector))[0]) or 1.0
            vector = vector / length
        largest = max(largest, length)
    return 0.5 / largest


def sgd(hessian: Hessian, v: Vectors, state: State | None, batch: int, seed: int, chains: int = 0) -> Iterator[State]:
    """Algorithm 3; or LiSSA, Algorithm 4: the mean of several such `chains`, which begin at Neumann's first term.

    The paper returns the last iterate, which stalls. Here each round's iterates are averaged, and rounds grow.
    """
    if not state:
        step = step_size(hessian, batch, seed)
        state = {"u": step * v if chains else 0 * v, "residual": v, "_step": np.array(step), "_round": np.array(0)}
    for round_ in count(int(state["_round"])):
        step, total, steps = float(state["_step"]), 0 * v, 0
        for chain in range(chains or 1):
            u, random = state["u"], np.random.default_rng([seed, 1 + round_, chain])
            for _ in range(min(2**round_, LONGEST_ROUND)):
                for product in hessian.batches(batch, random):
                    u = u - step * (product(u) - v)
                    total, steps = total + u, steps + 1
        residual = v - hessian(mean := total / steps)
        gain = _size(hessian, residual) / _size(hessian, state["residual"])
        # What is left is either the way still to go, which longer rounds cover, or a bias that shrinks with the step.
        stalled = not gain < 1 or (round_ > 2 and gain > 0.7 and _is_bias(hessian, state["residual"], residual))
        kept = {"u": mean, "residual": residual} if gain < 1.5 else state
        state = kept | {"_step": np.array(step / 2 if stalled else step), "_round": np.array(round_ + 1)}
        yield state


def _is_bias(hessian: Hessian, before: Vectors, after: Vectors) -> bool:
    """Progress along slow directions shrinks the residual steadily, and a bias leaves it as it was."""
    return _size(hessian, after) > 0.9 * _size(hessian, before)


def svrg(
    hessian: Hessian, v: Vectors, state: State | None, batch: int, seed: int, accelerated: bool
) -> Iterator[State]:
    """Algorithm 5, whose line 4 has the wrong sign. Accelerated, each pass starts ahead of the last, as in Catalyst."""
    if not state:
        state = {"u": 0 * v, "residual": v, "move": 0 * v, "change": 0 * v, "_round": np.array(0)}
        state |= {"_step": np.array(step_size(hessian, batch, seed)), "_streak": np.zeros(len(v))}
    for round_ in count(int(state["_round"])):
        step, streak = float(state["_step"]), state["_streak"]
        momentum = streak / (streak + 3) * accelerated
        # H is linear, so the residual ahead follows from the last two, with no further product.
        ahead, slope = (
            hessian.scaled(momentum, state["move"]),
            state["residual"] + hessian.scaled(momentum, state["change"]),
        )
        offset = 0 * v
        for product in hessian.batches(batch, np.random.default_rng([seed, 1 + round_])):
            offset = offset - step * (product(offset) - slope)
        residual = v - hessian(u := state["u"] + ahead + offset)
        # The objective (2.9) is -<u, v + residual> / 2.
        before, after = (hessian.dot(own, v + left) for own, left in ((state["u"], state["residual"]), (u, residual)))
        worse = ~(after >= before - 100 * hessian.precision**1.5 * abs(before))
        worse |= ~(hessian.norm(residual) <= 4 * hessian.norm(state["residual"]) + hessian.precision * hessian.norm(v))
        if worse.any():
            state = state | {"_streak": 0 * streak, "_step": np.array(step if momentum.any() else step / 2)}
        else:
            move = u - state["u"]
            overshot = hessian.dot(move, residual) < 0
            state = state | {"u": u, "residual": residual, "move": move, "change": residual - state["residual"]}
            state["_streak"] = np.where(overshot, 0, streak + 1)
        yield (state := state | {"_round": np.array(round_ + 1)})


def _size(hessian: Hessian, vectors: Vectors) -> float:
    return float(np.sqrt(hessian.dot(vectors, vectors).sum())) or 1e-300
