"""One replicate of a study: draw, simulate, refit, and measure the posterior against the truth."""

import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from epinfer.checks.studies.experiment import Experiment, Rng, rows
from epinfer.checks.studies.refitting import as_posterior
from epinfer.distributions.packing import Packer
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.inference.method import BareDraws
from epinfer.results import convergence

MOST_REJECTIONS = 2000
REJECTIONS_KEPT = 10
REPLICATES_KEPT, DRAWS_KEPT = 5, 1000
"""The first few recoveries keep draws, for figures."""
PRIOR_DRAWS = 4000
FEW_DRAWS = 20
RANKED_BITS = 42
_STREAM = 0x57D1
"""Keeps a study's random numbers apart from those of a network trained with the same seed."""


class Replicate(NamedTuple):
    """What one refit found, in JSON values. A saved study holds one on each line."""

    number: int
    quantities: dict[str, dict[str, float]]
    """Each quantity's truth and, unless the refit gave no draws, its measures."""
    error: str | None
    """Why the refit gave no draws."""
    failures: list[str]
    """The refit's failed diagnostics."""
    rejected: int
    """Simulations turned down before this one."""
    rejected_at: list[dict[str, float]]
    draws: dict[str, list[float]]


class PriorScale:
    """The scale on which a quantity's prior is standard normal, free of tails and units."""

    def __init__(self, draws: np.ndarray) -> None:
        self._draws = np.sort(draws[~np.isnan(draws)])
        self._variance = self._scores(self._draws).var() if len(self._draws) else 0

    def contraction(self, draws: np.ndarray) -> float:
        """Return the share of the prior's variance that a posterior has shed."""
        return 1 - self._scores(draws).var() / self._variance if self._variance > 1e-12 else np.nan

    def _scores(self, x: np.ndarray) -> np.ndarray:
        middle = (self._draws.searchsorted(x, "left") + self._draws.searchsorted(x, "right")) / 2
        return special.ndtri((middle + 0.5) / (len(self._draws) + 1))


@dataclass(frozen=True)
class Job:
    """Runs a replicate when called. The result depends only on the seed and its number."""

    experiment: Experiment
    seed: int
    truth: Mapping[str, float] | None = None
    """None for calibration."""
    draws: int = 100
    """The most draws to rank the truth among."""

    def __call__(self, number: int) -> Replicate:
        world, method, judge = (self._rng(number, part) for part in range(3))
        values, data, rejected = self._simulate(world)
        truth = _scalars(self.experiment.derive(values))
        start = Replicate(
            number=number,
            quantities={name: {"truth": float(x[0])} for name, x in truth.items()},
            error=None,
            failures=[],
            rejected=len(rejected),
            rejected_at=[_first(self.experiment.derive(x)) for x in rejected[:REJECTIONS_KEPT]],
            draws={},
        )
        try:
            result = self.experiment.fit(data, method)
        except Exception as error:  # A user's method may raise anything.
            return start._replace(error=_explained(error))
        posterior = as_posterior(result, values)
        start = start._replace(failures=list(posterior.failures))
        if fault := _unusable(posterior):
            return start._replace(error=fault)
        return self._measured(start, values, data, posterior, judge)

    def _rng(self, *key: int) -> Rng:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(_STREAM, *key)))

    def _simulate(self, rng: Rng) -> tuple[Columns, Any, list[Columns]]:
        rejected: list[Columns] = []
        while len(rejected) < MOST_REJECTIONS:
            values = self.experiment.draw_given(self.truth or {}, 1, rng)
            if (data := self.experiment.simulate(rows(values)[0], rng)) is not None:
                hidden = self.experiment.hidden(data).items()
                return values | {name: np.array([x]) for name, x in hidden}, data, rejected
            rejected.append(values)
        raise InputError(
            f"{MOST_REJECTIONS:,} simulations in a row were rejected, so there is nothing to fit. "
            f"Change the {'truth' if self.truth else 'priors'} or the design."
        )

    def _measured(
        self, start: Replicate, values: Columns, data: Any, posterior: BareDraws, rng: Rng
    ) -> Replicate:
        draws = _scalars(self.experiment.derive(posterior.values))
        sizes = self._effective_sizes(draws, posterior)
        measures = {}
        for name, x in draws.items():
            truth = start.quantities[name]["truth"]
            measures[name] = _summary(truth, x, self._prior.get(name), rng)
            if self.truth is None:
                measures[name] |= _ranked(truth, x[_thinned(len(x), sizes[name], rng)], rng)
        n = len(next(iter(draws.values())))
        if self.truth is not None:
            if start.number < REPLICATES_KEPT:
                kept = _thinned(n, DRAWS_KEPT, rng)
                start = start._replace(draws={name: x[kept].tolist() for name, x in draws.items()})
            return start._replace(quantities=measures)
        kept = _thinned(n, min(sizes.values()), rng)
        # The truth is scored in one batch with the draws, so that all are treated alike.
        both = {
            name: np.concatenate([x, posterior.values[name][kept]]) for name, x in values.items()
        }
        scores = np.asarray(self.experiment.score(both, data, rng), float)
        name = self.experiment.score_name + "_" * (self.experiment.score_name in measures)
        measures[name] = _ranked(scores[0], scores[1:], rng)
        return start._replace(quantities=measures)

    def _effective_sizes(self, draws: Columns, posterior: BareDraws) -> dict[str, int]:
        sizes = np.full(len(draws), float(self.draws))
        if self.truth is None and not self.experiment.independent_draws:
            stacked = np.stack(list(draws.values()), axis=1)
            figures = convergence(stacked.reshape(posterior.chains, -1, len(draws)))
            sizes = np.fmin(sizes, np.fmin(figures.ess_bulk, figures.ess_tail))
            sizes = np.fmin(sizes, max(_pool_size(_scalars(posterior.values)) / 4, FEW_DRAWS))
        return {name: max(int(size), 1) for name, size in zip(draws, sizes, strict=True)}

    @cached_property
    def _prior(self) -> dict[str, PriorScale]:
        drawn = _scalars(self.experiment.derive(self.experiment.draw(PRIOR_DRAWS, self._rng())))
        return {name: PriorScale(x) for name, x in drawn.items()}


