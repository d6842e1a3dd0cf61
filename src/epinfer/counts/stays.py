"""How far the Euler step lengthens the stays that `per_capita` rates end.

Nobody leaves in the step of their arrival, so a stay lasts dt / (1 - exp(-rate dt)), not 1 / rate.
A reproduction number written as a ratio of rates is then too low by as much.
"""

from functools import reduce
from operator import add

import numpy as np

from epinfer.distributions.maths import ForgivingMaths
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.series import Problem

TOLERATED = 0.02
DRAWS, TICKS, MOST_NAMED = 31, 200, 4


def lengthening(problem: Problem, thetas: np.ndarray) -> dict[str, float]:
    """Return the share by which each compartment's stay is too long, when that is most.

    It is the median over rows of parameters. Rates that read a state take it at its start.
    """
    dynamics, rng = problem.model.dynamics, np.random.default_rng(0)
    ticks = np.delete(np.arange(len(problem.clock)), problem.grid.last_ticks)
    ticks, thetas = (
        ticks[:: -(-len(ticks) // TICKS)],
        thetas[np.arange(DRAWS) * len(thetas) // DRAWS],
    )
    states = [key for key in dynamics.step | dynamics.roll | dynamics.start if len(key) > 1]
    starts = [dynamics.start.get(key, dynamics.graph.constant(0)) for key in states]
    first = problem.inputs_at(thetas[:, None], 0)
    inputs = problem.inputs_at(thetas[:, None], ticks)
    values = evaluate(starts, first, ForgivingMaths(rng, (DRAWS, 1)))
    for key, node, value in zip(states, starts, values, strict=True):
        inputs[key] = spread(node, value, dynamics.graph.dims(key))
    exits = {
        name: reduce(add, (each.amount for each in competing))
        for name in dynamics.structure.compartments
        if (competing := dynamics.transitions.get(("per_capita", name)))
    }
    shape, found = (DRAWS, len(ticks)), {}
    rates = evaluate(list(exits.values()), inputs, ForgivingMaths(rng, shape))
    for name, rate in zip(exits, rates, strict=True):
        rate = np.max(rate, axis=tuple(range(-len(exits[name].dims), 0)))  # Of the worst level.
        per_step = np.broadcast_to(np.nan_to_num(rate * inputs["clock", "dt"]), shape)
        most = max(np.median(per_step, axis=0).max(), 1e-9)
        found[name] = float(most / -np.expm1(-most) - 1)
    return found


def stay_notes(problem: Problem, thetas: np.ndarray) -> list[str]:
    """Return a note for a result, if any stay is more than `TOLERATED` too long."""
    if problem.model.structure.ode:
        return []
    found = sorted(lengthening(problem, thetas).items(), key=lambda item: -item[1])
    if not (parts := [f"{x:.0%} in {name}" for name, x in found if x > TOLERATED]):
        return []
    more = f", and less in {len(parts) - MOST_NAMED} more" * (len(parts) > MOST_NAMED)
    return [
        f"With dt = {problem.model.structure.dt:.4g}, the mean stay is longer than 1 / rate by "
        f"{', '.join(parts[:MOST_NAMED])}{more}. A duration or an R worked out from those rates "
        "is too low by as much. To make a stay exact, give its flow a mean in place of per_capita."
    ]
