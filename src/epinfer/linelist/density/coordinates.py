"""The parameters and the walk as functions of the sampler's coordinates.

Any such map leaves the posterior as it is. These are chosen to leave it nearly round.
"""

import math
from typing import Any

import numpy as np

from epinfer.distributions import NUMPY, Continuous
from epinfer.distributions.maths import Maths, Value, softplus
from epinfer.linelist.data.bounds import Guess
from epinfer.linelist.data.cases import Cases
from epinfer.linelist.density.arrays import Parameterisation, WalkGeometry
from epinfer.linelist.density.layout import pad, padded_size
from epinfer.linelist.model.rt import ramps

Priors = tuple[tuple[str, Continuous], ...]


def quartiles(prior: Any) -> np.ndarray:
    """Estimate a prior's three quartiles. Those of a fixed value are all that value."""
    if isinstance(prior, float):
        return np.full(3, prior)
    return np.quantile(prior.sample(np.random.default_rng(0), 512), [0.25, 0.5, 0.75])


def _constrained(xp: Maths, prior: Continuous, u: Value, scale: Value) -> tuple[Value, Value]:
    low, high = prior.support()
    if (low is None) == (high is None):
        return prior.constrain(u, xp)
    # Linear far from the bound and Gaussian-tailed near it. Under exp, a scale that the data
    # barely inform has a long tail on one side and a cliff on the other, where NUTS diverges.
    root = xp.sqrt(u * u + 4)
    bent = u - 0.05 * (u - root) ** 2
    gap = softplus(xp, bent)
    log_jacobian = bent - gap + xp.log(scale * (1 + 0.1 * (u - root) ** 2 / root))
    return (low + scale * gap if high is None else high - scale * gap), log_jacobian


def parameters(
    xp: Maths, priors: Priors, u: Value, data: Parameterisation
) -> tuple[dict[str, Value], Value]:
    """Return values by name, with `walk` at the knots, and their log prior density in `u`."""
    values, total, free = dict(data.fixed), 0.0, dict(priors)
    for j, (name, prior) in enumerate(priors):
        values[name], log_jacobian = _constrained(xp, prior, u[..., j], data.scales[j])
        total = total + log_jacobian
    if "mu_delta" in free and free["mu_delta"].support() == (None, None):
        # Without exposure windows, the data fix only the sum of the two typical delays.
        typical = xp.exp(xp.minimum(values["mu_inc"], 6.0))
        values["mu_delta"] = values["mu_delta"] - data.shear * typical
    if data.walk is not None:
        walk, sigma = data.walk, xp.asarray(values["sigma_rw"])[..., None]
        variance = 1 / (1 + sigma**2 * walk.information)
        steps = variance * sigma * walk.pull + xp.sqrt(variance) * u[..., len(priors) :]
        total = total + 0.5 * (xp.log(variance) - steps**2 - math.log(2 * math.pi)).sum(-1)
        values["walk"] = (sigma * steps) @ walk.to_knots
        if "log_R_init" in free and free["log_R_init"].support() == (None, None):
            values["log_R_init"] = values["log_R_init"] - (sigma * steps * walk.level).sum(-1)
    for name, prior in priors:
        total = total + prior.log_density(values[name], xp)
    return values, total


def walk_geometry(
    knots: np.ndarray, cases: Cases, guess: Guess, priors: dict[str, Any], origin: float
) -> WalkGeometry:
    """Whiten the walk under a normal approximation to the offspring counts.

    The steps are rotated so that the data inform them independently. Each is then non-centred
    where the data are weak and centred where they are strong, at any sigma_rw.
    """
    size = padded_size(len(knots), 16)
    counts = cases.counts(cases.links)
    design = np.column_stack([np.ones(len(cases)), ramps(knots, guess.onset)])
    low, middle, high = quartiles(priors["log_R_init"])
    precision = np.full(len(knots), 1 / (1.5 * quartiles(priors["sigma_rw"])[1]) ** 2)
    precision[0] = 1 / ((high - low) / 1.35 + 1e-3) ** 2
    centre = pad([middle], len(knots), 0.0)
    effects, dispersion = centre.copy(), 1.0
    for _ in range(8):
        mean = guess.seen * np.exp(design @ effects)
        weight = mean / (1 + dispersion * mean)
        information = design.T @ (weight[:, None] * design)
        score = design.T @ (weight * (design @ effects + np.minimum(counts / mean - 1, 30)))
        target = np.linalg.solve(information + np.diag(precision), score + precision * centre)
        effects += np.clip(target - effects, -1, 1)
        dispersion = np.clip(((counts - mean) ** 2 - mean).sum() / (mean**2).sum(), 0.1, 10)
    level = information[0, 1:] / (information[0, 0] + precision[0])
    strengths, axes = np.linalg.eigh(information[1:, 1:] - np.outer(level, information[0, 1:]))
    to_knots = np.zeros((size - 1, size))
    to_knots[: len(axes), 1 : len(knots)] = axes.cumsum(axis=0).T
    to_knots[:, len(knots) :] = to_knots[:, len(knots) - 1, None]
    pull = score[1:] - level * (score[0] + precision[0] * middle)
    return WalkGeometry(
        information=pad(np.maximum(strengths, 0), size - 1, 0.0),
        pull=pad(pull @ axes, size - 1, 0.0),
        level=pad(level @ axes, size - 1, 0.0),
        to_knots=to_knots,
        first=np.float64(knots[0] - origin),
        last=np.float64(knots[-1] - origin),
        lengths=pad(np.diff(knots), size - 1, 7.0),
    )


def starting_point(priors: Priors, data: Parameterisation, guess: Guess) -> np.ndarray:
    """Return coordinates for rough estimates from the list, or else for the prior's medians."""
    initial = {
        "mu_inc": math.log(guess.incubation),
        "sigma_inc": 0.5,
        "mu_delta": guess.serial - guess.incubation + data.shear * guess.incubation,
        "sigma_delta": 1 + 0.2 * guess.incubation,
    }
    start, grid = [], np.linspace(-4, 4, 161)
    for (name, prior), scale in zip(priors, data.scales, strict=True):
        wanted = initial.get(name, quartiles(prior)[1])
        if prior.support() == (None, None):
            start.append(wanted)
        else:
            values = _constrained(NUMPY, prior, grid, scale)[0]
            start.append(np.clip(grid[np.abs(values - wanted).argmin()], -2, 2))
    return np.array(start)
