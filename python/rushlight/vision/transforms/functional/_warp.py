"""Rotating, shifting, scaling, shearing and bending."""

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
    or_joint,
    pillow_colour,
    pillow_filter,
    tensor_filter,
    through_tensor,
)

__all__ = ["affine", "elastic_transform", "perspective", "rotate"]

Matrix = NDArray[numpy.float64]  # 3x3, on (x, y, 1) measured from an image's top left corner.


@or_joint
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
    size = get_image_size(img)
    motion = affine_motion(size, angle, translate, scale, shear, center)
    return _warp(img, motion, size, interpolation, fill)


def affine_motion(
    size: Sequence[int],
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    center: Sequence[float] | None,
) -> Matrix:
    if scale <= 0:
        raise ValueError(f"affine: 'scale' must be positive, not {scale}")
    shears = [shear[0], shear[-1]] if isinstance(shear, Sequence) else [shear, 0]
    along_x, along_y = (math.tan(math.radians(degrees)) for degrees in shears)
    skew = numpy.array([[1, -along_x, 0], [-along_y, 1 + along_x * along_y, 0], [0, 0, 1]])
    change = _turn(angle) @ numpy.diag([scale, scale, 1]) @ skew
    return shift(*translate) @ _about(size, center, change)


@or_joint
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
    return _warp(img, *rotation(get_image_size(img), angle, expand, center), interpolation, fill)


def rotation(
    size: list[int], angle: float, expand: bool, center: Sequence[float] | None
) -> tuple[Matrix, list[int]]:
    """The motion of `rotate`, and the new width and height."""
    motion, (width, height) = _about(size, center, _turn(-angle)), size
    if expand:
        corners = (motion @ [[0, width, 0, width], [0, 0, height, height], [1] * 4])[:2].round(4)
        size = [math.ceil(axis.max()) - math.floor(axis.min()) for axis in corners]
        motion = shift((size[0] - width) / 2, (size[1] - height) / 2) @ motion
    return motion, size


@or_joint
def perspective(
    img: ImageT,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    fill: Fill | None = None,
) -> ImageT:
    """Takes four (x, y) points to four others, and straight lines to straight lines."""
    source, (width, height) = projection(endpoints, startpoints), get_image_size(img)
    if not isinstance(img, Tensor):
        terms, colour = source.ravel()[:8].tolist(), pillow_colour(img, fill or 0)
        method, resample = Image.Transform.PERSPECTIVE, pillow_filter(interpolation)
        return img.transform(img.size, method, terms, resample, fillcolor=colour)
    pixels, places = _from_grid(width, height), _identity_grid(img)
    theta = places.new_tensor(numpy.linalg.inv(pixels) @ source @ pixels)
    moved = places @ theta[:, :2].T + theta[:, 2]
    return _sample(img, moved[..., :2] / moved[..., 2:], interpolation, fill)


def projection(start: Sequence[Sequence[float]], end: Sequence[Sequence[float]]) -> Matrix:
    if len(start) != 4 or len(end) != 4:
        raise ValueError(f"perspective: needs four points twice, not {len(start)} and {len(end)}")
    equations = []
    for (x, y), (u, v) in zip(start, end, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    terms = numpy.linalg.lstsq(numpy.array(equations, float), numpy.ravel(end), rcond=None)[0]
    return numpy.append(terms, 1).reshape(3, 3)


@or_joint
def elastic_transform(
    img: ImageT,
    displacement: Tensor,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    fill: Fill | None = None,
) -> ImageT:
    """Reads each pixel from a place (1, H, W, 2) away, in units of half the width and height."""
    if not isinstance(img, Tensor):
        return through_tensor(elastic_transform, img, displacement, interpolation, fill)
    grid = _identity_grid(img)
    if displacement.shape != grid.shape:
        raise ValueError(f"elastic_transform: 'displacement' must be {list(grid.shape)}")
    return _sample(img, grid + displacement.to(grid), interpolation, fill)


def shift(x: float, y: float) -> Matrix:
    return numpy.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def _turn(degrees: float) -> Matrix:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return numpy.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _about(size: Sequence[int], center: Sequence[float] | None, change: Matrix) -> Matrix:
    x, y = center or [side / 2 for side in size]
    return shift(x, y) @ change @ shift(-x, -y)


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
    return _sample(img, _grid(img, theta, height, width), interpolation, fill)


def _grid(img: Tensor, theta: Matrix, height: int, width: int) -> Tensor:
    dtype = img.dtype if img.is_floating_point() else rushlight.float32
    return F.affine_grid(img.new_tensor(theta[None, :2], dtype=dtype), [1, 1, height, width], False)


def _identity_grid(img: Tensor) -> Tensor:
    return _grid(img, numpy.eye(3), img.size(-2), img.size(-1))


def _sample(img: Tensor, grid: Tensor, interpolation: Interpolation, fill: Fill | None) -> Tensor:
    batch = as_batch(img)
    # Sampling gives zeros outside, so it is the difference from the fill that is sampled.
    colour = rushlight.as_tensor(fill or 0, batch.dtype, batch.device).view(-1, 1, 1)
    grid, mode = grid.expand(len(batch), -1, -1, -1), tensor_filter(interpolation)
    return like(F.grid_sample(batch - colour, grid, mode, align_corners=False) + colour, img)


def _from_grid(width: int, height: int) -> Matrix:
    """From [-1, 1] to pixels."""
    return numpy.diag([width / 2, height / 2, 1]) @ shift(1, 1)
