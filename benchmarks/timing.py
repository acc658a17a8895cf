"""The clock of every benchmark. It needs nothing but Python."""

import itertools
import statistics
import time
from collections.abc import Callable

Work = Callable[[], object]


def seconds(work: Work, budget: float = 1.0) -> float:
    """The median time of a call, over at least three samples and `budget` seconds."""

    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            work()
        return (time.perf_counter() - start) / calls

    work()
    calls = max(1, int(1e-3 / sample(1)))  # The clock is too coarse for one small call.
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) * calls < budget:
        samples.append(sample(calls))
    return statistics.median(samples)


def best_time(call: Work, budget: float) -> float:
    """The least time of a call, over batches that last about `budget` seconds in all."""
    deadline, best, batch = time.perf_counter() + budget, float("inf"), 1
    for rounds in itertools.count(1):
        start = time.perf_counter()
        for _ in range(batch):
            call()
        end = time.perf_counter()
        best = min(best, (end - start) / batch)
        batch = 1 + int(5e-5 / best)
        if end > deadline and (rounds >= 3 or best > 5 * budget):
            break
    return best
