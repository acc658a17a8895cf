"""Turning samples into tensors and batches."""

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy

import rushlight
from rushlight import Tensor

__all__ = ["default_collate", "default_convert"]


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks samples along a new first dimension, keeping the structure of their containers.

    Tensors, arrays and numbers become tensors, strings stay as they are, and tuples become lists.
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return rushlight.stack(list(batch))
    if isinstance(first, str | bytes):
        return batch
    if _is_numeric_array(first):
        return _as_tensor(numpy.stack(batch))
    if isinstance(first, int | float):
        return rushlight.tensor(
            batch, dtype=rushlight.float64 if isinstance(first, float) else None
        )
    if isinstance(first, Mapping):
        return _like(first, {key: default_collate([x[key] for x in batch]) for key in first})
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) != 1:
            raise RuntimeError(f"default_collate: the samples differ in length: {sorted(lengths)}")
        return _like(first, [default_collate(column) for column in zip(*batch, strict=True)])
    raise TypeError(
        f"default_collate: samples must be made of tensors, numeric arrays, numbers, strings, "
        f"mappings and sequences, but one holds a {type(first).__name__}"
    )


def default_convert(data: Any) -> Any:
    """Replaces the NumPy arrays in one sample with tensors."""
    if _is_numeric_array(data):
        return _as_tensor(numpy.asarray(data))
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [default_convert(item) for item in data])
    return data


def pin_memory(data: Any) -> Any:
    """Calls `pin_memory` on the tensors in a batch, and on whatever else has that method."""
    if hasattr(data, "pin_memory"):
        return data.pin_memory()
    if isinstance(data, Mapping):
        return _like(data, {key: pin_memory(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _like(data, [pin_memory(item) for item in data])
    return data


def _is_numeric_array(value: object) -> bool:
    return isinstance(value, numpy.ndarray | numpy.generic) and value.dtype.kind in "biuf"


def _as_tensor(array: Any) -> Tensor:
    """Tensors have no wide unsigned dtypes, so 16-bit images get a wider signed one."""
    if array.dtype.kind == "u" and array.itemsize in (2, 4):
        array = array.astype(f"i{2 * array.itemsize}")
    return rushlight.from_numpy(array)


def _like(model: Any, contents: Any) -> Any:
    """`contents`, in the type of `model` if that is a named tuple or a mutable mapping."""
    if isinstance(model, MutableMapping):
        container = copy.copy(model)
        container.update(contents)
        return container
    return type(model)(*contents) if hasattr(model, "_fields") else contents
