"""Modules and functions as ONNX models."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import io
import linecache
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import IO, Any

import rushlight
from rushlight import _C, Tensor, jit, nn
from rushlight._files import FilePath
from rushlight.jit._trace_numbers import leaves, map_leaves
from rushlight.jit._trace_state import undone
from rushlight.onnx import (
    OnnxExporterError,
    OperatorExportTypes,
    TrainingMode,
    _is_exporting,
    _load,
)
from rushlight.onnx._inputs import forms_of, graph_inputs, named_axes, split_arguments

_DEFAULT_OPSET = 20
_ASSUMPTION = (
    "The model's Python code assumes something of a dynamic axis. The file checks that, and fails "
    "if it does not hold. To keep a size dynamic, write x.size(0) for len(x), and torch.sym_int, "
    "sym_float, sym_min and sym_max for int, float, min and max, or script that part."
)
# PyTorch's options that mean nothing here, unless they are left as they are.
_FIXED_OPTIONS: dict[str, Any] = {
    "artifacts_dir": ".",
    "autograd_inlining": True,
    "custom_opsets": None,
    "custom_translation_table": None,
    "dump_exported_program": False,
    "export_modules_as_functions": False,
    "fallback": False,
    "operator_export_type": OperatorExportTypes.ONNX,
    "profile": False,
    "report": False,
}


class ONNXProgram:
    """An exported model, in memory."""

    def __init__(self, model: _C._OnnxModel) -> None:
        self._model = model
        self._module: jit.ScriptModule | None = None

    def save(self, destination: FilePath | IO[bytes], *, external_data: bool | None = None) -> None:
        """Writes the file. If a save to a path fails, an existing file is left as it was.

        With `external_data`, or by default over 2 GB, the weights go to `<destination>.data`.
        """
        if isinstance(destination, str | os.PathLike):
            self._model.save(os.fsencode(destination), external_data)
        elif external_data:
            raise ValueError("export: external data needs a path, not a file object")
        else:
            self._model.write(destination.write)

    @property
    def model_proto(self) -> Any:
        """The model as a `ModelProto`, which needs the `onnx` package."""
        return importlib.import_module("onnx").load(self._as_file())

    def __call__(self, *args: Any) -> tuple[Tensor, ...]:
        """Runs the model on its inputs in order, through `onnx.load`."""
        if self._module is None:
            self._module = _load.load(self._as_file())
        with rushlight.no_grad():
            return tuple(_tensors_in(self._module(*_tensors_in(args))))

    def _as_file(self) -> io.BytesIO:
        file = io.BytesIO()
        self.save(file)
        file.seek(0)
        return file


def export(
    model: Callable[..., Any],
    args: Any = (),
    f: FilePath | IO[bytes] | None = None,
    export_params: bool = True,
    verbose: bool | None = None,
    training: TrainingMode = TrainingMode.EVAL,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    *,
    kwargs: Mapping[str, Any] | None = None,
    opset_version: int | None = None,
    dynamic_axes: Mapping[str, Mapping[int, str] | Sequence[int]] | None = None,
    dynamic_shapes: Mapping[str, Any] | Sequence[Any] | None = None,
    do_constant_folding: bool = True,
    optimize: bool = True,
    keep_initializers_as_inputs: bool | None = None,
    external_data: bool | None = None,
    verify: bool = False,
    dynamo: bool = True,
    **others: Any,
) -> ONNXProgram | None:
    """Exports an eager, traced or scripted module or function, with `args` as example inputs.

    The file has exactly the opset that is asked for. What that cannot express raises an error that
    names the operator, its source line and the lowest opset that works. docs/onnx.md describes the
    arguments. There is one exporter: `dynamo` only says whether an `ONNXProgram` is returned.
    """
    _check_fixed(others)
    if not callable(model):
        raise TypeError(f"export: 'model' must be callable, not {type(model).__name__}")
    if not isinstance(training, TrainingMode):
        raise TypeError(f"export: 'training' must be a TrainingMode, not {training!r}")
    if f is None and not dynamo:
        raise ValueError("export: with dynamo=False, 'f' must be given")
    args, kwargs = split_arguments(model, args, kwargs)
    names = _names(input_names, "input_names")
    if dynamic_shapes is not None and dynamic_axes is not None:
        raise ValueError("export: give 'dynamic_axes' or 'dynamic_shapes', not both")
    is_compiled = isinstance(model, jit.ScriptModule | jit.ScriptFunction)
    if not is_compiled or dynamic_shapes is not None:
        inputs = graph_inputs(model, args, kwargs, dynamic_shapes, is_compiled)
        names += [name for name, _ in inputs[len(names) :]]
        if dynamic_shapes is not None:
            dynamic_axes = {name: axes for name, (_, axes) in zip(names, inputs, strict=False)}
    options = {
        "opset_version": _DEFAULT_OPSET if opset_version is None else opset_version,
        "input_names": names,
        "output_names": _names(output_names, "output_names"),
        "dynamic_axes": {
            name: named_axes(name, axes) for name, axes in (dynamic_axes or {}).items()
        },
        "export_params": bool(export_params),
        "do_constant_folding": bool(do_constant_folding and optimize),
        "keep_initializers_as_inputs": keep_initializers_as_inputs,
        "version": rushlight.__version__,
        "is_assertion": lambda file, line: (
            line in _assertion_lines("".join(linecache.getlines(file)))
        ),
    }
    with _exporting(model, training):
        if is_compiled:
            exported = _C._export_onnx(forms_of(model), args, kwargs, _weights(model), options)
        else:
            traced, tensors = _trace(model, args, kwargs)
            exported = _C._export_onnx(traced._forms, tensors, {}, _weights(model), options)
        program = ONNXProgram(exported)
        if verify:
            _verify(program, model, args, kwargs)
    for place in dict.fromkeys(exported.assumptions):
        warnings.warn(_ASSUMPTION + place, jit.TracerWarning, 2)
    if verbose:
        print(exported.listing(), end="")
    if f is not None:
        program.save(f, external_data=external_data)
    if not dynamo:
        return None
    exported.own_tensors()
    return program


def _check_fixed(options: dict[str, Any]) -> None:
    for name, value in options.items():
        if name not in _FIXED_OPTIONS:
            raise TypeError(f"export() got an unexpected keyword argument '{name}'")
        if (value or None) != (_FIXED_OPTIONS[name] or None):
            raise NotImplementedError(f"export: '{name}' must be {_FIXED_OPTIONS[name]!r}")


def _names(given: Sequence[str] | None, what: str) -> list[str]:
    if isinstance(given, str):
        raise TypeError(f"export: '{what}' must be a sequence of names, not one")
    return list(given or ())


def _tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, Tensor)]


@functools.lru_cache(16)
def _assertion_lines(source: str) -> set[int]:
    """The lines of the conditions that only decide whether to raise."""
    tests: list[ast.expr] = []
    with contextlib.suppress(SyntaxError):  # A loaded trace may name a file that has changed since.
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Assert(test) | ast.If(test, [*_, ast.Raise()], []):
                    tests.append(test)
                case ast.Call(ast.Attribute(_, "_assert" | "_check") | ast.Name("_assert")):
                    tests.append(node)
    return {line for test in tests for line in range(test.lineno, (test.end_lineno or 0) + 1)}


def _modules(model: Any) -> list[nn.Module]:
    owner = getattr(model, "__self__", model)
    return list(owner.modules()) if isinstance(owner, nn.Module) else []


def _weights(model: Any) -> dict[str, Tensor]:
    """In the order of the state dict, without running its hooks."""
    root = _modules(model)[:1]
    return {
        name: tensor
        for prefix, module in (root[0].named_modules() if root else ())
        for members in (module.named_parameters, module.named_buffers)
        for name, tensor in members(prefix, recurse=False)
    }


@contextlib.contextmanager
def _exporting(model: Any, mode: TrainingMode) -> Iterator[None]:
    modules = _modules(model)
    modes = [module.training for module in modules]
    token = _is_exporting.set(True)
    try:
        if modules and mode is not TrainingMode.PRESERVE:
            modules[0].train(mode is TrainingMode.TRAINING)
        with rushlight.no_grad():
            yield
    except RuntimeError as error:
        if str(error).startswith("cannot export at opset"):
            raise OnnxExporterError(*error.args) from None
        raise
    finally:
        _is_exporting.reset(token)
        for module, training in zip(modules, modes, strict=True):
            module.training = training


def _call(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any], run: Any) -> Any:
    """Gives `run` the model as a function of copies of its tensors, and takes back what it does."""
    tensors = _tensors_in((args, kwargs))

    def forward(*given: Tensor) -> tuple[Any, ...]:
        rest = iter(given)
        positional, named = map_leaves(
            lambda leaf: next(rest) if isinstance(leaf, Tensor) else leaf, (args, kwargs)
        )
        return tuple(leaves(model(*positional, **named)))

    modules = _modules(model)
    compiled = [module for module in modules if isinstance(module, jit.ScriptModule)]
    eager = [module for module in modules if not isinstance(module, jit.ScriptModule)]
    state = [
        value
        for module in modules
        for value in (*module.buffers(recurse=False), *vars(module).values())
        if isinstance(value, Tensor)
    ]
    with undone(eager, [slot for module in compiled for slot in module._c.slots], state):
        return run(forward, tuple(tensor.detach().clone() for tensor in tensors))


def _trace(
    model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[jit.ScriptFunction, tuple[Tensor, ...]]:
    if any(map(nn.parameter.is_lazy, _weights(model).values())):
        raise RuntimeError("export: call a module with lazy layers once before exporting it")

    def run(function: Any, tensors: tuple[Tensor, ...]) -> Any:
        with warnings.catch_warnings():
            # The export either folds such a read, or refuses it.
            warnings.filterwarnings("ignore", "The traced code reads", jit.TracerWarning)
            return jit.trace(function, tensors, check_trace=False, _inline_functions=True)

    return _call(model, args, kwargs, run), tuple(_tensors_in((args, kwargs)))


def _verify(
    program: ONNXProgram, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    def run(function: Any, tensors: tuple[Tensor, ...]) -> list[Tensor]:
        results = [result for result in function(*tensors) if result is not None]
        return [rushlight.as_tensor(result).cpu().clone() for result in results]

    kinds = (
        Tensor | int | float if isinstance(model, jit.ScriptModule | jit.ScriptFunction) else Tensor
    )
    inputs = [
        rushlight.as_tensor(leaf, dtype=rushlight.float64 if type(leaf) is float else None).cpu()
        for leaf in leaves((args, kwargs))
        if isinstance(leaf, kinds)
    ]
    rushlight.testing.assert_close(
        list(program(*inputs)), _call(model, args, kwargs, run),
        rtol=1e-3, atol=1e-4, equal_nan=True, check_dtype=False,
    )  # fmt: skip
