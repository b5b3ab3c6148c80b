"""The example tasks: simple rooms drawn here, so that a first run needs no photographs."""

import csv
from collections.abc import Callable
from pathlib import Path

from PIL import Image, ImageDraw

WIDTH, HEIGHT, SURFACE = 512, 384, 270
OVERSAMPLING = 3


class Pen:
    """Draws one object, in coordinates that run right and up from the middle of its base."""

    def __init__(self, image: Image.Image, x: int, y: int) -> None:
        self._draw, self._x, self._y = ImageDraw.Draw(image), x, y

    def box(self, fill: str, left: int, bottom: int, right: int, top: int, radius: int = 3) -> None:
        corners = self._points(left, top, right, bottom)
        self._draw.rounded_rectangle(corners, radius * OVERSAMPLING, fill, "#333", OVERSAMPLING)

    def oval(self, fill: str, left: int, bottom: int, right: int, top: int) -> None:
        self._draw.ellipse(self._points(left, top, right, bottom), fill, "#333", OVERSAMPLING)

    def shape(self, fill: str, *coordinates: int) -> None:
        self._draw.polygon(self._points(*coordinates), fill, "#333", OVERSAMPLING)

    def line(self, fill: str, width: int, *coordinates: int) -> None:
        self._draw.line(self._points(*coordinates), fill, width * OVERSAMPLING, "curve")

    def _points(self, *coordinates: int) -> list[tuple[int, int]]:
        pairs = zip(coordinates[::2], coordinates[1::2], strict=True)
        return [((self._x + x) * OVERSAMPLING, (self._y - y) * OVERSAMPLING) for x, y in pairs]


def apple(pen: Pen, colour: str) -> None:
    pen.line("saddlebrown", 4, 0, 45, 3, 64)
    pen.oval(colour, -28, 0, 28, 52)
    pen.shape("forestgreen", 3, 57, 12, 68, 26, 66, 17, 56)


def ball(pen: Pen, colour: str) -> None:
    pen.oval(colour, -32, 0, 32, 64)
    pen.oval("white", -12, 0, 12, 64)


def book(pen: Pen, colour: str) -> None:
    pen.box(colour, -48, 0, 48, 26)
    pen.box("ivory", -38, 5, 48, 21, 0)
    pen.line("silver", 1, -34, 13, 46, 13)


def bottle(pen: Pen, colour: str) -> None:
    pen.shape(colour, -26, 0, 26, 0, 26, 100, 10, 130, 10, 152, -10, 152, -10, 130, -26, 100)
    pen.box("white", -26, 35, 26, 80, 0)
    pen.box("royalblue", -12, 148, 12, 163)


def bowl(pen: Pen, colour: str) -> None:
    pen.shape(colour, -80, 62, -70, 28, -36, 0, 36, 0, 70, 28, 80, 62)
    pen.oval("whitesmoke", -80, 50, 80, 74)


def carton(pen: Pen, colour: str) -> None:
    pen.shape(colour, -70, 95, -100, 128, -30, 128, 0, 95, 30, 128, 100, 128, 70, 95)
    pen.box(colour, -70, 0, 70, 95, 0)
    pen.box("ivory", -25, 35, 25, 60, 0)


def flower(pen: Pen, colour: str) -> None:
    pen.line("forestgreen", 5, -70, 8, 35, 24)
    pen.shape("forestgreen", -25, 15, -12, 38, 8, 42, -2, 22)
    for x, y in ((45, 44), (63, 31), (56, 10), (34, 10), (27, 31)):
        pen.oval(colour, x - 12, y - 12, x + 12, y + 12)
    pen.oval("gold", 36, 16, 54, 34)


def lamp(pen: Pen, colour: str) -> None:
    pen.line("dimgray", 8, 0, 0, 0, 120)
    pen.box("dimgray", -38, 0, 38, 12)
    pen.shape(colour, -60, 105, 60, 105, 32, 185, -32, 185)


def laptop(pen: Pen, colour: str) -> None:
    pen.box("#222", -80, 28, 80, 135, 6)
    pen.box(colour, -72, 36, 72, 127, 0)
    pen.shape("silver", -80, 28, 80, 28, 102, 0, -102, 0)
    pen.shape("dimgray", -70, 24, 70, 24, 80, 10, -80, 10)


