"""A model's keys and names, checked before any expression is read."""

import datetime
import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from epinfer.errors import ModelError, suggest
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.source import Entry, Source

SETTINGS = ("dt", "time_unit", "t0", "covariates", "require")
SECTIONS = ("parameters", "initial", "define", "flows", "update", "totals", "observe", "derived")
CLOCK = ("t", "dt", "weekday")
DAYS_IN = {"day": 1.0, "week": 7.0, "year": 365.25}
FLOW_KINDS = ("per_capita", "mean", "total", "count")
MOST_ENTRIES = 5_000

_RESERVED = dict.fromkeys((*CLOCK, "pi"), "expressions") | dict.fromkeys(
    ("chain", "draw", "replicate"), "the output files"
)


@dataclass(frozen=True)
class Flow:
    """People moving from one compartment to another, either of which may be the outside."""

    name: str
    kind: str
    amount: Entry
    origin: str | None
    target: str | None
    share: Entry | None


class Structure:
    """The entries of a model, by section."""

    def __init__(self, keys: Mapping[str, Any], source: Source) -> None:
        top = Entry(source, (), keys).children()
        _refuse_unknown(top, (*SETTINGS, *SECTIONS), "a setting or section of a model")
        top = {key: Entry(source, (key,), None) for key in (*SETTINGS, *SECTIONS)} | top
        sections = {name: top[name].children() for name in SECTIONS}
        if sum(map(len, sections.values())) > MOST_ENTRIES:
            raise ModelError(f"{source.name or 'The model'} has over {MOST_ENTRIES:,} entries.")
        self.parameters, self.initial = sections["parameters"], sections["initial"]
        self.define, self.update = sections["define"], sections["update"]
        self.totals, self.observe = sections["totals"], sections["observe"]
        self.derived = sections["derived"]
        self.covariates = _covariates(top["covariates"])
        self.kinds = _kinds(sections, top["covariates"], self.covariates)
        self.flows = {name: _flow(entry, self.initial) for name, entry in sections["flows"].items()}
        ends = {end for flow in self.flows.values() for end in (flow.origin, flow.target)}
        self.compartments = [name for name in self.initial if name in ends]
        self._check_updates()
        self.require = [Entry(source, ("require",), text) for text in _listed(top["require"])]
        self.dt = _dt(top["dt"], bool(self.flows))
        self.time_unit = _time_unit(top["time_unit"])
        self.t0 = None if top["t0"].value is None else as_date(top["t0"]) or _number(top["t0"])

    def _check_updates(self) -> None:
        for name, entry in self.update.items():
            if name in self.compartments:
                raise entry.error(f"{name} is a compartment, so only flows can change it.")
            if name not in self.initial:
                hint = f"Give its start under [initial]. {suggest(name, self.initial)}"
                raise entry.error(f"'{name}' is not a state.", hint)


def as_date(entry: Entry) -> datetime.datetime | None:
    """Return the moment that an entry states, if it is a date: the start of that day."""
    value = entry.value
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?", value.strip()):
        try:
            return datetime.datetime.fromisoformat(value.strip())
        except ValueError as error:
            raise entry.error(f"this is not a date: {error}.") from None
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None)
    if isinstance(value, datetime.date):
        return datetime.datetime.combine(value, datetime.time())
    return None


def check_replacement(old: Entry, new: Any) -> None:
    """Refuse digits in place of a date, where they are surely a date in another spelling."""
    looks_dated = re.fullmatch(r"\d+([-/.])\d+\1\d+|\d{5,}(\.0)?", str(new).strip())
    replacement = Entry(Source(), old.path, new)
    if looks_dated and as_date(old) and not as_date(replacement):
        raise replacement.error(f"{old.name} is a date.", "Write it as in 2020-11-15.")


def _refuse_unknown(entries: dict[str, Entry], known: tuple[str, ...], what: str) -> None:
    for name, entry in entries.items():
        if name not in known:
            raise entry.error(f"'{name}' is not {what}.", suggest(str(name), known))


