"""Transforms of whole samples: images, with the masks and boxes that belong to them.

A transform takes any number of arguments, in any nesting of tuples, lists and dicts, and returns
the same structure. The classes of `tv_tensors` say what each tensor is. The first plain tensor is
the image if there is no other, and everything else passes through.
"""

from rushlight._names import lazy_attributes
from rushlight.vision.transforms import (
    AutoAugmentPolicy as AutoAugmentPolicy,
    InterpolationMode as InterpolationMode,
)
from rushlight.vision.transforms.v2 import functional as functional
from rushlight.vision.transforms.v2._conversions import *
from rushlight.vision.transforms.v2._detection import *
from rushlight.vision.transforms.v2._mixing import *
from rushlight.vision.transforms.v2._shared import *
from rushlight.vision.transforms.v2._transform import *

__getattr__ = lazy_attributes(__name__)
