"""One copy of a module in each process, all kept equal by averaging their gradients."""

import contextlib
import dataclasses
import enum
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import rushlight
from rushlight import _C, Tensor
from rushlight.distributed._coalesced import _broadcast_coalesced
from rushlight.distributed._gradient_exchange import GradBucket, GradientExchange
from rushlight.distributed._objects import gather_everywhere, share
from rushlight.distributed._process_group import ProcessGroup
from rushlight.distributed._world import Group, own_group
from rushlight.distributed.algorithms.join import Join, Joinable, JoinHook, tally
from rushlight.futures import Future
from rushlight.nn.modules.batchnorm import SyncBatchNorm
from rushlight.nn.modules.module import Module
from rushlight.nn.parallel.data_parallel import Place, _moved
from rushlight.nn.parameter import is_lazy

__all__ = ["DistributedDataParallel"]

_NAME = "DistributedDataParallel"


class _Step(enum.IntEnum):
    """What a rank is about to do, inside `join`."""

    NONE = 0
    LOCAL = 1
    SYNCHRONISED = 2


class _State:
    """The tensors that the ranks keep equal."""

    def __init__(self, module: Module, group: ProcessGroup, at_start: bool, in_steps: bool) -> None:
        """The flags say when the buffers are among them."""
        self._module, self._group = module, group
        self._has_buffers, self._in_steps = at_start or in_steps, in_steps
        self._ignored = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.source = 0  # Whose buffers count.

    def parameters(self) -> dict[str, Tensor]:
        return {k: v for k, v in self._module.named_parameters() if k not in self._ignored}

    def buffers(self) -> dict[str, Tensor]:
        named = self._module.named_buffers() if self._has_buffers else ()
        return {k: v for k, v in named if k not in self._ignored}

    def broadcast_buffers(self) -> None:
        if self._in_steps:
            self._broadcast(self.buffers().values(), self.source, "buffers")

    def broadcast_all(self, source: int) -> None:
        self._broadcast((self.parameters() | self.buffers()).values(), source, "model")

    def _broadcast(self, tensors: Iterable[Tensor], source: int, what: str) -> None:
        name = f"broadcast ({_NAME}'s {what})"
        _broadcast_coalesced(self._group, list(tensors), src=source, name=name)

    def check_same_everywhere(self) -> None:
        """Raises the same error on all ranks if one differs from the first in more than names."""

        def describe(tensor: Tensor) -> str:
            words = f"{tensor.dtype} {list(tensor.shape)} on {tensor.device.type}"
            layout = "" if tensor.is_contiguous() else f" with strides {list(tensor.stride())}"
            return words + (f"{layout}, trained" if tensor.requires_grad else "")

        own = [(k, describe(v)) for k, v in (self.parameters() | self.buffers()).items()]
        first = share(self._group, own, 0, _NAME)
        pairs = itertools.zip_longest(own, first, fillvalue=("", "nothing"))
        difference = next((f"{a} for '{k or j}', and rank {self._group._ranks[0]} has {b}"
                           for (k, a), (j, b) in pairs if a != b), None)  # fmt: skip
        reports = gather_everywhere(self._group, difference, _NAME)
        for rank, report in zip(self._group._ranks, reports, strict=True):
            if report is not None:
                raise RuntimeError(
                    f"{_NAME} needs the same model on all ranks, but their parameters or buffers "
                    f"differ: rank {rank} has {report}"
                )


