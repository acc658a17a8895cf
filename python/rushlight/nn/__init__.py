"""Layers, losses and the `Module` class that networks are built from."""

from typing import TYPE_CHECKING

from rushlight._names import lazy_attributes
from rushlight.nn import functional as functional, init as init, modules as modules
from rushlight.nn.modules import *
from rushlight.nn.parallel import DataParallel as DataParallel
from rushlight.nn.parameter import *

if TYPE_CHECKING:
    from rushlight.nn import attention as attention, common_types as common_types, utils as utils
else:
    _LAZY_LAYERS = " ".join(modules._LAZY_LAYERS.values())
    __all__ = [name for name in [*globals(), *_LAZY_LAYERS.split()] if not name.startswith("_")]
    __all__ += ["utils"]
    __getattr__ = lazy_attributes(__name__, modules=_LAZY_LAYERS)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
