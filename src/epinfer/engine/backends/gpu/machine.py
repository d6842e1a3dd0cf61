"""The protocol of whatever runs the kernels: a GPU, or the CPU standing in for one."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, Protocol

import numpy as np

from epinfer.errors import InputError

Launch = Callable[..., None]
"""Runs a kernel, given the number of blocks and then its arguments."""

BETWEEN_INTERRUPTS = 20_000_000_000
"""The most particle-steps in a batch, which cannot be interrupted."""


class Machine(Protocol):
    name: str
    threads: int
    """In a block."""
    memory: int
    """In bytes."""

    def kernel(self, source: str) -> Launch: ...

    def send(self, array: np.ndarray) -> Any: ...

    def empty(self, shape: tuple[int, ...]) -> Any: ...

    def fetch(self, array: Any, into: np.ndarray | None = None) -> np.ndarray:
        """Return a copy of an array, once every launch so far has finished."""


def find_gpu() -> Machine:
    """Open the GPU, or raise an error that says what is missing."""
    if find_spec("numba_cuda_mlir") is None:
        raise InputError(
            "The device 'gpu' needs the gpu extra, which is not installed. Run "
            "pip install '.[gpu]' in epinfer's folder, or use the device 'cpu'."
        )
    from epinfer.engine.backends.gpu.card import open_card

    return open_card()


def batch_bytes(machine: Machine) -> int:
    """Return the memory for one batch.

    It is a small share, as JAX keeps three quarters for itself.
    """
    return min(machine.memory // 16, 2**31)
