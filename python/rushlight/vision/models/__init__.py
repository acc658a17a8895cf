"""Image models, with torchvision's attribute names and so its state-dict keys."""

from rushlight._names import lazy_attributes
from rushlight.vision.models import segmentation as segmentation
from rushlight.vision.models._registry import *
from rushlight.vision.models._weights import WeightsEnum as WeightsEnum
from rushlight.vision.models.alexnet import *
from rushlight.vision.models.convnext import *
from rushlight.vision.models.densenet import *
from rushlight.vision.models.efficientnet import *
from rushlight.vision.models.googlenet import *
from rushlight.vision.models.inception import *
from rushlight.vision.models.mobilenetv2 import *
from rushlight.vision.models.mobilenetv3 import *
from rushlight.vision.models.resnet import *
from rushlight.vision.models.shufflenetv2 import *
from rushlight.vision.models.squeezenet import *
from rushlight.vision.models.vgg import *
from rushlight.vision.models.vision_transformer import *

__getattr__ = lazy_attributes(__name__)
del lazy_attributes  # Scripts take the functions in this module for the list of models.
