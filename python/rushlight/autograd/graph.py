"""Control over what the graph keeps for backward."""

from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor

__all__ = ["Node", "saved_tensors_hooks"]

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
