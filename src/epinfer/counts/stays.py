"""How far the Euler step lengthens the stays that `per_capita` rates end.

Nobody leaves in the step of their arrival, so a stay lasts dt / (1 - exp(-rate dt)), not 1 / rate.
A reproduction number written as a ratio of rates is then too low by as much.
"""

import numpy as np

from epinfer.distributions.maths import ForgivingMaths
from epinfer.model.graph.nodes import Key, evaluate
from epinfer.series import Problem

TOLERATED = 0.02
DRAWS, TICKS, MOST_NAMED = 31, 200, 4


def lengthening(problem: Problem, thetas: np.ndarray) -> dict[str, float]:
    """The share by which each compartment's stay is too long, in the median over rows of
    parameters, at the time when that is most. Rates that read a state take it at its start."""
    dynamics, ticks = problem.model.dynamics, np.delete(problem.clock, problem.grid.last_ticks, 0)
    thetas, ticks = _spread(thetas, DRAWS), ticks[:: -(-len(ticks) // TICKS)]
    inputs: dict[Key, np.ndarray] = {
        ("parameter", name): column[:, None]
        for name, column in zip(problem.parameters.names, thetas.T, strict=True)
    }
    rng, states = np.random.default_rng(0), [("state", name) for name in dynamics.structure.initial]
    first = {("clock", name): x for name, x in zip(dynamics.clock, ticks[0], strict=True)}
    starts = [dynamics.start[key] for key in states]
    at_start = evaluate(starts, inputs | first, ForgivingMaths(rng, (DRAWS, 1)))
    inputs |= dict(zip(states, at_start, strict=True))
    inputs |= {("clock", name): x for name, x in zip(dynamics.clock, ticks.T, strict=True)}
    shape, found = (DRAWS, len(ticks)), {}
    rates = evaluate(list(dynamics.exit_rates.values()), inputs, ForgivingMaths(rng, shape))
    for name, rate in zip(dynamics.exit_rates, rates, strict=True):
        per_step = np.broadcast_to(np.nan_to_num(rate * inputs["clock", "dt"]), shape)
        most = max(np.median(per_step, axis=0).max(), 1e-9)
        found[name] = float(most / -np.expm1(-most) - 1)
    return found


def stay_notes(problem: Problem, thetas: np.ndarray) -> list[str]:
    """A note for a result, if any stay is more than `TOLERATED` too long."""
    found = sorted(lengthening(problem, thetas).items(), key=lambda item: -item[1])
    if not (parts := [f"{x:.0%} in {name}" for name, x in found if x > TOLERATED]):
        return []
    more = f", and less in {len(parts) - MOST_NAMED} more" * (len(parts) > MOST_NAMED)
    return [
        f"With dt = {problem.model.structure.dt:.4g}, the mean stay is longer than 1 / rate by "
        f"{', '.join(parts[:MOST_NAMED])}{more}. A duration or an R worked out from those rates "
        "is too low by as much. To make a stay exact, give its flow a mean in place of per_capita."
    ]


def _spread(rows: np.ndarray, n: int) -> np.ndarray:
    return rows[np.arange(n) * len(rows) // n]
