"""Collectives that have derivatives."""

from rushlight._names import lazy_attributes
from rushlight.distributed.nn.functional import *

__getattr__ = lazy_attributes(__name__)
