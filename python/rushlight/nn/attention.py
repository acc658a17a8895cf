"""PyTorch's choice among kernels for attention. Each stands for rushlight's own."""

import contextlib
import enum
from collections.abc import Iterator, Sequence

from rushlight._names import lazy_attributes

__all__ = ["SDPBackend", "sdpa_kernel"]

__getattr__ = lazy_attributes(__name__)


class SDPBackend(enum.Enum):
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3


@contextlib.contextmanager
def sdpa_kernel(
    backends: Sequence[SDPBackend] | SDPBackend, set_priority: bool = False
) -> Iterator[None]:
    """A block in which attention runs as it does outside. The arguments only tune its speed."""
    for backend in backends if isinstance(backends, Sequence) else [backends]:
        if not isinstance(backend, SDPBackend):
            raise TypeError(f"sdpa_kernel: {backend!r} is no SDPBackend")
    yield
