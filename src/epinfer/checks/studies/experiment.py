"""The one view that the checks have of a model and a method."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, suggest
from epinfer.results import Fit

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


class OwnMethod:
    """A user's function of the data and, if it wants one, an `rng` or a whole-number `seed`."""

    def __init__(self, function: Callable[..., Any], options: Mapping[str, Any]) -> None:
        self.function, self.options = function, dict(options)
        self.name = getattr(function, "__name__", type(function).__name__)
        others = list(inspect.signature(function).parameters.values())[1:]
        needed = [
            p.name
            for p in others
            if p.default is p.empty and p.kind < p.VAR_POSITIONAL and p.name not in options
        ]
        named = [p.name for p in others if p.name in ("rng", "seed")]
        self.randomness = next(iter(named + needed), None)
        try:
            inspect.signature(function).bind(None, **self._keywords(np.random.default_rng(0)))
        except TypeError as error:
            raise InputError(
                f"The method must be a function of (data), (data, rng) or (data, seed): {error}."
            ) from None

    def __call__(self, data: Any, rng: Rng) -> Any:
        return self.function(data, **self._keywords(rng))

    def _keywords(self, rng: Rng) -> dict[str, Any]:
        if self.randomness is None:
            return self.options
        return self.options | {self.randomness: new_seed(rng) if self.randomness == "seed" else rng}


def new_seed(rng: Rng) -> int:
    return int(rng.integers(2**31))


class Posterior(NamedTuple):
    """What a method returned, in one form."""

    values: Columns
    """Each parameter's draws, one chain after another."""
    chains: int
    failures: tuple[str, ...]


def as_posterior(result: Any, like: Columns) -> Posterior:
    """Read a method's draws of the parameters in `like`."""
    if isinstance(result, Posterior):
        return result
    names, failures = list(like), result.failures if isinstance(result, Fit) else ()
    columns = _by_name(result, names)
    if missing := [name for name in names if name not in columns]:
        found = ", ".join(map(str, columns)) or "nothing"
        raise InputError(f"The method returned no draws of '{missing[0]}', only of {found}.")
    arrays = {name: np.asarray(columns[name], float) for name in names}
    shapes = {x.shape[: x.ndim - like[name].ndim + 1] for name, x in arrays.items()}
    shape = shapes.pop()
    if shapes or len(shape) not in (1, 2):
        found = ", ".join(f"{name} {x.shape}" for name, x in arrays.items())
        raise InputError(f"The method's draws must all be (draw) or (chain, draw), not {found}.")
    n = int(np.prod(shape))
    values = {name: x.reshape(n, *like[name].shape[1:]) for name, x in arrays.items()}
    return Posterior(values, shape[0] if len(shape) == 2 else 1, failures)


def _by_name(result: Any, names: list[str]) -> Mapping[Any, Any]:
    if isinstance(result, Fit):
        return result.posterior
    if isinstance(result, pd.DataFrame):
        sizes = result["chain"].value_counts() if "chain" in result else pd.Series([len(result)])
        ordered = result.sort_values("chain", kind="stable") if "chain" in result else result
        shape = (len(sizes), sizes.max()) if sizes.nunique() == 1 else (len(result),)
        return {name: column.to_numpy().reshape(shape) for name, column in ordered.items()}
    if isinstance(result, Mapping):
        return result
    array = np.asarray(result)
    array = array[:, None] if array.ndim == 1 and len(names) == 1 else array
    if array.dtype.kind not in "biuf" or array.ndim not in (2, 3) or array.shape[-1] != len(names):
        raise InputError(
            "The method must return a Fit, a DataFrame, arrays by name, or an array with a column "
            f"for each of {', '.join(names)}. It returned a {type(result).__name__} of shape "
            f"{array.shape}."
        )
    return {name: array[..., j] for j, name in enumerate(names)}
