"""The basic and effective reproduction numbers that a count model implies."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from epinfer.counts.next_generation import NextGeneration
from epinfer.engine.runner import chunks
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.nodes import Key, Node
from epinfer.model.lower.dynamics import Dynamics
from epinfer.model.lower.recalling import T_WITHIN
from epinfer.model.reproduction.infection import Unclear
from epinfer.model.reproduction.linear_step import STEPS_IN_ROW, LinearStep
from epinfer.model.reproduction.susceptible import AllSusceptible
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.series.problem import free_name

BASIC, EFFECTIVE = "R0_model", "Rt_model"
TOLERATED = 0.05
"""How far the user's own R0 may be from the model's, without a note."""
FEW = 1e-9
"""Stands for no infected, so that a rate such as I / (I + A) has a value."""
AT_ONCE, RECORDED_AT_ONCE = 2_000_000, 20_000_000
_NO_VALUE = (
    "it has no finite value above 0 at the start, as where the force is a power of the infected "
    "or rests on a random start, or where an infection never ends"
)
Inputs = dict[Key, np.ndarray]


class Reproduction:
    """Works out one problem's reproduction numbers, if its model has any."""

    def __init__(self, problem: Problem) -> None:
        self._problem, structure, self._states = problem, problem.model.structure, list[Key]()
        taken = {*structure.kinds, *structure.observe, *structure.dimensions.levels}
        self.basic_name, self.name = free_name(BASIC, taken), free_name(EFFECTIVE, taken)
        found = _analysed(problem.model.dynamics)
        self.unclear, dims = found if isinstance(found, str) else "", tuple[str, ...]()
        """Why the model has none, if it has none."""
        if not isinstance(found, str):
            self._step, self._matrix, self._start = found
            self._graph, dims = self._step.graph, self._matrix.dims
            given = "parameter", "clock", "count"
            self._states = [key for key in self._matrix.inputs if key[0] not in given]
        self.needs = [x for key in self._states for x in self._graph.elements(key)]
        """The elements of a particle that `effective` reads."""
        self.packer = structure.dimensions.packer(dict.fromkeys([self.basic_name, self.name], dims))

    def basic(self, batches: Iterable[np.ndarray]) -> np.ndarray:
        """Return R0 for batches of rows of parameters, or raise `Unclear`."""
        if self.unclear:
            raise Unclear(self.unclear)
        size = max(AT_ONCE // self._matrix.room, 1)
        found = np.concatenate([self._basic(x[k]) for x in batches for k in chunks(len(x), size)])
        if not found.max() > 1e-6:  # Or any is NaN.
            raise Unclear(_NO_VALUE)
        return found

    def effective(self, thetas: np.ndarray, paths: Mapping[Key, np.ndarray]) -> np.ndarray:
        """Return R along paths, whose values are shaped (path, row) and end at the last row.

        It is NaN where it has no value.
        """
        grid, (n, length) = self._problem.grid, next(iter(paths.values())).shape
        found = np.full((n, length, *self.packer.shape(self.name)), np.nan)
        if self.unclear:
            return found
        ticks, size = (
            grid.last_ticks[grid.data_rows[-length:]],
            max(AT_ONCE // self._matrix.room, 1),
        )
        states = [self._graph.input(*key) for key in self._states]
        for when in chunks(length, size):
            clock = self._clock(ticks[when])
            clock["clock", "t"] = clock["clock", T_WITHIN]
            for part in chunks(n, max(size // length, 1)):
                values = evaluate(states, {key: paths[key][part, when] for key in self.needs})
                inputs = dict(zip(self._states, values, strict=True))
                inputs |= self._parameters(thetas[part]) | clock
                found[part, when] = self._radius(inputs, found[part, when].shape[:2])
        return found

    def along(
        self, run: Callable[..., np.ndarray], thetas: np.ndarray, outputs: list[Key], **options: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Call a simulator's `run`, and return its outputs and the effective number along them."""
        keys = [*dict.fromkeys([*outputs, *self.needs])]
        values = run(thetas, keys, **options)
        found = self.effective(thetas, dict(zip(keys, np.moveaxis(values, -1, 0), strict=True)))
        return np.ascontiguousarray(values[..., : len(outputs)]), found

    def runs_at_once(self, rows: int) -> int:
        """Count the simulations of so many rows that may record `needs` together."""
        return max(RECORDED_AT_ONCE // max(rows * len(self.needs), 1), 1)

    def named(self, effective: np.ndarray) -> dict[str, np.ndarray]:
        """Return R under its name, or nothing if it never has a value."""
        return {} if np.isnan(effective).all() else {self.name: effective}

    def added(self, fields: dict[str, Any], effective: np.ndarray) -> dict[str, Any]:
        """Add R to the fields of `Paths`."""
        named = self.named(effective)
        dims = {name: own for name, own in self.packer.dims.items() if name in named}
        return fields | {"values": fields["values"] | named, "dims": fields["dims"] | dims}

    def _basic(self, thetas: np.ndarray) -> np.ndarray:
        grid, zero = self._problem.grid, self._graph.constant(0)
        inputs = self._parameters(thetas) | self._clock(grid.first_ticks[grid.steps > 0][:1])
        if not np.all(evaluate([self._start.known], inputs)[0]):
            raise Unclear("the start leaves people out, and it is not plain where they belong")
        cleared = dict.fromkeys(self._step.infection.infected, zero)
        starts = dict.fromkeys(self._states, zero) | self._start.states | cleared
        inputs |= self._computed(starts, inputs)
        inputs |= self._computed(self._step.walks, inputs)
        return self._radius(inputs, (len(thetas), 1))[:, 0]

    def _radius(self, inputs: Inputs, shape: tuple[int, ...]) -> np.ndarray:
        for key in self._matrix.inputs:
            if key[0] == "count":  # A path keeps no count of a single step.
                inputs[key] = np.full(self._graph.dimensions.shape(self._graph.dims(key)), np.nan)
            elif key in self._step.infection.infected:
                inputs[key] = np.where(inputs[key] == 0, FEW, inputs[key])
        return self._matrix.radius(inputs, shape)

    def _computed(self, nodes: dict[Key, Node], inputs: Inputs) -> Inputs:
        values = zip(nodes.items(), evaluate([*nodes.values()], inputs), strict=True)
        return {key: spread(node, x, self._graph.dims(key)) for (key, node), x in values}

    def _parameters(self, thetas: np.ndarray) -> Inputs:
        found, first, sizes = {}, 0, self._graph.dimensions
        for name, dims in self._problem.model.structure.arrays.items():
            own = thetas[:, first : (first := first + sizes.size(dims))]
            found["parameter", name] = own.reshape(len(own), 1, *sizes.shape(dims))
        return found

    def _clock(self, ticks: np.ndarray) -> Inputs:
        """Return the clock at some ticks. A covariate that ends too soon keeps its last value."""
        clock, names = self._problem.clock, self._problem.model.dynamics.clock
        table = np.where(np.isnan(clock[ticks]), clock[ticks - 1], clock[ticks])
        found: Inputs = {("clock", name): x for name, x in zip(names, table.T, strict=True)}
        return found | {STEPS_IN_ROW: np.asarray(np.median(self._problem.grid.steps))}


@lru_cache(maxsize=4)
def _analysed(dynamics: Dynamics) -> tuple[LinearStep, NextGeneration, AllSusceptible] | str:
    try:
        step = LinearStep(dynamics.structure)
        return step, NextGeneration(step), AllSusceptible(step)
    except Unclear as reason:
        return str(reason)


def with_basic(fit: Fit, problem: Problem) -> Fit:
    """Add R0 to a fit's draws, or to its diagnostics the reason why it has none."""
    numbers = Reproduction(problem)
    if (name := numbers.basic_name) in {*fit.posterior, *fit.diagnostics}:
        return fit
    fitted = {x: fit.scalars[x].ravel() for x in problem.parameters.prior.names}
    try:
        values = numbers.basic(problem.parameters.batches(fitted, int(np.prod(fit.shape))))
    except Unclear as reason:
        return replace(fit, diagnostics={**fit.diagnostics, name: f"not given: {reason}"})
    return replace(
        fit,
        posterior={**fit.posterior, name: values.reshape(*fit.shape, *values.shape[1:])},
        dims={**fit.dims, **{x: own for x, own in numbers.packer.dims.items() if x == name}},
        coords={**fit.coords, **numbers.packer.coords},
        warnings=(*fit.warnings, *_unlike_own(fit, name, values)),
    )


def _unlike_own(fit: Fit, name: str, values: np.ndarray) -> list[str]:
    """Return a note if the fit has an R0 of the user's, which is not the model's."""
    own = fit.posterior.get("R0")
    if own is None or own.shape[2:] != values.shape[1:]:
        return []
    with np.errstate(all="ignore"):
        gaps = np.ravel(np.median(values / own.reshape(values.shape), axis=0)) - 1
    if not TOLERATED < abs(gap := gaps[np.abs(gaps).argmax()]) < np.inf:
        return []
    return [
        f"{name} is {abs(gap):.0%} {'above' if gap > 0 else 'below'} R0. It comes from the "
        "next-generation matrix of the model as it is simulated, with the rates at t0."
    ]
