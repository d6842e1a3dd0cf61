"""The one view that the checks have of a model and a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epinfer.distributions import Prior
from epinfer.distributions.packing import for_each_level
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, suggest

Rng = np.random.Generator


class Experiment(ABC):
    """A prior, a simulator and a method. Subclass it to check anything with `sbc` or `recover`.

    Every random number must come from the `rng` given. An experiment is pickled to reach other
    processes, without its cached properties, so those are the place for anything compiled.

    Example:
        >>> class Coin(ei.Experiment):
        ...     def draw(self, n, rng):
        ...         return {"p": rng.beta(2, 2, n)}
        ...
        ...     def simulate(self, values, rng):
        ...         return rng.binomial(20, values["p"])
        ...
        ...     def fit(self, heads, rng):
        ...         return rng.beta(2 + heads, 22 - heads, 500)
        >>> ei.recover(Coin(), truth={"p": 0.3}, replicates=5, threads=1, progress=False).ok
        True
    """

    score_name = "closeness_to_data"
    independent_draws = False
    """True spares the draws from thinning."""
    fully_described = False
    """Whether `describe` fixes every result. If not, a resumed study repeats one to be sure."""

    @abstractmethod
    def draw(self, n: int, rng: Rng) -> Columns:
        """Draw n sets of parameters from the prior, as an array for each parameter."""

    @abstractmethod
    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Any:
        """Simulate one data set, or return None to have the parameters drawn again."""

    @abstractmethod
    def fit(self, data: Any, rng: Rng) -> Any:
        """Draw from the posterior: a `Fit`, a DataFrame, arrays by name, or an array."""

    def draw_given(self, truth: Mapping[str, float], n: int, rng: Rng) -> Columns:
        """Draw as `draw` does, with some parameters held at `truth`."""
        values = self.draw(n, rng)
        check_names(truth, list(values))
        return values | {name: np.full(n, value) for name, value in truth.items()}

    def hidden(self, data: Any) -> Mapping[str, Any]:
        """Return true values that `simulate` drew for itself, and that `fit` also returns."""
        return {}

    def derive(self, values: Columns) -> Columns:
        """Work out the quantities to check, from draws of the parameters."""
        return values

    def score(self, values: Columns, data: Any, rng: Rng) -> np.ndarray:
        """Score how well each draw explains the data; higher is better.

        It may be random or approximate, as long as every draw is treated alike.
        """
        observed = _cells(data)
        lost = np.full(observed.shape, np.nan)
        others = (self.simulate(row, rng) for row in rows(values))
        return closeness(observed, np.array([lost if x is None else _cells(x) for x in others]))

    def describe(self) -> dict[str, Any]:
        """Return the `method`, and whatever else a saved study should record, as JSON values."""
        return {"method": type(self).__name__}

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class PriorExperiment(Experiment):
    """An experiment whose parameters have a `Prior`."""

    @property
    @abstractmethod
    def prior(self) -> Prior: ...

    def draw(self, n: int, rng: Rng) -> Columns:
        return self.draw_given({}, n, rng)

    def draw_given(self, truth: Mapping[str, float], n: int, rng: Rng) -> Columns:
        return draw_given(self.prior, truth, n, rng)


def draw_given(priors: Prior, truth: Mapping[str, float], n: int, rng: Rng) -> Columns:
    """Draw from the prior, with some parameters held at a truth that later priors then see."""
    truth = for_each_level(truth, priors.names)
    check_names(truth, priors.names)
    values = priors.sample(n, rng, truth)
    for _, name, prior in priors.each(values):
        if name in truth and not np.any(prior.log_density(values[name]) > -np.inf):
            raise InputError(
                f"The truth {name} = {truth[name]:g} lies outside its prior, so no fit could "
                "recover it. Choose another value, or widen the prior."
            )
    return values


def check_names(truth: Mapping[str, float], fitted: Sequence[str]) -> None:
    for name in truth:
        if name not in fitted:
            raise InputError(
                f"The truth names '{name}', which is not a fitted parameter. "
                f"{suggest(name, fitted)}"
            )


def rows(values: Columns) -> list[dict[str, Any]]:
    """Split arrays by name into one set of values for each draw."""
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


def closeness(observed: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """Return minus each simulation's distance from the data, which needs no likelihood.

    A cell's distance is its rank among the simulations', so units and outliers do not matter.
    """
    observed, simulated = observed.ravel(), simulated.reshape(len(simulated), -1)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(simulated - observed)
    gaps[np.isnan(gaps)] = np.inf
    gaps[np.isnan(simulated) & np.isnan(observed)] = 0
    return -pd.DataFrame(gaps).rank().to_numpy().sum(axis=1)


def _cells(data: Any) -> np.ndarray:
    try:
        return np.asarray(data, float)
    except (TypeError, ValueError):
        raise InputError(
            "These data are not an array of numbers, so the experiment needs a `score` of its own."
        ) from None


def new_seed(rng: Rng) -> int:
    return int(rng.integers(2**31))
