"""Refusing a GPU whose answers differ from the CPU's.

Before a process trusts a model's kernel, it runs the first rows of the user's own problem on both,
with the same random streams. They must agree but for rounding.
"""

from collections.abc import Callable, Sequence

import numpy as np

from epinfer.engine.backends.gpu.batches import PART, FilterBatches, SimulationBatches
from epinfer.engine.backends.gpu.host import Host
from epinfer.engine.backends.gpu.machine import Machine
from epinfer.engine.backends.gpu.particle import CHECK
from epinfer.engine.filter.bootstrap import new_keys
from epinfer.engine.filter.loops import new_records
from epinfer.errors import InputError
from epinfer.series import Problem

ROWS = 5
"""Of data. More would let a chaotic model magnify the last digit."""
FILTERS, RUNS = 3, 300
SIZES = (200, PART + 77)
"""Particles in a filter of one part, and in one of two."""
TOLERANCE = 1e-6
TRIES = 3
"""Once in a long while, rounding tips a draw and the runs part. A fault spoils every try."""

_trusted: set[tuple[Machine, str]] = set()


class GpuError(InputError):
    """Raised when the GPU's answers are not the CPU's."""


def trusted(batches: FilterBatches | SimulationBatches) -> bool:
    return (batches.machine, batches.source) in _trusted


def check_filters(batches: FilterBatches, thetas: np.ndarray) -> None:
    """Compare short filters with the CPU's.

    If every filter ends early, little has been tested, and the next batch is checked too.
    """
    problem, thetas = batches.problem, _cycled(thetas, FILTERS)
    states = problem.model.structure.size(*problem.model.structure.initial)

    def results(machine: Machine, rng: np.random.Generator) -> list[np.ndarray]:
        short, found = FilterBatches(machine, problem, _rows(problem)), []
        for particles in SIZES:
            blank = new_records(FILTERS, short.rows, states)
            done = short.run(thetas, particles, new_keys(rng, FILTERS), 1.0, blank)
            found += [np.asarray(done.records), done.faults, done.totals]
        return found

    if np.isfinite(_agreed(batches.machine, "particle filter", results)[-1]).any():
        _trusted.add((batches.machine, batches.source))


def check_simulations(batches: SimulationBatches, thetas: np.ndarray) -> None:
    problem, thetas = batches.problem, _cycled(thetas, RUNS)

    def results(machine: Machine, rng: np.random.Generator) -> list[np.ndarray]:
        short = SimulationBatches(machine, problem, _rows(problem))
        values, faults = short.run(thetas, short.layout.carried, new_keys(rng, 1)[0])
        return [faults, np.where(faults[:, CHECK, None, None] > 0, 0.0, values)]

    if not _agreed(batches.machine, "simulation", results)[0].any(axis=1).all():
        _trusted.add((batches.machine, batches.source))


def prior_draws(problem: Problem, n: int) -> np.ndarray:
    """Draw parameters to check with, before the user's are known."""
    return problem.parameters.draw(n, np.random.default_rng(0))


def _agreed(
    machine: Machine,
    job: str,
    results: Callable[[Machine, np.random.Generator], Sequence[np.ndarray]],
) -> Sequence[np.ndarray]:
    for seed in range(TRIES):
        found, right = (results(m, np.random.default_rng(seed)) for m in (machine, Host()))
        ours, theirs = (np.concatenate([a.ravel() for a in side]) for side in (found, right))
        wrong = ~np.isclose(ours, theirs, TOLERANCE, TOLERANCE, equal_nan=True)
        if not wrong.any():
            return right
    first = int(wrong.argmax())
    raise GpuError(
        f"The GPU ({machine.name}) failed its self-check, so none of its results are given. In a "
        f"short {job} of this model with the same random numbers, {wrong.sum():,} of "
        f"{wrong.size:,} values differed from the CPU's (first {ours[first]:.10g} against "
        f"{theirs[first]:.10g}). Use the device 'cpu', and please report this with the model and "
        "the output of nvidia-smi."
    )


def _rows(problem: Problem) -> int:
    return int(problem.grid.data_rows[:ROWS][-1]) + 1


def _cycled(thetas: np.ndarray, n: int) -> np.ndarray:
    return thetas[np.arange(n) % len(thetas)]
