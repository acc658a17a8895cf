"""The loader, and its passes over a dataset with and without worker processes."""

import itertools
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from rushlight import _C, Generator
from rushlight.utils.data._reader import Reader
from rushlight.utils.data._workers import Reply, WorkerPool, get_worker_info
from rushlight.utils.data.collate import default_collate, default_convert, pin_memory
from rushlight.utils.data.dataset import Dataset, IterableDataset
from rushlight.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    SequentialSampler,
    count_batches,
    draw_seed,
)

__all__ = ["DataLoader", "default_collate", "get_worker_info"]

T_co = TypeVar("T_co", covariant=True)

_FIXED_SETTINGS = ("dataset", "batch_size", "sampler", "batch_sampler", "drop_last")


class DataLoader(Generic[T_co]):
    """Iterates over a dataset in batches.

    The indices come from `batch_sampler`, or else from `sampler` or `shuffle` in lists of
    `batch_size` (None gives single samples). `collate_fn` makes a batch of the samples. With
    `num_workers`, that many processes each prepare `prefetch_factor` batches ahead, and the loader
    waits `timeout` seconds at most for one (0 means no limit). If there is a GPU, `pin_memory` puts
    the batches in page-locked memory.
    """

    def __init__(
        self,
        dataset: Dataset[T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        _forbid(pin_memory_device.partition(":")[0] not in ("", "cuda"), "only 'cuda' pins memory")
        ordered = bool(shuffle) or sampler is not None
        _forbid(min(num_workers, timeout) < 0, "'num_workers' and 'timeout' cannot be negative")
        _forbid(prefetch_factor is not None and prefetch_factor < 1, "'prefetch_factor' is under 1")
        _forbid(shuffle and sampler is not None, "'sampler' excludes 'shuffle'")
        _forbid(drop_last and batch_size is None, "'drop_last' needs a 'batch_size'")
        _forbid(
            isinstance(dataset, IterableDataset) and (ordered or batch_sampler is not None),
            "an IterableDataset cannot be shuffled or sampled",
        )
        _forbid(
            batch_sampler is not None and (batch_size != 1 or ordered or drop_last),
            "'batch_sampler' excludes 'batch_size', 'shuffle', 'sampler' and 'drop_last'",
        )
        for_workers = timeout or prefetch_factor or persistent_workers or multiprocessing_context
        _forbid(
            for_workers and num_workers == 0,
            "'timeout', 'prefetch_factor', 'persistent_workers' and 'multiprocessing_context' "
            "need 'num_workers'",
        )
        if sampler is None:
            sampler = _default_sampler(dataset, bool(shuffle), generator)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.num_workers = num_workers
        self.collate_fn = collate_fn or (
            default_convert if batch_sampler is None else default_collate
        )
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self.in_order = in_order
        self._pool: WorkerPool | None = None

    def __setattr__(self, name: str, value: object) -> None:
        if name in _FIXED_SETTINGS and "_pool" in vars(self):
            raise ValueError(f"DataLoader: '{name}' cannot change once the loader is made")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_pool": None}

    def __len__(self) -> int:
        if isinstance(stream := self.dataset, IterableDataset):
            return count_batches(len(stream), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]
        return len(self._work())

    def __iter__(self) -> Iterator[Any]:
        batching = self.batch_sampler is not None
        reader = Reader(self.dataset, self.collate_fn, batching, self.batch_size, self.drop_last)
        # Drawn with or without workers, so that their number does not change later draws.
        seed = draw_seed(self.generator)
        if self.num_workers == 0:
            return _LocalPass(self, reader)
        pool = self._pool
        if pool is None or not pool.stop.alive:
            context = self.multiprocessing_context or multiprocessing
            pool = WorkerPool(reader, self.num_workers, seed, self.worker_init_fn, context)
        self._pool = pool if self.persistent_workers else None
        return _WorkerPass(self, pool)

    def _work(self) -> Any:
        """One item for each batch of a pass."""
        return self.sampler if self.batch_sampler is None else self.batch_sampler


def _forbid(mistake: object, rule: str) -> None:
    if mistake:
        raise ValueError(f"DataLoader: {rule}")


def _default_sampler(dataset: Any, shuffle: bool, generator: Generator | None) -> Iterable[Any]:
    if isinstance(dataset, IterableDataset):
        return _Endless()
    return RandomSampler(dataset, generator=generator) if shuffle else SequentialSampler(dataset)


class _Endless:
    """The sampler of an iterable dataset, which ends when the dataset does."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class _Pass(Iterator[Any]):
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._loader = loader
        self._work = iter(loader._work())
        self._pins = loader.pin_memory and _C._cuda_device_count() > 0

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        batch = self._fetch()
        return pin_memory(batch) if self._pins else batch

    def _fetch(self) -> Any:
        raise NotImplementedError


class _LocalPass(_Pass):
    def __init__(self, loader: DataLoader[Any], reader: Reader) -> None:
        super().__init__(loader)
        self._read = reader.start()

    def _fetch(self) -> Any:
        return self._read(next(self._work))


class _WorkerPass(_Pass):
    """Workers take turns, and each reply earns its worker the next request."""

    def __init__(self, loader: DataLoader[Any], pool: WorkerPool) -> None:
        super().__init__(loader)
        self._pool = pool
        pool.epoch += 1  # Replies to an abandoned pass are skipped.
        self._epoch = pool.epoch
        self._turns: deque[int] = deque()
        for _ in range(loader.prefetch_factor or 2):
            for worker in range(loader.num_workers):
                self._request(worker)

    def _request(self, worker: int) -> None:
        for item in itertools.islice(self._work, 1):
            self._pool.request(worker, item)
            self._turns.append(worker)

    def _fetch(self) -> Any:
        while self._turns:
            worker, reply = self._receive()
            self._turns.remove(worker)
            if isinstance(reply.error, StopIteration):
                if isinstance(self._loader.dataset, IterableDataset):
                    continue
                raise RuntimeError("DataLoader: the dataset raised StopIteration") from reply.error
            self._request(worker)
            if reply.error is not None:
                raise reply.error
            return reply.batch
        if not self._loader.persistent_workers:
            self._pool.stop()
        raise StopIteration

    def _receive(self) -> tuple[int, Reply]:
        if self._epoch != self._pool.epoch or not self._pool.stop.alive:
            raise RuntimeError(
                "DataLoader: this iterator's workers have stopped or begun a new pass"
            )
        workers = [self._turns[0]] if self._loader.in_order else self._turns
        try:
            return self._pool.receive(workers, self._loader.timeout or None)
        except BaseException:  # Ctrl-C too: a reply may have been lost, so the pass cannot go on.
            self._pool.stop()
            raise
