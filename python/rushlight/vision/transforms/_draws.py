"""Random numbers for transforms. Each loader worker seeds the global generator for itself."""

import math
from collections.abc import Sequence

from PIL import Image

import rushlight
from rushlight import Tensor
from rushlight.vision.transforms import functional as F

Window = tuple[int, int, int, int]  # Top, left, height and width.
Spread = float | Sequence[float]  # The largest change, or the lowest and highest value.


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * float(rushlight.rand(()))


def below(count: int) -> int:
    return int(rushlight.randint(0, count, ()))


def place(img: Image.Image | Tensor, height: int, width: int) -> Window | None:
    """A window of that size at a random place, if it fits."""
    full_width, full_height = F.get_image_size(img)
    if not (0 < height <= full_height and 0 < width <= full_width):
        return None
    spare = full_height - height, full_width - width
    top, left = (below(pixels + 1) for pixels in spare)
    return top, left, height, width


def draw_window(
    img: Image.Image | Tensor, scale: Sequence[float], ratio: Sequence[float]
) -> Window | None:
    """A window with a random share of the area and width to height, if one of ten draws fits."""
    for _ in range(10):
        side = math.sqrt(math.prod(F.get_image_size(img)) * uniform(*scale))
        stretch = math.exp(uniform(*map(math.log, ratio)) / 2)
        if window := place(img, round(side / stretch), round(side * stretch)):
            return window
    return None


def interval(
    name: str, spread: Spread, centre: float = 0, least: float = -math.inf, most: float = math.inf
) -> tuple[float, float]:
    bounds = spread if isinstance(spread, Sequence) else (centre - spread, centre + spread)
    if least == 0 and not isinstance(spread, Sequence):  # A factor falls no further than zero.
        bounds = max(bounds[0], 0), bounds[1]
    if len(bounds) != 2 or not least <= bounds[0] <= bounds[1] <= most:
        raise ValueError(f"'{name}' must give an interval within [{least}, {most}], not {spread}")
    return bounds[0], bounds[1]
