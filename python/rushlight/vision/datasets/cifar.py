"""The CIFAR datasets (Krizhevsky, 2009), in their "python version"."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy
from PIL import Image

from rushlight._files import FilePath
from rushlight.serialization._unpickler import Unpickler, naming_errors
from rushlight.vision.datasets.vision import Transform, VisionDataset, existing

__all__ = ["CIFAR10", "CIFAR100"]


class CIFAR10(VisionDataset):
    """Photographs of ten classes, as pairs of a 32x32 Pillow image and a class number.

    `data` holds all the images as an (N, 32, 32, 3) array. The files are pickles, and are read as
    data only.
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-python.tar.gz"
    tgz_md5 = "c58f30108f718f92721af3b95e74349a"
    base_folder = "cifar-10-batches-py"
    _training_files: Sequence[str] = tuple(f"data_batch_{number}" for number in range(1, 6))
    _test_file, _names_file, _label = "test_batch", "batches.meta", "label"

    def __init__(
        self,
        root: FilePath,
        train: bool = True,
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.train = train
        if download:
            self.download()
        images = []
        self.targets: list[int] = []
        for name in self._training_files if train else [self._test_file]:
            pixels, labels = self._read(name, "data", f"{self._label}s")
            if numpy.shape(pixels) != (len(labels), 3 * 32 * 32):
                raise ValueError(f"{self._path(name)} does not hold one image for each label")
            images.append(pixels.reshape(-1, 3, 32, 32))
            self.targets += labels
        self.data = numpy.concatenate(images).transpose(0, 2, 3, 1)
        (self.classes,) = self._read(self._names_file, f"{self._label}_names")
        self.class_to_idx = {name: number for number, name in enumerate(self.classes)}

    def _path(self, name: str) -> Path:
        return Path(self.root, self.base_folder, name)

    def _read(self, name: str, *keys: str) -> list[Any]:
        path = existing(self._path(name))
        with path.open("rb") as file, naming_errors(str(path)):
            contents = Unpickler(encoding="latin1").load(file)
            return [contents[key] for key in keys]

    def download(self) -> None:
        """Fetches and unpacks the archive, unless all its files are there."""
        names = *self._training_files, self._test_file, self._names_file
        for name in names:
            self._provided(self._path(name), True, self.url, self.tgz_md5, self.root)

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        return self._transformed(Image.fromarray(self.data[index]), self.targets[index])

    def __len__(self) -> int:
        return len(self.data)


class CIFAR100(CIFAR10):
    """As `CIFAR10`, with a hundred classes."""

    url = "https://www.cs.toronto.edu/~kriz/cifar-100-python.tar.gz"
    tgz_md5 = "eb9058c3a382ffc7106e4002c42a8d85"
    base_folder = "cifar-100-python"
    _training_files = ("train",)
    _test_file, _names_file, _label = "test", "meta", "fine_label"
