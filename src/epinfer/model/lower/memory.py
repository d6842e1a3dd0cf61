"""What a particle remembers for `lag`, `delayed` and `RandomWalk`.

A delay keeps one value for each step that it reaches back, in a dimension of its own. Some values
belong to a step and not to a moment: a row sees those as they were in its last step.
"""

from collections.abc import Iterable
from dataclasses import replace

from epinfer.distributions.base import FINITE, NON_NEGATIVE, Rule
from epinfer.errors import suggest
from epinfer.model.delays import MOST_CUT
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import WEEKDAY, Dims
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph, Key, Node, ancestry
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.parse.past import Call, calls_of
from epinfer.model.parse.settings import number
from epinfer.model.parse.source import Entry
from epinfer.model.parse.structure import Delay, Structure

_CHANGING = ("initial", "define", "flows", "totals", "covariates")
_NAME_THE_SD = "To fit a walk's sd, give it a name and a prior under [parameters]."
_LITTLE_CUT = Rule(
    f"at most {MOST_CUT:g} (widen its priors, or give longest=)", lambda _, x: x <= MOST_CUT
)


def walk_period(call: Call, names: Iterable[str] = ()) -> float | None:
    """Return the time between a random walk's moves, or None if it moves at every step."""
    if "every" not in call.arguments:
        return None
    if (every := number(call.part("every"), names)) <= 0:
        raise call.entry.error("every must be above 0.")
    return every


def moves_name(every: float) -> str:
    """Name the clock's count of a random walk's moves at the end of a step."""
    return f"moves every {every!r}"


