"""Reading one batch from a dataset: the same work in the main process and in a worker."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import rushlight
from rushlight.utils.data.collate import default_collate
from rushlight.utils.data.dataset import IterableDataset, Subset, TensorDataset, get_samples
from rushlight.utils.data.sampler import batched


@dataclass(frozen=True)
class Reader:
    dataset: Any
    collate: Callable[[Any], Any]
    batching: bool
    batch_size: int | None
    drop_last: bool

    def start(self) -> Callable[[Any], Any]:
        """Begins a pass, and returns the function from a sampler's item to its batch.

        For an iterable dataset, the function raises StopIteration at the end.
        """
        if not isinstance(self.dataset, IterableDataset):
            return self._read_batch if self.batching else self._read_sample
        items: Iterator[Any] = iter(self.dataset)
        if self.batch_size is not None:
            items = batched(items, self.batch_size, self.drop_last)
        return lambda _: self.collate(next(items))

    def _read_sample(self, index: Any) -> Any:
        return self.collate(self.dataset[index])

    def _read_batch(self, indices: Any) -> Any:
        dataset = self.dataset
        while type(dataset) is Subset:
            indices = [dataset.indices[index] for index in indices]
            dataset = dataset.dataset
        plain = type(dataset) is TensorDataset and self.collate is default_collate
        if plain and all(type(index) is int for index in indices):
            rows = rushlight.tensor(indices)  # One gather, instead of a view of every sample.
            return [tensor[rows] for tensor in dataset.tensors]
        return self.collate(get_samples(dataset, indices))
