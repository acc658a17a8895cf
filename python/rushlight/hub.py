"""Published models and weights, through PyTorch's cache folder."""

import hashlib
import importlib.util
import os
import re
import sys
import urllib.request
import warnings
from pathlib import Path
from typing import Any
from urllib.parse import urlparse as urlparse

from rushlight import serialization
from rushlight._files import FilePath, atomic_write
from rushlight._names import lazy_attributes
from rushlight.serialization._storages import MapLocation

__all__ = ["download_url_to_file", "get_dir", "load", "load_state_dict_from_url", "set_dir"]

HASH_REGEX = re.compile(r"-([a-f0-9]*)\.")  # As in resnet18-f37072fd.pth.
_TIMEOUT_SECONDS = 60
_PIECE_BYTES = 1 << 18

_chosen_dir: str | None = None

__getattr__ = lazy_attributes(__name__)


def get_dir() -> str:
    """The cache: what `set_dir` chose, $TORCH_HOME/hub, or torch/hub in $XDG_CACHE_HOME."""
    cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    home = os.environ.get("TORCH_HOME") or os.path.join(cache, "torch")
    return os.path.expanduser(_chosen_dir or os.path.join(home, "hub"))


def set_dir(d: FilePath) -> None:
    """Chooses the cache folder."""
    global _chosen_dir
    _chosen_dir = os.fspath(d)


def download_url_to_file(
    url: str, dst: FilePath, hash_prefix: str | None = None, progress: bool = True
) -> None:
    """Writes `dst` once the download is complete and its SHA-256 starts with `hash_prefix`."""
    _download(url, dst, "sha256", hash_prefix, progress)


def _download(url: str, path: FilePath, algorithm: str, prefix: str | None, progress: bool) -> None:
    digest, received = hashlib.new(algorithm, usedforsecurity=False), 0
    request = urllib.request.Request(url, headers={"User-Agent": "rushlight"})
    try:
        response = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
    except OSError as error:
        error.add_note(f"Could not download {url}. A copy of it at {path} would be used.")
        raise
    with response, atomic_write(os.path.expanduser(path)) as file:
        total = int(response.headers.get("Content-Length", 0))
        while piece := response.read(_PIECE_BYTES):
            digest.update(piece)
            received += file.write(piece)
            if progress and (received == total or sys.stderr.isatty()):
                amount = f"{received / 1e6:.1f}" + f" of {total / 1e6:.1f}" * bool(total)
                print(f"\r{amount} MB", end="\n" * (received == total), file=sys.stderr)
        if received < total:
            raise ConnectionError(f"{url} ended after {received} of {total} bytes")
        if not digest.hexdigest().startswith(prefix or ""):
            raise RuntimeError(
                f"invalid hash value for {url}: its {algorithm} should start with {prefix}, "
                f"but is {digest.hexdigest()}"
            )


def load_state_dict_from_url(
    url: str,
    model_dir: FilePath | None = None,
    map_location: MapLocation = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = False,
) -> Any:
    """Loads a checkpoint, downloading it unless `model_dir` or the cache already has it.

    With `check_hash`, the file's name must end in -<the start of its SHA-256>.<extension>.
    """
    name = file_name or os.path.basename(urlparse(url).path)
    if name in ("", ".", ".."):
        raise ValueError(f"{url} does not end in a file name; pass 'file_name'")
    path = Path(model_dir or Path(get_dir(), "checkpoints")).expanduser() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        print(f'Downloading "{url}" to {path}', file=sys.stderr)
        found = HASH_REGEX.search(name) if check_hash else None
        if check_hash and not (found and found[1]):
            warnings.warn(f"'check_hash': the name {name!r} has no hash to check", stacklevel=2)
        download_url_to_file(url, path, found[1] if found else None, progress)
    return serialization.load(path, map_location, weights_only=weights_only)


def load(
    repo_or_dir: FilePath,
    model: str,
    *args: Any,
    source: str = "github",
    trust_repo: object = None,
    force_reload: bool = False,
    verbose: bool = True,
    skip_validation: bool = False,
    **kwargs: Any,
) -> Any:
    """Calls the function `model` of a repository's hubconf.py with the other arguments.

    "pytorch/vision", at any version, means `rushlight.vision.models`. Any other repository must be
    in the cache already, or with source="local" be a folder: no code is downloaded, and so none has
    to be trusted or validated.
    """
    if source.lower() not in ("github", "local"):
        raise ValueError(f"hub.load: 'source' must be 'github' or 'local', not {source!r}")
    folder = Path(repo_or_dir).expanduser()
    if source.lower() == "github":
        repository, _, version = os.fspath(repo_or_dir).partition(":")
        if repository == "pytorch/vision":
            from rushlight.vision import models

            return models.get_model_builder(model)(*args, **kwargs)
        if force_reload:
            raise NotImplementedError("hub.load: 'force_reload' would download code")
        folder = _cached_repository(repository, version)
        if verbose:
            print(f"Using cache found in {folder}", file=sys.stderr)
    sys.path.insert(0, str(folder))
    try:
        spec: Any = importlib.util.spec_from_file_location("hubconf", folder / "hubconf.py")
        spec.loader.exec_module(hubconf := importlib.util.module_from_spec(spec))
        if not callable(entry := getattr(hubconf, model, None)):
            raise RuntimeError(f"hub.load: {folder / 'hubconf.py'} has no function {model!r}")
        return entry(*args, **kwargs)
    finally:
        sys.path.remove(str(folder))


def _cached_repository(repository: str, version: str) -> Path:
    for branch in [version] if version else ["main", "master"]:
        if (folder := Path(get_dir(), f"{repository}/{branch}".replace("/", "_"))).is_dir():
            return folder
    raise NotImplementedError(
        f"hub.load downloads no code: clone {repository} as {folder}, or pass source='local'"
    )
