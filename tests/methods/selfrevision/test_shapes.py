"""The scorer, on layouts that are drawn here as text. A "*" is a block, and the grid is the table's."""

import random

import pytest

from trustai.methods.selfrevision.block_world.shapes import SHAPES, is_made
from trustai.methods.selfrevision.block_world.world import World

# For each goal: right with six blocks, right with eight, and nearly right. A row ends at each "/".
LAYOUTS = {
    "x": (
        "*...*/.*.../..*../...../*...*",
        "*.....*/......./..*.*../......./..*.*../......./*.....*",
        "*.....*/.*...../..*..../...*.../......./......./*......",  # an arm is missing
    ),
    "o": (
        "...*.../......./*.....*/......./......./*.....*/......./...*...",
        "...*.../.*...*./......./*.....*/......./.*...*./...*...",
        "...*.*./.*...../......./*....../......./.*...../...*.*.",  # a C
    ),
    "y": (
        "*...*/.*.*./..*../...../..*..",
        "*.....*/.*...*./......./...*.../...*.../...*.../...*...",
        "*..*..*/......./......./...*.../......./...*.../...*...",  # a T
    ),
    "v": (
        "*......*/......../.*....*./......../...**...",
        "*.......*/.*.....*./..*...*../...*.*...",
        "*.....*/......./*.....*/......./..*.*..",  # a U
    ),
    "w": (
        "*.......*/........./.*..*..../........./..*...*..",
        "*.......*/........./.*..*..*./...*...../..*...*..",
        "..*...*../........./.*..*..../........./*.......*",  # an M
    ),
    "diagonal": (
        "*...../.*..../..*.../...*../....*./.....*",
        ".......*/......*./.....*../....*.../...*..../..*...../.*....../*.......",
        "*...../.*..../.....*/...*../....*./.....*",  # one is astray
    ),
    "two_diagonals": (
        "..*..*/.*..*./*..*..",
        "*....../.*...../..*..../*..*.../.*...../..*..../...*...",
        "*..*../*...*./*....*",  # one is upright
    ),
    "two_verticals": (
        "*..*/..../*..*/..../*..*",
        "*.....*/*.....*/*.....*/*.....*",
        "*..../...../*..*./...../*..*./...../....*",  # one bends away
    ),
    "two_horizontals": (
        "*..*..*/......./*..*..*",
        "*.*.*.*.*/........./........./.*..*..*.",
        "*..*..*/......./.....*./......./*..*...",  # one bends up
    ),
    "smile": (
        "..*..*../......../......../......../*......*/..*..*..",
        "..*...*../........./....*..../........./*.......*/..*...*../....*....",
        "..*..*../......../......../......../......../*.*..*.*",  # a straight mouth
    ),
    "frown": (
        "..*..*../......../......../......../..*..*../*......*",
        "..*....*../........../........../........../....**..../..*....*../*........*",
        "...*..../......../......../...*..../.*...*../*.....*.",  # one eye
    ),
    "triangle": (
        "....*..../........./..*...*../........./*...*...*",
        "*....../......./*.*..../......./*...*../......./*..*..*",
        "....*..../........./..*...*../.*......./*.......*",  # no base
    ),
    "house": (
        "...*.../......./......./*.....*/......./......./*..*..*",
        "....*..../..*...*../*.......*/........./........./........./*...*...*",
        "*..*..*/......./......./*.....*/......./......./*.....*",  # no roof
    ),
    "rainbow": (
        "...*..*.../.*......*./........../*........*",
        ".....*...../..*.....*../.........../.....*...../.........../*..*...*..*",
        "*........*/........../.*......*./...*..*...",  # upside down
    ),
}
RIGHT = [(goal, layout) for goal, layouts in LAYOUTS.items() for layout in layouts[:2]]


def points(layout):
    return [(x, -y) for y, row in enumerate(layout.split("/")) for x, cell in enumerate(row) if cell == "*"]


def moved_and_scaled(layout, shake=0.0):
    draw, own = random.Random(layout), points(layout)
    size = min(max(axis) - min(axis) for axis in zip(*own, strict=True))
    for _ in range(8):
        scale, dx, dy = draw.uniform(0.3, 3), draw.uniform(-9, 9), draw.uniform(-9, 9)
        shaken = [[number + size * draw.uniform(-shake, shake) for number in point] for point in own]
        yield draw.sample([(scale * x + dx, scale * y + dy) for x, y in shaken], len(own))


def test_every_goal_has_its_layouts():
    assert {goal: [len(points(own)) for own in layouts[:2]] for goal, layouts in LAYOUTS.items()} == {
        goal: [6, 8] for goal in SHAPES
    }


@pytest.mark.parametrize(("goal", "layout"), RIGHT)
def test_a_right_layout_is_made_wherever_it_is_and_when_a_little_untidy(goal, layout):
    assert all(is_made(goal, own) for shake in (0, 0.02) for own in moved_and_scaled(layout, shake))


@pytest.mark.parametrize("goal", LAYOUTS)
def test_a_nearly_right_layout_is_not(goal):
    assert not any(is_made(goal, own) for own in moved_and_scaled(LAYOUTS[goal][2]))


@pytest.mark.parametrize(("goal", "layout"), RIGHT)
def test_a_layout_makes_no_other_shape_and_is_spoilt_by_a_stray_or_a_stack(goal, layout):
    own = points(layout)
    assert [other for other in SHAPES if is_made(other, own)] == [goal]
    assert not is_made(goal, [*own[:-1], (30, 7)])
    assert not is_made(goal, [*own, own[0]])


def test_scattered_blocks_seldom_make_anything():
    worlds = [World.scattered(count, random.Random(seed)) for seed in range(100) for count in (6, 8)]
    assert max(sum(is_made(goal, world.points) for world in worlds) for goal in SHAPES) <= 2
