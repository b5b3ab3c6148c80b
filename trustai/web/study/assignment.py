"""Seeded block randomisation."""

import random
from collections.abc import Sequence
from itertools import permutations

from trustai.web.study.design import BUDGET, Study


def assign(study: Study, stratum: str, number: int) -> tuple[str, list[str]]:
    """The condition and the tasks of a stratum's participant with this number.

    A block of a stratum has each condition once. Within an arm, the orders and the topics come in blocks too.
    """
    condition = _blocked([own.name for own in study.conditions], number, study.seed, stratum)

    def within_arm[T](levels: Sequence[T], factor: str) -> T:
        return _blocked(levels, number // len(study.conditions), study.seed, stratum, condition, factor)

    by_side = {side: [own.name for own in study.topics if own.supported_by == side] for side in study.sides}
    topics = [within_arm(names, f"topic {side}") for side, names in by_side.items() if names]
    parts = [within_arm([*permutations(topics)], "topic order"), (BUDGET,) * bool(study.budget)]
    return condition, [task for part in within_arm([parts, parts[::-1]], "task order") for task in part]


def _blocked[T](levels: Sequence[T], number: int, *seed: object) -> T:
    block, place = divmod(number, len(levels))
    return random.Random(repr((*seed, block))).sample(levels, len(levels))[place]
