"""From a plan's words to moves. They are only ever matched against patterns, never run."""

import re

from trustai.methods.selfrevision.block_world.world import COLOURS, SIDE, Move, World

COLOUR = re.compile(rf"\b({'|'.join(COLOURS)}|white|black|gr[ae]y|cyan|teal|violet|magenta)\b")
NUMBER = r"(-?\d+(?:\.\d+)?)"
COORDINATES = re.compile(rf"[(\[]\s*(?:x\s*[=:]\s*)?{NUMBER}\s*,\s*(?:y\s*[=:]\s*)?{NUMBER}\s*[)\]]")
NAMED_COORDINATES = re.compile(rf"\bx\s*[=:]\s*{NUMBER}\s*(?:,|and|, and)?\s*y\s*[=:]\s*{NUMBER}")
PLACING = re.compile(r"\b(?:move|place|put|set|position|drop|release|stack|slide|bring|relocate|shift)\b")
TAKING = re.compile(r"\b(?:pick|grab|grasp|lift|take)\b")
CLAUSES = re.compile(rf"(?:[.;,]\s+|\s(?:and|then)\s+)+(?:then\s+|and\s+)?(?={PLACING.pattern}|{TAKING.pattern})")
SETTING_DOWN = re.compile(r"^\s*(?:it|(?:the )?block) down\b")
ORIGIN = re.compile(rf"\bfrom [a-z ]*?(?:{COORDINATES.pattern}|(?=\bto\b))")
DIRECTIONS = {"left": (-1, 0), "right": (1, 0)} | dict.fromkeys(("above", "top", "upper", "up"), (0, 1))
DIRECTIONS |= dict.fromkeys(("below", "bottom", "lower", "down", "under", "beneath"), (0, -1))
DISTANCES = {word: number for number, word in enumerate(("one", "two", "three", "four", "five", "six"), 1)}
DISTANCE = re.compile(
    rf"\b(\d+(?:\.\d+)?|{'|'.join(DISTANCES)}) (?:unit|cell|square|space|step)s? (?:to the )?({'|'.join(DIRECTIONS)})\b"
)
MARGIN = 1
"""From the table's edge, of a place such as "the top left"."""


def clauses(step: str) -> list[str]:
    """A step's parts, each with its own verb."""
    return CLAUSES.split(" ".join(step.casefold().replace("*", "").split()))


class Reader:
    """Reads the steps of one plan. A block that one step picks up is "it" in the next."""

    def __init__(self) -> None:
        self.held: str | None = None

    def read(self, clause: str, world: World) -> Move | str | None:
        """A move; or the colour of a block that is only picked up; or None. Raises RefusedError."""
        placing, taking = PLACING.search(clause), TAKING.search(clause)
        if not (verb := placing or taking):
            return None
        rest = ORIGIN.sub("", clause[verb.end() :])
        named = re.match(rf"\s*(?:up\s+)?(?:the\s+|a\s+)?{COLOUR.pattern}", rest)
        if not (colour := named[1] if named else self.held if re.match(r"\s*(it|the block)\b", rest) else None):
            return None
        self.held = colour
        world.find(colour)
        if not placing and " to " not in rest:
            return colour
        return _destination(colour, SETTING_DOWN.sub("", rest[named.end() :] if named else rest), world)


def _destination(colour: str, words: str, world: World) -> Move | None:
    if found := [*COORDINATES.finditer(words)] or [*NAMED_COORDINATES.finditer(words)]:
        # In "the block at (1, 2) to (3, 4), beside the one at (4, 4)", it is the first after "to".
        chosen = next((own for own in found if re.search(r"\bto\b[a-z ]*$", words[: own.start()])), found[0])
        return Move(colour, float(chosen[1]), float(chosen[2]))
    others = [world.find(own) for own in COLOUR.findall(words)]
    ways = {DIRECTIONS[word] for word in re.findall(r"[a-z]+", COLOUR.split(words)[0]) if word in DIRECTIONS}
    across, up = (sum(way[axis] for way in ways) for axis in (0, 1))
    if "between" in words and len(others) >= 2:
        return Move(colour, (others[0].x + others[1].x) / 2, (others[0].y + others[1].y) / 2)
    if others and re.search(r"\b(on top of|onto|on) the \w+", words) and not across:
        return Move(colour, on=others[0].colour)
    lengths = {DIRECTIONS[way]: float(DISTANCES.get(number, number)) for number, way in DISTANCE.findall(words)}
    if ways and (others or lengths):
        start = others[0] if others else world.find(colour)
        dx, dy = (sum(way[axis] * lengths.get(way, 1) for way in ways) for axis in (0, 1))
        return Move(colour, start.x + dx, start.y + dy)
    if not others and re.search(r"\b(to|in|at|on|into)\b", words) and (ways or re.search("cent(er|re)|middle", words)):
        return Move(colour, SIDE / 2 + across * (SIDE / 2 - MARGIN), SIDE / 2 + up * (SIDE / 2 - MARGIN))
    return None
