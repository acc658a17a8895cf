"""STL-10 (Coates et al., 2011)."""

from pathlib import Path
from typing import Any

import numpy
from PIL import Image

from rushlight._files import FilePath
from rushlight.vision.datasets.vision import (
    Transform,
    VisionDataset,
    check_choice,
    existing,
)

__all__ = ["STL10"]


class STL10(VisionDataset):
    """Pairs of a 96x96 Pillow image and a class number, which is -1 for an unlabelled one.

    `folds` picks one of ten subsets of the training images. `data` is (N, 3, 96, 96).
    """

    url = "http://ai.stanford.edu/~acoates/stl10/stl10_binary.tar.gz"
    tgz_md5 = "91f7769df0f17e558f3565bffb0c7dfb"
    splits = ("train", "train+unlabeled", "unlabeled", "test")

    def __init__(
        self,
        root: FilePath,
        split: str = "train",
        folds: int | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.split, self.folds = check_choice("split", split, self.splits), folds
        if folds is not None and not 0 <= folds < 10:
            raise ValueError(f"STL10: 'folds' must be from 0 to 9, not {folds}")
        folder = self._provided(
            Path(self.root, "stl10_binary"), download, self.url, self.tgz_md5, self.root
        )
        parts = [self._read(folder, part) for part in split.split("+")]
        self.data, self.labels = (numpy.concatenate(arrays) for arrays in zip(*parts, strict=True))
        self.classes = existing(folder / "class_names.txt").read_text().split()

    def _read(self, folder: Path, part: str) -> tuple[Any, Any]:
        path = existing(folder / f"{part}_X.bin")
        if path.stat().st_size % (3 * 96 * 96):
            raise ValueError(f"{path} is damaged: it ends inside an image")
        images = numpy.memmap(path, numpy.uint8, "r").reshape(-1, 3, 96, 96).swapaxes(2, 3)
        if part == "unlabeled":
            return images, numpy.full(len(images), -1)
        labels = numpy.fromfile(existing(folder / f"{part}_y.bin"), numpy.uint8) - 1
        if len(labels) != len(images):
            raise ValueError(f"{path} does not hold one image for each label")
        if part == "test" or self.folds is None:
            return images, labels
        lines = existing(folder / "fold_indices.txt").read_text().splitlines()
        chosen = [int(number) for number in lines[self.folds].split()]
        return images[chosen], labels[chosen]

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = Image.fromarray(self.data[index].transpose(1, 2, 0))
        return self._transformed(image, int(self.labels[index]))

    def __len__(self) -> int:
        return len(self.data)
