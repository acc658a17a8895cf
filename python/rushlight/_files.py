"""Writing files so that a failure leaves the old one whole."""

import contextlib
import os
from collections.abc import Iterator
from typing import BinaryIO

from rushlight import _C

FilePath = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Opens a new file that takes the place of `path` once it is complete and on the disk.

    Until then it has no name, so that a process that is killed leaves nothing behind. A device or a
    pipe is written directly.
    """
    with _naming(path):
        draft = _C._Draft(os.fsencode(path))
    try:
        with open(draft.descriptor(), "wb", closefd=False) as file:
            yield file
        with _naming(path):
            draft.commit()
    finally:
        del draft  # A traceback would keep it, and its space on the disk.


@contextlib.contextmanager
def _naming(path: FilePath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.filename = os.fspath(path)
        raise
