"""Work on many parts in threads, with results that do not depend on how many threads there are."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import Any, TypeVar

T = TypeVar("T")

# `map`, that of a pool of threads, or `in_order` with its first two arguments given.
Map = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]


def in_order(workers: Executor, n_workers: int, work: Callable[[Any], T], parts: Iterable[Any]) -> Iterator[T]:
    """Unlike `Executor.map`, it holds only a few parts and results at once."""
    running: deque[Future[T]] = deque()
    for part in parts:
        running.append(workers.submit(work, part))
        if len(running) > n_workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
