"""The profiler's older home."""

from typing import Self

from rushlight import profiler
from rushlight.profiler import ProfilerActivity, record_function as record_function


class profile(profiler.profile):
    """`rushlight.profiler.profile`, with its older arguments."""

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        record_shapes: bool = False,
    ) -> None:
        activities = (
            ProfilerActivity if use_cuda or use_device == "cuda" else [ProfilerActivity.CPU]
        )
        super().__init__(activities=activities, record_shapes=record_shapes)
        self.enabled = enabled

    def __enter__(self) -> Self:
        return super().__enter__() if self.enabled else self

    def table(self, sort_by: str | None = None, row_limit: int = 100) -> str:
        return self.events().table(sort_by, row_limit)

    __str__ = table
