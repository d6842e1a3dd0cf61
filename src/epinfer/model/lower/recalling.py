"""The past as it is seen outside a step: by a row of data, and by the start."""

from collections.abc import Callable
from dataclasses import replace

from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Key, Node
from epinfer.model.graph.scope import Scope
from epinfer.model.lower.memory import Memory, walk_period
from epinfer.model.parse.past import Call
from epinfer.model.parse.source import Entry

T_WITHIN = "t within the row"
"""A dated row ends as the next day begins, but must compare with dates as its own day does."""

OF_ONE_STEP = "It holds a delayed count of one step. Name it under [totals], to add up the steps."


class AtRow:
    """The past as a row sees it. `summed` gives a count as the row's column sees that."""

    def __init__(
        self, memory: Memory, step: Scope, summed: Callable[[Key], Node] | None = None
    ) -> None:
        self._memory, self._step = memory, step
        self._summed = summed or (lambda key: step.graph.input(*key))

    def with_counts(self, summed: Callable[[Key], Node]) -> "AtRow":
        return AtRow(self._memory, self._step, summed)

    def lag(self, scope: Scope, entry: Entry, name: str, intervals: int) -> Node:
        if name not in scope.values:
            self._refuse_one_step(entry, name)
        value = self._memory.lag(scope, entry, name, intervals)
        return self._summed(value.payload) if self._memory.is_count(name) else value

    def is_sum(self, key: Key) -> bool:
        """Test whether an input is a count over an interval."""
        return key[0] == "sum" or (key[0] == "lag" and self._memory.is_count(key[1]))

    def delayed(self, scope: Scope, call: Call) -> Node:
        memory, (name,) = self._memory, call.text("x")
        in_step = memory.delayed(self._step, call)
        if memory.is_count(name):
            key = self._declared("sum", in_step)
            memory.kept[key] = scope.graph.input(*key) + in_step
            return self._summed(key)
        self._refuse_one_step(call.entry, name)
        if memory.of_step(in_step):
            return self._last(in_step)
        value, graph = memory.delayed(scope, call), scope.graph
        if not memory.follows_calendar(self._step.values[name]):
            return value
        # A dated row's covariates are those of its own day, which its last step has seen already.
        dated = graph.input("clock", T_WITHIN) < graph.input("clock", "t")
        return graph.where(dated, self._last(in_step), value)

    def walk(self, scope: Scope, call: Call, dims: Dims) -> Node:
        value = self._memory.walk(scope, call, dims)
        return self._last(value) if walk_period(call) else value

    def _refuse_one_step(self, entry: Entry, name: str) -> None:
        value = None if self._memory.is_count(name) else self._step.values.get(name)
        if value and self._memory.counts(value):
            raise entry.error(f"{name} cannot be used here.", OF_ONE_STEP)

    def _last(self, value: Node) -> Node:
        self._memory.kept[key := self._declared("define", value)] = value
        return value.graph.input(*key)

    def _declared(self, kind: str, value: Node) -> Key:
        return value.graph.declare((kind, f"value {value.index}"), value.dims)


class AtStart:
    """The past at the start, when a random walk is at its own start and nothing else is known."""

    def lag(self, scope: Scope, entry: Entry, name: str, intervals: int) -> Node:
        raise entry.error("lag cannot be used at the start.")

    def delayed(self, scope: Scope, call: Call) -> Node:
        raise call.entry.error("delayed cannot be used at the start.")

    def walk(self, scope: Scope, call: Call, dims: Dims) -> Node:
        scope = replace(scope, no_draws="Make a random start a state under [initial], and name it.")
        return Expression(call.part("start"), scope, dims).value()
