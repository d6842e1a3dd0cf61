"""Simulations to train on: from a model, from a black box, or from stored arrays."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import scipy  # Loads scipy.stats on first use.

from epinfer.distributions import Prior
from epinfer.errors import InputError, suggest
from epinfer.inference.method import Context
from epinfer.inference.neural.designs import ArrayDesign, CountDesign, Design, as_numbers
from epinfer.inference.neural.simulator import Simulator, named_priors
from epinfer.inference.target import check_fitted
from epinfer.series import Problem
from epinfer.system.runtime import thread_count, whole_number

FEWEST, MOST = 100, 10_000_000
MOST_CELLS = 100_000_000
MOST_PARAMETERS = 50
BLACK_BOX_BUDGET, MODEL_BUDGET = 10_000, 200_000
BUDGET_CELLS, BUDGET_STEPS = 20_000_000, 400_000_000
"""A model's default budget shrinks to keep within these, for the sake of memory and time."""


@dataclass(frozen=True, eq=False)
class Batch:
    """Draws from the prior, in its unconstrained coordinates, each with a data set."""

    design: Design
    z: np.ndarray
    cells: np.ndarray
    failed: np.ndarray
    """Runs that gave no data. Real data did not fail, so a posterior conditions on success:
    whatever trains on a batch or checks against one must leave these out."""
    notes: tuple[str, ...] = ()
    compile_seconds: float = 0.0

    def succeeded(self) -> "Batch":
        """Return the runs that gave data, with a note on the rest."""
        if not self.failed.any():
            return self
        note = f"{self.describe(self.failed, 'failed')} They are left out."
        if (kept := ~self.failed).sum() < FEWEST:
            raise InputError(f"{note} Training needs at least {FEWEST} that succeed.")
        notes = (*self.notes, f"{note} The posterior assumes a run that succeeds.")
        return replace(
            self, z=self.z[kept], cells=self.cells[kept], failed=self.failed[kept], notes=notes
        )

    def describe(self, chosen: np.ndarray, happened: str) -> str:
        """Say how many runs something happened to, and where in the prior they lie."""
        ranges = []
        for name, values in self.design.prior.constrain(self.z).items():
            low, high = values[chosen].min(), values[chosen].max()
            ranges.append((np.mean((values >= low) & (values <= high)), name, low, high))
        region = " and ".join(
            f"{name} from {low:.4g} to {high:.4g}" for _, name, low, high in sorted(ranges)[:3]
        )
        return f"{chosen.sum():,} of {len(chosen):,} simulations {happened}, at {region}."


