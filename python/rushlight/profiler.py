"""Times the operators that run, as a table or as a trace for Chrome's viewer and Perfetto."""

import contextlib
import enum
import json
import os
import socket
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

from rushlight import _C
from rushlight._files import FilePath, atomic_write

__all__ = [
    "ProfilerAction", "ProfilerActivity", "profile", "record_function", "schedule",
    "tensorboard_trace_handler",
]  # fmt: skip


class ProfilerActivity(enum.Enum):
    CPU = 0
    CUDA = 2


class ProfilerAction(enum.Enum):
    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, `repeat` cycles (0 for no end) that record their `active` ones."""
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise ValueError("schedule: no count can be negative, and 'active' must be positive")

    def action(step: int) -> ProfilerAction:
        cycle, place = divmod(step - skip_first, wait + warmup + active)
        if cycle < 0 or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        is_last = place == wait + warmup + active - 1
        return ProfilerAction.RECORD_AND_SAVE if is_last else ProfilerAction.RECORD

    return action


def tensorboard_trace_handler(
    dir_name: FilePath, worker_name: str | None = None
) -> "Callable[[profile], None]":
    """An `on_trace_ready` that writes each Chrome trace to a new file in a folder."""

    def export(finished: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{socket.gethostname()}_{os.getpid()}"
        finished.export_chrome_trace(
            os.path.join(dir_name, f"{worker}.{time.time_ns()}.pt.trace.json")
        )

    return export


@dataclass
class Event:
    """One call, or the sum of `count` like it. Times are in microseconds."""

    key: str
    input_shapes: list[list[int]]
    count: int = 0
    cpu_time_total: float = 0
    self_cpu_time_total: float = 0  # Without the time of the events inside it.
    start: float = 0
    thread: int = 0
    device_time_total: float = 0  # What the work that it queued took on a GPU.
    self_device_time_total: float = 0

    @property
    def name(self) -> str:
        return self.key

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / self.count

    @property
    def device_time(self) -> float:
        return self.device_time_total / self.count


_TOTALS = ("self_cpu_time_total", "cpu_time_total", "self_device_time_total", "device_time_total")
_SORT_KEYS = (*_TOTALS, "cpu_time", "device_time", "count")


def _duration(microseconds: float) -> str:
    if microseconds >= 1e6:
        return f"{microseconds / 1e6:.3f}s"
    return f"{microseconds / 1e3:.3f}ms" if microseconds >= 1e3 else f"{microseconds:.3f}us"


class EventList(list[Event]):
    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        """The events as text, largest `sort_by` first. A negative limit shows all."""
        sort_by = sort_by and sort_by.replace("cuda", "device")
        if sort_by is not None and sort_by not in _SORT_KEYS:
            raise ValueError(f"table: 'sort_by' must be one of {_SORT_KEYS}, not {sort_by!r}")
        events = sorted(self, key=lambda event: -getattr(event, sort_by)) if sort_by else self
        total = sum(event.self_cpu_time_total for event in self)
        columns: dict[str, Callable[[Event], object]] = {
            "Name": lambda event: event.key,
            "Self CPU %": lambda event: f"{event.self_cpu_time_total / (total or 1):.2%}",
            "Self CPU": lambda event: _duration(event.self_cpu_time_total),
            "CPU total": lambda event: _duration(event.cpu_time_total),
            "CPU time avg": lambda event: _duration(event.cpu_time),
            "# of Calls": lambda event: event.count,
        }
        footer = [f"Self CPU time total: {_duration(total)}"]
        if on_gpus := sum(event.self_device_time_total for event in self):
            columns["Self CUDA"] = lambda event: _duration(event.self_device_time_total)
            columns["CUDA total"] = lambda event: _duration(event.device_time_total)
            footer.append(f"Self CUDA time total: {_duration(on_gpus)}")
        if any(event.input_shapes for event in self):
            columns["Input Shapes"] = lambda event: [shape for shape in event.input_shapes if shape]
        shown = events if row_limit < 0 else events[:row_limit]
        cells = [[title, *(str(cell(event)) for event in shown)] for title, cell in columns.items()]
        widths = [max(map(len, column)) for column in cells]
        lines = ["  ".join(map(str.rjust, row, widths)) for row in zip(*cells, strict=True)]
        rule = "  ".join("-" * width for width in widths)
        return "\n".join([lines[0], rule, *lines[1:], rule, *footer])


class profile:
    """Records every operator on every thread between `start` and `stop`, or in a `with` block.

    With a `schedule`, it records only the stretches between calls of `step` that are chosen.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        record_shapes: bool = False,
        on_trace_ready: "Callable[[profile], object] | None" = None,
    ) -> None:
        chosen = set(ProfilerActivity if activities is None else activities)
        if ProfilerActivity.CPU not in chosen:
            raise ValueError("profile: 'activities' must include ProfilerActivity.CPU")
        self._times_gpus = ProfilerActivity.CUDA in chosen
        self._gpu_spans: list[tuple[str, int, int, int, int, int]] = []
        self._record_shapes = record_shapes
        self._on_trace_ready = on_trace_ready
        self._events: EventList | None = None
        self._schedule = schedule or (lambda step: ProfilerAction.RECORD)
        self._is_recording = False
        self.step_num = 0

    def start(self) -> None:
        if self._schedule(self.step_num) in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE):
            _C._start_profiling(self._record_shapes, self._times_gpus)
            self._is_recording = True

    def step(self) -> None:
        """Ends one step of the schedule, and begins the next."""
        if self._schedule(self.step_num) is not ProfilerAction.RECORD:
            self.stop()
        self.step_num += 1
        if not self._is_recording:
            self.start()

    def stop(self) -> None:
        if not self._is_recording:
            return
        self._is_recording = False
        calls = _C._stop_profiling()
        self._gpu_spans = _C._stop_timing_gpus()
        self._events = EventList()
        # A launch is a moment inside the calls that made it, and has its span's time for a name.
        launches: list[tuple[float, int, int, int, list[list[int]]]] = [
            ((end - start) / 1e3, at, at, thread, [])
            for _, start, end, _, thread, at in self._gpu_spans
        ]
        enclosing: dict[int, list[tuple[int, Event]]] = {}
        moments: list[tuple[str | float, int, int, int, list[list[int]]]] = [*calls, *launches]
        for name, start, end, thread, shapes in sorted(moments, key=lambda e: (e[1], -e[2])):
            stack = enclosing.setdefault(thread, [])
            while stack and stack[-1][0] < end:
                stack.pop()
            if not isinstance(name, str):
                for _, outer in stack:
                    outer.device_time_total += name
                    outer.self_device_time_total += name if outer is stack[-1][1] else 0
                continue
            taken = (end - start) / 1e3
            event = Event(name, shapes, 1, taken, taken, start / 1e3, thread)
            if stack:
                stack[-1][1].self_cpu_time_total -= taken
            stack.append((end, event))
            self._events.append(event)
        if self._on_trace_ready:
            self._on_trace_ready(self)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def events(self) -> EventList:
        """Every call, in the order in which they began."""
        if self._events is None:
            raise RuntimeError("the profile has not finished")
        return self._events

    def key_averages(self, group_by_input_shape: bool = False) -> EventList:
        """One row for each operator, or for each operator and set of shapes."""
        rows: dict[str, Event] = {}
        for event in self.events():
            shapes = event.input_shapes if group_by_input_shape else []
            row = rows.setdefault(f"{event.key}{shapes}", Event(event.key, shapes))
            row.count += 1
            for total in _TOTALS:
                setattr(row, total, getattr(row, total) + getattr(event, total))
        return EventList(rows.values())

    def export_chrome_trace(self, path: FilePath) -> None:
        """Writes the events in the Trace Event format."""
        events = [
            {
                "name": event.key,
                "ph": "X",
                "ts": event.start,
                "dur": event.cpu_time_total,
                "pid": os.getpid(),
                "tid": event.thread,
                "args": {"Input Dims": event.input_shapes},
            }
            for event in self.events()
        ]
        events += [
            {
                "name": name,
                "ph": "X",
                "ts": start / 1e3,
                "dur": (end - start) / 1e3,
                "pid": f"cuda:{device}",
                "tid": 0,
            }
            for name, start, end, device, _, _ in self._gpu_spans
        ]
        with atomic_write(path) as file:
            file.write(json.dumps({"traceEvents": events}).encode())


class record_function(contextlib.ContextDecorator):
    """Shows a block, or a function's calls, in the profile under `name`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._open: list[_C._ProfiledBlock] = []

    def _recreate_cm(self) -> "record_function":
        return record_function(self.name)  # Threads may call a decorated function at once.

    def __enter__(self) -> Self:
        self._open.append(_C._ProfiledBlock())
        self._open[-1].begin(self.name)
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.pop().end()
