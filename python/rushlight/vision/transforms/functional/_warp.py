"""Rotating, shifting, scaling and shearing."""

import math
from collections.abc import Sequence

import numpy
from numpy.typing import NDArray
from PIL import Image

import rushlight
from rushlight import Tensor
from rushlight.nn import functional as F
from rushlight.vision.transforms.functional._images import (
    Fill,
    ImageT,
    Interpolation,
    InterpolationMode,
    as_batch,
    get_image_size,
    like,
    pillow_colour,
    pillow_filter,
    tensor_filter,
)

__all__ = ["affine", "rotate"]

Matrix = NDArray[numpy.float64]  # 3x3, on (x, y, 1) measured from an image's top left corner.


def affine(
    img: ImageT,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: Interpolation = InterpolationMode.NEAREST,
    fill: Fill | None = None,
    center: Sequence[float] | None = None,
) -> ImageT:
    """Shears, scales and turns clockwise about `center`, then shifts by (x, y) pixels.

    `shear` is an angle along x, or angles along x and y. Angles are in degrees.
    """
    if scale <= 0:
        raise ValueError(f"affine: 'scale' must be positive, not {scale}")
    shears = [shear[0], shear[-1]] if isinstance(shear, Sequence) else [shear, 0]
    along_x, along_y = (math.tan(math.radians(degrees)) for degrees in shears)
    skew = numpy.array([[1, -along_x, 0], [-along_y, 1 + along_x * along_y, 0], [0, 0, 1]])
    change = _turn(angle) @ numpy.diag([scale, scale, 1]) @ skew
    motion = _shift(*translate) @ _about(img, center, change)
    return _warp(img, motion, get_image_size(img), interpolation, fill)


def rotate(
    img: ImageT,
    angle: float,
    interpolation: Interpolation = InterpolationMode.NEAREST,
    expand: bool = False,
    center: tuple[float, float] | None = None,
    fill: Fill | None = None,
) -> ImageT:
    """Turns anticlockwise by `angle` degrees. With `expand` the image grows to hold the result."""
    if not isinstance(img, Tensor):
        colour = pillow_colour(img, fill or 0)
        return img.rotate(angle, pillow_filter(interpolation), expand, center, fillcolor=colour)
    motion, (width, height) = _about(img, center, _turn(-angle)), get_image_size(img)
    size = [width, height]
    if expand:
        corners = (motion @ [[0, width, 0, width], [0, 0, height, height], [1] * 4])[:2].round(4)
        size = [math.ceil(axis.max()) - math.floor(axis.min()) for axis in corners]
        motion = _shift((size[0] - width) / 2, (size[1] - height) / 2) @ motion
    return _warp(img, motion, size, interpolation, fill)


def _shift(x: float, y: float) -> Matrix:
    return numpy.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _turn(degrees: float) -> Matrix:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return numpy.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _about(img: Image.Image | Tensor, center: Sequence[float] | None, change: Matrix) -> Matrix:
    x, y = center or [side / 2 for side in get_image_size(img)]
    return _shift(x, y) @ change @ _shift(-x, -y)


def _warp(
    img: ImageT, motion: Matrix, size: list[int], interpolation: Interpolation, fill: Fill | None
) -> ImageT:
    source, (width, height) = numpy.linalg.inv(motion), size
    if not isinstance(img, Tensor):
        return img.transform(
            (width, height),
            Image.Transform.AFFINE,
            source[:2].ravel().tolist(),
            pillow_filter(interpolation),
            fillcolor=pillow_colour(img, fill or 0),
        )
    theta = numpy.linalg.inv(_from_grid(*get_image_size(img))) @ source @ _from_grid(width, height)
    batch = as_batch(img)
    grid = F.affine_grid(batch.new_tensor(theta[None, :2]), [1, 1, height, width], False)
    # Sampling gives zeros outside, so it is the difference from the fill that is sampled.
    colour = rushlight.as_tensor(fill or 0, batch.dtype, batch.device).view(-1, 1, 1)
    grid, mode = grid.expand(len(batch), -1, -1, -1), tensor_filter(interpolation)
    return like(F.grid_sample(batch - colour, grid, mode, align_corners=False) + colour, img)


def _from_grid(width: int, height: int) -> Matrix:
    """From [-1, 1] to pixels."""
    return numpy.diag([width / 2, height / 2, 1]) @ _shift(1, 1)
