"""The older home of `compiler`'s functions, and of its settings."""

from rushlight._dynamo import config as config
from rushlight._names import lazy_attributes
from rushlight.compiler import (
    allow_in_graph as allow_in_graph,
    assume_constant_result as assume_constant_result,
    disable as disable,
    is_compiling as is_compiling,
    reset as reset,
)

__getattr__ = lazy_attributes(__name__)
