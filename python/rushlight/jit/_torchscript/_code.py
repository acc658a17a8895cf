"""The classes, functions and types of an archive. Each file is parsed when it is first needed."""

from __future__ import annotations

import ast
import functools
import re
import warnings
from dataclasses import dataclass
from typing import Any

from rushlight.jit._script_source import Source
from rushlight.jit._torchscript._rewrite import Rewriter, dotted_name
from rushlight.serialization._unpickler import CheckpointError
from rushlight.serialization._zip_format import Records

# A syntax tree takes hundreds of times the memory of dense code, which deflate packs very tightly.
_FREE_TOKENS, _TOKENS_PER_BYTE = 1 << 16, 2
_TOKEN = re.compile(r"[\w.]+|\S")
_MAX_TYPE_LENGTH = 1 << 16
_SIMPLE_TYPES = {
    **{name: name for name in ("Any", "Tensor", "bool", "float", "int", "str")},
    "Device": "device",
    "Generator": "None",
    "NoneType": "None",
    "None": "None",
    "number": "bool | int | float",
}
_GENERIC_TYPES = {"Dict": "dict", "Future": "Future", "List": "list", "Tuple": "tuple"}


@dataclass(eq=False)
class File:
    code: Code
    name: str
    lines: list[str]


class Function:
    def __init__(self, file: File, tree: ast.FunctionDef) -> None:
        self.__name__ = tree.name
        self._file = file
        self._tree: ast.FunctionDef | CheckpointError = tree

    @functools.cached_property
    def source(self) -> Source:
        if isinstance(self._tree, CheckpointError):
            raise self._tree
        rewriter = Rewriter(self._file.code)
        try:
            tree = rewriter.function(self._tree)
        except Exception as error:  # The tree is half rewritten, and cannot be tried again.
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            self._tree = CheckpointError(
                f"cannot read {self.__name__} in {self._file.name}: {cause}"
            )
            raise self._tree from None
        return Source(tree, rewriter.namespace, self._file.name, self._file.lines)


@dataclass(eq=False)
class EnumMember:
    name: str
    value: object


class Class:
    """That of a module, a named tuple, an enum, or plain objects.

    Note [Objects are tuples of cells]
    Programs have no objects. So a plain object is a named tuple with a list for each attribute,
    which holds its value once it has one. The name of the tuple's type leads back to the class.
    """

    def __init__(self, file: File, tree: ast.ClassDef) -> None:
        self.name, self._code = tree.name, file.code
        self.base = dotted_name(tree.bases[0]) if tree.bases else None
        self.methods: dict[str, Function] = {}
        self.annotations: dict[str, ast.expr] = {}
        self.values: dict[str, Any] = {}  # `__parameters__` and the like, or an enum's values.
        for statement in tree.body:
            match statement:
                case ast.FunctionDef(name):
                    self.methods[name] = Function(file, statement)
                case ast.AnnAssign(ast.Name(name), annotation):
                    self.annotations[name] = annotation
                case ast.Assign([ast.Subscript(slice=ast.Constant(str(name)))], annotation):
                    self.annotations[name] = annotation  # The name is no identifier.
                case ast.Assign([ast.Name(name)], value):
                    self.values[name] = ast.literal_eval(value)

    @functools.cached_property
    def members(self) -> dict[str, EnumMember]:
        values = self.values if self.base == "Enum" else {}
        return {name: EnumMember(name, value) for name, value in values.items()}

    @functools.cached_property
    def record_type(self) -> str | None:
        """The named tuple that holds an instance. None unless all of an instance is data."""
        if self.base not in ("NamedTuple", None):
            return None
        types = {name: self.type_of(name) for name in self.annotations}
        if None in types.values():
            return None
        name, field = self.name, "{}: {}"
        if self.base is None:
            name, field = f"{self.name}_{len(self._code.plain_classes)}", "{}_cell: list[{}]"
            self._code.plain_classes[name] = self
        return f"{name}({_joined(', ', [field.format(*entry) for entry in types.items()])})"

    def type_of(self, attribute: str) -> str | None:
        if attribute not in self.annotations:
            raise ValueError(f"the class {self.name} does not declare '{attribute}'")
        return self._code.type_text(self.annotations[attribute])


class Code:
    def __init__(self, records: Records, version: int, archive_bytes: int) -> None:
        self.version = version
        self.constants: tuple[Any, ...] = ()
        self.plain_classes: dict[str, Class] = {}  # By the names of their tuples.
        self._records = records
        self._tokens_left = _FREE_TOKENS + _TOKENS_PER_BYTE * archive_bytes
        self._files: dict[str, dict[str, Class | Function]] = {}

    def find(self, qualified: str) -> Class | Function:
        """By a name such as "__torch__.models.Net"."""
        module, _, name = qualified.rpartition(".")
        if module not in self._files:
            self._files[module] = self._parse(f"code/{module.replace('.', '/')}.py")
        if name not in self._files[module]:
            raise CheckpointError(f"its code lacks {qualified[:200]}")
        return self._files[module][name]

    def find_member(self, qualified: str) -> EnumMember | None:
        """By a name such as "__torch__.Colour.RED"."""
        owner, _, name = qualified.rpartition(".")
        has_file = f"code/{owner.replace('.', '/')}.py" in self._records
        kind = None if has_file or "." not in owner else self.find(owner)
        return kind.members.get(name) if isinstance(kind, Class) else None

    def _parse(self, name: str) -> dict[str, Class | Function]:
        if name not in self._records:
            return {}
        text = self._records.contents(name).decode()
        self._tokens_left -= _TOKEN.subn("", text)[1] + text.count(".")
        if self._tokens_left < 0:
            raise CheckpointError("its code is far larger than the archive")
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(text, name)
        except (MemoryError, RecursionError):  # The first is how the parser says it.
            raise CheckpointError(f"{name} is nested too deeply") from None
        file = File(self, name, text.split("\n"))
        found: dict[str, Class | Function] = {}
        for statement in tree.body:
            if isinstance(statement, ast.ClassDef):
                found[statement.name] = Class(file, statement)
            elif isinstance(statement, ast.FunctionDef):
                found[statement.name] = Function(file, statement)
        return found

    def type_text(self, annotation: ast.expr) -> str | None:
        """The type as programs write it. None for objects, which exist only while compiling."""
        if not isinstance(annotation, ast.Subscript):
            is_none = isinstance(annotation, ast.Constant) and annotation.value is None
            name = "None" if is_none else dotted_name(annotation) or ""
            if name in _SIMPLE_TYPES:
                return _SIMPLE_TYPES[name]
            kind = self.find(name) if name.startswith("__torch__.") else None
            return kind.record_type if isinstance(kind, Class) else None
        generic, given = dotted_name(annotation.value), annotation.slice
        parts = []
        for part in given.elts if isinstance(given, ast.Tuple) else [given]:
            if (text := self.type_text(part)) is None:
                return None
            parts.append(text)
        if generic in ("Final", "Optional", "Union"):
            return _joined(" | ", parts + ["None"] * (generic == "Optional"))
        if generic in _GENERIC_TYPES:
            return f"{_GENERIC_TYPES[generic]}[{_joined(', ', parts) or '()'}]"
        return None


def _joined(separator: str, types: list[str]) -> str:
    """Named tuples of named tuples make a type's text grow exponentially."""
    if sum(map(len, types)) > _MAX_TYPE_LENGTH:
        raise CheckpointError("its code has a type that is too large")
    return separator.join(types)