def mug(pen: Pen, colour: str) -> None:
    pen.line(colour, 9, 28, 56, 50, 54, 54, 36, 48, 20, 28, 18)
    pen.box(colour, -32, 0, 32, 72, 10)
    pen.oval("whitesmoke", -32, 63, 32, 78)


def pencil(pen: Pen, colour: str) -> None:
    pen.box(colour, -50, 0, 40, 13, 0)
    pen.box("pink", -62, 0, -50, 13)
    pen.shape("wheat", 40, 0, 40, 13, 62, 6)


def shelf(pen: Pen, colour: str) -> None:
    pen.box(colour, -80, 0, 80, 240, 0)
    for bottom in (10, 87, 164):
        pen.box("#5b3d22", -70, bottom, 70, bottom + 66, 0)
    for index, cover in enumerate(("teal", "gold", "tomato", "slateblue")):
        pen.box(cover, -68 + 18 * index, 164, -50 + 18 * index, 214 + 6 * (index % 2), 1)


def vase(pen: Pen, colour: str) -> None:
    pen.shape(colour, -24, 0, 24, 0, 44, 45, 40, 80, 15, 115, 26, 145, -26, 145, -15, 115, -40, 80, -44, 45)
    pen.line("white", 6, -42, 58, 42, 58)


def waste_bin(pen: Pen, colour: str) -> None:
    pen.shape(colour, -45, 0, 45, 0, 58, 135, -58, 135)
    pen.oval("#222", -60, 123, 60, 147)
    for x in (-28, 0, 28):
        pen.line("#444", 2, x * 4 // 5, 15, x, 110)


Thing = tuple[Callable[[Pen, str], None], str, int, int]
"""An object, its colour, and where it stands: across the picture, and toward the viewer."""

# fmt: off
SCENES: dict[str, tuple[str, bool, list[Thing]]] = {  # the request, whether there is a table, and the objects
    "fruit": ("Put the apples in the bowl.", True, [
        (bowl, "steelblue", 370, 10), (apple, "red", 100, 20), (apple, "yellowgreen", 195, 0)]),
    "drink": ("Pour me some water.", True, [
        (bottle, "lightskyblue", 170, 10), (mug, "tomato", 330, 15)]),
    "books": ("Put the books back on the shelf.", False, [
        (shelf, "peru", 385, 10), (book, "firebrick", 95, 70), (book, "navy", 215, 45)]),
    "toys": ("Pack the balls in the box.", False, [
        (carton, "burlywood", 375, 50), (ball, "red", 80, 60), (ball, "dodgerblue", 190, 85)]),
    "flowers": ("Arrange the flowers in the vase.", True, [
        (vase, "mediumblue", 385, 10), (flower, "crimson", 130, -15), (flower, "orchid", 220, 28)]),
    "reading": ("Get the desk ready for reading.", True, [
        (lamp, "khaki", 130, 0), (book, "darkgreen", 290, 15), (pencil, "orange", 410, 28)]),
    "laptop": ("Move my mug away from the laptop.", True, [
        (laptop, "cornflowerblue", 190, 10), (mug, "gold", 325, 20)]),
    "rubbish": ("Throw the empty bottle in the bin.", False, [
        (waste_bin, "gray", 370, 60), (bottle, "mediumseagreen", 140, 70)]),
}
# fmt: on


def write_tasks(folder: Path) -> None:
    """Write each scene as a PNG file, and `tasks.csv` beside them."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "tasks.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "image", "request"])
        for name, (request, on_table, things) in SCENES.items():
            _draw(on_table, things).save(folder / f"{name}.png", optimize=True)
            table.writerow([name, f"{name}.png", request])


def _draw(on_table: bool, things: list[Thing]) -> Image.Image:
    image = Image.new("RGB", (WIDTH * OVERSAMPLING, HEIGHT * OVERSAMPLING), "#e9eef0")
    room = Pen(image, 0, SURFACE)
    room.box("#cdbfa8", -5, SURFACE - HEIGHT - 5, WIDTH + 5, -75 if on_table else 0, 0)
    if on_table:
        for x in (40, 448):
            room.box("#8a5a2b", x, -108, x + 24, -50, 0)
        room.shape("#c08a50", 55, 30, 457, 30, 502, -40, 10, -40)
        room.box("#a06c38", 10, -54, 502, -40, 0)
    for thing, colour, x, depth in things:
        thing(Pen(image, x, SURFACE + depth), colour)
    return image.resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)
