import itertools

import numpy as np
import pytest
from PIL import Image

from trustai.data.images import jpeg, read_image
from trustai.errors import RowError


def test_a_sideways_twelve_megapixel_photograph_comes_out_upright_and_small(tmp_path):
    upright = Image.new("RGB", (3024, 4032), "blue")
    upright.paste("red", (0, 0, 3024, 2016))
    (exif := Image.Exif())[0x0112] = 6
    upright.rotate(90, expand=True).save(tmp_path / "p.jpg", exif=exif)
    image = read_image(tmp_path / "p.jpg", 1024)
    assert image.size == (768, 1024)
    assert image.getpixel((300, 100)) == pytest.approx((255, 0, 0), abs=3)


@pytest.mark.parametrize(
    ("image", "suffix", "colour"),
    [
        (Image.new("RGBA", (8, 8), (0, 0, 0, 0)), "png", (255, 255, 255)),
        (Image.new("LA", (8, 8), (0, 128)), "png", (127, 127, 127)),
        (Image.new("L", (8, 8), 90), "jpg", (90, 90, 90)),
        (Image.fromarray(np.full((8, 8), 90 << 8, np.uint16)), "png", (90, 90, 90)),
        (Image.new("CMYK", (8, 8), (0, 255, 255, 0)), "jpg", (255, 0, 0)),
        (Image.new("RGB", (8, 8), "red"), "webp", (255, 0, 0)),
    ],
)
def test_every_mode_becomes_the_colour_that_a_person_sees(tmp_path, image, suffix, colour):
    image.save(path := tmp_path / f"p.{suffix}")
    assert read_image(path, 64).getpixel((4, 4)) == pytest.approx(colour, abs=3)


def test_damaged_and_huge_images_fail_their_row(tmp_path, scenes):
    (tmp_path / "cut.png").write_bytes((scenes / "fruit.png").read_bytes()[:3000])
    (tmp_path / "text.png").write_text("hello")
    Image.new("1", (12_000, 12_000)).save(tmp_path / "huge.png")
    for name, message in [("cut", "cannot be read"), ("text", "damaged"), ("huge", "120 megapixels")]:
        with pytest.raises(RowError, match=message):
            read_image(tmp_path / f"{name}.png", 64)


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "AVIF", "PNG"])
def test_no_damaged_byte_gives_anything_but_an_image_or_a_row_error(tmp_path, kind):
    (exif := Image.Exif()).update({0x0112: 6, 0x010F: "Phone", 0x011A: 72.0})
    Image.new("RGB", (16, 8), "red").save(path := tmp_path / "p", kind, exif=exif)
    content, outcomes = path.read_bytes(), set()
    for at, byte in itertools.product(range(min(len(content), 300)), (2, 7)):
        path.write_bytes(content[:at] + bytes([byte]) + content[at + 1 :])
        try:
            outcomes.add(read_image(path, 64).mode)
        except RowError:
            outcomes.add("refused")
    assert outcomes == {"RGB", "refused"}


def test_a_photographs_comment_is_not_passed_on(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "p.jpg", comment=b"12 Elm Street")
    assert b"Elm" not in jpeg(read_image(tmp_path / "p.jpg", 9), quality=80)
