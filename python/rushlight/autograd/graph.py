"""Control over what the graph keeps for backward, and hooks on its nodes."""

import functools
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight.utils.hooks import LAST, Hook, RemovableHandle, Table, add_hook

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]

Node = _C._Node


class saved_tensors_hooks:
    """In this block the graph keeps `pack_hook(tensor)` in place of each tensor that it saves.

    Backward gets the tensor back from `unpack_hook`, and does not check its version.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        self.pack_hook = pack_hook
        self.unpack_hook = unpack_hook

    def __enter__(self) -> None:
        _C._push_saved_tensor_hooks(self.pack_hook, self.unpack_hook)

    def __exit__(self, *exception: object) -> None:
        _C._pop_saved_tensor_hooks()


class save_on_cpu(saved_tensors_hooks):
    """In this block the graph keeps what it saves in the CPU's memory, page-locked if asked."""

    def __init__(self, pin_memory: bool = False) -> None:
        def pack(tensor: Tensor) -> tuple[Tensor, _C.device]:
            kept = tensor.detach().cpu()
            return kept.pin_memory() if pin_memory and tensor.is_cuda else kept, tensor.device

        super().__init__(pack, lambda packed: packed[0].to(packed[1], non_blocking=pin_memory))


class _NodeHooks:
    """The context of the node that stands between a hooked node and its inputs."""

    def __init__(self) -> None:
        self.hooks: Table = OrderedDict()
        self.grad_outputs: list[Tensor | None] = []

    def note(self, result: int, grad: Tensor | None) -> None:
        self.grad_outputs[result] = grad
        # The pass may end short of the node, and a gradient with a history would keep it for ever.
        _C._after_backward(self._release)

    def _backward(self, grads: list[Tensor | None]) -> list[Tensor | None]:
        outputs = tuple(self.grad_outputs)
        self._release()
        if all(output is None for output in outputs):  # A second derivative, which came otherwise.
            return grads
        for hook in list(self.hooks.values()):
            if (changed := hook(tuple(grads), outputs)) is not None:
                if len(changed) != len(grads):
                    raise RuntimeError(
                        f"a hook returned {len(changed)} gradients, not {len(grads)}"
                    )
                grads = list(changed)
        return grads

    def _release(self) -> None:
        self.grad_outputs = [None] * len(self.grad_outputs)


def _add_node_hook(node: _C._Node, hook: Hook) -> RemovableHandle:
    """The extension's `Node.register_hook`."""
    if hasattr(node, "variable"):
        raise NotImplementedError("for a leaf, use Tensor.register_post_accumulate_grad_hook")
    context = node._watch(fresh := _NodeHooks())
    if context is fresh:
        for result, table in enumerate(node._gradient_hooks()):
            fresh.grad_outputs.append(None)
            table[LAST] = functools.partial(fresh.note, result)
    return add_hook(context.hooks, hook)
