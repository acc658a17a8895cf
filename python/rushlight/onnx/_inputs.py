"""How the example arguments of an export become the graph's inputs and their dynamic axes."""

import inspect
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rushlight import _C, Tensor, jit, nn
from rushlight.export import Dim


def forms_of(model: Any) -> Sequence[_C._Function]:
    function = model.forward if isinstance(model, jit.ScriptModule) else model
    if not isinstance(function, jit.ScriptFunction):
        raise TypeError(f"export: this {model.original_name} has no compiled forward()")
    return function._forms


def _parameter_names(model: Any) -> list[str]:
    if isinstance(model, jit.ScriptModule | jit.ScriptFunction):
        return forms_of(model)[0].parameter_names
    try:
        signature = inspect.signature(model.forward if isinstance(model, nn.Module) else model)
    except (TypeError, ValueError):  # An operator has none.
        return []
    return [p.name for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]


def split_arguments(
    model: Any, args: Any, kwargs: Mapping[str, Any] | None
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Keywords come in the order of their parameters. A dict of them may be the last of `args`."""
    args = tuple(args) if type(args) in (tuple, list) else (args,)
    names, named = _parameter_names(model), dict(kwargs or {})
    ends_in_dict = kwargs is None and args and type(args[-1]) is dict
    if ends_in_dict and args[-1].keys() <= set(names[len(args) - 1 :]):
        args, named = args[:-1], args[-1]
    return args, {name: named[name] for name in [*names, *named] if name in named}


def graph_inputs(
    model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], shapes: Any, with_numbers: bool
) -> list[tuple[str, Any]]:
    """A name for each input of the graph, and its part of `dynamic_shapes`."""
    numbered = (f"input_{i}" for i in itertools.count())
    given = (
        dict(zip(itertools.chain(_parameter_names(model), numbered), args, strict=False)) | kwargs
    )

    def visit(name: Any, value: Any, part: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, Tensor) or (with_numbers and isinstance(value, int | float)):
            axes = part if isinstance(part, Mapping) else dict(enumerate(part or ()))
            labels = {axis: _label(given, f"{name}_{axis}") for axis, given in axes.items()}
            yield name, {axis: label for axis, label in labels.items() if label is not None}
        elif isinstance(value, tuple | list | dict):
            items = value if isinstance(value, dict) else dict(enumerate(value))
            parts = (
                part if isinstance(part, Mapping) else dict(zip(items, part or (), strict=False))
            )
            if len(part or ()) > len(items) or not parts.keys() <= items.keys():
                raise ValueError(f"export: 'dynamic_shapes' has {part} for {list(items)}")
            for key, item in items.items():
                yield from visit(f"{name}_{key}" if name else str(key), item, parts.get(key))

    return list(visit("", given, shapes))


def _label(given: Any, default: str) -> str | None:
    """The name of a dynamic axis; None for a static one."""
    if given is None or given is Dim.STATIC or isinstance(given, int):
        return None
    if given is Dim.AUTO or given is Dim.DYNAMIC:
        return default
    if not isinstance(given, str | Dim):
        raise TypeError(f"export: an axis in 'dynamic_shapes' is a str or a Dim, not {given!r}")
    return str(given)


def named_axes(name: str, axes: Mapping[int, str] | Sequence[int]) -> dict[int, str]:
    if isinstance(axes, Mapping):
        return dict(axes)
    return {axis: f"{name}_dynamic_axes_{i}" for i, axis in enumerate(axes, 1)}
