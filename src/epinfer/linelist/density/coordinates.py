"""The parameters and the walks as functions of the sampler's coordinates.

Any such map leaves the posterior as it is. These are chosen to leave it nearly round.
"""

import math

import numpy as np

from epinfer.distributions import NUMPY, Continuous
from epinfer.distributions.continuous import LOG_ROOT_TWO_PI
from epinfer.distributions.maths import Maths, Value, softplus
from epinfer.linelist.data.bounds import Guess
from epinfer.linelist.density.arrays import Parameterisation, WalkGeometry
from epinfer.linelist.model import walks
from epinfer.linelist.model.priors import quartiles

Priors = tuple[tuple[str, Continuous], ...]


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
    xp: Maths, priors: Priors, damped: bool, u: Value, data: Parameterisation
) -> tuple[dict[str, Value], Value]:
    """Return values by name, with the walks at the knots, and their log prior density in `u`."""
    values, total, free = dict(data.fixed), 0.0, dict(priors)
    for j, (name, prior) in enumerate(priors):
        values[name], log_jacobian = _constrained(xp, prior, u[..., j], data.scales[j])
        total = total + log_jacobian
    for name, (knee, width, gain) in data.stretches.items():
        past = (values[name] - knee) / width
        rise = softplus(xp, past)
        values[name] = values[name] + gain * width * rise
        total = total + xp.log1p(gain * xp.exp(past - rise))
    if "mu_delta" in free and free["mu_delta"].support() == (None, None):
        # Without exposure windows, the data fix only the sum of the two typical delays.
        typical = xp.exp(xp.minimum(values["mu_inc"], 6.0))
        values["mu_delta"] = values["mu_delta"] - data.shear * typical
    rest, step = u[..., len(priors) :], data.knots.spacing
    size, moved = len(data.knots.real), {}
    if data.report_walk is not None and data.report_knots is not None:
        scale = walks.report_step_scale(xp, values, data.report_knots.spacing)
        values["report_walk"], moved["mu_rep"], own = _walk(
            xp, rest[..., -len(data.report_knots.real) :], scale, data.report_walk
        )
        total = total + own
    if data.walk is not None:
        scale = walks.step_scale(xp, damped, values, step)
        values["walk"], moved["log_R_init"], own = _walk(xp, rest[..., :size], scale, data.walk)
        total = total + own
    for name, shift in moved.items():  # The data fix a walk's mean better than its start.
        if name in free and free[name].support() == (None, None):
            values[name] = values[name] - shift
    if damped:
        total = total + _damped_less_normal(xp, values, scale, data)
    for name, prior in priors:
        total = total + prior.log_density(values[name], xp)
    return values, total


def _walk(xp: Maths, u: Value, scale: Value, geometry: WalkGeometry) -> tuple[Value, Value, Value]:
    """Return a walk with normal steps, its mean over the cases, and its log density in `u`."""
    sigma = xp.asarray(scale)[..., None]
    variance = 1 / (1 + sigma**2 * geometry.information)
    steps = variance * sigma * geometry.pull + xp.sqrt(variance) * u
    log_density = 0.5 * (xp.log(variance) - steps**2 - math.log(2 * math.pi)).sum(-1)
    return (
        (sigma * steps) @ geometry.to_knots,
        (sigma * steps * geometry.level).sum(-1),
        log_density,
    )


def _damped_less_normal(
    xp: Maths, values: dict[str, Value], scale: Value, data: Parameterisation
) -> Value:
    """Return what turns the log density of normal steps in log R into that of damped ones."""
    names = ("log_R_init", "sigma_rw", "mu_inc", "mu_delta")
    own, scale = {n: xp.asarray(values[n])[..., None] for n in names}, xp.asarray(scale)[..., None]
    log_r = own["log_R_init"] + values["walk"][..., :-1]
    steps, fall = xp.diff(values["walk"]) / scale, walks.damping(xp, own, data.knots.spacing, log_r)
    change = walks.shock_log_density(xp, steps + fall / scale) + 0.5 * steps**2 + LOG_ROOT_TWO_PI
    return (data.knots.real * change).sum(-1)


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
