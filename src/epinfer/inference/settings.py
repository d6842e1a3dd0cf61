"""What a user may override in particle MCMC and in importance sampling."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from epinfer.distributions import Prior
from epinfer.distributions.packing import Packer, by_label, for_each_level
from epinfer.errors import InputError, suggest
from epinfer.system.runtime import whole_number

MOST_CHAINS = 10_000
MOST_DRAWS = 10_000_000
ON_GPU: dict[str, Any] = {"chains": 64, "population": 2048}
"""Defaults that give a GPU thousands of filters at a time."""


@dataclass(frozen=True, kw_only=True)
class PMCMCSettings:
    """The settings of particle MCMC. None leaves a choice to warm-up."""

    chains: int = 4
    particles: int | None = None
    draws: int | None = None
    """Draws for each chain, in place of running until the targets below are met."""
    target_ess: float = 1000
    """The least bulk and tail effective sample size, for every reported value."""
    target_r_hat: float = 1.01
    max_seconds: float = 1800
    """The budget, of which warm-up may take two thirds."""
    population: int | None = None
    """How many points warm-up moves from the prior to the posterior."""
    proposal: Mapping[str, float] | None = None
    """A plain random walk with these sds, in unconstrained coordinates."""

    def __post_init__(self) -> None:
        whole_number("chains", self.chains, most=MOST_CHAINS)
        for name, least, most in (
            ("particles", 1, None),
            ("draws", 1, MOST_DRAWS // self.chains),
            ("population", 20, 100_000),
        ):
            if (value := getattr(self, name)) is not None:
                whole_number(name, value, least, most)
        limits = {"target_ess": 0, "target_r_hat": 1, "max_seconds": 0}
        above = [(name, getattr(self, name), limit) for name, limit in limits.items()]
        above += [(f"{name}'s proposal sd", sd, 0) for name, sd in (self.proposal or {}).items()]
        for name, value, limit in above:
            if not (isinstance(value, Real) and limit < float(value) <= np.inf):
                raise InputError(f"{name} must be a number above {limit}, not {value!r}.")

    def walk_sds(self, names: tuple[str, ...]) -> np.ndarray | None:
        """Return `proposal`, in the order of the fitted parameters."""
        if not self.proposal:
            return None
        sds = _covering("proposal", self.proposal, names)
        return np.array([sds[name] for name in names], float)


@dataclass(frozen=True, kw_only=True)
class ImportanceSettings:
    """The settings of importance sampling."""

    target_ess: float = 2500
    particles: int | None = None
    draws: int | None = None
    """Equally weighted draws to return, in place of `usual_draws`."""
    max_seconds: float = 1800

    def __post_init__(self) -> None:
        self.for_pmcmc(self.max_seconds)
        whole_number("target_ess", math.ceil(min(self.target_ess, 1e18)), most=1_000_000)
        if self.draws is not None:
            whole_number("draws", self.draws, most=MOST_DRAWS)

    @property
    def usual_draws(self) -> int:
        return max(math.ceil(4 * self.target_ess), 1000)

    def for_pmcmc(self, seconds: float) -> PMCMCSettings:
        """Return the settings with which particle MCMC takes over for `seconds`."""
        return PMCMCSettings(
            target_ess=self.target_ess, particles=self.particles, max_seconds=seconds
        )


def starting_points(start: Mapping[str, Any], prior: Prior) -> np.ndarray:
    """Return unconstrained points from a value, or a column of them, for each fitted parameter."""
    start = _covering("start", _by_element(start, prior.packer), prior.names)
    try:
        columns = np.broadcast_arrays(*(np.array(start[n], float).ravel() for n in prior.names))
    except ValueError:
        raise InputError("The start must give numbers, as many for each parameter.") from None
    z = prior.unconstrain(dict(zip(prior.names, columns, strict=True)))
    for name, coordinate in zip(prior.names, z.T, strict=True):
        if not np.isfinite(coordinate).all():
            raise InputError(f"The start for {name} lies outside its prior.")
    return z


def _by_element(given: Mapping[str, Any], packer: Packer) -> dict[str, Any]:
    """Split values that come by label, or in arrays whose last axes are their levels."""
    labelled = {k for k, x in given.items() if k in packer.dims and hasattr(x, "to_xarray")}
    given = by_label({k: x.to_dict() if k in labelled else x for k, x in given.items()})
    arrays = {name: given.pop(name) for name in packer.dims if np.ndim(given.get(name, 0))}
    try:
        return packer.flatten({name: np.asarray(x, float) for name, x in arrays.items()}) | given
    except ValueError as error:
        raise InputError(f"The start must give numbers by level: {error}") from None


def _covering(what: str, given: Mapping[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Return a value for each fitted parameter and level."""
    given = for_each_level(given, names)
    for name in names:
        if name not in given:
            unknown = [key for key in given if key not in names]
            hint = f" It has '{unknown[0]}'. {suggest(unknown[0], names)}" if unknown else ""
            raise InputError(f"The {what} needs a value for every fitted parameter: {name}.{hint}")
    return given
