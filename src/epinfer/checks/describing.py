"""The tables that a fit keeps for its readers and its report: its prior, and its family's own."""

import time
from contextlib import suppress
from dataclasses import replace

import pandas as pd

from epinfer.checks.family import family_of
from epinfer.checks.priors import prior_draws
from epinfer.errors import InputError
from epinfer.registry import FAMILIES
from epinfer.results import Fit

KEPT_DRAWS = 10_000


def describe_fit(fit: Fit, threads: int | None, states: bool) -> Fit:
    """Add whichever of the tables a fit lacks. Neither a fault nor Ctrl-C costs the draws."""
    began, described = time.monotonic(), fit
    with suppress(KeyboardInterrupt):
        try:
            described = _with_prior(fit)
            if states and fit.model.get("kind") in FAMILIES:
                described = family_of(fit).describe(described, threads)
        except Exception as error:
            cause = error if isinstance(error, InputError) else repr(error)
            note = f"The fit keeps no hidden states. {cause}"
            described = replace(described, warnings=(*fit.warnings, note))
    if described is fit:
        return fit
    return replace(described, seconds={**fit.seconds, "states": time.monotonic() - began})


def _with_prior(fit: Fit) -> Fit:
    if "prior" in fit.tables or not (draws := prior_draws(fit)):
        return fit
    scalars = {name: x[:KEPT_DRAWS] for name, x in draws.items() if x.ndim == 1}
    return replace(fit, tables={**fit.tables, "prior": pd.DataFrame(scalars)})
