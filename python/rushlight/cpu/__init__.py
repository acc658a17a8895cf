"""The CPU, under the names that `rushlight.cuda` has for the GPU."""

from rushlight.cpu import amp as amp


def is_available() -> bool:
    """Always True."""
    return True


def device_count() -> int:
    """Always 1: all the cores are one device."""
    return 1


def current_device() -> str:
    """Always "cpu"."""
    return "cpu"


def synchronize(device: object = None) -> None:
    """Returns at once, as an operator on the CPU has finished when its call has."""
