"""Opens PyTorch's TorchScript archives, without running any Python from them.

An archive is a zip file. `data.pkl` holds the tree of modules, `constants.pkl` what the code calls
`CONSTANTS`, and `code/` the classes and functions, printed in a small subset of Python. The pickles
are read as data. The code is parsed, rewritten so that it can name nothing but itself and the
operators, and compiled like a script.
"""

import os
import warnings
import zipfile
from typing import IO, Any

from rushlight import _C
from rushlight.jit._module import ScriptModule, wrap
from rushlight.jit._torchscript._code import Code
from rushlight.jit._torchscript._host import ArchiveHost
from rushlight.jit._torchscript._objects import ObjectUnpickler
from rushlight.serialization._storages import StorageReader
from rushlight.serialization._unpickler import CheckpointError, naming_errors
from rushlight.serialization._zip_format import Records

_NEWEST_VERSION = 10


def load_archive(
    file: IO[bytes], name: str, map_location: _C.device | None, extra_files: dict[str, Any] | None
) -> ScriptModule:
    """Each key of `extra_files` gets the bytes that were saved under it."""
    start = file.tell()
    size = file.seek(0, os.SEEK_END) - start
    file.seek(start)
    tensors, constants = StorageReader(map_location), StorageReader(map_location)
    with naming_errors(name), zipfile.ZipFile(file) as archive:
        records = Records(archive, size)
        code = Code(records, _version_of(records), size)
        code.constants = records.unpickle("constants", ObjectUnpickler(code), constants)
        root = records.unpickle("data", ObjectUnpickler(code), tensors)
        host = ArchiveHost(code, root, records.size_of("data.pkl"))
        with host.session():
            module = wrap(host.compile_all())
        wanted = [key for key in extra_files or () if f"extra/{key}" in records]
        extras = {key: records.contents(f"extra/{key}") for key in wanted}
    if extra_files is not None:
        extra_files.update(extras)
    for storages in tensors, constants:
        storages.warn_of_missing_devices()
    for problem in host.problems():
        warnings.warn(f"jit.load: {name}: {problem}", stacklevel=3)
    return module


def _version_of(records: Records) -> int:
    if "model.json" in records:
        raise CheckpointError("it is in the format of PyTorch 1.2; save it again with a later one")
    if "constants.pkl" not in records:
        advice = "; use rushlight.load for a checkpoint" if "data.pkl" in records else ""
        raise CheckpointError(f"it is a zip archive, but no TorchScript program{advice}")
    version = int(records.contents(".data/version" if ".data/version" in records else "version"))
    if version > _NEWEST_VERSION:
        raise CheckpointError(
            f"it is of TorchScript's version {version}, newer than the {_NEWEST_VERSION} known here"
        )
    return version
