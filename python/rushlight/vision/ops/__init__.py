"""Building blocks that several image models share."""

from rushlight.vision.ops.misc import *
from rushlight.vision.ops.misc import LayerFactory as LayerFactory
from rushlight.vision.ops.stochastic_depth import (
    StochasticDepth as StochasticDepth,
    stochastic_depth as stochastic_depth,
)
