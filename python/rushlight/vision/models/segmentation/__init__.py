"""Models that give each pixel a class."""

from rushlight._names import lazy_attributes
from rushlight.vision.models.segmentation.deeplabv3 import *
from rushlight.vision.models.segmentation.fcn import *

__getattr__ = lazy_attributes(__name__)
del lazy_attributes  # Scripts take the functions in this module for the list of models.
