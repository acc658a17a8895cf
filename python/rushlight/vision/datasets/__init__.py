"""Image datasets, in torchvision's folder layouts."""

from rushlight._names import lazy_attributes
from rushlight.vision.datasets.cifar import *
from rushlight.vision.datasets.fakedata import *
from rushlight.vision.datasets.folder import *
from rushlight.vision.datasets.food101 import *
from rushlight.vision.datasets.mnist import *
from rushlight.vision.datasets.oxford_iiit_pet import *
from rushlight.vision.datasets.stl10 import *
from rushlight.vision.datasets.svhn import *
from rushlight.vision.datasets.vision import VisionDataset as VisionDataset
from rushlight.vision.datasets.voc import *

__getattr__ = lazy_attributes(__name__)
