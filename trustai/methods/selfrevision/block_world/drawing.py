"""The table from above, with its grid and its numbers."""

import io
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from trustai.methods.selfrevision.block_world.world import SIDE, WIDTH, World

PIXELS, CELL, EDGE = 512, 42, 58
PAINTS = {"red": "#e02020", "blue": "#1f5fe0", "green": "#1fa03c", "yellow": "#f7dc1e"}
PAINTS |= {"purple": "#8a35c9", "orange": "#ff8c00", "pink": "#ff9fcb", "brown": "#7a4a21"}


def draw(world: World, moved_from: tuple[float, float] | None = None) -> bytes:
    """A PNG. With `moved_from`, a line leads from there to the last block."""
    pen, half = ImageDraw.Draw(image := _table().copy()), CELL * WIDTH / 2
    if moved_from:
        pen.line([_pixel(*moved_from), _pixel(*world.points[-1])], "#444", 3)
        pen.circle(_pixel(*moved_from), 5, "#444")
    for block in world.blocks:
        (x, y), size = _pixel(block.x, block.y), half * (0.65 if block.on else 1)
        pen.rounded_rectangle((x - size, y - size, x + size, y + size), 4, PAINTS[block.colour], "#222", 2)
    image.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def _pixel(x: float, y: float) -> tuple[float, float]:
    return EDGE + CELL * x, PIXELS - EDGE - CELL * y


@cache
def _table() -> Image.Image:
    pen, font = ImageDraw.Draw(image := Image.new("RGB", (PIXELS, PIXELS), "white")), ImageFont.load_default(18)
    pen.rectangle((*_pixel(-0.6, SIDE + 0.6), *_pixel(SIDE + 0.6, -0.6)), "#efe9dd", "#999")
    for number in range(SIDE + 1):
        pen.line([_pixel(number, 0), _pixel(number, SIDE)], "#cfc8b8")
        pen.line([_pixel(0, number), _pixel(SIDE, number)], "#cfc8b8")
        for place in (_pixel(number, -1), _pixel(-1, number)):
            pen.text(place, str(number), "#333", font, "mm")
    return image
