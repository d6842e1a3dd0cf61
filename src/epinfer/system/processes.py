"""Worker processes on this machine, for users' Python functions, which threads cannot share."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

WORTH_PROCESSES = 4.0
"""Seconds of work left, below which starting processes would cost more than it saves."""
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")}


@contextmanager
def worker_processes(count: int) -> Iterator[Executor]:
    """Start a pool of processes, and kill them when the block ends.

    Loky takes lambdas, and starts workers without importing the user's script. They are new each
    time, as old ones would go on running a module that the user has since edited.
    """
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(count, env=_ONE_THREAD, initializer=_serve, initargs=(os.getpid(),))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _serve(client: int) -> None:
    """Leave Ctrl-C to the client, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == client:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()
