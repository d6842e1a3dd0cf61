"""A model's flows as rates and stoichiometry, before any scheme for stepping them is chosen.

`euler.py` lowers them to draws. A deterministic scheme would add up each transition's
`propensity` times its `stoichiometry`.
"""

from dataclasses import replace
from functools import reduce
from operator import add
from typing import NamedTuple

from epinfer.distributions.base import NON_NEGATIVE, PROBABILITY, Rule
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Node
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.parse.structure import Flow, Structure

_ONE = Rule("1", lambda xp, x: xp.abs(x - 1) <= 1e-6)
_AT_MOST_ONE = Rule("at most 1", lambda _, x: x <= 1 + 1e-6)


class Transition(NamedTuple):
    """One flow, with its expressions as nodes. They hold no draws but those that the user wrote."""

    flow: Flow
    """Its name, kind, origin and target."""
    amount: Node
    """The rate, mean stay or count, by its kind. A count reads others as ("count", name)."""
    share: Node
    """Of those who end a stay; 1 for the other kinds."""
    checks: list[Check]
    """What those must satisfy under any scheme."""

    @property
    def stoichiometry(self) -> dict[str, int]:
        """The change in each compartment when one person moves."""
        ends = (self.flow.origin, -1), (self.flow.target, 1)
        return {name: change for name, change in ends if name is not None}

    @property
    def propensity(self) -> Node | None:
        """The people moved per unit of time; None for a count, which belongs to a step."""
        if self.flow.kind in ("total", "count"):
            return self.amount if self.flow.kind == "total" else None
        hazard = self.share / self.amount if self.flow.kind == "mean" else self.amount
        return hazard * hazard.graph.input("state", self.flow.origin)


Transitions = dict[tuple[str, str | None], list[Transition]]
"""Those that compete for the same people, by kind and origin. Counts, which act one after
another, are all under ("count", None)."""


def read_transitions(structure: Structure, scope: Scope) -> Transitions:
    """Read every flow's expressions in the scope of a step."""
    groups: dict[tuple[str, str | None], list[Flow]] = {("count", None): []}
    for flow in structure.flows.values():
        key = flow.kind, None if flow.kind == "count" else flow.origin
        groups.setdefault(key, []).append(flow)
    counts, found = groups.pop(("count", None)), Transitions()
    for key, flows in groups.items():
        found[key] = _stay(scope, flows) if key[0] == "mean" else [_single(scope, f) for f in flows]
    known = [flow.name for flows in groups.values() for flow in flows]
    scope = scope.extended({name: scope.graph.input("count", name) for name in known})
    for flow in counts:
        found.setdefault(("count", None), []).append(_single(scope, flow))
        scope.values[flow.name] = scope.graph.input("count", flow.name)
    return found


def _single(scope: Scope, flow: Flow) -> Transition:
    scope, entry = replace(scope, checks=[]), flow.amount
    amount = Expression(entry, scope).value()
    if flow.kind == "count":
        amount = scope.ensure_count(entry, f"the count of the flow {flow.name}", amount)
    else:
        scope.ensure(entry, f"the rate of the flow {flow.name}", NON_NEGATIVE, amount)
    return Transition(flow, amount, scope.graph.constant(1), scope.checks)


def _stay(scope: Scope, ends: list[Flow]) -> list[Transition]:
    """Read the flows that end one stay. They have one mean, and the first holds all the checks."""
    scope, first = replace(scope, checks=[]), ends[0]
    mean = Expression(first.amount, scope).value()
    for flow in ends[1:]:
        # Equal text is one mean, even where it holds a draw.
        same = flow.amount.value == first.amount.value
        if not same and Expression(flow.amount, scope).value() is not mean:
            raise flow.amount.error(
                f"{first.name} and {flow.name} end the same stay in {flow.origin}, so they need "
                "the same mean.",
                "Split the stay by share. For an exit at a rate of its own, use per_capita.",
            )
    pairs = zip(ends, _shares(scope, ends), strict=True)
    return [Transition(f, mean, share, scope.checks if f is first else []) for f, share in pairs]


def _shares(scope: Scope, ends: list[Flow]) -> list[Node]:
    """Return each flow's share of a stay's ends. One may leave its share unsaid, for the rest."""
    shares = {}
    for flow in ends:
        if flow.share is not None:
            share = Expression(flow.share, scope).value()
            shares[flow.name] = scope.ensure(flow.share, f"{flow.name}'s share", PROBABILITY, share)
    unsaid = [flow for flow in ends if flow.share is None]
    if len(unsaid) > 1:
        raise unsaid[1].amount.error(
            f"{unsaid[0].name} and {unsaid[1].name} end the same stay in {ends[0].origin}.",
            'Say how it is split, as in share = "p". One flow may go without, and takes the rest.',
        )
    total = reduce(add, shares.values(), scope.graph.constant(0))
    subject = f"the sum of the shares that leave {ends[0].origin}"
    scope.ensure(ends[-1].amount, subject, _AT_MOST_ONE if unsaid else _ONE, total)
    return [shares.get(flow.name, scope.graph.maximum(1 - total, 0.0)) for flow in ends]
