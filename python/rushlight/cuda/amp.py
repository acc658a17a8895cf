"""The older names of `rushlight.amp`'s classes, for the GPU."""

from rushlight.amp import _per_device


class autocast(_per_device.autocast):
    device = "cuda"


class GradScaler(_per_device.GradScaler):
    _device = "cuda"
