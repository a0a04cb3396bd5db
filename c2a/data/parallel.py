"""Reading files on every core. Decoders release the interpreter's lock, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Iterable[Item],
    is_large: Callable[[Item], bool] = lambda _: False,
    workers: int = min(os.cpu_count() or 1, 16),
) -> Iterator[Result]:
    """Results in order, computed only a little ahead, and never past a large item, to bound the memory."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            ahead = 0 if is_large(item) else 2 * workers
            del item
            while len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
