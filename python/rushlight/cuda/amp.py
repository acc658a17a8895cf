"""The older names of `rushlight.amp`'s classes, for the GPU."""

import functools

from rushlight import amp
from rushlight.amp import _per_device

custom_fwd = functools.partial(amp.custom_fwd, device_type="cuda")
custom_bwd = functools.partial(amp.custom_bwd, device_type="cuda")


class autocast(_per_device.autocast):
    device = "cuda"


class GradScaler(_per_device.GradScaler):
    _device = "cuda"
