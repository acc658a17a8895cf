"""Where PyTorch defines the names of `distributed`, and many scripts import them from."""

from rushlight import distributed
from rushlight.distributed._process_group import ProcessGroup
from rushlight.distributed._world import own_group


def _get_default_group() -> ProcessGroup:
    return own_group(None)


def __getattr__(name: str) -> object:
    if name.startswith("__"):
        raise AttributeError(name)
    return getattr(distributed, name)
