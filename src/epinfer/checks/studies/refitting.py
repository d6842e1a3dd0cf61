"""Refitting a study's data sets, and reading the draws that any method returns."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from epinfer.checks.studies.experiment import Rng, new_seed
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError, check_options
from epinfer.inference.method import BareDraws, Context, Method
from epinfer.registry import method_named
from epinfer.results import Fit

_FOR_ONE_FIT = ("start", "checkpoint", "verify")


class Request(NamedTuple):
    """The arguments of `sbc` or `recover` that say what is studied."""

    model: Any
    like: Any
    method: Any
    options: Mapping[str, Any]
    truth: Mapping[str, float] | None
    draws: int = 100


class Refit:
    """A study's method: one of ours, or a user's function of the data and an `rng` or `seed`."""

    def __init__(self, kind: str, request: Request, problem: Any, context: Context) -> None:
        self.method: Method | None = None
        given, options = request.method, dict(request.options)
        if callable(given):
            self.function, self.options = given, options
            self.name = getattr(given, "__name__", type(given).__name__)
            self.randomness = self._checked_signature()
            return
        given = "npe" if given is None and options.get("network") is not None else given
        self.name, method = method_named(kind, given, " Python also takes your own function.")
        check_options(self.name, options, [x for x in method.options if x not in _FOR_ONE_FIT])
        self.method = method(self.name, problem, {**method.for_studies, **options}, context)

    def __call__(self, problem: Any, data: Callable[[], Any], rng: Rng) -> Any:
        """Fit a problem, or give a user's function its `data` in the form that users know."""
        if self.method:
            return self.method.refit(problem, new_seed(rng))
        return self.function(data(), **self._keywords(self.randomness, rng))

    def describe(self) -> dict[str, Any]:
        settings, notes = (self.method.settings, self.method.notes) if self.method else ({}, ())
        return {"method": self.name, "method_settings": settings, "notes": notes}

    def _checked_signature(self) -> str | None:
        """Return the name under which a user's function takes its randomness, if it does."""
        signature = inspect.signature(self.function)
        others = list(signature.parameters.values())[1:]
        needed = [
            p.name
            for p in others
            if p.default is p.empty and p.kind < p.VAR_POSITIONAL and p.name not in self.options
        ]
        name = next(iter([p.name for p in others if p.name in ("rng", "seed")] + needed), None)
        try:
            signature.bind(None, **self._keywords(name, np.random.default_rng(0)))
        except TypeError as error:
            raise InputError(
                f"The method must be a function of (data), (data, rng) or (data, seed): {error}."
            ) from None
        return name

    def _keywords(self, name: str | None, rng: Rng) -> dict[str, Any]:
        return self.options | ({name: new_seed(rng) if name == "seed" else rng} if name else {})


def as_posterior(result: Any, like: Columns) -> BareDraws:
    """Read a method's draws of the parameters in `like`."""
    if isinstance(result, BareDraws):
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
    return BareDraws(values, shape[0] if len(shape) == 2 else 1, failures)


def _by_name(result: Any, names: list[str]) -> Mapping[Any, Any]:
    if isinstance(result, Fit):
        return {**result.posterior, **result.scalars}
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
