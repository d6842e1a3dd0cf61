"""The one view that the checks have of a model and a method."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, suggest

Rng = np.random.Generator


class Experiment(ABC):
    """Draw from the prior, simulate, fit. Subclass it to check anything with `sbc` or `recover`.

    Every random number must come from the `rng` given. An experiment is pickled to reach other
    processes, without its cached properties, so those are the place for anything compiled.
    """

    score_name = "closeness_to_data"
    independent_draws = False
    """True spares the draws from thinning."""
    fully_described = False
    """Whether `describe` fixes every result. If not, a resumed study repeats one to be sure."""

    @abstractmethod
    def draw(self, n: int, rng: Rng) -> Columns:
        """n draws from the prior, as an array for each parameter."""

    @abstractmethod
    def simulate(self, values: Mapping[str, Any], rng: Rng) -> Any:
        """One data set, or None to reject it and have the parameters drawn again."""

    @abstractmethod
    def fit(self, data: Any, rng: Rng) -> Any:
        """Posterior draws: a `Fit`, a DataFrame, arrays by name, or a column for each parameter."""

    def draw_given(self, truth: Mapping[str, float], n: int, rng: Rng) -> Columns:
        """Like `draw`, with some parameters held at `truth`."""
        values = self.draw(n, rng)
        check_names(truth, list(values))
        return values | {name: np.full(n, value) for name, value in truth.items()}

    def hidden(self, data: Any) -> Mapping[str, Any]:
        """True values that `simulate` drew for itself, and that `fit` also returns."""
        return {}

    def derive(self, values: Columns) -> Columns:
        """The quantities to check, given draws of the parameters."""
        return values

    def score(self, values: Columns, data: Any, rng: Rng) -> np.ndarray:
        """How well each draw explains the data; higher is better.

        It may be random or approximate, as long as every draw is treated alike.
        """
        observed = _cells(data)
        lost = np.full(observed.shape, np.nan)
        others = (self.simulate(row, rng) for row in rows(values))
        return closeness(observed, np.array([lost if x is None else _cells(x) for x in others]))

    def describe(self) -> dict[str, Any]:
        """The `method`, and whatever else a saved study should record, as JSON values."""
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
    """A prior that depends on a parameter held at `truth` sees that value."""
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
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


def closeness(observed: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """Minus each simulation's distance from the data, which needs no likelihood.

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
