"""Where people are in a step, by stage, and where a flow puts those whom it moves."""

from functools import reduce
from operator import add

from epinfer.model.graph import levels
from epinfer.model.graph.nodes import Graph, Key, Node
from epinfer.model.parse.flows import Flow
from epinfer.model.parse.structure import Structure


def stage_keys(structure: Structure, name: str) -> list[Key]:
    """List the keys of a compartment's stages after the first. Its state holds all together."""
    return [("stage", name, k) for k in range(1, structure.stages[name])]


class Compartments:
    """The people in each stage of each compartment, as moves change them."""

    def __init__(self, structure: Structure, graph: Graph) -> None:
        self._structure, self._graph = structure, graph
        self.before: dict[str, list[Node]] = {}
        for name in structure.compartments:
            keys = (graph.declare(key, structure.dims[name]) for key in stage_keys(structure, name))
            later, whole = [graph.input(*key) for key in keys], graph.input("state", name)
            self.before[name] = [whole - reduce(add, later) if later else whole, *later]
        self.now = {name: list(stages) for name, stages in self.before.items()}

    def size(self, name: str) -> Node:
        return reduce(add, self.now[name])

    def outputs(self) -> dict[Key, Node]:
        """Return the compartments and their stages as they are now."""
        found: dict[Key, Node] = {("state", name): self.size(name) for name in self.now}
        for name, stages in self.now.items():
            found |= zip(stage_keys(self._structure, name), stages[1:], strict=True)
        return found

    def progress(self, name: str, stage: int, count: Node) -> None:
        """Move people on from one stage to the next."""
        self.now[name][stage] -= count
        self.now[name][stage + 1] += count

    def move(self, flow: Flow, stage: int, count: Node) -> None:
        """Move people out of a stage of a flow's origin, and into its target.

        `count` has the flow's dimensions, and those in which it leaves one level alone. People
        who change their level in the midst of a stay keep their stage. Others start in the first.
        """
        dims = {*self._structure.dims[flow.name], *flow.leaves}
        if flow.origin:
            own = {*self._structure.dims[flow.origin]}
            self.now[flow.origin][stage] -= levels.total(count, dims - own)
        if flow.target:
            count = levels.shift(count, flow.along) if flow.along else count
            kept = {*self._structure.dims[flow.target]} - {*flow.enters}
            arrivals = levels.place(levels.total(count, dims - kept), flow.enters)
            same_stay = flow.target == flow.origin and flow.kind != "mean"
            self.now[flow.target][stage if same_stay else 0] += arrivals
