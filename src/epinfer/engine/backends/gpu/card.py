"""The GPU itself. No other module imports numba-cuda-mlir."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numba_cuda_mlir import __version__, cuda
from numba_cuda_mlir.caching import MLIRCache
from numba_cuda_mlir.cuda import libdevice
from numba_cuda_mlir.numba_cuda.cudadrv import nvvm

from epinfer.engine.backends.gpu.porting import Port
from epinfer.engine.backends.gpu.reductions import THREADS
from epinfer.engine.compile.caching import cache_for
from epinfer.engine.compile.jit import import_source
from epinfer.errors import InputError

OLDEST = (7, 0)
RESIDENT_BLOCKS = 4
"""On each multiprocessor. It holds a thread to 128 registers."""


_MEANINGS = {
    "cuda": cuda,
    "float64": np.float64,
    "int64": np.int64,
    "barrier": cuda.syncthreads,
    "product": libdevice.dmul_rn,
    "absolute": libdevice.fabs,
    "floor": libdevice.floor,
    "rint": libdevice.rint,
    "sqrt": libdevice.sqrt,
    "where": lambda condition, a, b: a if condition else b,
    "zeros_like": lambda x: 0.0,
    "marks": lambda test: test,
    "to_bits": lambda x: np.uint64(libdevice.double_as_longlong(x)),
    "from_bits": lambda bits: libdevice.longlong_as_double(np.int64(bits)),
    "narrow": np.float32,
    "widen": np.float64,
    "word": np.uint32,
    "signed64": lambda bits: np.float64(np.int32(bits)),
}
# The card's own approximations are good to two units in the last place, within the margins.
_SINGLE_MEANINGS = {
    "absolute": libdevice.fabsf,
    "floor": libdevice.floorf,
    "exp2": libdevice.exp2f,
    "log2": libdevice.fast_log2f,
    "inverse": lambda x: libdevice.fast_fdividef(1.0, x),
    "inverse_root": libdevice.rsqrtf,
    "to_bits": lambda x: np.uint32(libdevice.float_as_int(x)),
    "from_bits": lambda bits: libdevice.int_as_float(np.int32(bits)),
    "signed32": lambda bits: np.float32(np.int32(bits)),
    "lesser_word": lambda a, b: np.uint32(libdevice.umin(np.int32(a), np.int32(b))),
}


@cache
def dispatcher(source: str) -> Any:
    """Return a model's kernel, which compiles or loads from the cache at its first launch."""
    module = import_source(source)
    # Inlining is left to MLIR, which does it far sooner than the Python front end.
    device_function = cuda.jit(device=True, inline="never", annotations_as_signatures=False)
    entry = Port(module, device_function, _MEANINGS, _SINGLE_MEANINGS).copy(module.on_card)
    kernel = cuda.jit(launch_bounds=(THREADS, RESIDENT_BLOCKS))(entry)
    kernel._cache = cache_for(MLIRCache, entry, kernel.targetoptions, compiler=__version__)
    return kernel


class CudaDevice:
    """The first GPU that CUDA shows to this process."""

    threads = THREADS

    def __init__(self) -> None:
        context = cuda.current_context()
        self.name = str(context.device.name)
        self.memory = int(context.get_memory_info().total)
        if (capability := tuple(context.device.compute_capability)) < OLDEST:
            raise InputError(
                f"The GPU ({self.name}) has compute capability {capability[0]}.{capability[1]}, "
                f"and {OLDEST[0]}.{OLDEST[1]} is the least that will do. Use the device 'cpu'."
            )

    def kernel(self, source: str) -> Callable[..., None]:
        kernel = dispatcher(source)

        def launch(blocks: int, *arguments: Any) -> None:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*Grid size .* low occupancy")
                configured = kernel[blocks, THREADS]
            configured(*arguments)

        return launch

    def send(self, array: np.ndarray) -> Any:
        with self._allocating():
            return cuda.to_device(array)

    def empty(self, shape: tuple[int, ...]) -> Any:
        with self._allocating():
            return cuda.device_array(shape)

    def fetch(self, array: Any, into: np.ndarray | None = None) -> np.ndarray:
        return array.copy_to_host(into)

    @contextmanager
    def _allocating(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Its type depends on the version of cuda-core.
            if "OUT_OF_MEMORY" not in str(error):
                raise
            raise InputError(
                f"The GPU ({self.name}) is out of memory. Use fewer particles, or stop other "
                "programs that are using it."
            ) from error


@cache
def open_card() -> CudaDevice:
    if cuda.is_available() and len(cuda.gpus):
        return CudaDevice()
    cause = cuda.cuda_error() or "CUDA shows no device"
    if not nvvm.is_available():
        cause = "CUDA's compiler is missing; epinfer's extra 'gpu' brings it"
    raise InputError(
        "The device 'gpu' was asked for, and no NVIDIA GPU can be used here "
        f"({str(cause).strip().splitlines()[0].rstrip('.: ')}). Check that nvidia-smi lists "
        "one, or use the device 'cpu'."
    )
