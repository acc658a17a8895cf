"""Models and weights by name."""

import fnmatch
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from rushlight import nn
from rushlight._names import lacking
from rushlight.vision.models._common import BUILDERS, Builder
from rushlight.vision.models._weights import published

__all__ = ["get_model", "get_model_builder", "get_model_weights", "get_weight", "list_models"]


def list_models(
    module: ModuleType | None = None,
    include: Iterable[str] | str | None = None,
    exclude: Iterable[str] | str | None = None,
) -> list[str]:
    """The names of the models, or of those that `module` has. The filters are wildcards."""
    names = {name for name in BUILDERS if module is None or name in vars(module)}
    return sorted(_matching(names, include or "*") - _matching(names, exclude or ()))


def _matching(names: set[str], patterns: Iterable[str] | str) -> set[str]:
    patterns = [patterns] if isinstance(patterns, str) else patterns
    return {name for pattern in patterns for name in fnmatch.filter(names, pattern)}


def get_model_builder(name: str) -> Builder[nn.Module]:
    """The function that makes a model."""
    if name.lower() not in BUILDERS:
        raise ValueError(lacking(f"{__package__}.{name}"))
    return BUILDERS[name.lower()]


def get_model(name: str, **options: Any) -> nn.Module:
    """A new model."""
    return get_model_builder(name)(**options)


def get_model_weights(name: Any) -> Any:
    """The enumeration of a model's weights, from its name or its function."""
    name = getattr(name, "__name__", name).lower()
    get_model_builder(name)
    return published(name)


def get_weight(name: str) -> Any:
    """The weights with a name such as "ResNet50_Weights.IMAGENET1K_V2"."""
    model, _, version = name.partition("_Weights.")
    return get_model_weights(model).verify(version)
