"""Tables of callbacks, and the handle that takes a callback out again."""

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, Self

Hook = Callable[..., Any]
Table = OrderedDict[int, Any]

_ids = itertools.count()
LAST = -1  # The key of a hook that stays behind those that are added later.


class RemovableHandle:
    """Stands for one registered hook. As a context manager, it removes the hook on exit."""

    def __init__(self, hooks_dict: Table, *, extra_dict: Table | list[Table] | None = None) -> None:
        extras = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or []
        self._tables = [weakref.ref(table) for table in (hooks_dict, *extras)]
        # An unpickled table holds ids that another process gave out.
        self.id = next(candidate for candidate in _ids if candidate not in hooks_dict)

    def remove(self) -> None:
        """Unregisters the hook. A second call does nothing."""
        for table in self._live_tables():
            table.pop(self.id, None)

    def _live_tables(self) -> list[Table]:
        return [table for reference in self._tables if (table := reference()) is not None]

    def __getstate__(self) -> tuple[int, list[Table]]:
        return self.id, self._live_tables()

    def __setstate__(self, state: tuple[int, list[Table]]) -> None:
        self.id, tables = state
        self._tables = [weakref.ref(table) for table in tables]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def add_hook(
    table: Table, hook: Hook, prepend: bool = False, options: Iterable[tuple[Table, bool]] = ()
) -> RemovableHandle:
    """Adds `hook` to `table`, and marks its id in the table of each option that is on."""
    marked = [marks for marks, chosen in options if chosen]
    handle = RemovableHandle(table, extra_dict=marked)
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    if LAST in table:
        table.move_to_end(LAST)
    for marks in marked:
        marks[handle.id] = True
    return handle
