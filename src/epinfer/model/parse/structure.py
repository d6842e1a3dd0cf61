"""A model's keys, names and dimensions, checked before any expression is read."""

import keyword
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from epinfer.errors import ModelError, suggest
from epinfer.model.graph.dimensions import WEEKDAY, Dimensions, Dims
from epinfer.model.parse.broadcasting import Broadcasting
from epinfer.model.parse.flows import read_flow, stages_of
from epinfer.model.parse.past import Call, calls_of, wandering
from epinfer.model.parse.settings import (
    PROCESSES,
    is_ode,
    number,
    read_covariates,
    read_dt,
    read_time_unit,
)
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.statements import read_overrides, read_statement
from epinfer.model.parse.syntax import as_date

SETTINGS = ("dt", "time_unit", "t0", "covariates", "require")
SECTIONS = ("parameters", "initial", "define", "flows", "update", "totals", "observe", "derived")
CLOCK = ("t", "dt", WEEKDAY)
MOST_ENTRIES = 5_000
MOST_VALUES = 100_000
"""In all of a model's sections together, counting each level, stage and step of a delay."""

_RESERVED = dict.fromkeys((*CLOCK, "pi"), "expressions") | dict.fromkeys(
    ("chain", "draw", "replicate"), "the output files"
)


class Delay(NamedTuple):
    """One distribution that `delayed` is given. Its name is that of its steps' dimension too."""

    name: str
    call: Call
    dims: Dims
    """Those of its arguments."""

    @property
    def arrays(self) -> dict[str, Dims]:
        """Its hidden parameters: the weights of no step and of each later one, and what is cut."""
        parts = {"now": self.dims, "later": (*self.dims, self.name), "cut": self.dims}
        return {f"{self.name} {part}": dims for part, dims in parts.items()}


