"""Python's and rushlight's functions as scripts see them, where their own code cannot be compiled.

Nothing here is ever run: the compiler reads the source.
"""

import math
from typing import Any

import rushlight
from rushlight import _C, Tensor
from rushlight.jit._script_callees import builtin, intrinsic

NUMBER = bool | int | float

# Python's builtins.


def abs_(value: Any) -> Any:
    return value.abs() if isinstance(value, Tensor) else builtin.abs(value)


def all_(values: Any) -> Any:
    for value in values:  # noqa: SIM110
        if not value:
            return False
    return True


def any_(values: Any) -> Any:
    for value in values:  # noqa: SIM110
        if value:
            return True
    return False


def dict_(entries: Any = (), /, **named: Any) -> Any:
    made = builtin.copy(entries) if isinstance(entries, dict) else dict_of(entries)
    return merge_dicts(made, named) if named else made


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    return intrinsic.zip(intrinsic.count(start), iterable)


def filter_(function: Any, values: Any) -> Any:
    return [value for value in values if (value if function is None else function(value))]


def float_(value: Any = 0.0) -> Any:
    return builtin.float(value)


def format_(value: Any, specification: Any = "") -> Any:
    return builtin.formatted(value, specification)


def hash_(value: Any) -> Any:
    """That of a number is its value modulo a prime, 2**61 - 1."""
    if not isinstance(value, NUMBER):
        raise TypeError("a script can hash only numbers")
    prime = 2**61 - 1
    if isinstance(value, float):
        if not math.isfinite(value):
            return 314159 if value > 0 else -314159 if value < 0 else 0
        fraction, exponent = math.frexp(abs(value))
        digits, turn = int(fraction * 2**53), (exponent - 53) % 61
        residue = (digits & prime >> turn) << turn | digits >> 61 - turn
    else:
        residue = value % prime if value >= 0 else -(value % -prime)
    return residue if value >= 0 else -2 if residue == 1 else -residue


def int_(value: Any = 0) -> Any:
    return builtin.int(value)


def map_(function: Any, *iterables: Any) -> Any:
    return [function(*items) for items in intrinsic.zip(*iterables)]


def max_(*values: Any, key: Any = None) -> Any:
    return extreme(values, key, True)


def min_(*values: Any, key: Any = None) -> Any:
    return extreme(values, key, False)


def is_run_of_numbers(values: Any) -> Any:
    """Whether it is a list or a tuple of them, of a length that is not known yet."""
    return intrinsic.holds(NUMBER, values) and not intrinsic.is_known(len(values))


def extreme(given: Any, key: Any, is_max: Any) -> Any:
    values = given[0] if intrinsic.is_known(len(given)) and len(given) == 1 else given
    if key is None and is_run_of_numbers(values):
        return builtin.max(values) if is_max else builtin.min(values)
    values = tuple(values)
    if len(values) == 0:
        raise ValueError(f"{'max' if is_max else 'min'}() arg is an empty sequence")
    best = values[0]
    if key is None:
        for value in values[1:]:
            if value > best if is_max else value < best:
                best = value
        return best
    best_key = key(best)
    for value in values[1:]:
        own_key = key(value)
        if own_key > best_key if is_max else own_key < best_key:
            best, best_key = value, own_key
    return best


def pow_(base: Any, exp: Any) -> Any:
    return base**exp


def print_(*values: Any, sep: Any = None, end: Any = None, flush: Any = False) -> None:
    builtin.print(" " if sep is None else sep, "\n" if end is None else end, *map(str, values))


def reversed_(values: Any) -> Any:
    return tuple(values)[::-1]


def round_(number: Any, ndigits: Any = None) -> Any:
    return builtin.round(number) if ndigits is None else builtin.round(number, ndigits)


def sorted_(values: Any, *, key: Any = None, reverse: Any = False) -> Any:
    items = list(values)
    if key is None:
        if intrinsic.holds_instances(items):
            return sort_instances(items[::-1])[::-1] if reverse else sort_instances(items)
        return builtin.sorted(items, reverse)
    # The positions keep the sort stable, and the items from being compared.
    ranked = [(key(item), -place if reverse else place) for place, item in enumerate(items)]
    return [items[abs(place)] for _, place in builtin.sorted(ranked, reverse)]


