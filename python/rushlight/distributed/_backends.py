"""Which back ends this machine has."""

import rushlight
from rushlight import _C
from rushlight.distributed._types import Backend

__all__ = [
    "get_default_backend_for_device", "is_available", "is_backend_available", "is_gloo_available",
    "is_mpi_available", "is_nccl_available", "is_ucc_available", "is_xccl_available",
]  # fmt: skip

_BOTH = "cpu:gloo,cuda:nccl"


def is_available() -> bool:
    """Whether process groups can be made."""
    return True


def is_backend_available(backend: str) -> bool:
    """NCCL is available if there is a GPU and the library can be loaded."""
    if Backend(backend) != Backend.NCCL:
        return Backend(backend) == Backend.GLOO
    try:
        return rushlight.cuda.is_available() and _C._NcclCommunicator.version() > 0
    except RuntimeError:
        return False


def is_gloo_available() -> bool:
    return is_backend_available(Backend.GLOO)


def is_nccl_available() -> bool:
    return is_backend_available(Backend.NCCL)


def is_mpi_available() -> bool:
    """False. Ranks that mpirun starts use Gloo and NCCL."""
    return False


def is_ucc_available() -> bool:
    return False


def is_xccl_available() -> bool:
    return False


def get_default_backend_for_device(device: str | rushlight.device) -> str:
    return Backend.NCCL if rushlight.device(device).type == "cuda" else Backend.GLOO


def checked_backend(backend: str | None) -> str:
    if backend is None or backend == Backend.UNDEFINED:
        return _BOTH if is_nccl_available() else Backend.GLOO
    name = Backend(backend)
    if not set(name.split(",")) <= {"gloo", "nccl", "cpu:gloo", "cuda:gloo", "cuda:nccl"}:
        raise ValueError(
            f"rushlight lacks the backend {name!r}; it has 'gloo', 'nccl' and {_BOTH!r}"
        )
    if "nccl" in name:
        try:
            rushlight.cuda.init()
            _C._NcclCommunicator.version()
        except RuntimeError as error:
            raise RuntimeError(f"NCCL is not available, so use 'gloo': {error}") from None
    return str(name)
