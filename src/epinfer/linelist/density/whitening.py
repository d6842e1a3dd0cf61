"""Coordinates for the walks and the delays, from rough estimates of what the list says of them.

A walk's steps are rotated so that the data inform them independently. Each is then non-centred
where the data are weak and centred where they are strong, at any size of step.
"""

from typing import Any

import numpy as np

from epinfer.distributions import Continuous
from epinfer.linelist.data.bounds import Guess
from epinfer.linelist.data.cases import Cases, bounded, middles
from epinfer.linelist.density.arrays import KnotGrid, Stretch, WalkGeometry
from epinfer.linelist.density.layout import pad, padded_size
from epinfer.linelist.model.knots import ramps, spacing
from epinfer.linelist.model.priors import quartiles


def _steps(knots: np.ndarray) -> int:
    """Return the padded number of steps."""
    return padded_size(len(knots), 16) - 1


def knot_grid(knots: np.ndarray, origin: float) -> KnotGrid:
    """Lay out the knots, with times relative to `origin`."""
    size, step = _steps(knots), spacing(knots)
    ends = np.float64(knots[0] - origin), np.float64(knots[-1] - origin)
    real = pad(np.ones(len(knots) - 1), size, 0.0)
    return KnotGrid(*ends, np.float64(step), pad(np.diff(knots), size, float(step)), real)


def _normal(prior: Any) -> tuple[float, float]:
    """Return a prior's median, and about its precision."""
    low, middle, high = quartiles(prior)
    return middle, 1 / ((high - low) / 1.35 + 1e-3) ** 2


def for_r(knots: np.ndarray, cases: Cases, guess: Guess, priors: dict[str, Any]) -> WalkGeometry:
    """Whiten the walk in log R by the offspring counts."""
    counts = cases.counts(cases.links)
    design = np.column_stack([np.ones(len(cases)), ramps(knots, guess.onset)])
    precision = np.full(len(knots), 1 / min(1.5 * quartiles(priors["sigma_rw"])[1], 0.5) ** 2)
    middle, precision[0] = _normal(priors["log_R_init"])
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
    return _rotated(knots, information, score, priors["log_R_init"])


def for_reports(knots: np.ndarray, cases: Cases, priors: dict[str, Any]) -> WalkGeometry:
    """Whiten the walk in the reporting delay by a regression of the delays' logs."""
    dated = bounded(cases.onset) & bounded(cases.report)
    onset, report = middles(cases.onset)[dated], middles(cases.report)[dated]
    during = np.mean([ramps(knots, onset + x * (report - onset)) for x in (0.2, 0.5, 0.8)], axis=0)
    design = np.column_stack([np.ones(len(onset)), during])
    logs = np.log(np.maximum(report - onset, 0.3))
    # A delay counts for little if it could not have been much longer by the cut-off.
    usual = np.exp(np.median(logs)) if len(logs) else 1.0
    room = 1 / (1 + (2 * usual / np.maximum(cases.cutoff - onset, 0.1)) ** 2)
    weight = room / (0.05 + (logs.var() if len(logs) > 4 else 0.5))
    information, score = design.T @ (weight[:, None] * design), design.T @ (weight * logs)
    return _rotated(knots, information, score, priors["mu_rep"])


def stretches(cases: Cases, priors: dict[str, Any]) -> dict[str, Stretch]:
    """Shorten the long upper tail that a cut-off gives the posterior of each delay's mu.

    A delay that is longer than the list could show fits about equally well at any length.
    """
    onset, narrow = middles(cases.onset), np.diff(cases.exposure)[:, 0] <= 7
    infection = np.where(narrow, middles(cases.exposure), np.nan)
    events = {"mu_inc": (infection, onset), "mu_rep": (onset, middles(cases.report))}
    return {
        name: _stretch(end - start, cases.cutoff - start)
        for name, (start, end) in events.items()
        if isinstance(prior := priors.get(name), Continuous)
        and prior.support() == (None, None)
        and not cases.complete
    }


def _stretch(delays: np.ndarray, room: np.ndarray) -> Stretch:
    logs, room = np.log(np.maximum(delays[np.isfinite(delays)], 0.3)), room[np.isfinite(delays)]
    if len(logs) < 3:
        return Stretch(*np.array([0.0, 1.0, 0.0]))
    cramped = np.mean(1 / (1 + (room / (2 * np.exp(logs.mean()))) ** 4))
    width = max(1 / np.sqrt(len(logs)), 0.1)
    return Stretch(*np.array([logs.mean() + 3 * width, width, 20 * cramped]))


def _rotated(
    knots: np.ndarray, information: np.ndarray, score: np.ndarray, start: Any
) -> WalkGeometry:
    """Rotate the steps, given the regression on a start, which has a prior, and on each step."""
    size, (middle, precision) = _steps(knots), _normal(start)
    level = information[0, 1:] / (information[0, 0] + precision)
    strengths, axes = np.linalg.eigh(information[1:, 1:] - np.outer(level, information[0, 1:]))
    to_knots = np.zeros((size, size + 1))
    to_knots[: len(axes), 1 : len(knots)] = axes.cumsum(axis=0).T
    to_knots[:, len(knots) :] = to_knots[:, len(knots) - 1, None]
    pull = score[1:] - level * (score[0] + precision * middle)
    by_step = np.maximum(strengths, 0), pull @ axes, level @ axes
    return WalkGeometry._make([*(pad(x, size, 0.0) for x in by_step), to_knots])
