"""Image transforms as callable objects. `functional` has the same operations as functions."""

from rushlight._names import lazy_attributes
from rushlight.vision.transforms import functional as functional
from rushlight.vision.transforms._fixed import *
from rushlight.vision.transforms._random import *
from rushlight.vision.transforms.autoaugment import *
from rushlight.vision.transforms.functional import InterpolationMode as InterpolationMode

__getattr__ = lazy_attributes(__name__)
