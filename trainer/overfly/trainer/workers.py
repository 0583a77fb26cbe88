"""Work on many images at once, with results in order and few images in memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
WORKERS = min(os.cpu_count() or 1, 4)  # each may hold a 20 MP photo
SMALL = 200_000  # pixels


def in_order(work: Callable[[T], R], items: Iterable[T], pixels: Callable[[T], int]) -> Iterator[R]:
    """Yield `work(item)` for each item in order, using threads. `pixels` gives an item's size.

    Small images stay in this thread: passing the GIL around costs more than their kernels do.
    """
    pool = ThreadPoolExecutor(WORKERS)
    waiting: deque[Callable[[], R]] = deque()
    try:
        for item in items:
            waiting.append(partial(work, item) if pixels(item) < SMALL else pool.submit(work, item).result)
            if len(waiting) > 2 * WORKERS:
                yield waiting.popleft()()
        while waiting:
            yield waiting.popleft()()
    finally:
        pool.shutdown(cancel_futures=True)
