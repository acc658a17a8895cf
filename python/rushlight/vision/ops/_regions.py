"""Features of a fixed size from regions of any size.

`boxes` are rows of (image number, left, top, right, bottom), or a list with the last four for each
image. `spatial_scale` takes them to the pixels of the features.
"""

import math
from collections.abc import Mapping, Sequence

import rushlight
from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.nn.modules.utils import Sizes, as_tuple, describe
from rushlight.vision.ops.boxes import box_area

__all__ = ["MultiScaleRoIAlign", "RoIAlign", "RoIPool", "roi_align", "roi_pool"]

_SAMPLES_AT_ONCE = 1 << 21  # Few enough to stay in the cache until they are averaged.
_PIXELS_AT_ONCE = 1 << 24  # It bounds the memory that pooling needs.


def _numbered(boxes: Tensor | list[Tensor]) -> Tensor:
    if isinstance(boxes, Tensor):
        rois = boxes
    else:
        rois = rushlight.cat([F.pad(own, (1, 0), value=float(n)) for n, own in enumerate(boxes)])
    if rois.dim() != 2 or rois.size(1) != 5:
        raise ValueError("the regions must be a (K, 5) tensor, or a list of (L, 4) tensors")
    return rois.detach()


def _places(start: Tensor, length: Tensor, count: int, side: int) -> tuple[Tensor, Tensor]:
    """`count` even steps along each region, from -1 to 1, and which are near the image."""
    steps = (rushlight.arange(count, dtype=start.dtype, device=start.device) + 0.5) / count
    pixels = start[:, None] + length[:, None] * steps
    return (2 * pixels + 1) / side - 1, (pixels >= -1) & (pixels <= side)


def _align_alike(
    image: Tensor, start: Tensor, size: Tensor, bins: list[int], samples: list[int]
) -> Tensor:
    """Regions of one image, each with the same number of `samples` down and across a bin."""
    y, near_y = _places(start[:, 1], size[:, 1], bins[0] * samples[0], image.size(2))
    x, near_x = _places(start[:, 0], size[:, 0], bins[1] * samples[1], image.size(3))
    grid = rushlight.stack(rushlight.broadcast_tensors(x[:, None], y[:, :, None]), -1)
    values = F.grid_sample(image, grid.flatten(0, 1)[None], "bilinear", "border", False)
    if not (near_x.all() and near_y.all()):
        values = values * (near_x[:, None] & near_y[:, :, None]).flatten(0, 1)
    return F.avg_pool2d(values, samples)[0].unflatten(1, (-1, bins[0])).transpose(0, 1)


