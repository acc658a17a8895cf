"""Datasets with one folder for each class."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy
from PIL import Image

from rushlight._files import FilePath
from rushlight.vision._image_files import has_wide_pixels, read_image
from rushlight.vision.datasets.vision import Transform, VisionDataset

__all__ = ["DatasetFolder", "ImageFolder"]

IMG_EXTENSIONS = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".pgm", ".tif", ".tiff", ".webp")

FileTest = Callable[[str], bool]


def has_file_allowed_extension(filename: str, extensions: str | Sequence[str]) -> bool:
    """Whether the name, in lower case, ends in one of `extensions`."""
    return filename.lower().endswith(extensions if isinstance(extensions, str) else (*extensions,))


def is_image_file(filename: str) -> bool:
    return has_file_allowed_extension(filename, IMG_EXTENSIONS)


def pil_loader(path: FilePath) -> Image.Image:
    """A file's image in RGB. Transparency is dropped, and 16 bits are scaled to 8 if they clip."""
    image = read_image(path)
    if has_wide_pixels(image) and (levels := numpy.asarray(image)).max() > 255:
        image = Image.fromarray((levels >> 8).astype(numpy.uint8))
    image.info.pop("transparency", None)
    return image.convert("RGB")


default_loader = pil_loader


def find_classes(directory: FilePath) -> tuple[list[str], dict[str, int]]:
    """The names of the folders in `directory`, sorted, and their numbers."""
    with os.scandir(directory) as entries:
        classes = sorted(
            entry.name for entry in entries if entry.is_dir() and _is_visible(entry.name)
        )
    if not classes:
        raise FileNotFoundError(f"{directory} has no folders, but needs one for each class")
    return classes, {name: number for number, name in enumerate(classes)}


def make_dataset(
    directory: FilePath,
    class_to_idx: dict[str, int] | None = None,
    extensions: str | Sequence[str] | None = None,
    is_valid_file: FileTest | None = None,
    allow_empty: bool = False,
) -> list[tuple[str, int]]:
    """The path and class of each file, at any depth, that has an extension or passes the test."""
    if (extensions is None) == (is_valid_file is None):
        raise ValueError("give either 'extensions' or 'is_valid_file'")
    wanted = is_valid_file or (lambda path: has_file_allowed_extension(path, extensions or ()))
    directory = os.path.expanduser(directory)
    samples = []
    for name, number in sorted((class_to_idx or find_classes(directory)[1]).items()):
        folder = os.path.join(directory, name)
        found = [(path, number) for path in _files_in(folder) if wanted(path)]
        if not found and not allow_empty:
            endings = f" that ends in one of {extensions}" if extensions else ""
            raise FileNotFoundError(f"the class folder {folder} has no valid file{endings}")
        samples += found
    return samples


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _files_in(top: str) -> Iterator[str]:
    listing = []
    for folder, children, names in os.walk(top, followlinks=True):
        here = os.path.realpath(folder) + os.sep
        children[:] = [  # A link to an enclosing folder would repeat its files.
            child
            for child in filter(_is_visible, children)
            if not here.startswith(os.path.realpath(os.path.join(folder, child)) + os.sep)
        ]
        listing += [(folder, name) for name in filter(_is_visible, names)]
    return (os.path.join(folder, name) for folder, name in sorted(listing))


class DatasetFolder(VisionDataset):
    """The files under `root/<class>/`, read by `loader`. Hidden files and folders are skipped."""

    find_classes = staticmethod(find_classes)
    make_dataset = staticmethod(make_dataset)

    def __init__(
        self,
        root: FilePath,
        loader: Callable[[str], Any],
        extensions: Sequence[str] | None = None,
        transform: Transform = None,
        target_transform: Transform = None,
        is_valid_file: FileTest | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(root, None, transform, target_transform)
        self.loader, self.extensions = loader, extensions
        self.classes, self.class_to_idx = self.find_classes(self.root)
        self.samples = self.make_dataset(
            self.root, self.class_to_idx, extensions, is_valid_file, allow_empty
        )
        self.targets = [target for _, target in self.samples]

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        path, target = self.samples[index]
        return self._transformed(self.loader(path), target)

    def __len__(self) -> int:
        return len(self.samples)


class ImageFolder(DatasetFolder):
    """The images under `root/<class>/`, as pairs of an RGB Pillow image and a class number."""

    def __init__(
        self,
        root: FilePath,
        transform: Transform = None,
        target_transform: Transform = None,
        loader: Callable[[str], Any] = default_loader,
        is_valid_file: FileTest | None = None,
        allow_empty: bool = False,
    ) -> None:
        extensions = IMG_EXTENSIONS if is_valid_file is None else None
        super().__init__(
            root, loader, extensions, transform, target_transform, is_valid_file, allow_empty
        )
        self.imgs = self.samples
