"""Downloading and unpacking datasets."""

import hashlib
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from rushlight._files import FilePath
from rushlight.hub import _download


def download_url(
    url: str, root: FilePath, filename: str | None = None, md5: str | None = None
) -> None:
    """Fetches a file into the folder `root`, unless it is there. A wrong `md5` is an error."""
    path = Path(root).expanduser() / (filename or os.path.basename(url))
    if not check_integrity(path, md5):
        path.parent.mkdir(parents=True, exist_ok=True)
        print(f'Downloading "{url}" to {path}', file=sys.stderr)
        _download(url, path, "md5", md5, progress=True)


def check_integrity(fpath: FilePath, md5: str | None = None) -> bool:
    """Whether the file exists, and has that hash if one is given."""
    if md5 is None or not os.path.isfile(fpath):
        return os.path.isfile(fpath)
    with open(fpath, "rb") as file:
        return (
            hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest() == md5
        )


def _members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """The regular files. A hard link is how tar stores the second of two equal ones."""
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive) as tar:
            files: dict[str, tarfile.TarInfo] = {}
            for member in tar:
                source = files.get(member.linkname) if member.islnk() else member
                if source and source.isfile() and (contents := tar.extractfile(source)):
                    files[member.name] = source
                    yield member.name, contents
    elif zipfile.is_zipfile(archive):
        with zipfile.ZipFile(archive) as folder:
            yield from ((x.filename, folder.open(x)) for x in folder.infolist() if not x.is_dir())
    else:
        raise RuntimeError(f"{archive} is neither a tar nor a zip archive")


def _merge(source: Path, target: Path) -> None:
    if source.is_dir() and target.is_dir():
        for child in list(source.iterdir()):
            _merge(child, target / child.name)
    else:
        shutil.move(source, target)


def extract_archive(
    from_path: FilePath, to_path: FilePath | None = None, remove_finished: bool = False
) -> str:
    """Unpacks the files of a tar or zip archive, by default beside it, and returns the folder.

    They appear there only once all are complete. Symbolic links, and names that lead outside, are
    left out.
    """
    archive = Path(from_path).expanduser()
    target = Path(to_path or archive.parent).expanduser()
    target.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unpacking-", dir=target) as draft:
        for name, contents in _members(archive):
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                continue
            (path := Path(draft, name)).parent.mkdir(parents=True, exist_ok=True)
            with contents, path.open("wb") as file:
                shutil.copyfileobj(contents, file)
        _merge(Path(draft), target)
    if remove_finished:
        archive.unlink()
    return str(target)


def download_and_extract_archive(
    url: str,
    download_root: FilePath,
    extract_root: FilePath | None = None,
    filename: str | None = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    """`download_url`, then `extract_archive`."""
    download_url(url, download_root, filename, md5)
    archive = Path(download_root, filename or os.path.basename(url))
    extract_archive(archive, extract_root, remove_finished)