def _kinds(
    sections: dict[str, dict[str, Entry]], listing: Entry, covariates: dict[str, str]
) -> dict[str, str]:
    """Return the section that defines each name, where none is defined twice."""
    kinds: dict[str, str] = {}
    named = [(name, listing) for name in covariates]
    for section in ("parameters", "initial", "define", "flows", "totals", "derived"):
        named += sections[section].items()
    for name, entry in named:
        _check_name(name, entry)
        if name in kinds:
            raise entry.error(f"{name} is already defined in [{kinds[name]}].", "Rename one.")
        kinds[name] = entry.path[0]
    return kinds


def _check_name(name: Any, entry: Entry) -> None:
    if name in SETTINGS:
        raise entry.error(f"{name} is a setting.", "Settings go above the first [section].")
    if name in _RESERVED:
        raise entry.error(f"{name} already has a meaning in {_RESERVED[name]}.", "Rename it.")
    reserved_word = keyword.iskeyword(name) and name != "lambda"
    if not isinstance(name, str) or not name.isidentifier() or reserved_word:
        hint = "A name is letters, digits and _, starts with a letter, and is not a word like 'if'."
        raise entry.error(f"'{name}' cannot be used as a name.", hint)


def _flow(entry: Entry, states: dict[str, Entry]) -> Flow:
    example = 'For example: { from = "S", to = "I", per_capita = "beta * I / N" }.'
    if not isinstance(entry.value, Mapping):
        raise entry.error(f"the flow {entry.name} must be a table.", example)
    keys = entry.children()
    _refuse_unknown(keys, ("from", "to", *FLOW_KINDS, "share"), "a key of a flow")
    kinds = [kind for kind in FLOW_KINDS if kind in keys]
    if len(kinds) != 1:
        raise entry.error("a flow needs exactly one of per_capita, mean, total and count.", example)
    if "share" in keys and kinds != ["mean"]:
        hint = f"Give the stay's mean, or multiply {kinds[0]} by the share."
        raise entry.error("share splits a stay that has a mean.", hint)
    origin, target = (_end(keys.get(end), states) for end in ("from", "to"))
    if kinds[0] in ("per_capita", "mean") and origin is None:
        raise entry.error(f"a {kinds[0]} flow needs 'from'.", "For arrivals, use total.")
    if kinds == ["total"] and (origin is not None or target is None):
        hint = "To take people out of a compartment, use per_capita or count."
        raise entry.error("a total flow brings arrivals: it needs 'to' and takes no 'from'.", hint)
    if origin is not None and origin == target:
        raise entry.error(f"this flow goes from {origin} to itself.")
    return Flow(entry.name, kinds[0], keys[kinds[0]], origin, target, keys.get("share"))


def _end(entry: Entry | None, states: dict[str, Entry]) -> str | None:
    if entry is None or entry.value is None:
        return None
    if not isinstance(entry.value, str) or entry.value not in states:
        hint = f"Every compartment starts under [initial]. {suggest(str(entry.value), states)}"
        raise entry.error(f"'{entry.value}' is not a state.", hint)
    return entry.value


def _listed(entry: Entry) -> list[str]:
    value = [entry.value] if isinstance(entry.value, str) else entry.value or []
    if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
        raise entry.error(f"{entry.name} must be a list of texts in quotes.")
    return list(value)


def _covariates(entry: Entry) -> dict[str, str]:
    if not isinstance(entry.value, Mapping):
        return dict.fromkeys(_listed(entry), "linear")
    for name, how in entry.value.items():
        if how not in ("linear", "constant"):
            raise entry.error(f'the covariate {name} must be "linear" or "constant".')
    return dict(entry.value)


def _number(entry: Entry) -> float:
    value = Expression(entry, Scope(Graph(), no_draws="Give a number.")).value().payload
    if not math.isfinite(value):
        raise entry.error(f"{entry.name} must be a finite number.")
    return value


def _dt(entry: Entry, needed: bool) -> float:
    if entry.value is None and needed:
        raise ModelError(
            f"{entry.source.name or 'The model'} has flows but no dt, the longest time step.\n"
            "Put a line such as dt = 0.1 above the first [section]."
        )
    dt = 1.0 if entry.value is None else _number(entry)
    if dt <= 0:
        raise entry.error("dt must be above 0.")
    return dt


def _time_unit(entry: Entry) -> str | None:
    if entry.value not in (None, *DAYS_IN):
        raise entry.error("this is not a time unit.", suggest(str(entry.value), DAYS_IN))
    return entry.value
