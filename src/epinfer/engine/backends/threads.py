"""Running compiled code on several cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

T = TypeVar("T")


@cache
def _pool(size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size, thread_name_prefix="epinfer")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # A child has none of the threads.


def in_parallel(task: Callable[[int], T], workers: int, threads: int) -> list[T]:
    """Run task(0), ..., task(workers - 1) at once; the calling thread takes the first."""
    others = [_pool(threads - 1).submit(task, worker) for worker in range(1, workers)]
    return [task(0), *(future.result() for future in others)]
