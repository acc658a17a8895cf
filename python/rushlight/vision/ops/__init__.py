"""Building blocks of image models, and operations on boxes and regions."""

from rushlight._names import lazy_attributes
from rushlight.vision.ops._losses import *
from rushlight.vision.ops._regions import *
from rushlight.vision.ops.boxes import *
from rushlight.vision.ops.deform_conv import *
from rushlight.vision.ops.feature_pyramid_network import (
    FeaturePyramidNetwork as FeaturePyramidNetwork,
)
from rushlight.vision.ops.misc import *
from rushlight.vision.ops.misc import LayerFactory as LayerFactory
from rushlight.vision.ops.stochastic_depth import (
    StochasticDepth as StochasticDepth,
    stochastic_depth as stochastic_depth,
)

__getattr__ = lazy_attributes(__name__)
