"""A problem's log posterior over its parameters and its latent draws, with the gradient."""

import ctypes
import threading
from collections.abc import Callable
from copy import copy
from typing import Any, Self

import numpy as np
from numba import types

from epinfer.engine.compile.jit import compile_source
from epinfer.engine.compile.layout import filter_layout
from epinfer.engine.gradient.coordinates import Fitted, why_not_smooth
from epinfer.engine.gradient.latent import COUNTS
from epinfer.engine.gradient.reverse import ReversePass
from epinfer.engine.gradient.source import ARRAYS, HEADER, DensityWriter
from epinfer.engine.simd.intrinsics import POINTER
from epinfer.errors import InputError
from epinfer.model import Model, Parameters
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.lower.runge_kutta import MOST_ATTEMPTS
from epinfer.series import Problem

LONGEST_TAPE = 2**28
"""The most room on the tape for an ODE's solver. Memory that a run does not reach costs nothing."""
SIGNATURE = types.int64(types.uint64, POINTER, POINTER, POINTER, POINTER)
_lock = threading.Lock()


def why_no_gradient(model: Model) -> str | None:
    """Say why gradients cannot guide a fit, where the model's graph alone shows that."""
    parameters = Parameters(model.structure, None)
    if reason := _why_undefined(model, parameters):
        return reason
    if parameters.prior.names and ReversePass(model, parameters).jumps:
        return "a fitted value enters it through a comparison or rounding"
    return None


def _why_undefined(model: Model, parameters: Parameters) -> str | None:
    programs = filter_layout(model.dynamics).programs
    if any(x.op in COUNTS for x in ancestry(x for p in programs for x in p.values())):
        return "its states are random whole numbers"
    return why_not_smooth(parameters)


class Evaluator:
    """The compiled density with a workspace of its own, for one thread."""

    def __init__(self, compiled: Any, workspace: np.ndarray, size: int) -> None:
        self.address, self.data, self.size = compiled.address, workspace.ctypes.data, size
        """A C function, `int64 f(size, x, gradient, log_density, data)`, and its last argument."""
        kind = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
        self._call, self._workspace, self._kept = kind(self.address), workspace, compiled
        self._x, self._gradient, self._out = np.zeros(size), np.zeros(size), np.zeros(1)
        self._arguments = [x.ctypes.data for x in (self._x, self._gradient, self._out, workspace)]

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density and its gradient: -inf and zeros where the model cannot run."""
        self._x[:] = position
        failed = self._call(self.size, *self._arguments)
        return float(self._out[0]), np.zeros(self.size) if failed else self._gradient.copy()

    @property
    def log_likelihood(self) -> float:
        """Of the data, given the last position."""
        return float(self._workspace[HEADER.index("log_likelihood")])

    def batch(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log density and the log-likelihood at each row."""
        found = np.array([(self(x)[0], self.log_likelihood) for x in positions]).reshape(-1, 2)
        return found[:, 0], found[:, 1]


