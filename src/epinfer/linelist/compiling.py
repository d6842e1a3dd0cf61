"""Compiled functions of a list's data, kept in memory and on disk."""

from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import jax
import numpy as np

from epinfer.jax_setup import compile_cache
from epinfer.linelist.problem import Structure

_OPTIONS: dict[str, Any] = {
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_use_fusion_emitters": False,
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": 2,
}
"""These halve the time and the memory that compiling takes, and cost little in running."""


@lru_cache(maxsize=32)
def _compiled(function: Callable, structure: Structure, tree: Any, shapes: tuple) -> Callable:
    arguments = jax.tree.unflatten(tree, [jax.ShapeDtypeStruct(*shape) for shape in shapes])
    with compile_cache(), jax.enable_x64(True):
        lowered = jax.jit(partial(function, structure)).lower(*arguments)
        with suppress(jax.errors.JaxRuntimeError):  # XLA's options come and go between releases.
            return lowered.compile(_OPTIONS)
        return lowered.compile()


def compiled(function: Callable, structure: Structure, *arguments: Any) -> Callable:
    """`function` with its structure bound, for arguments shaped like these."""
    leaves, tree = jax.tree.flatten(arguments)
    code = _compiled(function, structure, tree, tuple((x.shape, x.dtype) for x in leaves))

    def run(*arguments: Any) -> Any:
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, code(*arguments))

    return run
