"""Compiled kernels: one for each model and purpose, kept in memory and on disk."""

import math
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from llvmlite import binding
from numba import types

from epinfer.engine.compile.codegen import KernelWriter
from epinfer.engine.compile.jit import c_function, compile_source, inline
from epinfer.engine.compile.layout import CULPRIT_ROW, STATUS_ROW, WEIGHT_ROW, Layout
from epinfer.engine.random import samplers
from epinfer.engine.simd.intrinsics import POINTER, caller
from epinfer.engine.simd.lanes import LANES, Floats, padded
from epinfer.errors import ModelError
from epinfer.model.lower.dynamics import Dynamics
from epinfer.model.lower.status import DEAD
from epinfer.series import Problem

ADVANCE = types.int64(POINTER, types.int64, POINTER, POINTER, POINTER, types.int64, types.int64)

# Kernels reach the samplers by symbol and the drivers reach a kernel by address, so that each is
# compiled once and a new model pays only for its own expressions.
binomial, poisson, gamma, uniform, normal, fill = map(
    samplers.by_name, ("binomial", "poisson", "gamma", "uniform", "normal", "fill")
)
call_kernel = caller(ADVANCE)

_kernels: WeakKeyDictionary[Dynamics, dict[Any, "Kernel"]] = WeakKeyDictionary()
_lock = threading.Lock()


class Kernel(NamedTuple):
    """A compiled `advance`, as `codegen.KernelWriter` describes it."""

    address: int
    layout: Layout
    rows: int
    """The size of its workspace."""


def kernel_for(dynamics: Dynamics, lay_out: Callable[[Dynamics], Layout]) -> Kernel:
    with _lock:
        known = _kernels.setdefault(dynamics, {})
        if lay_out not in known:
            layout = lay_out(dynamics)
            written = KernelWriter(dynamics, layout)
            for name in written.samplers:
                sampler(name)
            address = compile_source(written.source, ADVANCE).address
            known[lay_out] = Kernel(address, layout, written.rows)
        return known[lay_out]


@cache
def sampler(name: str) -> Any:
    """Compile or load a sampler, and let kernels find it."""
    if name in samplers.HELPERS:
        sampler(samplers.HELPERS[name])
    compiled = c_function(getattr(samplers, name), samplers.SAMPLER, fastmath={"contract"})
    binding.add_symbol(f"epinfer_{name}", compiled.address)
    return compiled


@inline
def retire_padding(w: Floats, n: int) -> None:
    """Mark the lanes past the n wanted as dead: they still run, but must not fail a check."""
    for i in range(n, padded(n)):
        w[WEIGHT_ROW + i], w[STATUS_ROW + i] = -math.inf, DEAD


def failed_lane(workspace: np.ndarray) -> int:
    return int(np.argmax(workspace[STATUS_ROW:][:LANES] > 0))


def fault(problem: Problem, workspace: np.ndarray, tick: int, parameters: np.ndarray) -> ModelError:
    """Return the error of the first lane that failed a check, from the workspace that it left."""
    lane = failed_lane(workspace)
    status, culprit = workspace[STATUS_ROW + lane], workspace[CULPRIT_ROW + lane]
    return failed_check(problem, tick, status, culprit, parameters)


def failed_check(
    problem: Problem, tick: int, status: float, culprit: float, parameters: np.ndarray
) -> ModelError:
    check = problem.model.dynamics.checks.failed(int(status))
    timeline = problem.timeline
    when = f" {check.at} {timeline.describe(timeline.position_of_t(problem.clock[tick, 0]))}"
    described = problem.parameters.describe(parameters)
    hint = f"Parameters: {described}." if described else ""
    if problem.parameters.prior.names:
        hint += " If the priors should not allow this, narrow them."
    return check.error(culprit, when, hint)
