"""`prior_sensitivity`: which results rest on which priors."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from epinfer import linelist
from epinfer.checks.shown import Shown
from epinfer.counts import restore
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.particle.weights import WORST_K, pareto_k
from epinfer.results import Fit, load
from epinfer.results.frozen import Frames

POWERS = {"weaker": 0.5, "stronger": 2.0}
"""For a normal prior, these double and halve the variance."""
SHIFT, WIDENING = 0.2, 1.2
_SHARES = (0.5, 0.025, 0.975, 0.16, 0.84)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity(Shown):
    """Made by `prior_sensitivity`."""

    warnings: tuple[str, ...]
    tables: Mapping[str, pd.DataFrame]

    def summary(self) -> pd.DataFrame:
        """A row for each `change` of priors and each `parameter`.

        `shift` is how far the median moves, in the fit's sds, and `width_ratio` how the spread
        changes. Both go by the central 68%, which a heavy tail does not upset.
        """
        return self.tables["summary"]

    @property
    def verdict(self) -> str:
        if names := ", ".join(self._table()["parameter"].unique()):
            return f"These results depend on the priors: {names}."
        return f"No median moves by {SHIFT} sd, and no spread changes by {WIDENING - 1:.0%}."

    def _paragraphs(self) -> list[str]:
        heading = f"Prior sensitivity: {self.summary()['change'].nunique()} changes"
        return [heading, self.verdict, *(f"Note: {text}" for text in self.warnings)]

    def _table(self) -> pd.DataFrame:
        table = self.summary()
        return table[table["sensitive"]].drop(columns="sensitive").round({"shift": 2})


def prior_sensitivity(
    fit: Fit | str | os.PathLike,
    priors: Mapping[str, Any] | None = None,
    *,
    seed: int | None = None,
    threads: int | None = None,
) -> Sensitivity:
    """How a fit's results move when its priors change.

    By default each prior in turn is made weaker and stronger, by raising its density to a power
    and reweighting the draws, which needs no refit.

    Args:
        priors: For a line list, other priors to refit under instead, each with a label: a
            preset's name, a file, or changes such as `{"wide": {"sigma_rw": "HalfNormal(1)"}}`.
    """
    fit = fit if isinstance(fit, Fit) else load(fit)
    draws, notes = _scalars(fit), list[str]()
    changed = {}
    if priors is None:
        for label, log_weights in _powered(_prior_of(fit), draws):
            changed[label] = _quantiles(draws, np.exp(log_weights - log_weights.max()))
            if np.ptp(log_weights) > 1e-9 and pareto_k(log_weights) > WORST_K:
                notes.append(f"Few draws carry '{label}', so its effect may be larger than shown.")
    else:
        for label, other in _refits(fit, priors, seed, threads):
            changed[label] = _quantiles(_scalars(other))
            notes += [f"The refit under '{label}' failed: {text}" for text in other.failures]
    base = _quantiles(draws)
    table = pd.concat([_moves(label, base, other) for label, other in changed.items()])
    return Sensitivity(warnings=tuple(notes), tables=Frames({"summary": table}))


def _scalars(fit: Fit) -> Columns:
    return {name: x.ravel() for name, x in fit.posterior.items() if x.ndim == 2}


def _prior_of(fit: Fit) -> Prior:
    match fit.model.get("kind"):
        case "counts":
            return restore(fit.model, fit.tables).parameters.prior
        case "linelist":
            model, cases = linelist.restore(fit)
            return model.prior_for(cases)
    raise InputError(
        "This fit does not hold a Model or a LineListModel, so its priors are unknown."
    )


def _refits(
    fit: Fit, priors: Mapping[str, Any], seed: int | None, threads: int | None
) -> Iterator[tuple[str, Fit]]:
    model, cases = linelist.restore(fit)
    if not isinstance(priors, Mapping) or not priors:
        raise InputError("Give each set of priors a label, as in {'wide': 'default'}.")
    models = {
        label: model.with_priors(given)
        if isinstance(given, Mapping)
        else replace(model, priors=given)
        for label, given in priors.items()
    }
    settings = {name: fit.settings[name] for name in ("chains", "warmup", "draws", "target_accept")}
    for label, other in models.items():
        yield label, linelist.fit(other, cases, seed=seed, threads=threads, **settings)


def _powered(prior: Prior, draws: Columns) -> Iterator[tuple[str, np.ndarray]]:
    for _, name, part in prior.each(draws):
        density = part.log_density(draws[name])
        for word, power in POWERS.items():
            yield f"{word} prior on {name}", (power - 1) * density


def _quantiles(draws: Columns, weights: np.ndarray | None = None) -> pd.DataFrame:
    found = {
        n: np.quantile(x, _SHARES, method="inverted_cdf", weights=weights) for n, x in draws.items()
    }
    table = pd.DataFrame(found, index=["median", "lower_95", "upper_95", "low", "high"]).T
    return table.assign(spread=(table["high"] - table["low"]) / 2).drop(columns=["low", "high"])


def _moves(label: str, base: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    base, other = base.align(other, join="inner", axis=0)
    shift, ratio = (
        (other["median"] - base["median"]) / base["spread"],
        other["spread"] / base["spread"],
    )
    sensitive = (shift.abs() > SHIFT) | (ratio > WIDENING) | (ratio < 1 / WIDENING)
    table = other.drop(columns="spread").assign(shift=shift, width_ratio=ratio, sensitive=sensitive)
    table.insert(0, "fit_median", base["median"])
    table.insert(0, "parameter", table.index)
    table.insert(0, "change", label)
    return table
