"""The base class of image datasets."""

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from rushlight._files import FilePath
from rushlight.utils.data import Dataset
from rushlight.vision.datasets.utils import download_and_extract_archive

Transform = Callable[[Any], Any] | None
JointTransform = Callable[[Any, Any], tuple[Any, Any]] | None


class MissingDataset(FileNotFoundError, RuntimeError):
    """A dataset's files are not where they were looked for."""


def existing(path: Path) -> Path:
    if not path.exists():
        raise MissingDataset(f"there is no {path}; pass download=True to fetch it")
    return path


def check_choice(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"'{name}' must be one of {list(choices)}, not {value!r}")
    return value


class VisionDataset(Dataset[tuple[Any, Any]]):
    """Pairs of an image and its target.

    `transform` changes the image and `target_transform` the target; `transforms` takes both.
    """

    def __init__(
        self,
        root: FilePath | None = None,
        transforms: JointTransform = None,
        transform: Transform = None,
        target_transform: Transform = None,
    ) -> None:
        separate = transform is not None or target_transform is not None
        if transforms is not None and separate:
            raise ValueError("'transforms' excludes 'transform' and 'target_transform'")
        self.root: Any = None if root is None else os.path.expanduser(root)
        self.transform, self.target_transform = transform, target_transform
        self._joint_transform = transforms

    @property
    def transforms(self) -> Callable[[Any, Any], tuple[Any, Any]]:
        return self._joint_transform or self._transformed

    @transforms.setter
    def transforms(self, function: JointTransform) -> None:
        self._joint_transform = function

    def _transformed(self, image: Any, target: Any) -> tuple[Any, Any]:
        return (
            image if self.transform is None else self.transform(image),
            target if self.target_transform is None else self.target_transform(target),
        )

    def _provided(self, path: Path, download: bool, url: str, md5: str, into: FilePath) -> Path:
        """`path`, which the archive at `url` holds if it is unpacked `into` that folder."""
        if download and not path.exists():
            download_and_extract_archive(url, into, md5=md5)
        return existing(path)

    def __len__(self) -> int:
        raise NotImplementedError

    def __repr__(self) -> str:
        place = "" if self.root is None else f" in {self.root}"
        return f"Dataset {type(self).__name__}: {len(self)} samples{place}"