def roi_align(
    input: Tensor,
    boxes: Tensor | list[Tensor],
    output_size: Sizes,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
) -> Tensor:
    """The mean of bilinear samples in each of a region's bins (He et al., 2017).

    A bin has `sampling_ratio` samples each way, or if that is not positive, one for each pixel.
    With `aligned`, the centre of the first pixel is at 0.5 and not at 0.
    """
    rois, bins = _numbered(boxes), list(as_tuple(output_size, 2))
    features = input.float() if input.element_size() < 4 else input
    corners = rois[:, 1:].to(features.dtype) * spatial_scale - (0.5 if aligned else 0.0)
    start, size = corners[:, :2], corners[:, 2:] - corners[:, :2]
    size = size if aligned else size.clamp(min=1)
    counts = (size.flip(1) / size.new_tensor(bins)).ceil().long().clamp(min=0)
    if sampling_ratio > 0:
        counts = rushlight.full_like(counts, sampling_ratio)
    kinds, kind_of = rushlight.cat([rois[:, :1].long(), counts], 1).unique(
        dim=0, return_inverse=True
    )
    images = features.contiguous(memory_format=rushlight.channels_last).split(1)
    shape = (input.size(1), bins[0], bins[1])
    parts = [features[:0, :, :1, :1].expand(0, *shape)]  # So that no regions have a history too.
    rows: list[list[int]] = kinds.tolist()
    for kind, row in enumerate(rows):
        if not 0 <= row[0] < len(images):
            raise IndexError(f"roi_align: a region is in image {row[0]} of {len(images)}")
        members, work = (kind_of == kind).nonzero()[:, 0], math.prod(shape) * row[1] * row[2]
        if work == 0:
            parts.append(features.new_zeros(len(members), *shape))
            continue
        for some in members.split(max(_SAMPLES_AT_ONCE // work, 1)):
            parts.append(_align_alike(images[row[0]], start[some], size[some], bins, row[1:]))
    return rushlight.cat(parts)[kind_of.argsort().argsort()].contiguous().to(input.dtype)


def roi_pool(
    input: Tensor, boxes: Tensor | list[Tensor], output_size: Sizes, spatial_scale: float = 1.0
) -> Tensor:
    """The largest value in each of a region's bins, which are whole pixels (Girshick, 2015)."""
    rois, bins = _numbered(boxes), list(as_tuple(output_size, 2))
    corners = rois[:, 1:] * spatial_scale
    rounded = (corners + 0.5 * corners.sign()).long()
    rows: list[list[int]] = rushlight.cat([rois[:, :1].long(), rounded], 1).tolist()
    if any(not 0 <= row[0] < len(input) for row in rows):
        raise IndexError(f"roi_pool: a region is in none of the {len(input)} images")
    parts = [input[:0, :, :1, :1].expand(0, -1, bins[0], bins[1])]
    pixels = input.permute(0, 2, 3, 1).contiguous().flatten(0, 2)
    waiting: list[list[int]] = []
    work = 0
    for number, row in enumerate(rows):
        waiting.append(row)
        work += input.size(1) * (abs(row[3] - row[1]) + 1) * (abs(row[4] - row[2]) + 1)
        if work >= _PIXELS_AT_ONCE or number == len(rows) - 1:
            parts += _pool_together(pixels, waiting, bins, input.size(2), input.size(3))
            waiting.clear()
            work = 0
    pooled = rushlight.cat(parts).contiguous()
    return pooled.masked_fill(pooled == -math.inf, 0)


def _pool_together(
    pixels: Tensor, rows: list[list[int]], bins: list[int], height: int, width: int
) -> list[Tensor]:
    """One gather for many regions, as backward makes a gradient of the input's size for each."""
    regions = [_covered(row, bins, height, width) for row in rows]
    places = rushlight.cat([region.flatten() for region in regions]).to(pixels.device)
    gathered = pixels.index_select(0, places.clamp(min=0))
    if (places < 0).any():
        gathered = gathered.masked_fill((places < 0)[:, None], -math.inf)
    windows = gathered.split([region.numel() for region in regions])
    return [
        F.adaptive_max_pool2d(
            window.view(1, len(region), -1, pixels.size(1)).permute(0, 3, 1, 2), bins
        )
        for region, window in zip(regions, windows, strict=True)
    ]


def _lines(first: int, last: int, bins: int, side: int) -> Tensor:
    """The rows or columns of a region, from which equal `bins` take what they have of the image."""
    count = max(last - first, 0) + 1
    if count <= side * bins:
        return rushlight.arange(first, first + count)
    # Mostly outside the image, and of any size: each bin gets a copy of the image's lines.
    lines, steps = rushlight.arange(side), rushlight.arange(bins)[:, None]
    start, end = first + steps * count // bins, first + ((steps + 1) * count + bins - 1) // bins
    return rushlight.where((lines >= start) & (lines < end), lines, -1).flatten()


def _covered(region: list[int], bins: list[int], height: int, width: int) -> Tensor:
    """The numbers within the batch of a region's pixels, and -1 for those outside its image."""
    image, left, top, right, bottom = region
    y, x = _lines(top, bottom, bins[0], height)[:, None], _lines(left, right, bins[1], width)
    is_inside = ((y >= 0) & (y < height)) & ((x >= 0) & (x < width))
    return rushlight.where(is_inside, (image * height + y) * width + x, -1)


class RoIAlign(nn.Module):
    """`roi_align` as a layer."""

    def __init__(
        self, output_size: Sizes, spatial_scale: float, sampling_ratio: int, aligned: bool = False
    ) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale
        self.sampling_ratio, self.aligned = sampling_ratio, aligned

    def forward(self, input: Tensor, rois: Tensor | list[Tensor]) -> Tensor:
        settings = self.spatial_scale, self.sampling_ratio, self.aligned
        return roi_align(input, rois, self.output_size, *settings)

    def extra_repr(self) -> str:
        return describe(self, "output_size", "spatial_scale", "sampling_ratio", "aligned")


class RoIPool(nn.Module):
    """`roi_pool` as a layer."""

    def __init__(self, output_size: Sizes, spatial_scale: float) -> None:
        super().__init__()
        self.output_size, self.spatial_scale = output_size, spatial_scale

    def forward(self, input: Tensor, rois: Tensor | list[Tensor]) -> Tensor:
        return roi_pool(input, rois, self.output_size, self.spatial_scale)

    def extra_repr(self) -> str:
        return describe(self, "output_size", "spatial_scale")


class MultiScaleRoIAlign(nn.Module):
    """`roi_align` from the level of a feature pyramid that suits each region's size.

    A region of side `canonical_scale` takes the level with a stride of 2 ** `canonical_level`.
    """

    def __init__(
        self,
        featmap_names: Sequence[str],
        output_size: Sizes,
        sampling_ratio: int,
        *,
        canonical_scale: int = 224,
        canonical_level: int = 4,
    ) -> None:
        super().__init__()
        self.featmap_names, self.output_size = featmap_names, as_tuple(output_size, 2)
        self.sampling_ratio = sampling_ratio
        self.canonical_scale, self.canonical_level = canonical_scale, canonical_level

    def forward(
        self, x: Mapping[str, Tensor], boxes: list[Tensor], image_shapes: Sequence[Sequence[int]]
    ) -> Tensor:
        maps = [features for name, features in x.items() if name in self.featmap_names]
        height, rois = max(shape[0] for shape in image_shapes), _numbered(boxes)
        levels = [round(math.log2(height / features.size(2))) for features in maps]
        sides = box_area(rois[:, 1:]).sqrt() / self.canonical_scale
        wanted = (sides.log2() + self.canonical_level + 1e-6).floor().clamp(levels[0], levels[-1])
        chosen = wanted.long() - levels[0]
        parts = [
            roi_align(
                features, rois[chosen == n], self.output_size, 2.0**-level, self.sampling_ratio
            )
            for n, (features, level) in enumerate(zip(maps, levels, strict=True))
        ]
        return rushlight.cat(parts)[chosen.argsort().argsort()]