class Memory:
    """The past as a step sees it. It notes what is used, and then writes what keeps it."""

    def __init__(self, structure: Structure, graph: Graph) -> None:
        self._structure, self._graph = structure, graph
        self.lags: dict[str, int] = {}
        """The longest lag of each name."""
        self.totals: dict[str, Node] = {}
        """This step's totals so far, which other totals cannot name but can delay."""
        self.kept: dict[Key, Node] = {}
        """What a step keeps for the row to see."""
        self.walk_moves: dict[Node, str] = {}
        """The draws of walks that move now and then, each with the clock's count of its moves."""
        self._histories: dict[tuple[str, ...], tuple[Key, Call]] = {}
        self._walks: dict[Key, tuple[Call, Dims]] = {}
        self._of_step: set[Node] = set()
        self._counts: set[Node] = set()
        self._reach: dict[tuple[str, ...], str] = {}
        for call in calls_of("delayed", structure.expressions()):
            own, dim = call.text("x", "before"), self._delay(call).name
            self._reach[own] = max(self._reach.get(own, dim), dim, key=self._steps)

    def size(self) -> int:
        """Count the values that are remembered, and the weights of the delays."""
        graph, delays = self._graph, self._structure.delays.values()
        keys = [*self._walks, *(key for key, _ in self._histories.values())]
        arrays = [*map(graph.dims, keys), *((*delay.dims, delay.name) for delay in delays)]
        lags = (n * graph.dimensions.size(self._lag_dims(x)) for x, n in self.lags.items())
        return sum(map(graph.dimensions.size, arrays)) + sum(lags)

    def of_step(self, value: Node) -> bool:
        """Test whether a value belongs to its step, through something that it remembers."""
        return not self._of_step.isdisjoint(ancestry([value]))

    def counts(self, *values: Node) -> set[Node]:
        """Return the delayed counts of one step that some values are made from."""
        return self._counts.intersection(ancestry(values)) if self._counts else set()

    def check_rate(self, entry: Entry, rate: Node) -> None:
        """Refuse a rate that would change with dt, as it takes a step's count for a rate."""
        if self._structure.dt == 1 or not self.counts(rate):
            return
        if self._graph.input("clock", "dt") not in ancestry([rate]):
            raise entry.error(
                f"a delayed flow is a count of one step, which here lasts {self._structure.dt:g}.",
                "For a rate, write delayed(...) / dt. To move so many people, use a count flow.",
            )

    def follows_calendar(self, value: Node) -> bool:
        """Test whether a value changes with covariates or the weekday, and with no state."""
        keys = [node.payload for node in ancestry([value]) if node.op == "input"]
        dated = {("clock", name) for name in (WEEKDAY, *self._structure.covariates)}
        return not dated.isdisjoint(keys) and all(key[0] in ("parameter", "clock") for key in keys)

    def lag(self, scope: Scope, entry: Entry, name: str, intervals: int) -> Node:
        if name not in scope.values:
            self._check_changes(entry, name, "lag")
        if WEEKDAY in self._lag_dims(name):
            raise entry.error(f"{name} has seven values.", "To lag the day's, name it in [define].")
        self.lags[name] = max(intervals, self.lags.get(name, 0))
        value = self._graph.input(*self.lag_key(name, intervals))
        if self._structure.kinds.get(name) == "define" and name not in scope.values:
            self._of_step.add(value)
        return value

    def lag_key(self, name: str, intervals: int) -> Key:
        return self._graph.declare(("lag", name, intervals), self._lag_dims(name))

    def _lag_dims(self, name: str) -> Dims:
        return self._structure.dims.get(name, ())

    def delayed(self, scope: Scope, call: Call) -> Node:
        """Spread a value's past over a delay. If this step's is not yet known, leave that out."""
        graph, delay, (name,) = self._graph, self._delay(call), call.text("x")
        self._check_changes(call.entry, name, "delayed")
        now, later, _ = (graph.input("parameter", array) for array in delay.arrays)
        history = levels.rename(
            self._history(call), self._reach[call.text("x", "before")], delay.name
        )
        past, current = (
            graph.dot(later, history, [delay.name]),
            (scope.values | self.totals).get(name),
        )
        value = now * current + past if current else past / levels.total(later, [delay.name])
        if self.is_count(name):
            self._counts.add(value)
        if not current or current.random or self.is_count(name):
            self._of_step.add(value)
        return value

    def walk(self, scope: Scope, call: Call, dims: Dims) -> Node:
        place = *call.entry.path, call.tree.col_offset, call.entry.value
        key = self._graph.declare(("walk", "walk", *place), dims)
        self._walks.setdefault(key, (call, dims))
        if walk_period(call):
            self._of_step.add(self._graph.input(*key))
        return self._graph.input(*key)

    def is_count(self, name: str) -> bool:
        return self._structure.kinds.get(name) in ("flows", "totals")

    def step(self, scope: Scope) -> dict[Key, Node]:
        """Return what a step remembers, in the scope of its end."""
        graph, found = self._graph, dict[Key, Node]()
        while pending := [(key, x) for key, x in self._walks.items() if key not in found]:
            for key, (call, dims) in pending:  # A walk's sd may hold another walk.
                entry, every = call.part("sd"), walk_period(call)
                sd = Expression(entry, replace(scope, no_draws=_NAME_THE_SD), dims).value()
                scope.ensure(entry, "RandomWalk's sd", NON_NEGATIVE, sd)
                moves = graph.input("clock", moves_name(every)) if every else scope.values["dt"]
                draw = graph.draw("normal", dims=dims)
                self.walk_moves |= {draw: moves_name(every)} if every else {}
                found[key] = graph.input(*key) + sd * graph.sqrt(moves) * draw
        for own, (key, _) in self._histories.items():
            current = (scope.values | self.totals)[own[0]]
            found[key] = levels.shift(graph.input(*key), self._reach[own], current)
        return found | self.kept

    def check_delays(self, scope: Scope) -> None:
        """Note checks of each delay's weights. They are a step's, as a scenario can change them."""
        graph = self._graph
        for delay in self._structure.delays.values():
            cut = graph.input("parameter", f"{delay.name} cut")
            known, wording = graph.equal(cut, cut), "given arguments that are in range"
            scope.check(Check(delay.call.entry, "the delay", wording, cut, known))
            scope.ensure(delay.call.entry, "the share that is cut off the delay", _LITTLE_CUT, cut)

    def start(self, scope: Scope) -> dict[Key, Node]:
        """Return what is remembered at the start, in the scope of the initial states."""
        graph, found = self._graph, dict[Key, Node]()
        for key, (call, dims) in self._walks.items():
            start = Expression(entry := call.part("start"), scope, dims).value()
            found[key] = scope.ensure(entry, "RandomWalk's start", FINITE, start)
        for own, (key, call) in self._histories.items():
            if "before" in call.arguments:
                found[key] = self._before(scope, call, graph.dims(key), self._reach[own])
        return found

    def _before(self, scope: Scope, call: Call, dims: Dims, dim: str) -> Node:
        """Return a history before the start, where t counts back. A count's is per unit of time."""
        entry, dt = call.part("before"), scope.values["dt"]
        scope = scope.extended({"t": scope.values["t"] - dt * (self._graph.position(dim) + 1)})
        value = scope.ensure(entry, "before", FINITE, Expression(entry, scope, dims).value())
        return value * dt if self.is_count(call.text("x")[0]) else value

    def _history(self, call: Call) -> Node:
        own = call.text("x", "before")
        dims = {*self._structure.dims[own[0]], self._reach[own]}
        if "before" in call.arguments:
            dims |= {*self._structure.dims_of(call.part("before"))} - {WEEKDAY}
        key = self._graph.declare(("history", *own), dims)
        return self._graph.input(*self._histories.setdefault(own, (key, call))[0])

    def _delay(self, call: Call) -> Delay:
        return self._structure.delays[call.text("delay", "longest")]

    def _steps(self, dim: str) -> int:
        return self._graph.dimensions.size([dim])

    def _check_changes(self, entry: Entry, name: str, function: str) -> None:
        kinds = self._structure.kinds
        if name not in kinds:
            raise entry.error(f"'{name}' is not defined.", suggest(name, kinds))
        if kinds[name] not in _CHANGING:
            raise entry.error(
                f"{function} needs a value that changes with time, and {name} does not."
            )
