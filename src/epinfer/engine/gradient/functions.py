"""The functions of one number that a gradient's source calls, beyond those of Python's `math`."""

from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import get_cython_function_address
from scipy.special import cython_special

from epinfer.engine.compile.jit import inline
from epinfer.engine.simd.intrinsics import viewer, where

offset = viewer(types.float64)
"""Moves a pointer on by so many floats."""


def _from_scipy(name: str, arguments: int) -> Any:
    """Declare SciPy's function of real numbers, which takes a flag of Cython's after them."""
    exported = cython_special.__pyx_capi__
    named = (x for x in exported if x.removeprefix("__pyx_fuse_").lstrip("012") == name)
    real = next(x for x in named if '"double (double' in repr(exported[x]))
    binding.add_symbol(
        f"epinfer_{name}", get_cython_function_address(cython_special.__name__, real)
    )
    signature = types.float64(*[types.float64] * arguments, types.int32)
    return types.ExternalFunction(f"epinfer_{name}", signature)


_psi, _log_ndtr = _from_scipy("psi", 1), _from_scipy("log_ndtr", 1)
_gammaincc = _from_scipy("gammaincc", 2)


@inline
def digamma(x: float) -> float:
    return _psi(x, 0)


@inline
def log_ndtr(x: float) -> float:
    return _log_ndtr(x, 0)


@inline
def gammaincc(shape: float, x: float) -> float:
    return _gammaincc(shape, x, 0)


@inline
def chain(a: float, b: float) -> float:
    """Return a times b, or 0 where that is NaN."""
    product = a * b
    return where(product == product, product, 0.0)
