"""`check_fit`: every check of a finished fit, made once and kept with it."""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pandas as pd

from epinfer.checks.family import Check, family_of
from epinfer.checks.findings import Findings, with_findings
from epinfer.checks.priors import prior_draws
from epinfer.errors import InputError
from epinfer.registry import FAMILIES
from epinfer.results import Fit, load
from epinfer.results.fit import interrupted

FEW_EFFECTIVE, HIGH_R_HAT = 400, 1.01
KEPT_DRAWS, KEPT_VALUES = 10_000, 500_000


def check_fit(
    fit: Fit | str | os.PathLike, *, threads: int | None = None, states: bool = True
) -> Fit:
    """Check whether a fit's model suits the data, and whether the data inform the answer.

    `fit` does this itself. It is for fits that a trained network or an earlier version made.

    Args:
        fit: A fit, or its folder.
        threads: Cores to use. Default: all.
        states: Whether to add the bands of hidden states, or a line list's short forecast.

    Returns:
        The fit with its verdict. One that has been checked keeps the verdict that it has.

    Example:
        >>> ei.check_fit(fit).verdict
        'passed'
    """
    fit = fit if isinstance(fit, Fit) else load(fit)
    if not fit.checked:
        fit = with_checks(fit, _checks(fit, threads))
    whole = fit.checked and not interrupted(fit.diagnostics, fit.failures)
    return _described(fit, threads, states) if whole else fit


def with_checks(fit: Fit, checks: Iterable[Check]) -> Fit:
    """Return a fit with the verdict of these checks, and of its computation."""
    if interrupted(fit.diagnostics, fit.failures):
        return fit
    began = time.monotonic()
    try:
        found = [_attempted(partial(_computation, fit)), *map(_attempted, checks)]
    except KeyboardInterrupt:  # The draws are finished, and must not be lost.
        return fit
    seconds = {**fit.seconds, "checks": time.monotonic() - began}
    return replace(with_findings(fit, found), seconds=seconds)


def _attempted(check: Check) -> Findings:
    """Make a check. No fault in it may cost the draws."""
    try:
        return check()
    except Exception as error:
        return _not_made(error)


def _not_made(error: Exception) -> Findings:
    return Findings(cautions=[f"A check of the fit could not be made. {_cause(error)}"])


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, InputError) else repr(error)


def _checks(fit: Fit, threads: int | None) -> Iterator[Check]:
    if fit.model.get("kind") in FAMILIES:
        try:
            yield from family_of(fit).checks(fit, prior_draws(fit), threads)
        except Exception as error:
            yield partial(_not_made, error)


def _computation(fit: Fit) -> Findings:
    """Say how well the method did, given that it did not fail."""
    found = fit.diagnostics
    if not fit.ok:
        return Findings()
    if "error_in_sds" in found:
        text = f"The network is within {found['error_in_sds']:.2f} sd of the exact posterior."
        return Findings(passed=[text])
    if fit.method == "npe":
        exact = " --method npe-is makes it exact, and" * (fit.model.get("kind") == "counts")
        text = f"A neural posterior is an approximation:{exact} sbc tests its calibration."
        return Findings(cautions=[text])
    if not fit.has_chains and "pareto_k" in found:
        text = f"{found['ess']:,.0f} effective draws, Pareto k {found['pareto_k']:.2f}"
        return Findings(passed=[f"The exact correction worked: {text}."])
    table = fit.summary()
    ess = found.get("ess") or table["ess_bulk"].min()  # A user's own fit may have neither.
    r_hat = found.get("r_hat") or table["r_hat"].max()
    if pd.isna(ess) or pd.isna(r_hat):
        return Findings(cautions=["There are too few draws to judge convergence."])
    text = f"{ess:,.0f} effective draws or more of each parameter, and R-hat at most {r_hat:.3f}"
    if ess >= FEW_EFFECTIVE and r_hat < HIGH_R_HAT:
        return Findings(passed=[f"The chains converged: {text}."])
    return Findings(cautions=[f"The run is short for a final answer: {text}."])


def _described(fit: Fit, threads: int | None, states: bool) -> Fit:
    """Add the prior's draws and the family's tables. Neither a fault nor Ctrl-C costs the fit."""
    began, described = time.monotonic(), fit
    with suppress(KeyboardInterrupt):
        try:
            described = _with_prior(fit)
            if fit.model.get("kind") in FAMILIES:
                described = family_of(fit).implied(described)
            if states and fit.model.get("kind") in FAMILIES:
                described = family_of(fit).describe(described, threads)
        except Exception as error:
            note = f"The fit keeps no hidden states. {_cause(error)}"
            described = replace(described, warnings=(*fit.warnings, note))
    if described is fit:
        return fit
    return replace(described, seconds={**fit.seconds, "states": time.monotonic() - began})


def _with_prior(fit: Fit) -> Fit:
    if "prior" in fit.tables or not (draws := prior_draws(fit)):
        return fit
    kept = min(KEPT_DRAWS, max(KEPT_VALUES // len(draws), KEPT_DRAWS // 10))
    scalars = {name: x[:kept] for name, x in draws.items() if x.ndim == 1}
    return replace(fit, tables={**fit.tables, "prior": pd.DataFrame(scalars)})
