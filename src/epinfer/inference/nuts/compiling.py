"""Compiled JAX functions, kept in memory and on disk."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from epinfer.system.jax_setup import compile_cache, jax_device

_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 2,
}
"""These halve the time and the memory that compiling takes, and cost little in running."""


@contextmanager
def _own_settings() -> Iterator[None]:
    """Set JAX as this code needs it, in this thread alone, whatever the user has set."""
    with (
        jax.enable_x64(True),
        jax.numpy_rank_promotion("allow"),
        jax.numpy_dtype_promotion("standard"),
        jax.default_matmul_precision(None),
        jax.threefry_partitionable(True),
        jax.transfer_guard("allow"),
        jax.debug_nans(False),
        jax.debug_infs(False),
        jax.debug_key_reuse(False),
        jax.disable_jit(False),
        jax.no_tracing(False),
    ):
        yield


def on_cpu(arrays: Any) -> Any:
    """Place arrays where compiled code can take them without copying."""
    with _own_settings():
        return jax.device_put(arrays, jax_device("cpu"))


@lru_cache(maxsize=32)
def _compiled(function: Callable, static: Hashable, tree: Any, shapes: tuple) -> Callable:
    arguments = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(*shape) for shape in shapes])
    with compile_cache(), _own_settings():
        lowered = jax.jit(partial(function, static)).lower(*arguments)
        with suppress(jax.errors.JaxRuntimeError):  # XLA's options come and go between releases.
            return lowered.compile(_OPTIONS)
        return lowered.compile()


def compiled(function: Callable, static: Hashable, *arguments: Any) -> Callable:
    """Compile `function` with its first argument bound, for others shaped like these."""
    leaves, tree = jax.tree.flatten(arguments)
    code = _compiled(function, static, tree, tuple((x.shape, x.dtype) for x in leaves))

    def run(*arguments: Any) -> Any:
        with _own_settings():
            return jax.tree.map(np.asarray, code(*arguments))

    return run
