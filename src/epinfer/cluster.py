"""Dask clusters, which the rest of the package sees only as a `concurrent.futures` executor."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, TypeVar

from epinfer.errors import InputError

T = TypeVar("T")
CONNECT_SECONDS = 10


def connect(address: str) -> Executor:
    """The executor of the Dask scheduler at an address."""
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
    """What a function's `executor` argument stands for: an executor, or a Dask client."""
    if hasattr(given, "get_executor"):
        return _of_client(given)
    if given is not None and not hasattr(given, "submit"):
        raise InputError(f"executor must be a Dask Client or an Executor, not {given!r}.")
    return given


def _of_client(client: Any) -> Executor:
    # Tasks are repeatable, but to be "pure" Dask would hash every argument of each.
    return client.get_executor(pure=False)


def in_order(executor: Executor, function: Callable[..., T], jobs: Iterable[tuple]) -> Iterator[T]:
    """Each job's result in turn. An error or Ctrl-C cancels the jobs that are left."""
    futures = [executor.submit(function, *job) for job in jobs]
    try:
        for future in futures:
            yield future.result()
    finally:
        for future in futures:
            future.cancel()
