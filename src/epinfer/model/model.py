"""The `Model`: one definition that simulation, filtering and every method share."""

import datetime
from collections.abc import Iterable, Mapping
from copy import deepcopy
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from epinfer.errors import InputError, suggest
from epinfer.model.lower.dynamics import Dynamics
from epinfer.model.parameters import Parameters
from epinfer.model.parse.source import Source, read_toml
from epinfer.model.parse.structure import Structure, check_replacement


class Model:
    """A stochastic model of counts over time, checked in full when it is built.

    It takes the keys of a model file: `dt`, `time_unit`, `t0`, `covariates` and `require`, and
    the tables `parameters`, `initial`, `define`, `flows`, `update`, `totals`, `observe` and
    `derived`.
    """

    dynamics: Dynamics

    def __init__(self, source: Source | None = None, /, **keys: Any) -> None:
        if not isinstance(source, Source | None):
            raise InputError("Model takes its keys by name. To read a file, use Model.from_file.")
        self._define(source or Source(), keys)
        self.dynamics = Dynamics(self.structure)

    @classmethod
    def from_file(cls, path: str | Path) -> "Model":
        """Read a model from a TOML file."""
        keys, source = read_toml(path)
        return cls(source, **keys)

    def to_dict(self) -> dict[str, Any]:
        """The model as plain JSON values, from which `Model(**keys)` builds it again."""
        return deepcopy(self._keys)

    def with_parameters(self, values: Mapping[str, Any] | None) -> "Model":
        """A copy in which these parameters have other values, priors or expressions."""
        values = {} if values is None else dict(values)
        if not values:
            return self
        known = self.structure.parameters
        for name in values:
            if name not in known:
                raise InputError(f"The model has no parameter '{name}'. {suggest(name, known)}")
            check_replacement(known[name], values[name])
        source = self._source.without({("parameters", name) for name in values})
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
        return _rebuild, (self._source, self._keys)

    def __repr__(self) -> str:
        parts: dict[str, Iterable[str]] = {
            "states": self.structure.initial,
            "flows": self.structure.flows,
            "observed": self.structure.observe,
            "fitted": self.fitted,
        }
        listed = (f"{part}: {', '.join(names)}" for part, names in parts.items() if names)
        return f"Model({'; '.join(listed)})"


def _rebuild(source: Source, keys: dict[str, Any]) -> Model:
    return Model(source, **keys)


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
