"""Food-101 (Bossard et al., 2014)."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rushlight._files import FilePath
from rushlight.vision.datasets.folder import default_loader
from rushlight.vision.datasets.vision import (
    Transform,
    VisionDataset,
    check_choice,
)

__all__ = ["Food101"]


class Food101(VisionDataset):
    """Pairs of a Pillow image of a dish and a class number."""

    url, md5 = (
        "http://data.vision.ee.ethz.ch/cvl/food-101.tar.gz",
        "85eeb15f3717b99a5da872d97d918f87",
    )

    def __init__(
        self,
        root: FilePath,
        split: str = "train",
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
        loader: Callable[[Path], Any] = default_loader,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        folder, self.loader = Path(self.root, "food-101"), loader
        listing = folder / "meta" / f"{check_choice('split', split, ('train', 'test'))}.json"
        names = json.loads(
            self._provided(listing, download, self.url, self.md5, self.root).read_text()
        )
        self.classes = sorted(names)
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}
        self._image_files = [folder / "images" / f"{x}.jpg" for dish in names for x in names[dish]]
        self._labels = [self.class_to_idx[dish] for dish in names for _ in names[dish]]

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._transformed(self.loader(self._image_files[index]), self._labels[index])

    def __len__(self) -> int:
        return len(self._labels)