class Posterior:
    """A problem's posterior. Building it compiles or loads its code.

    A position starts with the `head` fitted scalars, in the order of the problem's prior, and in
    its unconstrained coordinates while `centring` is 1. The latent draws follow, tick by tick.
    """

    def __init__(self, problem: Problem) -> None:
        if reason := _why_undefined(problem.model, problem.parameters):
            raise InputError(f"This model has no gradient, as {reason}. Use --method pmcmc.")
        self.problem, self.passes = problem, ReversePass(problem.model, problem.parameters)
        self._written = DensityWriter(problem.model.dynamics, self.passes)
        with _lock:
            self._compiled = compile_source(self._written.source, SIGNATURE, reordering=True)
        self._parts = self.passes.coordinates.parts
        self.pooled = np.concatenate([part.pooled[part.fitted] for part in self._parts])
        """For each of the head, whether `centring` changes its coordinate."""
        self.head, self.centring = len(self.pooled), np.ones(len(self.pooled))
        self._number_latents()

    def with_problem(self, problem: Problem) -> Self:
        """Return the posterior of the same model with other data, which shares this one's code."""
        if problem.parameters is not self.problem.parameters:
            return type(self)(problem)
        other = copy(self)
        other.problem, other.centring = problem, self.centring.copy()
        other._number_latents()
        return other

    def evaluator(self) -> Evaluator:
        """Return a function of positions, under `centring` as it is now."""
        written, arrays = self._written, self._arrays()
        sizes = [len(x) for x in arrays.values()]
        starts = written.size + np.cumsum([0, *sizes])
        workspace = np.zeros(starts[-1] + (room := self._room()))
        table = self.problem.row_table()
        workspace[: len(HEADER) - 1] = self.size, self.head, *table.shape, room, *starts
        workspace[written.size : starts[-1]] = np.concatenate([*arrays.values()])
        inputs = self._inputs(np.zeros(self.head), self.centring)
        for key in inputs.keys() & written.offsets.keys():
            workspace[written.offsets[key] :][: inputs[key].size] = inputs[key].ravel()
        return Evaluator(self._compiled, workspace, self.size)

    def to_prior(self, heads: np.ndarray) -> np.ndarray:
        """Return the prior's own coordinates, for rows of heads."""
        return self._of_head(lambda part: part.z, heads, self.centring)

    def from_prior(self, z: np.ndarray) -> np.ndarray:
        """Undo `to_prior`."""
        location, scale = self.location_and_scale(z)
        return self.centring * location + (z - location) / scale ** (1 - self.centring)

    def location_and_scale(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those of each coordinate's prior at z, or 0 and 1 where it is not `pooled`."""
        centred = np.ones(self.head)
        location = self._of_head(lambda part: part.location, z, centred)
        return location, self._of_head(lambda part: part.scale, z, centred)

    def draws(self, positions: np.ndarray) -> dict[Node, np.ndarray]:
        """Return the latent value of each draw in the model's graph, as (row, tick, levels...).

        It is NaN at a tick where the draw is not made, or cannot matter.
        """
        found, shape = {}, self.passes.graph.dimensions.shape
        padded = np.pad(positions, [(0, 0), (0, self._widest)], constant_values=np.nan)
        for latent, first in zip(self.passes.latents, self._first_latent.T, strict=True):
            columns = first[:, None] + np.arange(np.prod(shape(latent.draw.dims), dtype=int))
            found[latent.draw] = padded[:, columns].reshape(
                len(padded), -1, *shape(latent.draw.dims)
            )
        return found

    def _number_latents(self) -> None:
        """Find where each draw's levels start in a position, at each tick. Others read zeros."""
        problem, latents = self.problem, self.passes.latents
        dynamics, ticks = problem.model.dynamics, np.arange(len(problem.clock))
        stepping = np.isin(ticks, [0, *problem.grid.last_ticks], invert=True)
        sizes = np.zeros((len(ticks), len(latents)), int)
        for j, (_, draw, program) in enumerate(latents):
            made = ticks == 0 if program == "start" else stepping
            if name := dynamics.walk_moves.get(draw):
                made = made & (problem.clock[:, dynamics.clock.index(name)] > 0)
            sizes[made, j] = self.passes.graph.dimensions.size(draw.dims)
        self.size = self.head + int(sizes.sum())
        firsts = self.head + sizes.cumsum().reshape(sizes.shape) - sizes
        self._first_latent = np.where(sizes > 0, firsts, self.size)
        self._widest = max(
            (self.passes.graph.dimensions.size(x.draw.dims) for x in latents), default=0
        )

    def _arrays(self) -> dict[str, np.ndarray]:
        offsets, problem = self._written.offsets, self.problem
        slots = [
            offsets[kind, part.position.payload[1]] + np.flatnonzero(part.fitted)
            for kind in ("position", "gradient")
            for part in self._parts
        ]
        blank = np.zeros(self.size + self._widest)
        arrays = problem.row_table(), problem.clock, problem.grid.steps, np.concatenate(slots)
        found = zip(ARRAYS, (*arrays, self._first_latent, blank, blank), strict=False)
        return {name: array.ravel() for name, array in found}

    def _room(self) -> int:
        taped, ticks = self._written.taped, len(self.problem.clock)
        plain = (ticks + 1) * (sum(map(taped, self.passes.forward)) + 1)
        return plain + min(MOST_ATTEMPTS * ticks * taped("solve"), LONGEST_TAPE)

    def _inputs(self, heads: np.ndarray, centring: np.ndarray) -> dict[Key, np.ndarray]:
        inputs, start = dict(self.passes.coordinates.given), 0
        for part in self._parts:
            own = slice(start, start := start + part.fitted.sum())
            for node, values in (part.position, heads), (part.centring, centring):
                whole = np.zeros((*values.shape[:-1], len(part.fitted)))
                whole[..., part.fitted] = values[..., own]
                shape = node.graph.dimensions.shape(node.dims)
                inputs[node.payload] = whole.reshape((*values.shape[:-1], *shape))
        return inputs

    def _of_head(
        self, choose: Callable[[Fitted], Node], heads: np.ndarray, centring: np.ndarray
    ) -> np.ndarray:
        nodes, found = [*map(choose, self._parts)], []
        values = evaluate(nodes, self._inputs(heads, centring))
        for part, node, value in zip(self._parts, nodes, values, strict=True):
            dims = part.position.dims
            shape = (*heads.shape[:-1], *node.graph.dimensions.shape(dims))
            whole = np.broadcast_to(spread(node, value, dims), shape)
            found.append(whole.reshape(*heads.shape[:-1], len(part.fitted))[..., part.fitted])
        return np.concatenate(found, axis=-1)
