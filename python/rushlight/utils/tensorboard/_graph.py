"""A model's graph for TensorBoard: the operators that autograd records, inside their modules."""

import contextlib
from collections.abc import Iterator
from typing import Any

import rushlight
from rushlight import Tensor, nn
from rushlight.autograd.graph import Node
from rushlight.utils.tensorboard._records import field

_GRAPH_VERSION = 22


def _nodes_of(value: Any) -> Iterator[Node]:
    if isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _nodes_of(item)
    elif isinstance(value, Tensor) and value.grad_fn is not None:
        yield value.grad_fn


def _sources(node: Node) -> list[Node]:
    return [x for x, _ in node.next_functions if x is not None and not hasattr(x, "variable")]


def _operator(node: Node) -> str:
    return node.name().partition("Backward")[0]


@rushlight.enable_grad()
def describe_graph(model: nn.Module, inputs: tuple[Any, ...]) -> bytes:
    """A GraphDef message, from one call in evaluation mode."""
    names: dict[Node, str] = {}
    scopes = ["input"]

    def claim(value: Any) -> None:
        pending = list(_nodes_of(value))
        while pending:
            if (node := pending.pop()) not in names:
                names[node] = f"{scopes[-1]}/{_operator(node)}_{len(names)}"
                pending += _sources(node)

    def enter(module: nn.Module, args: Any) -> None:
        claim(args)
        scopes.append(paths[module])

    def leave(module: nn.Module, args: Any, output: Any) -> None:
        claim(output)
        scopes.pop()

    root = type(model).__name__
    paths = {part: path.replace(".", "/") for path, part in model.named_modules(prefix=root)}
    with contextlib.ExitStack() as undo:
        for part in paths:
            undo.callback(setattr, part, "training", part.training)
            undo.enter_context(part.register_forward_pre_hook(enter))
            undo.enter_context(part.register_forward_hook(leave))
        model.eval()(*(x.detach().requires_grad_().clone() if _is_float(x) else x for x in inputs))
    nodes = (
        field(1, name)
        + field(2, _operator(node))
        + b"".join(field(3, names[x]) for x in _sources(node))
        for node, name in names.items()
    )
    return b"".join(field(1, node) for node in nodes) + field(4, field(1, _GRAPH_VERSION))


def _is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()
