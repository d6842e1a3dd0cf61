"""Running replicates here, on all cores, or on the caller's executor."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from functools import lru_cache

import cloudpickle

from epinfer.checks.studies.replicate import Job, Replicate
from epinfer.errors import InputError
from epinfer.system.cluster import submitted
from epinfer.system.processes import WORTH_PROCESSES, worker_processes

TASK_SECONDS = 0.2
"""Replicates quicker than this travel in batches."""

Keep = Callable[[Replicate], None]


def run(
    job: Job, numbers: Sequence[int], keep: Keep, executor: Executor | None, threads: int
) -> None:
    """Pass each replicate to `keep` as it ends, in any order and always in this thread."""
    if executor is not None:
        _share(executor, _packed(job), numbers, 1, keep)
        return
    # The first replicates run here. They show what one costs, and fill the compile caches.
    times: list[float] = []
    with _interruptible():
        for number in numbers:
            began = time.monotonic()
            keep(job(number))
            times.append(time.monotonic() - began)
            left = numbers[len(times) :]
            if threads > 1 and (each := _cost_if_dear(times, len(left))):
                break
        else:
            return
    batch = max(1, int(TASK_SECONDS / each))
    packed = _packed(job)
    with worker_processes(min(threads, len(left))) as pool:
        _share(pool, packed, left, batch, keep)


def _cost_if_dear(times: list[float], left: int) -> float | None:
    """Return the seconds for a replicate, if the rest are worth sharing out."""
    if len(times) == 1 and times[0] < WORTH_PROCESSES:
        return None  # The first includes imports and compiling.
    each = sum(times[1:] or times) / len(times[1:] or times)
    measured = sum(times[1:] or times) > TASK_SECONDS
    return each if measured and left > 1 and each * left > WORTH_PROCESSES else None


def _share(
    executor: Executor, packed: bytes, numbers: Sequence[int], batch: int, keep: Keep
) -> None:
    tasks = ((packed, numbers[i : i + batch]) for i in range(0, len(numbers), batch))
    with submitted(executor, run_task, tasks) as futures:
        for future in as_completed(futures):
            for replicate in future.result():
                keep(replicate)


def run_task(packed: bytes, numbers: Sequence[int]) -> list[Replicate]:
    """Run replicates in a worker, which reads and writes no files of the study."""
    return list(map(_unpacked(packed), numbers))


@lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Job:
    """Unpickle a job once for each worker, which so keeps whatever it has compiled."""
    return cloudpickle.loads(packed)


def _packed(job: Job) -> bytes:
    try:
        return cloudpickle.dumps(job)
    except Exception as error:  # Pickling fails in many ways.
        raise InputError(
            f"The model or method cannot be sent to other processes ({error}). Create such "
            "objects inside the function, or run the study in this process with threads=1."
        ) from error


class _Stop(BaseException):
    """Ctrl-C, under a name that no fit catches."""


@contextmanager
def _interruptible() -> Iterator[None]:
    """Let Ctrl-C stop the study, where a fit would answer it with the draws so far."""

    def stop(*_: object) -> None:
        raise _Stop

    main = threading.current_thread() is threading.main_thread()
    if not main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, stop)
    try:
        yield
    except _Stop:
        raise KeyboardInterrupt from None
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