def sort_instances(items: Any) -> Any:
    """By their `__lt__`."""
    ordered = items[:1]
    for item in items[1:]:
        low, high = 0, len(ordered)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if item < ordered[middle] else (middle + 1, high)
        ordered.insert(low, item)
    return ordered


def sum_(values: Any, start: Any = 0) -> Any:
    if is_run_of_numbers(values) and isinstance(start, int | float):
        return builtin.sum(values, start)
    items = tuple(values)
    may_be_empty = not intrinsic.is_known(len(items))
    if may_be_empty and intrinsic.holds(Tensor, items) and not isinstance(start, Tensor):
        if len(items) == 0:  # The result must have one type.
            raise ValueError("a script's sum() of no tensors needs a tensor as 'start'")
        start, items = start + items[0], items[1:]
    for item in items:
        start = start + item
    return start


def zip_(*iterables: Any, strict: Any = False) -> Any:
    if not strict:
        return intrinsic.zip(*iterables)
    parts = tuple(tuple(iterable) for iterable in iterables)
    for part in parts[1:]:
        if len(part) != len(parts[0]):
            raise ValueError("zip() arguments differ in length")
    return intrinsic.zip(*parts)


# The standard library.


def cast(kind: Any, value: Any) -> Any:
    return value


def is_close(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    gap = abs(float(a) - float(b))
    return a == b or (gap < math.inf and gap <= max(rel_tol * abs(a), rel_tol * abs(b), abs_tol))


def partial(function: Any, first: Any, named: Any, /, *rest: Any, **more: Any) -> Any:
    return function(*first, *rest, **{**named, **more})


def warn(message: Any, category: Any = None, stacklevel: Any = 1) -> None:
    builtin.warn(str(message))


# What the compiler uses for syntax.


def check_unpacking(count: Any, least: Any) -> None:
    if count < least:
        raise ValueError(f"not enough values to unpack (expected at least {least}, got {count})")


def check_layout(layout: Any) -> None:
    if layout is not _C.strided:
        raise RuntimeError("'layout' must be torch.strided")


def contains(container: Any, wanted: Any) -> Any:
    return any(item == wanted for item in container)


def dict_of(pairs: Any) -> Any:
    made = {}
    for key, value in pairs:
        made[key] = value
    return made


def merge_dicts(*dicts: Any) -> Any:
    made = {}
    for entries in dicts:
        for key, value in entries.items():
            made[key] = value
    return made


def shape_text(shape: Any) -> Any:
    return f"torch.Size({list(shape)})"


def rows(tensor: Any) -> Any:
    if tensor.dim() == 0:
        raise TypeError("iteration over a 0-d tensor")
    return tensor.unbind(0)


# Enums and plain classes.


def member_with(kind: Any, value: Any) -> Any:
    for member in kind:
        if member.value == value:
            return member
    raise ValueError(f"{value!r} is not a valid {kind.__qualname__}")


def read_cell(field: Any, instance: Any) -> Any:
    return getattr(instance, field)[0]


def write_cell(field: Any, instance: Any, value: Any) -> None:
    getattr(instance, field)[0] = value


def unbound(member: Any, instance: Any) -> Any:
    return member


def exists(instance: Any) -> Any:
    return True


def are_identical(instance: Any, other: Any) -> Any:
    return instance is other


def differ(instance: Any, other: Any) -> Any:
    return not instance == other  # noqa: SIM201


# The methods of a dict whose keys are known.


def dict_keys(entries: Any) -> Any:
    return intrinsic.column(entries, 0)


def dict_values(entries: Any) -> Any:
    return intrinsic.column(entries, 1)


def dict_items(entries: Any) -> Any:
    return tuple(intrinsic.zip(entries.keys(), entries.values()))


def dict_get(entries: Any, key: Any, default: Any = None) -> Any:
    return entries[key] if key in entries else default  # noqa: SIM401


# Methods that take keywords, or that do more than a script can.


def sort(items: Any, *, key: Any = None, reverse: Any = False) -> None:
    items[:] = sorted(items, key=key, reverse=reverse)


def expandtabs(text: Any, tabsize: Any = 8) -> Any:
    expanded, column = "", 0
    for character in text:
        if character == "\t":
            room = tabsize - column % tabsize if tabsize > 0 else 0
            expanded, column = expanded + " " * room, column + room
        else:
            expanded += character
            column = 0 if character in "\r\n" else column + 1
    return expanded


def join(separator: Any, parts: Any, /) -> Any:
    return builtin.join(separator, parts if isinstance(parts, list | tuple) else list(parts))


def partition(text: Any, separator: Any) -> Any:
    at = text.find(separator)
    return (text, "", "") if at < 0 else cut(text, separator, at)


def rpartition(text: Any, separator: Any) -> Any:
    at = text.rfind(separator)
    return ("", "", text) if at < 0 else cut(text, separator, at)


def cut(text: Any, separator: Any, at: Any) -> Any:
    if not separator:
        raise ValueError("empty separator")
    return text[:at], separator, text[at + len(separator) :]


def split(text: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
    return builtin.split(text, sep, maxsplit)


def rsplit(text: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
    return builtin.rsplit(text, sep, maxsplit)


def split_lines(text: Any, keepends: Any = False) -> Any:
    return builtin.splitlines(text, bool(keepends))


def size(tensor: Any, dim: Any = None) -> Any:
    return builtin.shape(tensor) if dim is None else builtin.size(tensor, dim)


def stride(tensor: Any, dim: Any = None) -> Any:
    return builtin.stride(tensor) if dim is None else builtin.stride(tensor, dim)


def requires_grad_(tensor: Any, requires_grad: Any = True) -> Any:
    return builtin.requires_grad_(tensor, requires_grad)


def type_(tensor: Any, dtype: Any, non_blocking: Any = False) -> Any:
    return tensor.to(dtype if isinstance(dtype, _C.dtype) else dtype.dtype, non_blocking)


# rushlight's functions.


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    if isinstance(data, Tensor):
        return data.to(device, dtype)
    return rushlight.tensor(data, dtype=dtype, device=device)


def device(type: Any, index: Any = None) -> Any:
    return builtin.make(type) if index is None else builtin.make(type, index)


def finfo(limits: Any, default: Any, /, type: Any = None) -> Any:
    """Also `iinfo`. `limits` has the answer for each dtype."""
    return limits[default() if type is None else type]


def is_tensor(obj: Any) -> Any:
    return isinstance(obj, Tensor)


def size_(sizes: Any = ()) -> Any:
    return tuple(sizes)


def inference_mode(mode: Any = True) -> Any:
    return intrinsic.grad_mode(not mode)


def autocast(
    device_type: Any, dtype: Any = None, enabled: Any = True, cache_enabled: Any = None
) -> Any:
    kind = device_type.partition(":")[0]
    if enabled:
        dtype = rushlight.get_autocast_dtype(kind) if dtype is None else dtype
        if dtype not in (_C.float16, _C.bfloat16, _C.float32):
            raise ValueError(f"autocast: cannot compute in {dtype}")
    return intrinsic.autocast(kind, dtype if enabled else None)


def autocast_on(
    device_type: Any, /, enabled: Any = True, dtype: Any = None, cache_enabled: Any = True
) -> Any:
    return autocast(device_type, dtype, enabled)


def record_function(name: Any) -> Any:
    return intrinsic.no_context()


def give(value: Any) -> Any:
    return value


def unwrap_optional(value: Any) -> Any:
    assert value is not None, "Unwrapping null optional"
    return value


def call_slice(container: Any, modules: Any, input: Any) -> Any:
    """A slice of a Sequential, between variables."""
    if type(container).forward is not rushlight.nn.Sequential.forward:
        raise TypeError("only the slices of a plain Sequential can be called")
    for module in modules:
        input = module(input)
    return input


def call_with_hooks(module: Any, before: Any, after: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Each hook comes with whether it takes keywords."""
    for hook, takes_keywords in before:
        if takes_keywords:
            if (result := hook(module, args, kwargs)) is not None:
                args, kwargs = result
        elif (result := hook(module, args)) is not None:
            args = result if isinstance(result, tuple) else (result,)
    output = module.forward(*args, **kwargs)
    for hook, takes_keywords in after:
        result = (
            hook(module, args, kwargs, output) if takes_keywords else hook(module, args, output)
        )
        if result is not None:
            output = result
    return output
