"""The Pascal VOC datasets (Everingham et al., 2010) of 2007 and 2012."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from rushlight._files import FilePath
from rushlight.vision._image_files import read_image
from rushlight.vision.datasets.folder import default_loader
from rushlight.vision.datasets.vision import (
    JointTransform,
    Transform,
    VisionDataset,
    check_choice,
)

__all__ = ["VOCDetection", "VOCSegmentation"]

_ARCHIVES = {
    "2007": ("voc2007/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
    "2007 test": ("voc2007/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    "2012": ("voc2012/VOCtrainval_11-May-2012.tar", "6cd6e144f989b92b3379bac3b3de84fd"),
}


class _VOC(VisionDataset):
    mirror = "https://thor.robots.ox.ac.uk/pascal/VOC/"
    _task: str
    _target_pattern: str

    def __init__(
        self,
        root: FilePath,
        year: str = "2012",
        image_set: str = "train",
        download: bool = False,
        transform: Transform = None,
        target_transform: Transform = None,
        transforms: JointTransform = None,
    ) -> None:
        super().__init__(root, transforms, transform, target_transform)
        self.year = check_choice("year", year, ("2007", "2012"))
        sets = ["train", "trainval", "val", *["test"] * (year == "2007")]
        self.image_set = check_choice("image_set", image_set, sets)
        archive, md5 = _ARCHIVES[f"{year} test" if image_set == "test" else year]
        folder = Path(self.root, "VOCdevkit", f"VOC{year}")
        listing = folder / "ImageSets" / self._task / f"{image_set}.txt"
        names = (
            self._provided(listing, download, self.mirror + archive, md5, self.root)
            .read_text()
            .split()
        )
        self.images = [str(folder / "JPEGImages" / f"{name}.jpg") for name in names]
        self.targets = [str(folder / self._target_pattern.format(name)) for name in names]

    def __len__(self) -> int:
        return len(self.images)


class VOCSegmentation(_VOC):
    """Pairs of a Pillow image and a palette image of its pixels' classes."""

    _task, _target_pattern = "Segmentation", "SegmentationClass/{}.png"

    @property
    def masks(self) -> list[str]:
        return self.targets

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self.transforms(default_loader(self.images[index]), read_image(self.targets[index]))


class VOCDetection(_VOC):
    """Pairs of a Pillow image and its annotation's XML as nested dicts."""

    _task, _target_pattern = "Main", "Annotations/{}.xml"

    @property
    def annotations(self) -> list[str]:
        return self.targets

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        target = {"annotation": _contents(ElementTree.parse(self.targets[index]).getroot())}
        return self.transforms(default_loader(self.images[index]), target)


def _contents(element: ElementTree.Element) -> Any:
    """Its text, or its children by tag. "object", and any tag that repeats, gives a list."""
    if len(element) == 0:
        return (element.text or "").strip()
    children: dict[str, list[Any]] = {"object": []} if element.tag == "annotation" else {}
    for child in element:
        children.setdefault(child.tag, []).append(_contents(child))
    return {tag: x if len(x) != 1 or tag == "object" else x[0] for tag, x in children.items()}
