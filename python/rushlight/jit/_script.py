"""`jit.script`: compiles functions, and trees of modules."""

import contextlib
import enum
import inspect
import sys
import types
import warnings
from typing import Any

from rushlight import jit, nn
from rushlight.jit._module import is_compiled
from rushlight.jit._script_host import Host
from rushlight.jit._script_modules import ModuleHost


def script(obj: Any, optimize: bool | None = None, *, example_inputs: Any = None) -> Any:
    """Compiles a function or a module, with whatever it calls.

    A module gives a ScriptModule that shares its parameters and buffers, and has its `forward` and
    the methods that are marked with `export`. docs/scripting.md describes the language.

    `example_inputs` gives types to unannotated parameters. It is a list of tuples of arguments, or
    a dict of such lists by function or module.
    """
    if optimize is not None:
        warnings.warn("script: 'optimize' is deprecated, and has no effect", FutureWarning, 2)
    # A program's changes to a list or a dict reach the caller's, so these need no other form.
    if isinstance(obj, jit.ScriptModule | jit.ScriptFunction | list | dict):
        return obj
    ambient = sys._getframe(1).f_locals
    if isinstance(obj, type) and issubclass(obj, nn.Module):
        raise RuntimeError(f"script: needs an instance of {obj.__name__}, not the class")
    if isinstance(obj, type):  # Its methods are compiled where a script calls them.
        return obj if issubclass(obj, enum.Enum) else jit._mark(obj, "class")
    if not isinstance(obj, types.FunctionType | nn.Module):
        raise TypeError(f"script: needs a Python function or a module, not {obj!r}")
    with contextlib.ExitStack() as undo:
        obj = _prepared(obj, undo, {})
        if isinstance(obj, jit.ScriptModule | jit.ScriptFunction):
            return obj
        host = ModuleHost(obj, ambient) if isinstance(obj, nn.Module) else Host(ambient)
        examples = example_inputs if isinstance(example_inputs, dict) else {obj: example_inputs}
        for callee, calls in examples.items():
            host.learn_from(
                callee.forward if isinstance(callee, nn.Module) else callee, calls or ()
            )
        if isinstance(host, ModuleHost):
            return host.script()
    scripted = jit.ScriptFunction(host.compile(obj.__name__, inspect.unwrap(obj), 0, obj))
    scripted.__doc__ = obj.__doc__
    return scripted


def _prepared(obj: Any, undo: contextlib.ExitStack, seen: dict[int, tuple[Any, Any]]) -> Any:
    """What `__prepare_scriptable__` puts in the place of it, and until `undo`, of its children."""
    if id(obj) not in seen:
        holder = type(obj) if isinstance(obj, nn.Module) else obj
        is_asked = hasattr(holder, "__prepare_scriptable__") and not is_compiled(obj)
        seen[id(obj)] = obj, (made := obj.__prepare_scriptable__() if is_asked else obj)
        is_eager = isinstance(made, nn.Module) and not is_compiled(made)
        for name, child in list(made._modules.items()) if is_eager else ():
            if child is not None and (stand_in := _prepared(child, undo, seen)) is not child:
                undo.callback(setattr, made, name, child)
                setattr(made, name, stand_in)
    return seen[id(obj)][1]
