"""Turns the code of an archive into what the script compiler takes.

Only the syntax that PyTorch prints gets through. Each global name is looked up here, in the archive
or in the table of operators, so the result can reach no other Python object.
"""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from rushlight.jit._script_callees import Bound, Callee, builtin, intrinsic
from rushlight.jit._script_types import Written
from rushlight.jit._torchscript import _operators, _prelude
from rushlight.serialization._unpickler import CheckpointError

if TYPE_CHECKING:
    from rushlight.jit._torchscript._code import Code

_GLOBALS: dict[str, Any] = {
    "bool": intrinsic.bool,
    "float": builtin.float,
    "fork": intrinsic.fork,
    "inf": math.inf,
    "int": builtin.int,
    "nan": math.nan,
    "print": _prelude.print_,
    "range": intrinsic.range,
    "sorted": builtin.sorted,
    "str": intrinsic.str,
}
_ARITHMETIC: dict[str, ast.operator] = {
    "add": ast.Add(),
    "sub": ast.Sub(),
    "mul": ast.Mult(),
    "floordiv": ast.FloorDiv(),
    "remainder": ast.Mod(),
    "__and__": ast.BitAnd(),
    "__or__": ast.BitOr(),
    "__xor__": ast.BitXor(),
    "__lshift__": ast.LShift(),
    "__rshift__": ast.RShift(),
}
_COMPARISONS: dict[str, ast.cmpop] = {
    "eq": ast.Eq(),
    "ne": ast.NotEq(),
    "lt": ast.Lt(),
    "le": ast.LtE(),
    "gt": ast.Gt(),
    "ge": ast.GtE(),
    "__is__": ast.Is(),
    "__isnot__": ast.IsNot(),
}
_NONE = ast.Constant(None)
_CONTEXTS: dict[str | None, object] = {
    "__torch__.torch.autograd.grad_mode.enable_grad.__new__": Bound(intrinsic.grad_mode, True),
    "__torch__.torch.autograd.grad_mode.no_grad.__new__": Bound(intrinsic.grad_mode, False),
    "__torch__.torch.autograd.profiler.record_function.__new__": intrinsic.no_context,
}
# It guards shortcuts through nested tensors, beside which the plain code stands.
_FAST_PATH_SWITCH = "__torch__.torch.backends.mha.get_fastpath_enabled"


@dataclass(eq=False)
class Cost:
    """The host is asked for an attribute of this each time that the code after it is compiled."""

    nodes: int = 0


@dataclass(eq=False)
class Lacking:
    """Stands for a function that rushlight lacks."""

    name: str
    is_conditional: bool


def dotted_name(node: ast.expr) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *parts[::-1]]) if isinstance(node, ast.Name) else None


