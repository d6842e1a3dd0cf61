"""The `Model`: one definition that simulation, filtering and every method share."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from epinfer.distributions import Distribution
from epinfer.errors import InputError, suggest
from epinfer.model.lower.dynamics import Dynamics
from epinfer.model.parameters import Parameters, check_replacement
from epinfer.model.parse.source import Source, read_toml
from epinfer.model.parse.structure import Structure
from epinfer.model.parse.tables import plain, with_levels, with_tables

KeyValue = float | str | datetime.date | Sequence[str] | Mapping[str, Any] | None
"""A setting or a section of a model."""
ParameterValues = Mapping[str, float | str | datetime.date | Distribution | Any]
"""By name: a number, a date, a prior, an expression or prior as text, or a table by level."""


class Model:
    """A stochastic model of counts over time, checked in full when it is built.

    It takes the keys of a model file, by name. A value in a table is a number, an expression as
    text, or a distribution.

    Args:
        source: Where the keys were written, for errors to quote. `from_file` supplies it.
        process: "euler", for whole people who move by chance; or "ode", for the same flows as
            differential equations.
        dt: The longest time step. A model with flows needs it, unless it is an ODE.
        time_unit: "day", "week" or "year": what rates are per. Dated data need it.
        t0: The time or date of the start. Default: one interval before the first row of data.
        covariates: The names of columns that expressions read; or by name, how each is
            interpolated ("linear" or "constant"), or its `by` and `interpolation`.
        require: Conditions on the states. A run that breaks one has no weight.
        dimensions: The levels of each, as a list or a table with a column of its name.
        parameters: Numbers and dates (fixed), priors (fitted) and expressions of earlier ones.
            One with levels has `by` and a `prior`, `values` or `table`, or is a pandas or xarray
            object that names its dimensions.
        initial: Every state, and its start.
        define: Values computed in order at each step.
        flows: For each, `from`, `to`, and one of `per_capita`, `mean` (with any `stages` and
            `share`), `total` and `count`. With `along`, people move to the next level.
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
        source = source or Source()
        self._define(source, with_tables(keys, source))
        self.dynamics = Dynamics(self.structure)

    @classmethod
    def from_file(cls, path: str | Path, process: str | None = None) -> "Model":
        """Read a model from a TOML file.

        Args:
            path: The file, in UTF-8.
            process: "euler" or "ode", in place of the file's.

        Returns:
            The model, whose errors quote the file's lines.

        Example:
            >>> ei.Model.from_file("sir.toml").fitted
            ('beta', 'gamma')
        """
        keys, source = read_toml(path)
        if process is not None:
            keys["process"], source = process, replace(source, replaced=frozenset({("process",)}))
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
                `rho` sets every level, or takes a table of them, and `rho[adult]` sets one.

        Returns:
            A model that shares this one's compiled code. This one is unchanged.

        Example:
            >>> model.with_parameters({"gamma": 1, "rho": ei.Beta(5, 5)}).fitted
            ('beta', 'rho')
        """
        values = {} if values is None else dict(values)
        if not values:
            return self
        given = dict(self._keys.get("parameters") or {})
        entries = self.structure.parameters | self.structure.define  # Those that wander are there.
        known = {name: entry for name, entry in entries.items() if name in given}
        for name in sorted(values, key=lambda name: "[" in name):
            if (whole := name.partition("[")[0]) not in known:
                raise InputError(f"The model has no parameter '{whole}'. {suggest(whole, known)}")
            check_replacement(known[whole], values[name])
            given = {key: x for key, x in given.items() if not key.startswith(f"{name}[")}
            if "[" in name:  # The last entry for a level decides.
                given.pop(name, None)
            given[name] = with_levels(values[name], self.structure.written_by(name))
        replaced = self._source.replaced | {("parameters", name) for name in values}
        source, changed = replace(self._source, replaced=replaced), Model.__new__(Model)
        changed._define(source, with_tables(self._keys | {"parameters": given}, source))
        # The dynamics, and so the kernels, depend on the shapes of the values alone.
        same = _shapes(changed.structure) == _shapes(self.structure)
        changed.dynamics = self.dynamics if same else Dynamics(changed.structure)
        return changed

    def with_keys(self, **keys: KeyValue) -> "Model":
        """Return the model with other settings or sections.

        Args:
            **keys: Each replaces the whole of that setting or section.

        Returns:
            A new model. This one is unchanged.

        Example:
            >>> model.with_keys(dt=0.05).to_dict()["dt"]
            0.05
        """
        lines = {path: x for path, x in self._source.lines.items() if path[0] not in keys}
        return Model(replace(self._source, lines=lines), **self._keys | keys)

    def _define(self, source: Source, keys: dict[str, Any]) -> None:
        self.structure = Structure(keys, source)
        parameters = Parameters(self.structure, None)
        for delay, steps in parameters.delay_steps().items():
            self.structure.dimensions.add(delay, steps)
        self.fitted = parameters.prior.names
        """The parameters that have priors, with a level's named as in `rho[adult]`."""
        self._source, self._keys = source, plain(keys)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to another process as the definition alone."""
        return partial(Model, self._source, **self._keys), ()

    def __repr__(self) -> str:
        parts: dict[str, Iterable[str]] = {
            "states": self.structure.initial,
            "flows": self.structure.flows,
            "observed": self.structure.observe,
            "fitted": dict.fromkeys(name.partition("[")[0] for name in self.fitted),
        }
        listed = (f"{part}: {', '.join(names)}" for part, names in parts.items() if names)
        return f"Model({'; '.join(listed)})"


def with_delay_steps(model: Model, steps: Mapping[str, int]) -> Model:
    """Return a model that remembers so many steps of some delays, for use in this process."""
    longer = Model.__new__(Model)
    longer._define(model._source, model._keys)
    for delay, size in steps.items():
        longer.structure.dimensions.add(delay, size)
    longer.dynamics = Dynamics(longer.structure)
    return longer


def _shapes(structure: Structure) -> tuple[Any, ...]:
    defined = [(name, entry.value) for name, entry in structure.define.items()]
    return structure.dims, structure.arrays, structure.dimensions.levels, defined
