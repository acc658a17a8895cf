"""The methods of Tensor that are simplest in Python. Importing this module adds them."""

from __future__ import annotations

import copy
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from rushlight import _C, _creation, autograd, functional
from rushlight._C import Tensor
from rushlight._names import lacking

if TYPE_CHECKING:
    from rushlight._C import DeviceLike, Number
    from rushlight.storage import TypedStorage, UntypedStorage
    from rushlight.utils.hooks import RemovableHandle

_CONVERSIONS = {
    "bool": _C.bool,
    "byte": _C.uint8,
    "char": _C.int8,
    "short": _C.int16,
    "int": _C.int32,
    "long": _C.int64,
    "half": _C.float16,
    "bfloat16": _C.bfloat16,
    "float": _C.float32,
    "double": _C.float64,
    "cpu": _C.device("cpu"),
}
_DLPACK_CPU, _DLPACK_CUDA = 1, 2


def _method(function: Callable[..., Any]) -> Callable[..., Any]:
    function.__qualname__ = f"Tensor.{function.__name__}"
    setattr(Tensor, function.__name__, function)
    return function


def _add_conversion(name: str, target: Any) -> None:
    def convert(self: Tensor, memory_format: _C.memory_format | None = None) -> Tensor:
        return self.to(target, memory_format=memory_format)

    convert.__name__, convert.__doc__ = name, f"`self.to({target})`."
    _method(convert)


for _name, _target in _CONVERSIONS.items():
    _add_conversion(_name, _target)

for _name, _attribute in {
    **dict.fromkeys(("is_meta", "is_mps", "is_nested", "is_quantized", "is_xpu"), False),
    "nbytes": property(lambda self: self.numel() * self.itemsize),
    "layout": property(lambda self: _C._mkldnn if self.is_mkldnn else _C.strided),
    "is_cpu": property(lambda self: self.device.type == "cpu"),
    "is_cuda": property(lambda self: self.device.type == "cuda"),
    **dict.fromkeys(("is_sparse", "is_sparse_csr", "is_xla"), False),
    "is_inference": autograd.grad_mode.is_inference,
    "unique": functional.unique,
    "unique_consecutive": functional.unique_consecutive,
    "__array_priority__": 1000,  # NumPy then leaves `array + tensor` to the tensor.
}.items():
    setattr(Tensor, _name, _attribute)


@_method
def cuda(
    self: Tensor,
    device: DeviceLike | None = None,
    non_blocking: bool = False,
    memory_format: _C.memory_format | None = None,
) -> Tensor:
    """The tensor on a GPU."""
    target = _C.device("cuda" if device is None else device)
    if target.type != "cuda":
        raise RuntimeError(f"cuda: 'device' must be a CUDA device, not '{target}'")
    return self.to(target, None, non_blocking, memory_format=memory_format)


@_method
def get_device(self: Tensor) -> int:
    """The index of the tensor's GPU, or -1 on the CPU."""
    return (self.device.index or 0) if self.is_cuda else -1


@_method
def record_stream(self: Tensor, stream: _C._CudaStream) -> None:
    """Keeps the memory from being reused, once it is freed, until `stream` has got that far."""
    _C._cuda_record_stream(self, stream)