def _scalars(values: Columns) -> Columns:
    """Split any array among some draws into its elements, which are named by position."""
    arrays = {name: np.asarray(x, float) for name, x in values.items() if np.ndim(x)}
    return Packer.by_position({name: x.shape[1:] for name, x in arrays.items()}).flatten(arrays)


def _first(values: Columns) -> dict[str, float]:
    return {name: float(x[0]) for name, x in _scalars(values).items()}


def _explained(error: Exception) -> str:
    if isinstance(error, InputError):
        return error.text
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({Path(place.filename).name}, line {place.lineno})"


def _unusable(posterior: BareDraws) -> str | None:
    for name, x in posterior.values.items():
        if not x.size:
            return "The method returned no draws."
        if not np.isfinite(x).all():
            return f"Some draws of {name} are NaN or infinite."
    return None


def _pool_size(values: Columns) -> float:
    """Estimate the size of the pool that draws were resampled from, by their repeats.

    Shuffled repeats leave no autocorrelation to find them by. Whole numbers repeat by right.
    """
    continuous = [x for x in values.values() if (x != np.floor(x)).any()]
    if not continuous:
        return np.inf
    copies = np.unique(sum(continuous), return_counts=True)[1]
    pairs, n = np.sum(copies * (copies - 1.0)), len(continuous[0])
    return n * (n - 1) / pairs if pairs else np.inf


def _thinned(n: int, size: int, rng: Rng) -> np.ndarray:
    """Choose up to `size` evenly spaced positions among n, from a random start."""
    size = min(size, n)
    return ((np.arange(size) + rng.random()) * n / size).astype(int).clip(max=n - 1)


def _ranked(truth: float, draws: np.ndarray, rng: Rng) -> dict[str, float]:
    """Rank the truth, with ties broken at random.

    Its `position` is spread over the rank's share of [0, 1], so under a right posterior it is
    exactly uniform for any number of draws. NaN counts as the lowest value.
    """
    # A value that saturates, as a probability does at 1, ties but for its last bits, and those
    # depend on the size of the batch that it was computed in.
    mantissa, exponent = np.frexp(np.append(draws, truth))
    both = np.ldexp(np.rint(mantissa * 2.0**RANKED_BITS), exponent - RANKED_BITS)
    both[np.isnan(both)] = -np.inf
    place = np.sum(both < both[-1]) + rng.random() * np.sum(both == both[-1])
    return {"rank": int(place), "draws": len(draws), "position": float(place / len(both))}


def _summary(
    truth: float, draws: np.ndarray, prior: PriorScale | None, rng: Rng
) -> dict[str, float]:
    with np.errstate(all="ignore"):
        ordered = np.sort(draws)  # Quantiles and searches are several times quicker in order.
        median, lower, upper = _quantiles(ordered, [0.5, 0.025, 0.975])
        figures = {
            "truth": truth,
            "mean": draws.mean(),
            "sd": draws.std(),
            "median": median,
            "lower_95": lower,
            "upper_95": upper,
            "share_below": _ranked(truth, draws, rng)["position"],
            "contraction": prior.contraction(ordered) if prior else np.nan,
        }
    return {name: float(value) for name, value in figures.items()}


def _quantiles(draws: np.ndarray, shares: list[float]) -> np.ndarray:
    """Take quantiles, by the nearest draw where an infinite one spoils interpolation."""
    smooth = np.quantile(draws, shares)
    return np.quantile(draws, shares, method="nearest") if np.isnan(smooth).any() else smooth
