"""What a module does about a name that it does not hold: import it, or say that it is lacking."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType

# PyTorch's packages, and those that stand for them here.
ALIASES = {"torchvision": "rushlight.vision", "torch": "rushlight"}


def our_name(module: str) -> str:
    """The module that stands for one of PyTorch's. Any other name is returned as it is."""
    package, dot, rest = module.partition(".")
    return ALIASES.get(package, package) + dot + rest


def pytorch_name(module: str) -> str:
    """The inverse of `our_name`."""
    for theirs, ours in ALIASES.items():
        if f"{module}.".startswith(f"{ours}."):
            return theirs + module.removeprefix(ours)
    return module


def lacking(name: str) -> str:
    return f"rushlight lacks {pytorch_name(name)}; docs/coverage.md lists what it has"


def lazy_attributes(module: str, **members: str) -> Callable[[str], object]:
    """A `__getattr__` for `module` that imports its submodules when they are first used.

    Each keyword names a submodule, and lists the names in it that `module` offers as its own.
    "*" stands for those that start with the submodule's name.
    """
    homes = {name: home for home, names in members.items() for name in names.split()}

    prefixes = [home for home, names in members.items() if names == "*"]

    def __getattr__(name: str) -> object:
        holder, full_name = sys.modules[module], f"{module}.{name}"
        if home := homes.get(name) or next((p for p in prefixes if name.startswith(f"{p}_")), None):
            value = getattr(importlib.import_module(f"{module}.{home}"), name)
            setattr(holder, name, value)
            return value
        if "__path__" in vars(holder) and name.isidentifier() and not name.startswith("__"):
            try:
                return naming_what_it_lacks(importlib.import_module(full_name))
            except ModuleNotFoundError as error:
                if error.name != full_name:
                    raise
        if _is_importing():
            raise ImportError(lacking(full_name), name=module)
        raise AttributeError(f"module {module!r} has no attribute {name!r}: {lacking(full_name)}")

    return __getattr__


def naming_what_it_lacks(module: ModuleType) -> ModuleType:
    """Gives a module the `__getattr__` of `lazy_attributes`, unless it has one."""
    vars(module).setdefault("__getattr__", lazy_attributes(module.__name__))
    return module


def _is_importing() -> bool:
    """Whether the name is wanted by `from ... import`, which drops an AttributeError's message."""
    import opcode

    caller = sys._getframe(1).f_back
    return (
        caller is not None and caller.f_code.co_code[caller.f_lasti] == opcode.opmap["IMPORT_FROM"]
    )
