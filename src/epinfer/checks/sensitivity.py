"""`prior_sensitivity`: which results rest on which priors."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from epinfer import linelist
from epinfer.checks.family import family_of
from epinfer.checks.shown import Shown
from epinfer.distributions import Distribution, Prior
from epinfer.distributions.packing import by_parameter, in_brief
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.inference.weights import WORST_K, effective_size, pareto_k
from epinfer.results import Fit, load
from epinfer.results.frozen import Frames

POWERS = {"weaker": 0.5, "stronger": 2.0}
"""For a normal prior, these double and halve the variance."""
SHIFT, WIDENING = 0.2, 1.2
FEW_CARRY = 0.25
PRESSING = 0.03
"""Of a normal posterior, this share is within a quarter of an sd of a bound that cuts off 5%."""
_SHARES = (0.5, 0.025, 0.975, 0.16, 0.84)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Sensitivity(Shown):
    """How a fit's results move with its priors, as `prior_sensitivity` finds."""

    warnings: tuple[str, ...]
    tables: Mapping[str, pd.DataFrame]

    def summary(self) -> pd.DataFrame:
        """Tabulate each `change` of priors and each `parameter`.

        Returns:
            A table with the `shift` of the median, in the fit's sds, and the `width_ratio`. Both
            go by the central 68%, which a heavy tail does not upset.

        Example:
            >>> ei.prior_sensitivity(fit).summary()["change"][0]
            'weaker prior on beta'
        """
        return self.tables["summary"]

    @property
    def verdict(self) -> str:
        if names := ", ".join(in_brief(self._table()["parameter"].unique())):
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
    """Measure how a fit's results move when its priors change.

    By default each prior in turn is made weaker and stronger, by raising its density to a power
    and reweighting the draws, which needs no refit. Where draws press on a prior's bound, they
    are mirrored in it, as a guess at what it cuts off.

    Args:
        fit: A fit, or its folder.
        priors: For a line list, other priors to refit under instead, each with a label: a
            preset's name, a file, or changes such as `{"wide": {"sigma_rw": "HalfNormal(1)"}}`.
        seed: Makes the refits repeatable.
        threads: Cores for the refits. Default: all.

    Returns:
        The move of each quantity under each change, and which moves matter.

    Example:
        >>> bool(ei.prior_sensitivity(fit).summary()["sensitive"].any())
        False
    """
    fit = fit if isinstance(fit, Fit) else load(fit)
    draws, notes = _scalars(fit), list[str]()
    changed = {}
    if priors is None:
        prior = family_of(fit).prior_of(fit)[0]
        every = {name: x.ravel() for name, x in fit.scalars.items()} | _withheld(fit)
        weighted = _quantiles_of(draws)
        for label, log_weights in _powered(prior, every):
            changed[label] = weighted(np.exp(log_weights - log_weights.max()))
            if np.ptp(log_weights) > 1e-9 and pareto_k(log_weights) > WORST_K:
                notes.append(f"Few draws carry '{label}', so its effect may be larger than shown.")
        for name, bound, near in pressed_bounds(prior, every):
            mirrored = {
                k: np.append(x, 2 * bound[near] - x[near] if k == name else x[near])
                for k, x in draws.items()
            }
            changed[f"no bound at {np.median(bound):.4g} on {name}"] = _quantiles(mirrored)
    else:
        for label, other in _refits(fit, priors, seed, threads):
            changed[label] = _quantiles(_scalars(other))
            notes += [f"The refit under '{label}' failed: {text}" for text in other.failures]
    base = _quantiles(draws)
    table = pd.concat([_moves(label, base, other) for label, other in changed.items()])
    return Sensitivity(warnings=tuple(notes), tables=Frames({"summary": table}))


def _scalars(fit: Fit) -> Columns:
    return {name: fit.scalars[name].ravel() for name in fit.undated}


