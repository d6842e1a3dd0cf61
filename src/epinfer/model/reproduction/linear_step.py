"""The mean of one step, as a linear map of the infected and of the step's new infections.

Where new infections arrive at a steady rate, the infected settle at the time that a case spends
in each state, and then cause that case's offspring. In such a steady state a delay or a lag just
passes its value on. So the past needs no steps of its own, however long it is.
"""

import math
from functools import reduce
from operator import add

from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.lower.compartments import Compartments
from epinfer.model.lower.dynamics import Dynamics
from epinfer.model.lower.flows import Transition
from epinfer.model.parse.flows import Flow
from epinfer.model.parse.structure import Structure
from epinfer.model.reproduction.infection import Routes, Unclear, count_of, origin_of
from epinfer.model.reproduction.means import Means
from epinfer.model.reproduction.proportion import Proportion

STEPS_IN_ROW = "clock", "steps in a row"


class LinearStep:
    """The transitions and the transmission of a model. Building it may raise `Unclear`.

    Its nodes are linear in the inputs `unknowns` and `arrivals`. Their other inputs are the
    model's own, which set the rates.
    """

    def __init__(self, structure: Structure) -> None:
        self.dynamics = dynamics = Dynamics(structure)  # Its own, as kernels number their nodes.
        self.structure, self.graph = structure, dynamics.graph
        self._dt = self.graph.input("clock", "dt")
        self.walks = {key: x for key, x in dynamics.step_defines.items() if self._walks(key, x)}
        """Defined values that a row sees as they were before a random walk's move at its end."""
        given = {x: self.graph.input(*key) for key, x in self.walks.items()}
        self.mean = Means(self.graph, structure.compartments, given)
        self._mean_count = Means(self.graph, structure.compartments, given, counts=True)
        self._each = {x.flow.name: x for group in dynamics.transitions.values() for x in group}
        self.formulas = self._formulas()
        self.infection = Routes(structure.flows.values(), self.formulas).infection()
        self.unknowns: dict[Key, Dims] = {}
        """The infected, by stage, and whatever else carries infection from step to step."""
        self.arrivals: dict[Key, Dims] = {}
        """The new infections that are put in, by flow."""
        self.following: dict[Key, Node] = {}
        """The unknowns a step later."""
        self.caused: dict[Key, Node] = {}
        """The new infections that the unknowns cause, under the keys of `arrivals`."""
        self._lower()

    def _walks(self, key: Key, value: Node) -> bool:
        kinds = {x.payload[0] for x in ancestry([value]) if x.op == "input"}
        plain = not value.random and kinds <= {"walk", "parameter", "clock"}
        return plain and "walk" in kinds and key in self.dynamics.recorded

    def _formulas(self) -> dict[Key, Node]:
        """Return the mean of each flow's amount, each update, and what each memory keeps."""
        values, updates = self.dynamics.given_counts()
        found: dict[Key, Node] = {
            ("count", name): (self._mean_count if x.flow.kind == "count" else self.mean)(x.amount)
            for name, x in self._each.items()
        }
        found |= {("state", name): self.mean(value) for name, value in updates.items()}
        while fresh := {
            x.payload
            for x in ancestry(found.values())
            if x.op == "input" and x.payload[0] in ("history", "lag") and x.payload not in found
        }:
            for key in sorted(fresh, key=str):
                summed = key[0] == "lag" and self.structure.kinds[key[1]] in ("flows", "totals")
                steps = self.graph.input(*STEPS_IN_ROW) if summed else 1.0
                found[key] = self.mean(values[key[1]]) * steps
        return found

    def _lower(self) -> None:
        structure, graph, infected = self.structure, self.graph, self.infection.infected
        people, zero = Compartments(structure, graph), graph.constant(0)
        stand_ins = dict[Node, Node]()
        for name, stages in people.now.items():
            here = ("state", name) in infected
            stages[:] = (self._unknown(name, k) if here else zero for k in range(len(stages)))
            stand_ins |= {graph.input("state", name): reduce(add, stages)} if here else {}
        before = {name: list(stages) for name, stages in people.now.items()}
        for key in infected:
            if graph.input(*key) not in stand_ins:
                stand_ins[graph.input(*key)] = self._unknown(key[1], key)
        self._proportion, self._people = Proportion(stand_ins), people
        self._counts: dict[str, Node] = {}
        for name, stages in before.items():
            if ("state", name) in infected:
                self._leave(name, stages)
        for flow in structure.flows.values():
            if origin_of(flow) not in infected and count_of(flow) in infected:
                self._arrive(flow)
        for _, name, part in self.unknowns:
            if isinstance(part, int):
                value = people.now[name][part]
            else:
                value = self._counts[name] if part[0] == "count" else self._linear(part)
            self.following["infected", name, part] = value

    def _unknown(self, name: str, part: int | Key) -> Node:
        key = self.graph.declare(("infected", name, part), self.structure.dims[name])
        self.unknowns[key] = self.graph.dims(key)
        return self.graph.input(*key)

    def _linear(self, key: Key) -> Node:
        part = self._proportion(self.formulas[key])
        return part.linear if part else self.graph.constant(0)

    def _exits(self, origin: str | None, kind: str) -> list[Transition]:
        return [x for x in self._each.values() if (x.flow.origin, x.flow.kind) == (origin, kind)]

    def _amount(self, each: Transition) -> Node:
        return self.formulas[count_of(each.flow)]

    def _of_all_levels(self, each: Transition, value: Node) -> Node:
        """Add up a flow's value over the levels that compete for one pool."""
        dims = self.structure.dims
        return levels.total(value, {*dims[each.flow.name]} - {*dims[str(each.flow.origin)]})

    def _exposure(self, origin: str | None) -> Node:
        """Return how long someone who starts a step in a compartment stays, under its rates."""
        exits, graph = self._exits(origin, "per_capita"), self.graph
        if self.structure.ode or not exits:
            return self._dt
        rate = reduce(add, (self._of_all_levels(x, self._amount(x)) for x in exits))
        return graph.where(graph.equal(rate, 0), self._dt, -graph.expm1(-rate * self._dt) / rate)

    def _leave(self, name: str, stages: list[Node]) -> None:
        """Move the infected on, in the order of `EulerStep`. In an ODE, all exits act at once."""
        graph, ends = self.graph, self._exits(name, "mean")
        for stage, size in enumerate(stages):
            left = size
            for each in self._exits(name, "per_capita"):
                count = size * (self._amount(each) * self._exposure(name))
                self._move(each.flow, stage, count)
                left = left if self.structure.ode else left - self._of_all_levels(each, count)
            ending = left * (len(stages) * self._dt / self._amount(ends[0])) if ends else None
            if ending and stage < len(stages) - 1:
                self._people.progress(name, stage, ending)
            for each in ends if stage == len(stages) - 1 else ():
                self._move(each.flow, stage, ending * self.mean(each.share))
            for each in self._exits(name, "count"):
                if self.structure.ode:
                    raise Unclear(f"{each.flow.name} takes the infected by steps, in an ODE")
                share = self._amount(each) / graph.input("state", name)
                self._move(each.flow, stage, size * graph.where(share < 1.001, share, math.nan))

    def _arrive(self, flow: Flow) -> None:
        """Bring in what the infected cause. New infections are put in from outside instead."""
        count = self._linear(count_of(flow))
        if flow.kind == "per_capita":
            count = count * (self.graph.input(*origin_of(flow)) * self._exposure(flow.origin))
        elif flow.kind != "count":
            count = count * self._dt
        if flow in self.infection.flows:
            key = self.graph.declare(("arrival", flow.name), self.structure.dims[flow.name])
            self.arrivals[key] = self.graph.dims(key)
            self.caused[key] = levels.select(count, flow.leaves)
            count = levels.place(self.graph.input(*key), flow.leaves)
        self._move(flow, 0, count)

    def _move(self, flow: Flow, stage: int, count: Node) -> None:
        self._people.move(flow, stage, count)
        self._counts[flow.name] = self._counts.get(flow.name, 0.0) + levels.select(
            count, flow.leaves
        )
