"""Image classifiers, with torchvision's attribute names and so its state-dict keys."""

from rushlight._names import lazy_attributes
from rushlight.vision.models._registry import *
from rushlight.vision.models._weights import WeightsEnum as WeightsEnum
from rushlight.vision.models.alexnet import *
from rushlight.vision.models.convnext import *
from rushlight.vision.models.efficientnet import *
from rushlight.vision.models.mobilenetv2 import *
from rushlight.vision.models.mobilenetv3 import *
from rushlight.vision.models.resnet import *
from rushlight.vision.models.vgg import *

__getattr__ = lazy_attributes(__name__)
del lazy_attributes  # Scripts take the functions in this module for the list of models.
