"""Image datasets, in torchvision's folder layouts."""

from rushlight._names import lazy_attributes
from rushlight.vision.datasets.cifar import *
from rushlight.vision.datasets.fakedata import *
from rushlight.vision.datasets.folder import *
from rushlight.vision.datasets.mnist import *
from rushlight.vision.datasets.vision import VisionDataset as VisionDataset

__getattr__ = lazy_attributes(__name__)
