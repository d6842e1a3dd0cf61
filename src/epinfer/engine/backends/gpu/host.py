"""The GPU's kernels on the CPU, with one thread in each block.

Streams belong to particles and not to threads, so this gives what a GPU should, but for rounding.
It is there to check a GPU against, and never runs a user's job.
"""

from functools import cache
from typing import Any

import numba
import numpy as np

from epinfer.engine.backends.gpu.filter_kernel import MOST_PARTS
from epinfer.engine.backends.gpu.machine import Launch
from epinfer.engine.backends.gpu.particle import MOST_COMMON
from epinfer.engine.backends.gpu.porting import Port
from epinfer.engine.compile.jit import OPTIONS, entry_point, import_source
from epinfer.engine.random.streams import STREAM_WORDS


class Host:
    name = "the CPU"
    threads = 1
    memory = 2**33

    def kernel(self, source: str) -> Launch:
        return _compiled(source)

    def send(self, array: np.ndarray) -> np.ndarray:
        return array.copy()

    def empty(self, shape: tuple[int, ...]) -> np.ndarray:
        return np.full(shape, np.nan)

    def fetch(self, array: np.ndarray, into: np.ndarray | None = None) -> np.ndarray:
        return np.positive(array, out=into)


@cache
def _compiled(source: str) -> Launch:
    module = import_source(source)
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    function = numba.njit(**OPTIONS, **options)
    entry = entry_point(Port(module, function, {"THREADS": 1, "TEAMS": 1}, {}).copy(module.on_host))

    def launch(blocks: int, *arguments: Any) -> None:
        sizes = module.CARRIED + 1, 2, MOST_PARTS, MOST_COMMON
        entry(blocks, np.zeros(STREAM_WORDS, np.uint32), *map(np.zeros, sizes), *arguments)

    return launch