@_method
def new_tensor(
    self: Tensor,
    data: Any,
    *,
    dtype: _C.dtype | None = None,
    device: DeviceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `tensor`, with this tensor's dtype and device by default."""
    device = self.device if device is None else device
    return _creation.tensor(
        data, dtype=dtype or self.dtype, device=device, requires_grad=requires_grad
    )


@_method
def where(self: Tensor, condition: Tensor, other: Tensor | Number) -> Tensor:
    """This tensor where `condition` holds, and `other` elsewhere."""
    return _C.where(condition, self, other)


def _add_lazy_function(name: str) -> None:
    def call(self: Tensor, *args: Any, **kwargs: Any) -> Any:
        return getattr(sys.modules["rushlight"], name)(self, *args, **kwargs)

    call.__name__, call.__doc__ = name, f"`rushlight.{name}` of this tensor."
    _method(call)


for _name in "cholesky det inverse logdet matrix_power pinverse qr slogdet svd".split():
    _add_lazy_function(_name)


class _Lacking:
    """Stands for a member that only a kind of tensor needs which rushlight does not have."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> Any:
        raise AttributeError(lacking(f"rushlight.Tensor.{self._name}"))


for _name in """angle cdouble cfloat imag istft stft coalesce is_coalesced sparse_mask to_sparse
    to_sparse_coo to_sparse_csr dequantize int_repr q_scale q_zero_point qscheme""".split():
    setattr(Tensor, _name, _Lacking(_name))


@_method
def as_subclass(self: Tensor, cls: type[Tensor]) -> Tensor:
    """A view of the whole tensor, with its history, that is of the class `cls`."""
    return _C._view_as_subclass(self, cls)


@_method
def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
    """Replaces each element with what a Python function makes of it. That is slow."""
    if self.requires_grad:
        raise RuntimeError("apply_: the tensor requires grad; use detach() first")
    values = [callable(value) for value in self.flatten().tolist()]
    return self.copy_(self.new_tensor(values).view(self.shape))


@_method
def nonzero(input: Tensor, *, out: Tensor | None = None, as_tuple: bool = False) -> Any:
    """The indices of the nonzero elements: a row for each, or a vector for each dimension."""
    if not as_tuple:
        return _C._nonzero(input, out=out)
    if out is not None:
        raise TypeError("nonzero: 'out' cannot be used with as_tuple=True")
    return _C._nonzero(input if input.ndim else input[None]).unbind(1)


@_method
def backward(
    self: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Adds the gradient of this tensor to the `grad` of each leaf, or of `inputs`."""
    if inputs is None and gradient is None:
        _C._backward((self,), (), (), retain_graph, create_graph)
    else:
        autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)


@_method
def requires_grad_(self: Tensor, requires_grad: bool = True) -> Tensor:
    """Sets whether operations on this leaf are recorded."""
    if tracer := _C._tracer():
        tracer.divert("set_requires_grad", self, bool(requires_grad))
    else:
        _C._set_requires_grad(self, bool(requires_grad))
    return self


@_method
def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
    """Calls `hook` with each gradient of this tensor. A tensor that it returns replaces that."""
    from rushlight.utils.hooks import add_hook

    return add_hook(_C._gradient_hooks(self)[0], hook)


@_method
def register_post_accumulate_grad_hook(
    self: Tensor, hook: Callable[[Tensor], None]
) -> RemovableHandle:
    """Calls `hook` with this leaf, each time that backward has added to its `grad`."""
    from rushlight.utils.hooks import add_hook

    if not self.is_leaf:
        raise RuntimeError("a non-leaf tensor accumulates no gradient; use register_hook")
    return add_hook(_C._gradient_hooks(self)[1], hook)


@_method
def numpy(self: Tensor, *, force: bool = False) -> Any:
    """An array that shares this tensor's memory. `force` first does `detach().cpu()`."""
    if force:
        return _lend(_C._to_numpy, self.detach().cpu())
    return _lend(_C._to_numpy, self if _C.is_grad_enabled() else self.detach())


@_method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    array = self.numpy()
    if copy is False and dtype is not None and array.dtype != dtype:
        raise ValueError(f"a {self.dtype} tensor cannot become {dtype} without a copy")
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))


@_method
def __array_wrap__(
    self: Tensor, array: Any, context: object = None, scalar: bool = False
) -> Tensor:
    return _creation.from_numpy(array)


@_method
def __dlpack__(self: Tensor, *, copy: bool | None = None, **options: Any) -> Any:
    return _lend(_C._to_array_api, self.clone() if copy else self).__dlpack__(**options)


@_method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return (_DLPACK_CUDA if self.is_cuda else _DLPACK_CPU), self.device.index or 0


@_method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("iteration over a 0-d tensor")
    return iter(self.unbind(0))


@_method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip(0) if self.ndim else self


