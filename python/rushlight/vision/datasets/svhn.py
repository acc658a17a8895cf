"""Street View House Numbers (Netzer et al., 2011)."""

import importlib
from pathlib import Path
from typing import Any

import numpy
from PIL import Image

from rushlight._files import FilePath
from rushlight.vision.datasets.utils import download_url
from rushlight.vision.datasets.vision import (
    Transform,
    VisionDataset,
    check_choice,
    existing,
)

__all__ = ["SVHN"]

_MD5 = {
    "train": "e26dedcc434d2e4c54c9b2d4a06d8373",
    "test": "eb5a983be6a315427106f1b164d9cef3",
    "extra": "a93ce644f1a588dc4d68dda5feec44a7",
}


class SVHN(VisionDataset):
    """Pairs of a 32x32 Pillow image and its digit. Reading the files needs SciPy.

    `data` holds all the images as an (N, 3, 32, 32) array, and `labels` the digits.
    """

    mirror = "http://ufldl.stanford.edu/housenumbers/"

    def __init__(
        self,
        root: FilePath,
        split: str = "train",
        transform: Transform = None,
        target_transform: Transform = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.split, name = check_choice("split", split, _MD5), f"{split}_32x32.mat"
        if download:
            download_url(self.mirror + name, self.root, md5=_MD5[split])
        path = existing(Path(self.root, name))
        contents = importlib.import_module("scipy.io").loadmat(path)
        self.data = contents["X"].transpose(3, 2, 0, 1)
        self.labels = contents["y"].astype(numpy.int64).ravel() % 10  # Zero is stored as ten.

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        image = Image.fromarray(self.data[index].transpose(1, 2, 0))
        return self._transformed(image, int(self.labels[index]))

    def __len__(self) -> int:
        return len(self.data)