def simulate_model(
    problem: Problem, n: int | None, rng: np.random.Generator, context: Context
) -> Batch:
    """Simulate a model from its prior.

    A run fails where a filter would give it no weight: by `require`, or an impossible value.
    """
    from epinfer.engine.backends.devices import simulations_on

    design, filled = CountDesign(problem), ~np.isnan(problem.values)
    check_fitted(design.prior)
    if not filled.any():
        raise InputError(f"{problem.counts.table.name} has no values for the model to observe.")
    if n is None:
        affordable = min(BUDGET_CELLS // filled.size, BUDGET_STEPS // len(problem.clock))
        n = min(max(affordable, 2000), MODEL_BUDGET)
    check_size(n, design.prior, filled.size)
    context.progress("Compiling the model", None)
    began = time.monotonic()
    engine = simulations_on(context.device, problem, thread_count(context.threads))
    seconds = time.monotonic() - began
    context.progress(f"Simulating {n:,} data sets", None)
    z = design.prior.draw(n, rng)
    batches = problem.parameters.batches(design.prior.constrain(z), n)
    cells = np.concatenate([engine.cells(thetas, rng) for thetas in batches])
    failed = (filled & ~np.isfinite(cells)).any(axis=(1, 2))
    return Batch(design, z, cells, failed, compile_seconds=seconds)


def simulate_black_box(
    simulator: Simulator, n: int | None, rng: np.random.Generator, context: Context
) -> Batch:
    """Simulate a user's function from its prior."""
    prior, n = simulator.prior, BLACK_BOX_BUDGET if n is None else n
    check_size(n, prior, 1)
    z = prior.draw(n, rng)
    first = simulator.simulate(prior.constrain(z[:2]), rng, 1)
    check_size(n, prior, first[0].size)
    executor = None if isinstance(context.device, str) else context.device
    rest = simulator.simulate(
        prior.constrain(z[2:]), rng, context.threads, context.progress, executor
    )
    return _from_arrays(prior, z, np.concatenate([first, rest]))


def stored(pair: tuple[Any, Any], priors: Any, n: int | None, rng: np.random.Generator) -> Batch:
    """Check and shuffle simulations made elsewhere, which may have been saved in any order."""
    prior, cells = named_priors(priors), as_numbers(pair[1], "The simulated data")
    values = parameter_columns(pair[0], prior.names)
    count = len(values[prior.names[0]])
    if cells.shape[:1] != (count,):
        raise InputError(
            f"There are {count:,} rows of parameters, and data of shape {cells.shape}."
        )
    n = count if n is None else whole_number("simulations", n, most=count)
    check_size(n, prior, cells.size // max(count, 1))
    z = prior.unconstrain(values)
    for j, (name, part) in enumerate(prior.parts.items()):
        offsets = rng.random(count)
        z[:, j] = part.unconstrain(values[name], offsets)  # type: ignore[union-attr]
        outside = ~np.isfinite(z[:, j]) | _not_whole(part, values[name])
        if outside.any():
            row = int(outside.argmax())
            raise InputError(f"Row {row} has {name} = {values[name][row]:g}, outside {part}.")
    _check_drawn_from(prior, z, rng)
    order = rng.permutation(count)[:n]
    return _from_arrays(prior, z[order], cells[order])


def parameter_columns(given: Any, names: tuple[str, ...]) -> dict[str, np.ndarray]:
    """Return columns by name, from a table or mapping, or from an array with them in order."""
    if isinstance(given, Mapping | pd.DataFrame | pd.Series):
        for name in names:
            if name not in given:
                known = [str(key) for key in given.keys()]  # noqa: SIM118 - a Series iterates values
                raise InputError(f"The parameters lack '{name}'. {suggest(name, known)}")
        columns = [as_numbers(given[name], name).ravel() for name in names]
        if len({len(column) for column in columns} - {1}) > 1:
            raise InputError("The parameters must have as many values each.")
        return dict(zip(names, np.broadcast_arrays(*columns), strict=True))
    matrix = as_numbers(given, "The parameters")
    matrix = matrix.reshape(-1, 1) if matrix.ndim < 2 and len(names) == 1 else np.atleast_2d(matrix)
    if matrix.shape[1:] != (len(names),):
        raise InputError(f"The parameters need a column each for {', '.join(names)}.")
    return dict(zip(names, matrix.T, strict=True))


def check_size(n: int, prior: Prior, cells_each: int) -> None:
    """Refuse too few simulations, or too many for memory."""
    whole_number("simulations", n, FEWEST, MOST)
    if len(prior.names) > MOST_PARAMETERS:
        raise InputError(
            f"A network takes at most {MOST_PARAMETERS} parameters, counting each level, and this "
            f"has {len(prior.names):,}. Fix or share some, or use another method."
        )
    if not cells_each:
        raise InputError("The simulated data sets are empty.")
    if n * cells_each > MOST_CELLS:
        raise InputError(
            f"{n:,} simulations of {cells_each:,} cells pass the limit of {MOST_CELLS:,} cells. "
            f"Use at most {MOST_CELLS // cells_each:,} simulations."
        )


def _check_drawn_from(prior: Prior, z: np.ndarray, rng: np.random.Generator) -> None:
    """Refuse draws that do not follow the stated prior.

    A network learns the posterior under the draws' own distribution, whatever is stated.
    """
    fresh = prior.draw(50_000, rng)
    for j, (name, part) in enumerate(prior.parts.items()):
        gap = scipy.stats.ks_2samp(z[:, j], fresh[:, j], method="asymp").statistic
        if gap > 0.02 + 3 / np.sqrt(len(z)):  # Far beyond chance.
            raise InputError(
                f"The stored values of {name} were not drawn from {part}. Give the prior that "
                "they came from, and keep the rows of failed runs, with NaN as their data."
            )


def _not_whole(part: Any, values: np.ndarray) -> np.ndarray:
    return (values != np.floor(values)) & part.discrete


def _from_arrays(prior: Prior, z: np.ndarray, cells: np.ndarray) -> Batch:
    """Make a batch from plain arrays.

    A run fails if it holds an infinity, or nothing but NaN. Other NaNs are missing cells.
    """
    flat = cells.reshape(len(cells), -1)
    empty = np.isnan(flat)
    failed = empty.all(axis=1) | np.isinf(flat).any(axis=1)
    batch = Batch(ArrayDesign(prior, cells.shape[1:]), z, cells, failed)
    gappy = ~failed & (empty & ~empty[~failed].all(axis=0)).any(axis=1)
    if not gappy.any():
        return batch
    note = f"{batch.describe(gappy, 'held some NaN')} Those cells count as missing."
    return replace(batch, notes=(note,))
