"""Opening image files as they really come."""

import os
from typing import IO

from PIL import Image

from rushlight._files import FilePath


class UnreadableImage(OSError, RuntimeError):
    """A file is no image, or is damaged."""


def open_image(file: IO[bytes], name: str, format: str | None = None) -> Image.Image:
    """The whole image, decoded now, so that an error can name it."""
    try:
        image = Image.open(file, formats=[format] if format else None)
        if image.format in ("EPS", "IPTC"):  # The second may wrap the first.
            raise ValueError("it may be a PostScript program, which Pillow would run")
        image.load()
    except Exception as error:  # Pillow's decoders raise many kinds.
        raise UnreadableImage(f"cannot read the image {name}: {error}") from error
    return image


def read_image(path: FilePath) -> Image.Image:
    with open(path, "rb") as file:
        return open_image(file, os.fspath(path))


def has_wide_pixels(image: Image.Image) -> bool:
    """Whether it is grey with 16 bits, which Pillow would clip, not scale, to 8."""
    return image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM"))
