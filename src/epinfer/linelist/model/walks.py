"""The steps of the random walks in log R and in the pace of reporting.

A walk is 0 at the first knot, and has a column for each knot. Formulas serve NumPy and JAX alike.
"""

import math
from collections.abc import Mapping

import numpy as np

from epinfer.distributions.maths import NUMPY, Maths, Value

WEEK = 7
_FALLS, _RISES = math.sqrt(5) * 2 / 3, math.sqrt(math.pi / 2)
"""The areas under the two sides of a damped walk's shocks, which are 1 high where they meet."""


def generation(xp: Maths, values: Mapping[str, Value]) -> Value:
    """Return a typical generation time, in days, which is kept above 1."""
    typical = xp.exp(xp.minimum(values["mu_inc"], 6.0)) + values["mu_delta"]
    return 1 + _ramp(xp, typical - 1)


def _ramp(xp: Maths, x: Value) -> Value:
    """Return the positive part of x, rounded off near 0."""
    return 0.5 * (x + xp.sqrt(x * x + 0.1))


def step_scale(xp: Maths, damped: bool, values: Mapping[str, Value], spacing: Value) -> Value:
    """Return the scale of a step in log R. A damped walk's `sigma_rw` is for a generation."""
    return values["sigma_rw"] * (xp.sqrt(spacing / generation(xp, values)) if damped else 1)


def report_step_scale(xp: Maths, values: Mapping[str, Value], spacing: Value) -> Value:
    """Return the sd of a step in the log of the reporting delay. `sigma_rep_rw` is for a week."""
    return values["sigma_rep_rw"] * xp.sqrt(spacing / WEEK)


def damping(xp: Maths, values: Mapping[str, Value], spacing: Value, log_r: Value) -> Value:
    """Return how far log R is expected to fall in a step, as a share of its excess over 0.

    The share grows with `sigma_rw`, so data that show a steady R turn the damping off too.
    """
    return -xp.expm1(-values["sigma_rw"] * spacing / generation(xp, values)) * _ramp(xp, log_r)


def shock_log_density(xp: Maths, shock: Value) -> Value:
    """Return the log density of a damped walk's shock: normal above 0, and t with 4 df below."""
    rise, fall = xp.maximum(shock, 0), xp.minimum(shock, 0)
    return -0.5 * rise**2 - 2.5 * xp.log1p(fall**2 / 5) - math.log(_FALLS + _RISES)


def normal_walk(rng: np.random.Generator, scale: np.ndarray, knots: int) -> np.ndarray:
    """Draw a walk with normal steps for each scale."""
    steps = scale[:, None] * rng.standard_normal((len(scale), knots - 1))
    return np.column_stack([np.zeros(len(scale)), steps.cumsum(axis=1)])


def continued(
    rng: np.random.Generator,
    values: Mapping[str, np.ndarray],
    walk: np.ndarray,
    steps: int,
    spacing: float,
) -> np.ndarray:
    """Draw some more steps of damped walks."""
    columns, scale, n = list(walk.T), step_scale(NUMPY, True, values, spacing), len(walk)
    for _ in range(steps):
        falls = rng.random(n) < _FALLS / (_FALLS + _RISES)
        fall, rise = math.sqrt(5 / 4) * np.abs(rng.standard_t(4, n)), np.abs(rng.normal(size=n))
        expected = columns[-1] - damping(NUMPY, values, spacing, values["log_R_init"] + columns[-1])
        columns.append(expected + scale * np.where(falls, -fall, rise))
    return np.column_stack(columns)
