"""Makes `import torch` and `import torchvision` mean rushlight, for `rushlight.run`."""

import importlib
import importlib.abc
import importlib.metadata
import importlib.util
import re
import sys
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from rushlight._names import ALIASES, lacking, naming_what_it_lacks, our_name

VERSIONS = {"torch": "2.13.0", "torchvision": "0.28.0"}  # The releases that rushlight follows.


class Version(str):
    """A version that is ordered by its numbers, against strings and tuples alike."""

    def _compare(self, other: object) -> int:
        text = ".".join(map(str, other)) if isinstance(other, tuple) else str(other)
        ours, theirs = ([*map(int, re.findall(r"\d+", x)), 0, 0, 0][:3] for x in (self, text))
        return (ours > theirs) - (ours < theirs)

    def __lt__(self, other: object) -> bool:
        return self._compare(other) < 0

    def __le__(self, other: object) -> bool:
        return self._compare(other) <= 0

    def __gt__(self, other: object) -> bool:
        return self._compare(other) > 0

    def __ge__(self, other: object) -> bool:
        return self._compare(other) >= 0

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # Scripts put the version in their checkpoints.


class _Distribution(importlib.metadata.Distribution):
    """Libraries look PyTorch up in the installed packages' metadata before they import it."""

    def __init__(self, name: str) -> None:
        self._metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {VERSIONS[name]}\n"

    def read_text(self, filename: str) -> str | None:
        return self._metadata if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(__file__).parent / path


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in ALIASES:
            return None
        ours = our_name(name)
        if ours not in sys.modules and importlib.util.find_spec(ours) is None:
            raise ModuleNotFoundError(lacking(ours), name=name)
        return ModuleSpec(name, self, is_package=True)

    def exec_module(self, module: ModuleType) -> None:
        alias(module.__name__)

    def find_distributions(self, context: Any) -> Iterator[_Distribution]:
        if context.name in VERSIONS:
            yield _Distribution(context.name)


_finder = _Finder()


def alias(name: str) -> None:
    """Puts our module in the place of PyTorch's `name`, and of whatever is imported from it."""
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
    module = sys.modules[name] = naming_what_it_lacks(importlib.import_module(our_name(name)))
    if name in VERSIONS:
        vars(module)["__version__"] = Version(VERSIONS[name])