class DistributedDataParallel(Module, Joinable):
    """Trains `module` with the other ranks of a group. State-dict keys gain "module.".

    All ranks start from the first one's parameters, and each backward pass leaves the average of
    their gradients in `.grad`. The parameters may be on any devices. Inputs are moved to the one in
    `device_ids`, and outputs to `output_device`. See docs/distributed.md.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Place] | None = None,
        output_device: Place | None = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Group = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        self.module, self.process_group = module, own_group(process_group)
        self.device_ids, self.output_device = list(device_ids or ()) or None, output_device
        self.dim, self.broadcast_buffers = dim, broadcast_buffers is None or broadcast_buffers
        self.forward_sync_buffers = (
            self.broadcast_buffers if forward_sync_buffers is None else forward_sync_buffers
        )
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        if bucket_cap_mb is not None and not 0 <= bucket_cap_mb < math.inf:
            raise ValueError(f"{_NAME}: 'bucket_cap_mb' cannot be {bucket_cap_mb}")
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * (1 << 20))
        self.require_backward_grad_sync = True
        self._divides_by_all = True
        self._make_state()
        if any(map(is_lazy, self._state.parameters().values())):
            raise RuntimeError(f"{_NAME}: run the module once first, as it has lazy parameters")
        if init_sync:
            self._state.check_same_everywhere()
            self._state.broadcast_all(0)
        self._make_reducer()

    def _make_state(self) -> None:
        buffers = self.broadcast_buffers, self.forward_sync_buffers
        self._state = _State(self.module, self.process_group, *buffers)

    def _make_reducer(self) -> None:
        # Backward reaches the parameters in about the reverse of their order.
        trained = {k: v for k, v in reversed(self._state.parameters().items()) if v.requires_grad}
        parameters = list(trained.values())
        if not parameters:
            raise RuntimeError(f"{_NAME} is not needed when no parameter requires a gradient")
        self.device = parameters[-1].device
        if self.device_ids and (len(self.device_ids) > 1 or self.device.type != "cuda"):
            raise ValueError(
                f"{_NAME}: 'device_ids' is None, or the one GPU that the module is on, but got "
                f"{self.device_ids} for a module on {self.device}"
            )
        plan = _C._plan_buckets(parameters, self.bucket_bytes_cap)
        buckets = [[parameters[index] for index in indices] for indices in plan]
        self._exchange = GradientExchange(
            self.process_group, buckets, self._state.broadcast_buffers
        )
        # Where ranks use different parameters, their buckets fill at different times, and would not
        # keep one order with the collectives of a norm.
        has_norms = any(isinstance(part, SyncBatchNorm) for part in self.module.modules())
        self._reducer = _C._make_reducer(
            parameters,
            list(trained),
            plan,
            self._exchange.start,
            self._exchange.finish,
            allow_unused=self.find_unused_parameters,
            is_static=self.static_graph,
            overlap=not (has_norms and (self.find_unused_parameters or self.static_graph)),
        )

    def __getstate__(self) -> dict[str, Any]:
        live = ("process_group", "_state", "_exchange", "_reducer", "_join")
        return {k: v for k, v in super().__getstate__().items() if k not in live}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A copy belongs to the default group."""
        super().__setstate__(state)
        self.process_group = own_group(None)
        self._make_state()
        self._make_reducer()

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Under `no_grad` it involves no other rank."""
        synchronises = rushlight.is_grad_enabled() and self._prepare_step()
        if self.device_ids:
            inputs, kwargs = _moved((inputs, kwargs), rushlight.device(self.device_ids[0]))
        output = self.module(*inputs, **kwargs)
        if self.output_device is not None and self.device_ids:
            output = _moved(output, rushlight.device(self.output_device))
        if synchronises:
            reducer = self._reducer
            for tensor in _tensors_in(output):
                if tensor.grad_fn is not None:
                    tensor.register_hook(lambda _: reducer.arm_again())
        return output

    def _prepare_step(self) -> bool:
        """Says whether the step's gradients will be averaged."""
        divisor, self._state.source = self.process_group.size(), 0
        if self._join is not None:
            Join.notify_join_context(self)
            steps = self._announce(
                _Step.SYNCHRONISED if self.require_backward_grad_sync else _Step.LOCAL
            )
            divisor = divisor if self._divides_by_all else divisor - steps.count(_Step.NONE)
        if not self.require_backward_grad_sync:
            self._reducer.disarm()
            return False
        self._reducer.arm(1 / divisor if self._exchange.hook is None else 1)
        self._state.broadcast_buffers()
        return True

    def _announce(self, step: _Step) -> list[int]:
        """Every rank's step. The first rank that is still training becomes the buffers' source."""
        steps = tally(self.process_group, int(step), f"{_NAME}'s join")
        self._state.source = steps.index(max(steps))
        return steps

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Forward and backward passes in this block add to `.grad`, and involve no other rank."""
        outer, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = outer

    def join(
        self,
        divide_by_initial_world_size: bool = True,
        enable: bool = True,
        throw_on_early_termination: bool = False,
    ) -> Join:
        """A block around a training loop that may be shorter on some ranks than on others.

        Those add zeros to the gradients, and at the end take the model of the last to finish.
        """
        options = {"divide_by_initial_world_size": divide_by_initial_world_size}
        return Join([self], enable, throw_on_early_termination, **options)

    def join_hook(self, **kwargs: Any) -> JoinHook:
        self._divides_by_all = kwargs.get("divide_by_initial_world_size", True)
        return _StandIn(self)

    @property
    def join_device(self) -> rushlight.device:
        return self.device

    @property
    def join_process_group(self) -> ProcessGroup:
        return self.process_group

    def register_comm_hook(
        self, state: object, hook: Callable[[Any, GradBucket], Future[Any]]
    ) -> None:
        """`hook(state, bucket)` replaces the averaging, and returns a future of the new buffer."""
        if self._exchange.hook is not None:
            raise RuntimeError("register_comm_hook can be called only once")
        self._exchange.hook = functools.partial(hook, state)

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Module, names: list[str]) -> None:
        vars(module)["_ddp_params_and_buffers_to_ignore"] = names


class _StandIn(JoinHook):
    def __init__(self, model: DistributedDataParallel) -> None:
        self._model = model

    def main_hook(self) -> None:
        if _Step.SYNCHRONISED in self._model._announce(_Step.NONE):
            self._model._state.broadcast_buffers()
            self._model._exchange.stand_in()

    def post_hook(self, is_last_joiner: bool) -> None:
        last = tally(self._model.process_group, int(is_last_joiner), f"{_NAME}'s last to join")
        self._model._state.broadcast_all(last.index(1))


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)
    elif dataclasses.is_dataclass(value):
        for field in dataclasses.fields(value):
            yield from _tensors_in(getattr(value, field.name, None))
