"""Downloading datasets."""

import os
import sys
from pathlib import Path

from rushlight._files import FilePath
from rushlight.hub import _download


def download_url(
    url: str, root: FilePath, filename: str | None = None, md5: str | None = None
) -> None:
    """Fetches a file into the folder `root`, unless it is there. A wrong `md5` is an error."""
    path = Path(root).expanduser() / (filename or os.path.basename(url))
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        print(f'Downloading "{url}" to {path}', file=sys.stderr)
        _download(url, path, "md5", md5, progress=True)
