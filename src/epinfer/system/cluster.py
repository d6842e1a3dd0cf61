"""Dask clusters, which the rest of the package sees only as a `concurrent.futures` executor."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from epinfer.errors import InputError

T = TypeVar("T")
CONNECT_SECONDS = 10


class DaskClient(Protocol):
    """What is used of a `distributed.Client`."""

    def get_executor(self, **options: Any) -> Executor: ...


def connect(address: str) -> Executor:
    """Return the executor of the Dask scheduler at an address."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A cluster needs Dask. Install epinfer with the extra 'cluster'."
        ) from None
    try:
        return _of_client(Client(address, timeout=CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None


def as_executor(given: Any) -> Executor | None:
    """Return what a function's `executor` argument stands for: an executor, or a Dask client."""
    if hasattr(given, "get_executor"):
        return _of_client(given)
    if given is not None and not hasattr(given, "submit"):
        raise InputError(f"executor must be a Dask Client or an Executor, not {given!r}.")
    return given


def _of_client(client: DaskClient) -> Executor:
    # Tasks are repeatable, but to be "pure" Dask would hash every argument of each.
    return client.get_executor(pure=False)


def in_order(executor: Executor, function: Callable[..., T], jobs: Iterable[tuple]) -> Generator[T]:
    """Yield each job's result in turn. An error, Ctrl-C or closing cancels the jobs left."""
    with submitted(executor, function, jobs) as futures:
        for future in futures:
            yield future.result()


@contextmanager
def submitted(
    executor: Executor, function: Callable[..., T], jobs: Iterable[tuple]
) -> Iterator[list[Future[T]]]:
    """Submit each job. However the block ends, those that are left are cancelled."""
    futures: list[Future[T]] = []
    try:
        for job in jobs:
            futures.append(executor.submit(function, *job))
        yield futures
    except Exception as error:
        if not _is_loss(error):
            raise
        raise InputError(
            "The scheduler or its workers were lost, or the jobs were cancelled there "
            f"({error!r}). See that they are running and have enough memory, and run this again."
        ) from error
    finally:
        for future in reversed(futures):  # From the end, so that a freed worker starts no other.
            future.cancel()


def _is_loss(error: Exception) -> bool:
    """Test whether an error is the executor's and not a job's.

    Dask's are known without importing it.
    """
    dask = type(error).__name__ in ("ClosedClientError", "CommClosedError", "KilledWorker")
    return dask or isinstance(error, CancelledError | BrokenExecutor)
