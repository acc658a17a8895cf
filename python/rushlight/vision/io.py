"""Image files to and from (C, H, W) tensors of bytes. Pillow does the coding."""

import enum
import io
import os
from collections.abc import Sequence
from typing import Any

from PIL import ImageChops, ImageOps

import rushlight
from rushlight import Tensor
from rushlight._files import FilePath, atomic_write
from rushlight._raw import from_bytes, view_bytes
from rushlight.vision._image_files import has_wide_pixels, open_image
from rushlight.vision.transforms.functional import pil_to_tensor, to_pil_image

__all__ = [
    "ImageReadMode", "decode_image", "decode_jpeg", "decode_png", "encode_jpeg", "encode_png",
    "read_file", "read_image", "write_file", "write_jpeg", "write_png",
]  # fmt: skip


class ImageReadMode(enum.Enum):
    """The channels to give. UNCHANGED keeps the file's, and so a palette's indices."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


Mode = ImageReadMode | str
_PILLOW_MODES = (None, "L", "LA", "RGB", "RGBA")


def _as_tensor(data: bytes) -> Tensor:
    return from_bytes(data, rushlight.uint8, [len(data)])


def read_file(path: FilePath) -> Tensor:
    """A file's bytes."""
    with open(path, "rb") as file:
        return _as_tensor(file.read())


def write_file(filename: FilePath, data: Tensor) -> None:
    """Writes a vector of bytes. If that fails, an existing file is left as it was."""
    with atomic_write(filename) as file:
        file.write(_contents(data))


def _contents(data: Tensor) -> memoryview:
    if data.dtype != rushlight.uint8 or data.dim() != 1:
        raise RuntimeError(f"a file is a vector of uint8, not {data.dtype} {list(data.shape)}")
    return view_bytes(data)


def _decode(
    source: Tensor | FilePath, mode: Mode, upright: bool, format: str | None = None
) -> Tensor:
    name = os.fspath(source) if not isinstance(source, Tensor) else "in the tensor"
    with (
        io.BytesIO(_contents(source)) if isinstance(source, Tensor) else open(source, "rb") as file
    ):
        image = open_image(file, name, format)
    if has_wide_pixels(image):
        raise NotImplementedError(
            f"the image {name} has 16-bit pixels, and rushlight lacks torch.uint16; "
            "transforms.functional.pil_to_tensor gives their values as int32"
        )
    wanted = _PILLOW_MODES[(ImageReadMode[mode.upper()] if isinstance(mode, str) else mode).value]
    if image.mode == "CMYK" and image.format == "JPEG" and wanted is None:
        image = ImageChops.invert(image)  # As the file has it: 255 is no ink.
    image = ImageOps.exif_transpose(image) if upright else image
    if wanted in ("L", "RGB"):
        image.info.pop("transparency", None)
    wanted = wanted or ("L" if image.mode == "1" else image.mode)
    return pil_to_tensor(image if wanted == image.mode else image.convert(wanted))


def decode_image(
    input: Tensor | FilePath,
    mode: Mode = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """The image in a file's bytes, or at a path. Of an animation it is the first frame."""
    return _decode(input, mode, apply_exif_orientation)


def read_image(
    path: FilePath, mode: Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """The image at a path."""
    return _decode(path, mode, apply_exif_orientation)


def decode_png(
    input: Tensor, mode: Mode = ImageReadMode.UNCHANGED, apply_exif_orientation: bool = False
) -> Tensor:
    """The image in a PNG file's bytes."""
    return _decode(input, mode, apply_exif_orientation, "PNG")


def decode_jpeg(
    input: Tensor | Sequence[Tensor],
    mode: Mode = ImageReadMode.UNCHANGED,
    device: rushlight.device | str = "cpu",
    apply_exif_orientation: bool = False,
) -> Any:
    """The image in a JPEG file's bytes, or in each of a list. The CPU decodes it for `device`."""
    if not isinstance(input, Tensor):
        return [decode_jpeg(each, mode, device, apply_exif_orientation) for each in input]
    return _decode(input, mode, apply_exif_orientation, "JPEG").to(device)


def _encode(image: Tensor, format: str, **options: int) -> Tensor:
    if image.dtype != rushlight.uint8 or image.dim() != 3 or len(image) not in (1, 3):
        raise RuntimeError(f"needs 1 or 3 channels of uint8, not {image.dtype} {list(image.shape)}")
    to_pil_image(image).save(file := io.BytesIO(), format, **options)
    return _as_tensor(file.getvalue())


def encode_png(input: Tensor, compression_level: int = 6) -> Tensor:
    """The bytes of a PNG file. The level is from 0 to 9."""
    if not 0 <= compression_level <= 9:
        raise ValueError(f"'compression_level' must be from 0 to 9, not {compression_level}")
    return _encode(input, "PNG", compress_level=compression_level)


def encode_jpeg(input: Tensor | Sequence[Tensor], quality: int = 75) -> Any:
    """The bytes of a JPEG file, or of one for each of a list. `quality` is from 1 to 100."""
    if not 1 <= quality <= 100:
        raise ValueError(f"'quality' must be from 1 to 100, not {quality}")
    if not isinstance(input, Tensor):
        return [encode_jpeg(each, quality) for each in input]
    return _encode(input, "JPEG", quality=quality)


def write_png(input: Tensor, filename: FilePath, compression_level: int = 6) -> None:
    """Saves `encode_png` of an image."""
    write_file(filename, encode_png(input, compression_level))


def write_jpeg(input: Tensor, filename: FilePath, quality: int = 75) -> None:
    """Saves `encode_jpeg` of an image."""
    write_file(filename, encode_jpeg(input, quality))