class Rewriter:
    """For one function, whose tree it changes. `namespace` gets the names that the result uses."""

    def __init__(self, code: Code) -> None:
        self.namespace = dict(_GLOBALS)
        self._code = code
        self._nodes = self._conditions = 0
        self._contexts: set[str] = set()  # The variables that hold one of `_CONTEXTS`.

    def function(self, tree: ast.FunctionDef) -> ast.FunctionDef:
        header = tree.args
        if tree.decorator_list or header.vararg or header.kwarg or header.posonlyargs:
            self._refuse(tree)
        for parameter in header.args + header.kwonlyargs:
            parameter.annotation = parameter.annotation and self._type(parameter.annotation)
        header.defaults = self._expressions(header.defaults)
        header.kw_defaults = [each and self._expression(each) for each in header.kw_defaults]
        tree.returns = tree.returns and self._type(tree.returns)
        tree.body = self._charged(tree.body)
        return tree

    def _refuse(self, node: ast.stmt | ast.expr) -> NoReturn:
        kind = type(node).__name__
        raise CheckpointError(f"the {kind} in line {node.lineno} is no TorchScript")

    def _name(self, value: object) -> ast.expr:
        name = f"@{len(self.namespace)}"
        self.namespace[name] = value
        return ast.Name(name, ast.Load())

    def _call_of(self, callee: object, *arguments: ast.expr) -> ast.expr:
        return ast.Call(self._name(callee), list(arguments), [])

    def _type(self, annotation: ast.expr) -> ast.expr | None:
        text = self._code.type_text(annotation)
        return self._name(Written(text)) if text else None

    # Statements.

    def _charged(self, body: list[ast.stmt]) -> list[ast.stmt]:
        """For the bodies that may be compiled many times: those of functions and loops."""
        before, statements = self._nodes, self._statements(body)
        charge = ast.Attribute(self._name(Cost(self._nodes - before)), "charge", ast.Load())
        return [ast.Expr(charge), *statements]

    def _statements(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [self._statement(statement) for statement in body]

    def _statement(self, node: ast.stmt) -> ast.stmt:
        self._nodes += 1
        match node:
            case ast.Expr(ast.Call(function, [message, *kind])) if (
                dotted_name(function) == "ops.prim.RaiseException"
            ):
                return ast.copy_location(self._raise(message, kind), node)
            case ast.Expr(value) | ast.Return(ast.expr() as value):
                node.value = self._expression(value)
            case ast.Assign([ast.Attribute(owner, name)], value):
                parts = self._expression(owner), ast.Constant(name), self._expression(value)
                return ast.copy_location(ast.Expr(self._call_of(_prelude.assign, *parts)), node)
            case ast.Assign([ast.Name(name)], ast.Call(function)) if context := _CONTEXTS.get(
                dotted_name(function)
            ):
                self._contexts.add(name)
                node.value = self._call_of(context)
            case ast.Assign([target], value):
                node.targets, node.value = [self._expression(target)], self._expression(value)
            case ast.AnnAssign(target, _, ast.expr() as value):  # The compiler joins types itself.
                return self._statement(ast.copy_location(ast.Assign([target], value), node))
            case ast.If(test, body, otherwise):
                self._conditions += 1
                node.test = self._expression(test)
                node.body, node.orelse = self._statements(body), self._statements(otherwise)
                self._conditions -= 1
            case ast.For(ast.Name(), ast.Call(ast.Name("range")) as steps, body, []):
                node.iter, node.body = self._expression(steps), self._charged(body)
            case ast.While(test, body, []):
                node.test, node.body = self._expression(test), self._charged(body)
            case ast.With([ast.withitem(context, None | ast.Name()) as item], body):
                item.context_expr, node.body = self._expression(context), self._statements(body)
            case ast.FunctionDef():
                return self._task(node)
            case ast.Pass():
                pass
            case _:
                self._refuse(node)
        return node

    def _task(self, tree: ast.FunctionDef) -> ast.FunctionDef:
        """What is forked is a closure, but the compiler hands a task only its arguments."""
        names = [node for node in ast.walk(self.function(tree)) if isinstance(node, ast.Name)]
        own = {node.id for node in names if isinstance(node.ctx, ast.Store)}
        own |= {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
        for name in sorted({node.id for node in names} - own - self.namespace.keys()):
            tree.args.args.append(ast.arg(name))
            tree.args.defaults.append(ast.Name(name, ast.Load()))
        return tree

    def _raise(self, message: ast.expr, kind: list[ast.expr]) -> ast.stmt:
        match kind, message:
            case [ast.Constant(str(qualified))], _:
                name = qualified.rpartition(".")[2]
            case _, ast.Constant(str(text)) if text.startswith("AssertionError: "):
                name, message = "AssertionError", ast.Constant(text.partition(" ")[2])
            case _:
                name = "RuntimeError"
        return ast.Raise(self._call_of(Callee("exception", name), self._expression(message)), None)

    # Expressions.

    def _expressions(self, nodes: list[ast.expr]) -> list[ast.expr]:
        return [self._expression(node) for node in nodes]

    def _expression(self, node: ast.expr) -> ast.expr:
        self._nodes += 1
        match node:
            case ast.Name():
                pass
            case ast.Call():
                return ast.copy_location(self._call(node), node)
            case ast.Constant(str(text)) if not text.isascii():  # Its UTF-8 bytes are escaped.
                node.value = text.encode("latin1", "replace").decode(errors="replace")
            case ast.Constant():
                pass
            case ast.Attribute(owner):
                name = dotted_name(node) or ""
                if name.startswith(("__torch__.", "CONSTANTS.")):
                    return self._name(self._global(name))
                node.value = self._expression(owner)
            case ast.Tuple(items) | ast.List(items):
                node.elts = self._expressions(items)
            case ast.Dict(keys, values) if None not in keys:
                node.keys = [key and self._expression(key) for key in keys]
                node.values = self._expressions(values)
            case ast.Subscript(container, key):
                node.value, node.slice = self._expression(container), self._expression(key)
            case ast.UnaryOp(ast.USub(), operand):
                node.operand = self._expression(operand)
            case _:
                self._refuse(node)
        return node

    def _global(self, name: str) -> object:
        if name.startswith("CONSTANTS.c"):
            return self._code.constants[int(name.removeprefix("CONSTANTS.c"))]
        if name == _FAST_PATH_SWITCH:
            return _prelude.false
        return self._code.find_member(name) or self._code.find(name)

    def _call(self, node: ast.Call) -> ast.expr:
        name = dotted_name(node.func) or ""
        if any(keyword.arg is None for keyword in node.keywords):
            self._refuse(node)
        if name.startswith(("torch.", "ops.")):
            return self._operator(name, node)
        match name, node.func, node.args:
            case "annotate", _, [kind, ast.Call(ast.Attribute(tensor, "tolist"), [])]:
                items = self._call_of(builtin.tolist, self._expression(tensor))
                return self._typed(intrinsic.unchecked_cast, kind, items)
            case "annotate", _, [ast.Name("int" | "float" | "number" as kind), value]:
                return self._call_of(getattr(_prelude, f"as_{kind}"), self._expression(value))
            case "annotate" | "unchecked_cast", _, [kind, value]:
                return self._typed(getattr(intrinsic, name), kind, self._expression(value))
            case "uninitialized", _, [kind]:
                declared = self._type(kind)
                return self._call_of(intrinsic.uninitialized, declared) if declared else _NONE
            case "isinstance", _, [value, kinds]:
                return self._test_type(self._expression(value), kinds)
            case "getattr", _, [owner, ast.Constant(str(attribute))]:
                read = ast.copy_location(ast.Attribute(owner, attribute, ast.Load()), node)
                return self._expression(read)
            case _, ast.Attribute(_, "__new__"), _:
                return self._new(name.removesuffix(".__new__"))
            case _, ast.Attribute(ast.Name(owner), "__init__"), _ if owner in self._contexts:
                return _NONE
        node.func, node.args = self._expression(node.func), self._expressions(node.args)
        for keyword in node.keywords:
            keyword.value = self._expression(keyword.value)
        return node

    def _typed(self, callee: object, kind: ast.expr, value: ast.expr) -> ast.expr:
        declared = self._type(kind)
        return self._call_of(callee, declared, value) if declared else value

    def _test_type(self, value: ast.expr, kinds: ast.expr) -> ast.expr:
        if (container := dotted_name(kinds)) in ("list", "tuple"):
            return self._call_of(getattr(_prelude, f"is_{container}"), value)
        parts = kinds.elts if isinstance(kinds, ast.Tuple) else [kinds]
        text = " | ".join(filter(None, map(self._code.type_text, parts)))
        return self._call_of(intrinsic.has_type, value, self._name(Written(text)))

    def _new(self, kind: str) -> ast.expr:
        found: Any = self._code.find(kind)
        if found.base is not None or not found.record_type:
            return self._call_of(Lacking(f"objects of the class {kind}", self._conditions > 0))
        cells = [ast.List([], ast.Load()) for _ in found.annotations]
        return self._call_of(found, *cells)

    def _operator(self, qualified: str, node: ast.Call) -> ast.expr:
        name = qualified.removeprefix("torch.").removeprefix("ops.").removeprefix("aten.")
        arguments = self._expressions(node.args)
        if len(arguments) == 2 and not node.keywords:
            if name in _ARITHMETIC:
                return ast.BinOp(arguments[0], _ARITHMETIC[name], arguments[1])
            if name in _COMPARISONS:
                return ast.Compare(arguments[0], [_COMPARISONS[name]], arguments[1:])
        found = _operators.find(name, self._code.version)
        if found is None:
            lacking = Lacking(f"the operator {qualified}", self._conditions > 0)
            return self._call_of(lacking, *arguments)
        for position, convert in found.conversions.items():
            if position < len(arguments):
                arguments[position] = self._call_of(convert, arguments[position])
        keywords = []
        for keyword in node.keywords:
            value = self._expression(keyword.value)
            if keyword.arg in _operators.CONVERTED_KEYWORDS:
                value = self._call_of(_operators.CONVERTED_KEYWORDS[keyword.arg], value)
            if not _operators.is_needless(keyword.arg, value):
                keywords.append(ast.keyword(keyword.arg, value))
        call = ast.Call(self._name(found.callee), arguments, keywords)
        return self._call_of(intrinsic.list, call) if found.gives_list else call
