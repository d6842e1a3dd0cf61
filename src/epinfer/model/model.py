"""The `Model`: one definition that simulation, filtering and every method share."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from epinfer.distributions import Distribution
from epinfer.errors import InputError, suggest
from epinfer.model.lower.dynamics import Dynamics
from epinfer.model.parameters import Parameters
from epinfer.model.parse.source import Source, read_toml
from epinfer.model.parse.structure import Structure, check_replacement

KeyValue = float | str | datetime.date | Sequence[str] | Mapping[str, Any] | None
"""A setting or a section of a model."""
ParameterValues = Mapping[str, float | str | datetime.date | Distribution]
"""By name: a number, a date, a prior, or an expression or prior as text."""


class Model:
    """A stochastic model of counts over time, checked in full when it is built.

    It takes the keys of a model file, by name. A value in a table is a number, an expression as
    text, or a distribution.

    Args:
        source: Where the keys were written, for errors to quote. `from_file` supplies it.
        dt: The longest time step. A model with flows needs it.
        time_unit: "day", "week" or "year": what rates are per. Dated data need it.
        t0: The time or date of the start. Default: one interval before the first row of data.
        covariates: The names of columns that expressions read; or by name, how each is
            interpolated: "linear" or "constant".
        require: Conditions on the states. A run that breaks one has no weight.
        parameters: Numbers and dates (fixed), priors (fitted) and expressions of earlier ones.
        initial: Every state, and its start.
        define: Values computed in order at each step.
        flows: For each, `from`, `to`, and one of `per_capita`, `mean` (with any `share`), `total`
            and `count`.
        update: The next value of each state that is not a compartment.
        totals: Expressions to add up over each reporting interval.
        observe: A distribution for each column of data.
        derived: Values to report beside the parameters.

    Raises:
        ModelError: For a mistake in any of them, which it quotes.

    Example:
        >>> ei.Model(
        ...     dt=0.1,
        ...     parameters={"stay": ei.Uniform(1, 10)},
        ...     initial={"I": 100},
        ...     flows={"recovery": {"from": "I", "mean": "stay"}},
        ...     observe={"reports": "Poisson(recovery)"},
        ... )
        Model(states: I; flows: recovery; observed: reports; fitted: stay)
    """

    dynamics: Dynamics

    def __init__(self, source: Source | None = None, /, **keys: KeyValue) -> None:
        if not isinstance(source, Source | None):
            raise InputError("Model takes its keys by name. To read a file, use Model.from_file.")
        self._define(source or Source(), keys)
        self.dynamics = Dynamics(self.structure)

    @classmethod
    def from_file(cls, path: str | Path) -> "Model":
        """Read a model from a TOML file.

        Args:
            path: The file, in UTF-8.

        Returns:
            The model, whose errors quote the file's lines.

        Example:
            >>> ei.Model.from_file("sir.toml").fitted
            ('beta', 'gamma')
        """
        keys, source = read_toml(path)
        return cls(source, **keys)

    def to_dict(self) -> dict[str, Any]:
        """Return the model's keys as plain JSON values.

        Returns:
            A copy, from which `Model(**keys)` builds the model again.

        Example:
            >>> model.to_dict()["observe"]
            {'reports': 'Binomial(infection, rho)'}
        """
        return deepcopy(self._keys)

    def with_parameters(self, values: ParameterValues | None) -> "Model":
        """Return the model with other values, priors or expressions for some parameters.

        Args:
            values: The new entries, by name. A number fixes a parameter and a prior fits it.

        Returns:
            A model that shares this one's compiled code. This one is unchanged.

        Example:
            >>> model.with_parameters({"gamma": 1, "rho": ei.Beta(5, 5)}).fitted
            ('beta', 'rho')
        """
        values = {} if values is None else dict(values)
        if not values:
            return self
        known = self.structure.parameters
        for name in values:
            if name not in known:
                raise InputError(f"The model has no parameter '{name}'. {suggest(name, known)}")
            check_replacement(known[name], values[name])
        replaced = self._source.replaced | {("parameters", name) for name in values}
        source = replace(self._source, replaced=replaced)
        changed = Model.__new__(Model)
        changed.dynamics = self.dynamics  # They, and so the kernels, do not depend on the values.
        changed._define(source, self._keys | {"parameters": self._keys["parameters"] | values})
        return changed

    def _define(self, source: Source, keys: dict[str, Any]) -> None:
        self.structure = Structure(keys, source)
        self.fitted = Parameters(self.structure, None).prior.names
        """The parameters that have priors."""
        self._source, self._keys = source, _plain(keys)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to another process as the definition alone."""
        return partial(Model, self._source, **self._keys), ()

    def __repr__(self) -> str:
        parts: dict[str, Iterable[str]] = {
            "states": self.structure.initial,
            "flows": self.structure.flows,
            "observed": self.structure.observe,
            "fitted": self.fitted,
        }
        listed = (f"{part}: {', '.join(names)}" for part, names in parts.items() if names)
        return f"Model({'; '.join(listed)})"


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat()
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    return str(value)