@_method
def __rdiv__(self: Tensor, other: Tensor | Number) -> Tensor:
    return _C.true_divide(other, self)


@_method
def __contains__(self: Tensor, element: Tensor | Number) -> bool:
    return bool(self.eq(element).any())


@_method
def __repr__(self: Tensor) -> str:
    from rushlight._printing import describe

    tracer = _C._tracer()
    return str(tracer.divert("describe", self)) if tracer else describe(self)


@_method
def __format__(self: Tensor, specification: str) -> str:
    is_number = self.ndim == 0 and type(self) is Tensor
    return (
        format(self.item(), specification) if is_number else object.__format__(self, specification)
    )


@_method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    """Tensors that share a storage and are copied together share its copy."""
    if not self.is_leaf:
        raise RuntimeError("only graph leaves can be deep-copied; use detach() first")
    if self.is_mkldnn:
        data = self.detach().clone()
    else:
        data = _view_like(self, copy.deepcopy(self.untyped_storage(), memo))
    twin = memo[id(self)] = Tensor._make_subclass(type(self), data, self.requires_grad)
    twin.grad = copy.deepcopy(self.grad, memo)
    vars(twin).update(copy.deepcopy(vars(self), memo))
    return twin


@_method
def __reduce_ex__(self: Tensor, protocol: int) -> tuple[Any, ...]:
    from rushlight._utils import reduce_tensor

    return reduce_tensor(self)


@_method
def untyped_storage(self: Tensor) -> UntypedStorage:
    """All the bytes that this tensor is a view of."""
    from rushlight.storage import UntypedStorage

    return UntypedStorage._of(self)


@_method
def storage(self: Tensor) -> TypedStorage:
    """All the elements that this tensor is a view of."""
    from rushlight.storage import TypedStorage

    return TypedStorage(self.untyped_storage(), self.dtype)


_set_to_tensor = Tensor.set_


@_method
def set_(self: Tensor, source: Any = None, *geometry: Any, **named: Any) -> Tensor:
    """Makes this tensor a view of another or of a storage, with its own geometry or with
    `storage_offset`, `size` and `stride`. With no source, it becomes empty."""
    if hasattr(source, "untyped"):
        source = source.untyped()._view(getattr(source, "dtype", self.dtype))
    return _set_to_tensor(self, source, *geometry, **named)


@_method
def is_set_to(self: Tensor, tensor: Tensor) -> bool:
    """Whether both are the same view of the same storage."""
    ours, theirs = (
        (_C._storage_id(x), x.storage_offset(), x.shape, x.stride()) for x in (self, tensor)
    )
    return ours == theirs


@_method
def share_memory_(self: Tensor) -> Tensor:
    """Moves the storage into memory that other processes can read and write."""
    storage = self.untyped_storage()
    if (shared := storage._shared()) is not storage:
        self.data = _view_like(self, shared)
    return self


@_method
def is_shared(self: Tensor) -> bool:
    """Whether the storage is in memory that other processes can use."""
    return self.untyped_storage().is_shared()


@_method
def new(self: Tensor, *data: Any, device: DeviceLike | None = None) -> Tensor:
    """As the constructor `Tensor`, with this tensor's dtype and device."""
    from rushlight._legacy import construct

    return construct(data, self.dtype, self.device if device is None else device)


def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Tensor | str:
    """The name of the tensor's legacy type, or the tensor as a dtype, such a type or its name."""
    from rushlight._legacy import convert, type_name

    return (
        type_name(self.dtype, self.is_cuda) if dtype is None else convert(self, dtype, non_blocking)
    )


_type.__name__ = "type"
_method(_type)


def _lend(as_array: Callable[[Tensor], Any], tensor: Tensor) -> Any:
    tracer = _C._tracer()
    return tracer.divert("lend", as_array, tensor) if tracer else as_array(tensor)


def _view_like(tensor: Tensor, storage: UntypedStorage) -> Tensor:
    return storage._view(tensor.dtype, tensor.storage_offset(), tensor.shape, tensor.stride())
