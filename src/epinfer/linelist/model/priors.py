"""The line-list model's default priors and presets, and the reading of a user's changes to them."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from epinfer.distributions import Beta, Continuous, Gamma, HalfNormal, LogNormal, Normal
from epinfer.errors import InputError, suggest
from epinfer.linelist.model.rt import RtProcess
from epinfer.model import parse_distribution

DEFAULT_PRIORS: dict[str, Any] = {
    "mu_inc": Normal(math.log(7), 1.25),
    "sigma_inc": Gamma(shape=4, scale=0.11),
    "skew_inc": Normal(-0.3, 0.25),
    "mu_delta": Normal(0, 5),
    "sigma_delta": HalfNormal(5),
    "skew_delta": Normal(0, 0.4),
    "log_R_init": Normal(math.log(1.5), 1),
    "sigma_rw": HalfNormal(0.2),
    "phi_inv_sqrt": HalfNormal(2),
    "mu_rep": Normal(math.log(3), 1.25),
    "sigma_rep": Gamma(shape=6, scale=0.125),
    "skew_rep": Normal(-0.3, 0.25),
    "sigma_rep_rw": HalfNormal(0.5),
    "q": Beta(1, 1),
}
SWITCHED_OFF = dict.fromkeys(("skew_inc", "skew_delta", "skew_rep", "sigma_rep_rw"), 0.0)
"""Each of these, when fixed at 0, leaves its part out of the model."""
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "andes": {
        "mu_inc": Normal(3, 0.5),
        "sigma_inc": HalfNormal(0.5),
        "sigma_delta": HalfNormal(1),
        "phi_inv_sqrt": HalfNormal(1),
        "sigma_rep": HalfNormal(1),
        **SWITCHED_OFF,
    },
    "short": {
        "mu_inc": Normal(1.6, 0.2),
        "sigma_inc": LogNormal(math.log(0.45), 0.2),
        "mu_delta": Normal(0.5, 1),
        "sigma_delta": LogNormal(math.log(2.5), 0.2),
    },
}
POSITIVE = ("sigma_inc", "sigma_delta", "sigma_rw", "phi_inv_sqrt", "sigma_rep", "q")


def preset_of(given: Any) -> str:
    """Name the preset that some priors start from."""
    preset = str(given.get("preset", "default") if isinstance(given, Mapping) else given)
    if preset not in PRESETS:
        raise InputError(f"There is no preset '{preset}'. {suggest(preset, PRESETS)}")
    return preset


def usual_parts(given: Any) -> tuple[str, str]:
    """Name the incubation family and the process for R that go with some priors' preset."""
    return ("lognormal", "walk") if preset_of(given) == "andes" else ("flexible", "damped")


def all_priors(given: Any, rt: RtProcess) -> dict[str, Any]:
    """Return every parameter's prior or fixed value, from a preset's name or a mapping."""
    priors = {**DEFAULT_PRIORS, **rt.priors, **PRESETS[preset_of(given)]}
    priors |= {"sigma_rw": Gamma(shape=4, scale=0.2)} if rt.damped else {}
    for name, prior in given.items() if isinstance(given, Mapping) else ():
        if name in priors:
            priors[name] = _checked(name, distribution(prior, name))
        elif name != "preset":
            raise InputError(f"The model has no parameter '{name}'. {suggest(name, priors)}")
    return priors


def distribution(given: Any, name: str) -> Any:
    """Read a distribution or a number from its text. Anything else is returned as it is."""
    if isinstance(given, str):
        try:
            return parse_distribution(given, name)
        except InputError as error:
            try:  # A number may be written as any constant, such as log(1.4).
                return float(parse_distribution(f"Normal({given}, 1)").arguments["mean"])
            except InputError:
                raise error from None
    return float(given) if isinstance(given, Real) and not isinstance(given, bool) else given


def _checked(name: str, prior: Any) -> Any:
    low: float | None
    high: float | None
    if isinstance(prior, float) and math.isfinite(prior):
        low, high = prior, prior
        if prior == 0 and name in POSITIVE:
            raise InputError(f"{name} must be above 0. A small value such as 0.001 comes close.")
    elif isinstance(prior, Continuous):
        low, high = prior.support()
    else:
        raise InputError(f"{name} needs a number or a continuous prior, not {prior!r}.")
    if name in (*POSITIVE, "sigma_rep_rw") and (low is None or low < 0):
        raise InputError(
            f"{name} cannot be negative, which {prior!r} allows. A prior takes lower=0."
        )
    if name == "q" and (high is None or high > 1):
        raise InputError(f"q is a share, so it cannot pass 1, which {prior!r} allows.")
    return prior


def quartiles(prior: Any) -> np.ndarray:
    """Estimate a prior's three quartiles. Those of a fixed value are all that value."""
    if isinstance(prior, float):
        return np.full(3, prior)
    return np.quantile(prior.sample(np.random.default_rng(0), 512), [0.25, 0.5, 0.75])
