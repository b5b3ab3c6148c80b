"""Photographs as phones save them, as a person sees them."""

import base64
import io
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from trustai.errors import RowError

MAX_PIXELS = 120_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "GIF", "BMP", "TIFF")


def read_image(path: Path, longest_side: int) -> Image.Image:
    """An upright RGB image of at most `longest_side` pixels, white where it was transparent, and without tags."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=FORMATS) as file:
            if file.width * file.height > MAX_PIXELS:
                raise RowError(f"the image has more than {MAX_PIXELS // 10**6} megapixels")
            scale = longest_side / max(file.size)
            # A JPEG decodes several times faster at a half, a quarter or an eighth of its size.
            file.draft(None, (max(1, round(file.width * scale)), max(1, round(file.height * scale))))
            image = _rgb(ImageOps.exif_transpose(file))
    except UnidentifiedImageError:
        raise RowError(f"the image is damaged, or is none of {', '.join(FORMATS)}") from None
    except RowError:
        raise
    except Exception as error:  # Pillow's decoders raise all kinds for damaged files
        raise RowError(f"the image cannot be read: {error}") from None
    image.thumbnail((longest_side, longest_side), Image.Resampling.LANCZOS)
    image.info.clear()
    return image


def jpeg(image: Image.Image, quality: int) -> bytes:
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return buffer.getvalue()


def data_url(path: Path, longest_side: int, quality: int) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg(read_image(path, longest_side), quality)).decode()}"


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
