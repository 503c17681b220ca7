"""Work on blocks of rows, shared among threads and handed back in order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ordinalis.posterior.fitting import available_threads

Block = TypeVar("Block")
Result = TypeVar("Result")

_MOST_THREADS = 8


def map_blocks(work: Callable[[Block], Result], blocks: Sequence[Block]) -> Iterator[Result]:
    """Yield `work` of each block. Only a few results wait at a time, which bounds their memory."""
    # The first block runs alone, because it may compile kernels and fill caches.
    yield from map(work, blocks[:1])
    threads = min(available_threads(), _MOST_THREADS, len(blocks) - 1)
    if threads < 2:
        yield from map(work, blocks[1:])
        return
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[Result]] = deque()
        for block in blocks[1:]:
            waiting.append(pool.submit(work, block))
            if len(waiting) > 2 * threads:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