class Structure:
    """The entries of a model, by section, and the dimensions of each."""

    def __init__(self, keys: Mapping[str, Any], source: Source) -> None:
        whole, self.name = Entry(source, (), keys), source.name or "The model"
        known = (*SETTINGS, "process", "dimensions", *SECTIONS)
        whole.refuse_unknown(known, "a setting or section of a model")
        top = {key: Entry(source, (key,), None) for key in known} | whole.children()
        sections = {name: top[name].children() for name in SECTIONS}
        if sum(map(len, sections.values())) > MOST_ENTRIES:
            raise ModelError(f"{self.name} has over {MOST_ENTRIES:,} entries.")
        self.dimensions = Dimensions(top["dimensions"].value)
        given = sections["parameters"]
        overrides = [given.pop(name) for name in list(given) if "[" in name]
        self.covariates, by = read_covariates(top["covariates"], self.dimensions)
        self.kinds = _kinds(sections, top, self.covariates, self.dimensions)
        self.statements = {
            section: {name: read_statement(x, self.dimensions) for name, x in entries.items()}
            for section, entries in sections.items()
            if section != "flows"
        }
        """By section and name, flows apart."""
        self._move_walks()
        self.parameters, self.initial = self._entries("parameters"), self._entries("initial")
        self.define, self.update = self._entries("define"), self._entries("update")
        self.totals, self.observe = self._entries("totals"), self._entries("observe")
        self.derived = self._entries("derived")
        flows = sections["flows"].items()
        self.flows = {name: read_flow(x, self.initial, self.dimensions) for name, x in flows}
        ends = {end for flow in self.flows.values() for end in (flow.origin, flow.target)}
        self.compartments = [name for name in self.initial if name in ends]
        self.stages = dict.fromkeys(self.compartments, 1) | stages_of(self.flows.values())
        self._check_updates()
        self.require = [Entry(source, ("require",), text) for text in top["require"].listed()]
        self.process, self.ode = top["process"], is_ode(top["process"], bool(self.flows))
        self.dt, self.dt_given = (
            read_dt(top["dt"], bool(self.flows) and not self.ode),
            top["dt"].value is not None,
        )
        self.sloped = [x for x, how in self.covariates.items() if self.ode and how == "linear"]
        """The covariates that move within a step."""
        self.time_unit = read_time_unit(top["time_unit"])
        self.t0 = None if top["t0"].value is None else as_date(top["t0"]) or number(top["t0"])
        self._find_dimensions(by, overrides)
        self.check_size()

    @property
    def arrays(self) -> dict[str, Dims]:
        """What a kernel is given as parameters: the model's own, its tables, and its delays."""
        found = {name: self.dims[name] for name in self.parameters}
        for section in ("initial", "define", "update", "totals"):
            stated = self.statements[section].values()
            found |= {x.table: x.by or () for x in stated if x.numbers is not None}
        for delay in self.delays.values():
            found |= delay.arrays
        return found

    def elements(self, *names: str) -> list[str]:
        """Name each element of some values, as in `S[adult]`."""
        return [element for name in names for element in self.packer.names(name)]

    def written_by(self, name: str) -> list[str]:
        """Return a parameter's dimensions in the order in which lists of its values nest."""
        by = self.dimensions.as_written(self.dims.get(name, ()))
        match getattr(self.parameters.get(name), "value", None):
            case {"by": [*written]} if len(written) == len(by):
                return written
        return by

    def size(self, *names: str) -> int:
        """Count the elements of some values."""
        return sum(self.dimensions.size(self.dims[name]) for name in names)

    def expressions(self) -> Iterator[Entry]:
        """Yield every expression that is read as the model runs."""
        for section in ("initial", "define", "update", "totals", "observe"):
            yield from (
                piece.entry for x in self.statements[section].values() for piece in x.pieces
            )
        for flow in self.flows.values():
            yield from filter(None, (flow.amount, flow.share))

    def check_size(self, more: int = 0) -> None:
        """Refuse a model that has too many values, with `more` that it must remember."""
        size = (
            more
            + self.size(*self.dims)
            + sum(map(self.dimensions.size, self.observed.dims.values()))
        )
        size += sum(self.size(name) * (stages - 1) for name, stages in self.stages.items())
        if size > MOST_VALUES:
            raise ModelError(
                f"{self.name} has {size:,} values, counting each level, stage and step of a delay. "
                f"The limit is {MOST_VALUES:,}."
            )

    def _entries(self, section: str) -> dict[str, Entry]:
        return {name: statement.entry for name, statement in self.statements[section].items()}

    def _move_walks(self) -> None:
        """Treat as defined values the parameters and starts that wander, or are made from such."""
        names = wandering(self.statements["parameters"], self.statements["initial"])
        moved = {name: self.statements[self.kinds[name]].pop(name) for name in names}
        self.kinds |= dict.fromkeys(names, "define")
        self.statements["define"] = moved | self.statements["define"]

    def _check_updates(self) -> None:
        for name, entry in self.update.items():
            if name in self.compartments:
                raise entry.error(f"{name} is a compartment, so only flows can change it.")
            if name not in self.initial:
                hint = f"Give its start under [initial]. {suggest(name, self.initial)}"
                raise entry.error(f"'{name}' is not a state.", hint)

    def _find_dimensions(self, covariates: dict[str, Dims], overrides: list[Entry]) -> None:
        found, dimensions = Broadcasting(self.dimensions, covariates), self.dimensions
        by_name: dict[str, list[Entry]] = {}
        for entry in overrides:
            if (name := entry.name.partition("[")[0]) not in self.parameters:
                raise entry.error(f"'{name}' is not a parameter.", suggest(name, self.parameters))
            by_name.setdefault(name, []).append(entry)
        for name, statement in (self.statements["parameters"] | self.statements["derived"]).items():
            dims = found.add_parameter(name, statement)
            statement.pieces.extend(read_overrides(by_name.get(name, []), dims, dimensions))
        found.settle(self.statements, self.flows.values())
        self.dims = {name: found.dims(name) for name in self.kinds}
        """The dimensions of each name."""
        self.packer, self.dims_of = dimensions.packer(self.dims), found.part
        observed = {name: found.observed(x) for name, x in self.statements["observe"].items()}
        self.observed = dimensions.packer(observed)
        """The packer of the columns of data, which may share their names with other values."""
        self.delays: dict[tuple[str, ...], Delay] = {}
        """By the text of their arguments."""
        for call in calls_of("delayed", self.expressions()):
            if WEEKDAY in (dims := found.part(call.part("delay"))):
                raise call.entry.error("a delay cannot depend on the weekday.")
            delay = Delay(f"delay {len(self.delays)}", call, dims)
            self.delays.setdefault(call.text("delay", "longest"), delay)


def _kinds(
    sections: dict[str, dict[str, Entry]],
    top: dict[str, Entry],
    covariates: dict[str, str],
    dimensions: Dimensions,
) -> dict[str, str]:
    """Return the section that defines each value, where no name is defined twice."""
    kinds: dict[str, str] = {}
    named = [*top["dimensions"].children().items(), *((x, top["covariates"]) for x in covariates)]
    for section in ("parameters", "initial", "define", "flows", "totals", "derived"):
        named += sections[section].items()
    for name, entry in named:
        _check_name(name, entry)
        if name in kinds:
            raise entry.error(f"{name} is already defined in [{kinds[name]}].", "Rename one.")
        if name in dimensions.rows_of:
            problem = f"{name} names the columns of a matrix over {dimensions.rows_of[name]}."
            raise entry.error(problem, "Rename it.")
        kinds[name] = entry.path[0]
    return {name: kind for name, kind in kinds.items() if kind != "dimensions"}


def _check_name(name: Any, entry: Entry) -> None:
    if name in SETTINGS or (name == "process" and entry.value in PROCESSES):
        raise entry.error(f"{name} is a setting.", "Settings go above the first [section].")
    if name in _RESERVED:
        raise entry.error(f"{name} already has a meaning in {_RESERVED[name]}.", "Rename it.")
    reserved_word = keyword.iskeyword(name) and name != "lambda"
    if not isinstance(name, str) or not name.isidentifier() or reserved_word:
        hint = "A name is letters, digits and _, starts with a letter, and is not a word like 'if'."
        raise entry.error(f"'{name}' cannot be used as a name.", hint)
