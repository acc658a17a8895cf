"""Datasets, samplers, and the loader that turns them into batches."""

from rushlight._names import lazy_attributes
from rushlight.utils.data.collate import *
from rushlight.utils.data.dataloader import *
from rushlight.utils.data.dataset import *
from rushlight.utils.data.distributed import *
from rushlight.utils.data.sampler import *

__getattr__ = lazy_attributes(__name__)
