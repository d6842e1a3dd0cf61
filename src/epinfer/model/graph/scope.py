"""The names that an expression may use, and the run-time checks that reading it leaves."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from epinfer.distributions.base import COUNT, MEAN_COUNT, Rule
from epinfer.errors import ModelError
from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.nodes import Graph, Node
from epinfer.model.parse.past import Call
from epinfer.model.parse.source import Entry


class Check(NamedTuple):
    """Something that must hold while the model runs, and what to say if it does not."""

    entry: Entry
    subject: str
    wording: str
    value: Node
    holds: Node
    at: str = "at"
    """Leads up to the time of the tick at which it failed."""

    def error(self, value: float, when: str = "", hint: str = "") -> ModelError:
        if math.isnan(value):
            hint = f"NaN comes from 0/0, or the log or root of a negative number. {hint}"
        problem = f"{self.subject} must be {self.wording}, but is {value:.12g}{when}."
        return self.entry.error(problem, hint.strip())


class Past(Protocol):
    """What a model remembers, as one part of it sees that."""

    def lag(self, scope: "Scope", entry: Entry, name: str, intervals: int) -> Node: ...

    def delayed(self, scope: "Scope", call: Call) -> Node: ...

    def walk(self, scope: "Scope", call: Call, dims: Dims) -> Node: ...


@dataclass(frozen=True)
class Scope:
    """The names that an expression may use, and the checks that reading it has left."""

    graph: Graph
    values: dict[str, Node] = field(default_factory=dict)
    barred: dict[str, str] = field(default_factory=dict)
    """Names that the model has but that cannot be used here, each with the reason."""
    no_draws: str = ""
    """Why a distribution cannot be drawn from here, if it cannot."""
    checks: list[Check] = field(default_factory=list)
    dims: Mapping[str, Dims] = field(default_factory=dict)
    """Each name's dimensions. Its node lacks any along which it is plainly the same."""
    past: Past | None = None
    compared: dict[str, Node] = field(default_factory=dict)
    """Values that replace others inside <, <=, > and >=."""
    continuous: bool = False
    """Whether counts of people need not be whole."""
    rounds: bool = True
    """Whether `round` does anything."""

    def extended(self, values: dict[str, Node]) -> "Scope":
        return replace(self, values=self.values | values)

    def check(self, check: Check) -> None:
        """Note a run-time check, or fail now if its outcome is already known."""
        if not check.holds.constant:
            self.checks.append(check)
        elif not check.holds.payload:
            raise check.error(check.value.payload)

    def ensure(self, entry: Entry, subject: str, rule: Rule, value: Node) -> Node:
        """Return a value, having noted a check that it keeps to a rule."""
        self.check(Check(entry, subject, rule.wording, value, rule.test(self.graph, value)))
        return value

    def ensure_count(self, entry: Entry, subject: str, value: Node) -> Node:
        """Return a checked count of people, forgiving only rounding error, as in 0.99 * 1000."""
        if self.continuous:  # As in N - 0.7 * N - 0.3 * N.
            value = self.graph.where((value < 0) & (value > -1e-6), 0.0, value)
            return self.ensure(entry, subject, MEAN_COUNT, value)
        nearest = self.graph.rint(value)
        close = self.graph.abs(value - nearest) <= 1e-9 + 1e-14 * nearest
        return self.ensure(entry, subject, COUNT, self.graph.where(close, nearest, value))