def _withheld(fit: Fit) -> Columns:
    """Return the parameters that a line list's fit withholds, whose priors still act on it."""
    from epinfer.linelist.results.stored import withheld_of  # Slow to import.
    from epinfer.linelist.results.withholding import unpacked

    names = withheld_of(fit)
    return {name: x.ravel() for name, x in unpacked(fit.posterior, names).items() if name in names}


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
    """Power a parameter's prior at all its levels; or one at a time, if few draws carry that."""
    parts = {name: part for _, name, part in prior.each(draws)}
    normalisers: dict[tuple, np.ndarray] = {}

    def log_weights(name: str, power: float) -> np.ndarray:
        density = (part := parts[name]).log_density(draws[name])
        key = type(part), power, *((k, np.array(x).tobytes()) for k, x in part.arguments.items())
        if part is not prior.parts[name] and key not in normalisers:  # Pooled levels share theirs.
            normalisers[key] = _log_normaliser(part, power, len(density))
        return (power - 1) * density - normalisers.get(key, 0.0)

    for whole, names in by_parameter(parts).items():
        for word, power in POWERS.items():
            each = {name: log_weights(name, power) for name in names}
            joint = np.sum([*each.values()], axis=0)
            if effective_size(np.exp(joint - joint.max())) > FEW_CARRY * len(joint):
                each = {whole: joint}
            elif len(names) > 1:  # One pooled level's prior is nobody's choice: its parents' are.
                each = {name: x for name, x in each.items() if parts[name] is prior.parts[name]}
            yield from ((f"{word} prior on {name}", x) for name, x in each.items())


def _log_normaliser(part: Distribution, power: float, n: int) -> np.ndarray:
    """Integrate a powered density, in logs, for each of the n sets of its arguments.

    The nodes spread out as a sinh, in unconstrained coordinates, around where each one lies.
    """
    rng = np.random.default_rng(0)
    low, middle, high = np.quantile(
        [part.sample_unconstrained(rng, n) for _ in range(40)], [0.2, 0.5, 0.8], axis=0
    )
    scale, total = (high - low) / 2, np.full(n, -np.inf)
    nodes, step = np.linspace(-5, 5, 201, retstep=True)
    with np.errstate(all="ignore"):
        for node in nodes:
            value, log_jacobian = part.constrain(middle + scale * np.sinh(node))
            term = power * part.log_density(value) + log_jacobian + np.log(np.cosh(node))
            total = np.logaddexp(total, np.where(np.isnan(term), -np.inf, term))
    return total + np.log(scale * step)


def pressed_bounds(prior: Prior, draws: Columns) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each bound that the draws press on: its parameter, its values, and who is near it."""
    for _, name, part in prior.each(draws):
        x = draws[name]
        for key, value in part.arguments.items():
            if key in ("low", "high", "lower", "upper"):
                bound = np.broadcast_to(value, x.shape)
                distances = np.abs(x - bound) / (np.std(x - bound) or np.nan)
                if (distances < 0.25).mean() > PRESSING:
                    yield name, bound, distances < 1


def _quantiles(draws: Columns) -> pd.DataFrame:
    return _quantiles_of(draws)(np.ones(len(next(iter(draws.values())))))


def _quantiles_of(draws: Columns) -> Callable[[np.ndarray], pd.DataFrame]:
    """Return the quantiles as a function of the weights, so that the draws are sorted once."""
    values = np.array([*draws.values()], float)
    order = values.argsort(axis=1)
    values = np.where(np.isnan(values).any(axis=1, keepdims=True), np.nan, np.sort(values))

    def weighted(weights: np.ndarray) -> pd.DataFrame:
        below = weights[order].cumsum(axis=1)
        places = [row.searchsorted(np.multiply(_SHARES, row[-1])) for row in below]
        median, lower, upper, low, high = np.take_along_axis(values, np.array(places), 1).T
        found = {"median": median, "lower_95": lower, "upper_95": upper}
        return pd.DataFrame(found | {"spread": (high - low) / 2}, list(draws))

    return weighted


def _moves(label: str, base: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    base, other = base.align(other, join="inner", axis=0)
    shift = (other["median"] - base["median"]) / base["spread"]
    ratio = other["spread"] / base["spread"]
    sensitive = (shift.abs() > SHIFT) | (ratio > WIDENING) | (ratio < 1 / WIDENING)
    table = other.drop(columns="spread").assign(shift=shift, width_ratio=ratio, sensitive=sensitive)
    table.insert(0, "fit_median", base["median"])
    table.insert(0, "parameter", table.index)
    table.insert(0, "change", label)
    return table
