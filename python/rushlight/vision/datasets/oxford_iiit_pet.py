"""The Oxford-IIIT Pet dataset (Parkhi et al., 2012)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rushlight._files import FilePath
from rushlight.vision._image_files import read_image
from rushlight.vision.datasets.folder import default_loader
from rushlight.vision.datasets.vision import (
    JointTransform,
    Transform,
    VisionDataset,
    check_choice,
)

__all__ = ["OxfordIIITPet"]

_MD5 = {
    "images": "5c4f3ee8e5d25df40f4fd59a7f44e54c",
    "annotations": "95a8c909bbe2e81eed6a22bccdf3f68f",
}


class OxfordIIITPet(VisionDataset):
    """Pairs of a Pillow image and each of `target_types`.

    "category" is the breed, "binary-category" 0 for a cat and 1 for a dog, and "segmentation" an
    image with 1 for the animal, 2 for the background and 3 for the border.
    """

    mirror = "https://www.robots.ox.ac.uk/~vgg/data/pets/data/"

    def __init__(
        self,
        root: FilePath,
        split: str = "trainval",
        target_types: Sequence[str] | str = "category",
        transforms: JointTransform = None,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transforms, transform, target_transform)
        check_choice("split", split, ("trainval", "test"))
        self._target_types = [
            check_choice("target_types", kind, ("category", "binary-category", "segmentation"))
            for kind in ([target_types] if isinstance(target_types, str) else target_types)
        ]
        self._folder = folder = Path(self.root, "oxford-iiit-pet")
        for part, md5 in _MD5.items():
            self._provided(folder / part, download, f"{self.mirror}{part}.tar.gz", md5, folder)
        rows = [
            line.split()
            for line in (folder / "annotations" / f"{split}.txt").read_text().splitlines()
        ]
        self._names = [row[0] for row in rows]
        self._labels, self._bin_labels = ([int(row[i]) - 1 for row in rows] for i in (1, 2))
        breeds = dict(zip(self._labels, self._names, strict=True))
        self.classes = [" ".join(breeds[n].split("_")[:-1]).title() for n in sorted(breeds)]
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}

    def _target(self, kind: str, index: int) -> Any:
        if kind == "segmentation":
            return read_image(
                self._folder / "annotations" / "trimaps" / f"{self._names[index]}.png"
            )
        return (self._labels if kind == "category" else self._bin_labels)[index]

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = default_loader(self._folder / "images" / f"{self._names[index]}.jpg")
        targets = tuple(self._target(kind, index) for kind in self._target_types)
        return self.transforms(image, targets[0] if len(targets) == 1 else targets or None)

    def __len__(self) -> int:
        return len(self._names)
