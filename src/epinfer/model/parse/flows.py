"""The keys of a flow: its kind, and the compartments and levels that it joins."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from epinfer.errors import InputError, suggest
from epinfer.model.graph.dimensions import Dimensions, Selection
from epinfer.model.parse.shapes import Shapes
from epinfer.model.parse.source import Entry
from epinfer.model.parse.syntax import parse

FLOW_KINDS = ("per_capita", "mean", "total", "count")
MOST_STAGES = 50
_EXAMPLE = 'For example: { from = "S", to = "I", per_capita = "beta * I / N" }.'


@dataclass(frozen=True)
class Flow:
    """People moving from one compartment to another, either of which may be the outside."""

    entry: Entry
    kind: str
    amount: Entry
    origin: str | None
    target: str | None
    share: Entry | None
    stages: int
    leaves: Selection
    """The only levels of the origin that people leave."""
    enters: Selection
    """The levels of the target that they enter. In its other dimensions, they keep their own."""
    along: str | None
    """The dimension in which they move on by one level."""

    @property
    def name(self) -> str:
        return self.entry.name

    def overlaps(self, other: "Flow") -> bool:
        """Test whether two flows from one compartment can take the same person."""
        return all(other.leaves.get(dim, level) == level for dim, level in self.leaves.items())


def read_flow(entry: Entry, states: Collection[str], dimensions: Dimensions) -> Flow:
    """Check a flow's keys."""
    if not isinstance(entry.value, Mapping):
        raise entry.error(f"the flow {entry.name} must be a table.", _EXAMPLE)
    keys = entry.children()
    entry.refuse_unknown(("from", "to", *FLOW_KINDS, "share", "stages", "along"), "a key of a flow")
    kinds = [kind for kind in FLOW_KINDS if kind in keys]
    if len(kinds) != 1:
        raise entry.error(
            "a flow needs exactly one of per_capita, mean, total and count.", _EXAMPLE
        )
    (kind,) = kinds
    if "share" in keys and kind != "mean":
        hint = f"Give the stay's mean, or multiply {kind} by the share."
        raise entry.error("share splits a stay that has a mean.", hint)
    if "stages" in keys and kind != "mean":
        raise entry.error(
            "stages divides a stay that has a mean.", f"Give mean in place of {kind}."
        )
    (origin, leaves), (target, enters) = (
        _end(keys.get(end), states, dimensions) for end in ("from", "to")
    )
    along = _along(keys["along"], dimensions) if "along" in keys else None
    target = origin if along and target is None else target
    stages, share = _stages(keys["stages"]) if "stages" in keys else 1, keys.get("share")
    flow = Flow(entry, kind, keys[kind], origin, target, share, stages, leaves, enters, along)
    _check_ends(flow)
    return flow


def stages_of(flows: Collection[Flow]) -> dict[str, int]:
    """Return the number of stages in each compartment that has a stay."""
    first: dict[str, Flow] = {}
    for flow in flows:
        if flow.kind == "mean" and flow.stages != first.setdefault(str(flow.origin), flow).stages:
            other = first[str(flow.origin)].name
            problem = f"{other} and {flow.name} end a stay in {flow.origin}, so they need"
            raise flow.entry.error(f"{problem} the same stages.")
    return {name: flow.stages for name, flow in first.items()}


def _check_ends(flow: Flow) -> None:
    entry, origin = flow.entry, flow.origin
    if flow.kind in ("per_capita", "mean") and origin is None:
        raise entry.error(f"a {flow.kind} flow needs 'from'.", "For arrivals, use total.")
    if flow.kind == "total" and (origin is not None or flow.target is None):
        hint = "To take people out of a compartment, use per_capita or count."
        raise entry.error("a total flow brings arrivals: it needs 'to' and takes no 'from'.", hint)
    if flow.along and (origin is None or flow.along in flow.enters):
        raise entry.error(f"a flow along {flow.along} needs 'from', and no such level in 'to'.")
    same_level = flow.enters.items() <= flow.leaves.items() and not flow.along
    if origin and origin == flow.target and same_level:
        raise entry.error(f"this flow goes from {origin} to itself.")


def _end(
    entry: Entry | None, states: Collection[str], dimensions: Dimensions
) -> tuple[str | None, Selection]:
    if entry is None or entry.value is None:
        return None, {}
    name = entry.value.partition("[")[0].strip() if isinstance(entry.value, str) else None
    if name not in states:
        hint = f"Every compartment starts under [initial]. {suggest(str(entry.value), states)}"
        raise entry.error(f"'{entry.value}' is not a state.", hint)
    if "[" not in entry.value:
        return name, {}
    syntax, found = parse(entry), Selection()
    shapes, tree = Shapes(dimensions, {}, syntax, True), syntax.tree
    try:
        while isinstance(tree, ast.Subscript):
            found |= shapes.selection(tree, {*dimensions.declared} - {*found})
            tree = tree.value
    except InputError as error:
        raise entry.error(error.text) from None
    if not isinstance(tree, ast.Name):
        raise entry.error(f"{entry.name} must be a compartment, or a level of one.")
    return name, found


def _along(entry: Entry, dimensions: Dimensions) -> str:
    if entry.value not in dimensions.declared:
        hint = suggest(str(entry.value), dimensions.declared)
        raise entry.error(f"'{entry.value}' is not a dimension.", hint)
    return entry.value


def _stages(entry: Entry) -> int:
    if isinstance(entry.value, bool) or entry.value not in range(1, MOST_STAGES + 1):
        raise entry.error(f"stages must be a whole number from 1 to {MOST_STAGES}.")
    return int(entry.value)
