"""Blocks on a square table, and what a robot can do with them."""

import random
from dataclasses import dataclass, replace
from typing import Self

COLOURS = ("red", "blue", "green", "yellow", "purple", "orange", "pink", "brown")
SIDE = 10
"""A block's centre is at x and y from 0 to this, rightwards and upwards."""
WIDTH = 0.8
"""Of a block."""


class RefusedError(Exception):
    """The move is impossible."""


@dataclass(frozen=True)
class Block:
    colour: str
    x: float
    y: float
    on: str | None = None
    """The block under it."""


@dataclass(frozen=True)
class Move:
    """Pick a block up and put it on the table, or `on` another."""

    colour: str
    x: float = 0
    y: float = 0
    on: str | None = None


@dataclass(frozen=True)
class World:
    blocks: tuple[Block, ...]
    """Each after any that it stands on."""

    @classmethod
    def scattered(cls, count: int, draw: random.Random) -> Self:
        cells = draw.sample([(x, y) for x in range(SIDE + 1) for y in range(SIDE + 1)], count)
        return cls(tuple(Block(colour, x, y) for colour, (x, y) in zip(COLOURS, cells, strict=False)))

    @property
    def points(self) -> list[tuple[float, float]]:
        return [(block.x, block.y) for block in self.blocks]

    def find(self, colour: str) -> Block:
        if (block := next((block for block in self.blocks if block.colour == colour), None)) is None:
            raise RefusedError(f"there is no {colour} block")
        return block

    def after(self, move: Move) -> World:
        moved = self.find(move.colour)
        others = [block for block in self.blocks if block is not moved]
        for colour in filter(None, (move.colour, move.on)):
            if cover := next((block for block in others if block.on == colour), None):
                raise RefusedError(f"the {cover.colour} block is on the {colour} block")
        if move.on == move.colour:
            raise RefusedError("a block cannot go on itself")
        if move.on:
            return World((*others, replace(self.find(move.on), colour=move.colour, on=move.on)))
        if not (0 <= move.x <= SIDE and 0 <= move.y <= SIDE):
            raise RefusedError(f"({move.x:g}, {move.y:g}) is off the table")
        for block in others:
            if max(abs(block.x - move.x), abs(block.y - move.y)) < WIDTH - 1e-9:
                raise RefusedError(f"the {block.colour} block is in the way")
        return World((*others, Block(move.colour, move.x, move.y)))
