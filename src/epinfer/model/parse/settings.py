"""The settings above a model's first section."""

import math
from collections.abc import Iterable, Mapping

from epinfer.errors import ModelError, suggest
from epinfer.model.graph.dimensions import Dimensions, Dims
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.source import Entry
from epinfer.model.parse.statements import read_by

PROCESSES = ("euler", "ode")
DAYS_IN = {"day": 1.0, "week": 7.0, "year": 365.25}


def number(entry: Entry, names: Iterable[str] = ()) -> float:
    """Read a finite number, or arithmetic on numbers, which the model's `names` are not."""
    barred = dict.fromkeys(names, "Give a number.")
    scope = Scope(Graph(), barred=barred, no_draws="Give a number.")
    value = Expression(entry, scope).value().payload
    if not math.isfinite(value):
        raise entry.error(f"{entry.name} must be a finite number.")
    return value


def read_covariates(entry: Entry, dimensions: Dimensions) -> tuple[dict[str, str], dict[str, Dims]]:
    """Return how each covariate is interpolated, and the dimensions of those that have any."""
    if not isinstance(entry.value, Mapping):
        return dict.fromkeys(entry.listed(), "linear"), {}
    found, by = {}, {}
    for name, child in entry.children().items():
        found[name] = child.value
        if isinstance(child.value, Mapping):
            child.refuse_unknown(("by", "interpolation"), "a key of a covariate")
            found[name] = child.value.get("interpolation", "linear")
            by[name] = read_by(Entry(entry.source, child.path, child.value.get("by")), dimensions)
        if found[name] not in ("linear", "constant"):
            raise entry.error(f'the covariate {name} must be "linear" or "constant".')
        if not {*by.get(name, ())} <= {*dimensions.declared}:
            raise entry.error(f"the covariate {name} can be by each declared dimension once.")
    return found, by


def read_dt(entry: Entry, needed: bool) -> float:
    if entry.value is None and needed:
        raise ModelError(
            f"{entry.source.name or 'The model'} has flows but no dt, the longest time step.\n"
            "Put a line such as dt = 0.1 above the first [section]."
        )
    dt = 1.0 if entry.value is None else number(entry)
    if dt <= 0:
        raise entry.error("dt must be above 0.")
    return dt


def is_ode(entry: Entry, has_flows: bool) -> bool:
    if entry.value not in (None, *PROCESSES):
        raise entry.error('process must be "euler" or "ode".')
    if entry.value == "ode" and not has_flows:
        raise entry.error("an ODE is made from [flows], and this model has none.")
    return entry.value == "ode"


def read_time_unit(entry: Entry) -> str | None:
    if entry.value not in (None, *DAYS_IN):
        raise entry.error("this is not a time unit.", suggest(str(entry.value), DAYS_IN))
    return entry.value
