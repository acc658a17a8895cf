"""Calls that give their factors first, as PyTorch once wanted them, and still allows.

Optimisers that were published before 2020 are full of `p.add_(-lr, grad)`.
"""

import numbers
import warnings
from collections.abc import Callable
from typing import Any

from rushlight._C import Tensor

# The keywords of the factors that follow the first tensor, and how many tensors follow those.
_FORMS = {
    "add": (("alpha",), 1),
    "sub": (("alpha",), 1),
    "addcmul": (("value",), 2),
    "addcdiv": (("value",), 2),
    **dict.fromkeys(("addmm", "addmv", "addr", "addbmm", "baddbmm"), (("beta", "alpha"), 2)),
}


def retry(operator: Callable[..., Any], *args: Any) -> Any:
    """The extension calls this when no form of an operator fits. NotImplemented means no luck."""
    names, count = _FORMS.get(operator.__name__.removesuffix("_"), ((), 0))
    factors, tensors = args[1 : 1 + len(names)], args[1 + len(names) :]
    are_factors = all(
        isinstance(x, numbers.Real) or (isinstance(x, Tensor) and x.dim() == 0) for x in factors
    )
    if not (names and are_factors and len(tensors) == count):
        return NotImplemented
    warnings.warn(
        f"{operator.__name__}: factors before the tensors are deprecated; use the keywords {names}",
        stacklevel=2,
    )
    return operator(args[0], *tensors, **dict(zip(names, factors, strict=True)))
