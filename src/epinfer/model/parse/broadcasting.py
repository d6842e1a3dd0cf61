"""Which dimensions each of a model's values has.

A value has those of everything that it is computed from. A compartment also gains those of the
flows that join it, unless its start gives `by`.
"""

import ast
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain

from epinfer.errors import ModelError
from epinfer.model.graph.dimensions import WEEKDAY, Dimensions, Dims
from epinfer.model.parse.flows import Flow
from epinfer.model.parse.shapes import Shapes
from epinfer.model.parse.source import Entry
from epinfer.model.parse.statements import Statement, check_size
from epinfer.model.parse.syntax import Syntax, parse

Statements = Mapping[str, Mapping[str, Statement]]
"""By section and name."""


class Broadcasting:
    """Spreads dimensions through a model until nothing changes."""

    def __init__(self, dimensions: Dimensions, covariates: Mapping[str, Dims]) -> None:
        self.dimensions = dimensions
        self._known = {name: {*dims} for name, dims in covariates.items()}
        self._parsed: dict[int, list[Syntax]] = {}

    def dims(self, name: str) -> Dims:
        return self.dimensions.ordered(self._known.get(name, ()))

    def add_parameter(self, name: str, statement: Statement) -> Dims:
        """Note a parameter or a derived value, whose dimensions come from earlier ones alone."""
        self._known[name] = self._of(statement, daily=False)
        check_size(statement.entry, self.dimensions, self.dims(name))
        return self.dims(name)

    def observed(self, statement: Statement) -> Dims:
        """Return a column's dimensions. It may share its name with another value."""
        return self._checked(statement.entry, self.dimensions.ordered(self._of(statement)))

    def part(self, entry: Entry) -> Dims:
        """Return the dimensions of an argument, with the weekday if it has seven values."""
        return self.dimensions.ordered(self._union([parse(entry)]))

    def settle(self, statements: Statements, flows: Iterable[Flow]) -> None:
        """Find the dimensions of everything that changes with time."""
        initial, before = statements["initial"], -1
        fixed = {name for name, statement in initial.items() if statement.by is not None}
        named = [x for part in ("initial", "define", "totals") for x in statements[part].items()]
        updates = [(name, x) for name, x in statements["update"].items() if name not in fixed]
        while before < (count := sum(map(len, self._known.values()))):
            before = count
            for name, statement in chain(named, updates):
                self._widen(name, self._of(statement))
            for flow in flows:
                self._join(flow, fixed)
        for name, statement in named:
            check = check_size if name in statements["define"] else self._check_plain
            check(statement.entry, self.dimensions, self.dims(name))
        for name, statement in statements["update"].items():
            self._require(statement.entry, name, self._of(statement))
        for flow in flows:
            self._check_flow(flow)
            self._check_start(flow, initial)

    def _of(self, statement: Statement, daily: bool = True) -> set[str]:
        if id(statement) not in self._parsed:
            self._parsed[id(statement)] = [syntax for _, syntax in statement.trees()]
        return self._union(self._parsed[id(statement)], daily).union(statement.by or ()) - (
            {WEEKDAY} if daily else set()
        )

    def _union(self, parsed: Iterable[Syntax], daily: bool = True) -> set[str]:
        each = (Shapes(self.dimensions, self._known, x, daily).of(x.tree) for x in parsed)
        return set().union(*each)

    def _widen(self, name: str, dims: Iterable[str]) -> None:
        self._known.setdefault(name, set()).update(dims)

    def _join(self, flow: Flow, fixed: set[str]) -> None:
        if id(flow) not in self._parsed:
            self._parsed[id(flow)] = [parse(entry) for entry in (flow.amount, flow.share) if entry]
        own = self._union(self._parsed[id(flow)]) - {WEEKDAY}
        if flow.origin and flow.origin not in fixed:
            self._widen(flow.origin, {*own, *flow.leaves, *filter(None, [flow.along])})
        if flow.origin:
            own = (own | self._known[flow.origin]) - {*flow.leaves}
        elif flow.target:
            own |= self._known[flow.target] - {*flow.enters}
        self._widen(flow.name, own)
        if flow.target and flow.target not in fixed:
            self._widen(flow.target, {*own, *flow.enters, *filter(None, [flow.along])})

    def _checked(self, entry: Entry, dims: Dims) -> Dims:
        self._check_plain(entry, self.dimensions, dims)
        return dims

    @staticmethod
    def _check_plain(entry: Entry, dimensions: Dimensions, dims: Dims) -> None:
        check_size(entry, dimensions, dims)
        if {*dims} & {*dimensions.rows_of}:
            hint = "To multiply a matrix by a value, write C @ x."
            raise entry.error(f"{entry.name} would be a matrix.", hint)

    def _require(self, entry: Entry, state: str, dims: Iterable[str]) -> None:
        for dim in self.dimensions.ordered({*dims} - self._known[state]):
            hint = f'Add "{dim}" to its by under [initial].'
            raise entry.error(f"{state} has no levels of {dim}.", hint)

    def _check_flow(self, flow: Flow) -> None:
        moved = [flow.along] if flow.along else []
        self._checked(flow.entry, self.dims(flow.name))
        if flow.origin:
            self._require(flow.entry, flow.origin, [*flow.leaves, *moved])
        if flow.target:
            self._require(flow.entry, flow.target, [*flow.enters, *moved])
            said = {*self.dims(flow.name), *flow.leaves, *flow.enters}
            for dim in (dim for dim in self.dims(flow.target) if dim not in said):
                example = f"""to = '{flow.target}["{self.dimensions.levels[dim][0]}"]'"""
                problem = f"{flow.target} has levels of {dim}, and {flow.origin} has none."
                raise flow.entry.error(problem, f"Say which these people enter, as in {example}.")

    def _check_start(self, flow: Flow, initial: Mapping[str, Statement]) -> None:
        """Ask where repeating a compartment's start in every level may well multiply its people."""
        for name in filter(None, (flow.origin, flow.target)):
            start = initial[name]
            if start.by is not None or _is_zero(start):
                continue
            for dim in self.dimensions.ordered(self._known[name] - self._of(start)):
                if self._in_doubt(flow, name, dim, initial):
                    first = self.dimensions.levels[dim][0]
                    raise start.entry.error(
                        f"{name} has levels of {dim}, but its start does not say who is in which.",
                        f"""For all in one level, write "x if {dim} == '{first}' else 0". For x """
                        f'in each, write {{ values = "x", by = "{dim}" }}. For one pool that the '
                        'levels share, write { values = "x", by = [] }.',
                    )

    def _in_doubt(self, flow: Flow, name: str, dim: str, initial: Mapping[str, Statement]) -> bool:
        having = {other: x for other, x in initial.items() if dim in self._of(x)}
        if any(dim in start.names() for start in having.values()):
            return True  # Others are placed in this dimension by hand.
        if not having:
            return dim in (flow.along, *flow.leaves, *flow.enters)
        target = having.get(flow.target or "") if name == flow.origin else None
        return target is not None and name not in target.names()


def _is_zero(start: Statement) -> bool:
    with suppress(ModelError):
        tree = parse(start.entry).tree
        return isinstance(tree, ast.Constant) and tree.value == 0
    return False
