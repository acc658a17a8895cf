"""The module in which torchvision defines the classes, and from which programs import them."""

from rushlight.vision.transforms import *  # noqa: F403
