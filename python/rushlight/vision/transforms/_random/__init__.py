"""The transforms that draw random numbers."""

from rushlight.vision.transforms._random.colour import *
from rushlight.vision.transforms._random.geometry import *
from rushlight.vision.transforms._random.order import *
