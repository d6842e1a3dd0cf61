"""Which of a model's values are infected, and which of its flows are new infections.

A flow is contagion if the chance of leaving by it rises with some other value, its driver. The
infected lie on the way from a contagion to a driver. Where a model can be read in two ways, it is
`Unclear`, and gets no number.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.parse.flows import Flow
from epinfer.model.reproduction.proportion import Proportion

Edges = set[tuple[Key, Key]]


class Unclear(Exception):
    """A model has no reproduction number that can be trusted. The text says why."""


class Infection(NamedTuple):
    """What carries a model's infection."""

    flows: list[Flow]
    """Those that are new infections."""
    infected: list[Key]
    """States, counts of flows, and memories of either."""
    susceptible: list[str]


def reach(starts: Iterable[Key], edges: Edges, barred: Collection[Key] = ()) -> set[Key]:
    """Return the starts and all that they lead to, without entering any that is barred."""
    found = fresh = {*starts}
    while fresh:
        fresh = {b for a, b in edges if a in fresh and b not in found and b not in barred}
        found = found | fresh
    return found


def backwards(edges: Edges) -> Edges:
    return {(b, a) for a, b in edges}


def count_of(flow: Flow) -> Key:
    return "count", flow.name


def origin_of(flow: Flow) -> Key:
    return "state", flow.origin


class Routes:
    """How people move, and what else each flow, update and memory follows."""

    def __init__(self, flows: Collection[Flow], formulas: Mapping[Key, Node]) -> None:
        """`formulas` has each flow's amount, each update, and what each memory keeps."""
        self._flows, self._formulas = flows, formulas
        inputs = {x.payload: x for x in ancestry(formulas.values()) if x.op == "input"}
        reads = {(x.payload, key) for key, y in formulas.items() for x in ancestry([y])}
        self._moves = {(count_of(x), ("state", x.target)) for x in flows if x.target}
        people = {*map(count_of, flows), *map(origin_of, flows)}
        following = reach(people, {(a, b) for a, b in reads if a in inputs} | self._moves)
        self._carriers = {x: x for key, x in inputs.items() if key in following}
        self._feeds, self._contagion, self._leaky = Edges(), dict[str, set[Key]](), set[Key]()
        self.unscaled = list[Flow]()
        """The flows that are not in proportion to an origin."""
        self._sort()

    def infection(self) -> Infection:
        """Find the infections, or raise `Unclear`."""
        contagious = self._leading_to_drivers([x for x in self._flows if x.name in self._contagion])
        inner = [flow for flow in contagious if self._leaves_infected(flow, contagious)]
        new = self._leading_to_drivers([flow for flow in contagious if flow not in inner])
        for flow in inner:
            if not self._contagion[flow.name] <= self._drivers(new):
                raise Unclear(f"{flow.name} may or may not be a new infection")
        moving = self._contagion.keys() - {flow.name for flow in new}
        self._moves |= {(origin_of(x), count_of(x)) for x in self._flows if x.name in moving}
        susceptible, edges = {*map(origin_of, new)}, self._moves | self._feeds
        if new:
            infected = reach(map(count_of, new), edges, susceptible)
            infected &= reach(self._drivers(new), backwards(edges), susceptible)
            edges = {edge for edge in edges if {*edge} <= infected}
        looping = self._looping(edges, bool(new))
        if not new:
            starts = [*map(count_of, looping)]
            infected = reach(starts, edges) & reach(starts, backwards(edges))
        if not infected:
            raise Unclear("no flow infects people at a rate that rises with the infected")
        self._check(new, infected)
        names = [*dict.fromkeys(str(flow.origin) for flow in new)]
        return Infection([*new, *looping], sorted(infected, key=str), names)

    def _sort(self) -> None:
        """Sort the formulas into moves of people, contagion, and other ways of following."""
        proportion, own = Proportion(self._carriers), {count_of(x): x for x in self._flows}
        for key, formula in self._formulas.items():
            part, flow = proportion(formula), own.get(key)
            rising, falling = (part.rising, part.falling) if part else (frozenset[Key](),) * 2
            if not flow or not (flow.kind in ("per_capita", "mean") or origin_of(flow) in rising):
                self._feeds |= {(source, key) for source in rising | falling}
                self.unscaled += [flow] if flow else []
                continue
            others = {x: x for x in self._carriers if x.payload != origin_of(flow)}
            part = Proportion(others)(formula) if rising - {origin_of(flow)} else None
            if part and part.rising and flow.kind != "mean" and flow.origin != flow.target:
                self._contagion[flow.name] = {*part.rising, *part.falling}
                self._leaky |= set() if part.vanishes else {origin_of(flow)}
            else:
                self._moves.add((origin_of(flow), key))

    def _drivers(self, flows: Iterable[Flow]) -> set[Key]:
        return {key for flow in flows for key in self._contagion[flow.name]}

    def _leading_to_drivers(self, flows: list[Flow]) -> list[Flow]:
        """Keep the flows whose people go on to drive another, short of returning to their start."""
        drivers = self._drivers(flows)
        leaks = {(origin_of(x), count_of(x)) for x in flows if self._leaks(x, drivers)}
        edges = self._moves | self._feeds | leaks
        kept = [x for x in flows if drivers & reach([count_of(x)], edges, [origin_of(x)])]
        return kept if len(kept) == len(flows) else self._leading_to_drivers(kept)

    def _leaks(self, flow: Flow, drivers: set[Key]) -> bool:
        """Test whether a flow's origin becomes infectious without contagion, as by imports."""
        return not (drivers | self._leaky).isdisjoint(reach([origin_of(flow)], self._moves))

    def _leaves_infected(self, flow: Flow, contagious: list[Flow]) -> bool:
        """Test whether a contagion moves people who are infected already, as tracing does."""
        drivers, origin, found = self._drivers(contagious), origin_of(flow), False
        for other in contagious if self._leaks(flow, drivers) else ():
            start, home = [count_of(other)], [origin_of(other)]
            if origin not in reach(start, self._moves, home):
                continue
            latent = origin in reach(start, self._moves, {*home, *drivers})
            if origin not in drivers and latent == self._leaks(other, drivers):
                raise Unclear(f"the people in {flow.origin} may or may not be infected")
            found |= latent or origin in drivers
        return found

    def _looping(self, edges: Edges, contagion: bool) -> list[Flow]:
        """Return the arrivals that beget arrivals, as do infected births or a branching process."""
        found, sources = list[Flow](), set[Key]()
        for flow in self.unscaled:
            own = {a for a, b in edges if b == count_of(flow)}
            if own & reach([count_of(flow)], edges):
                found.append(flow)
                sources |= own
        # Without contagion, a loop through several compartments may be births and no disease.
        copies = len(found) > 1 and any(key[0] != "state" for key in sources)
        if copies or (len(sources) > 1 and not contagion):
            raise Unclear(f"{found[0].name} may or may not be a new infection")
        return found

    def _check(self, new: list[Flow], infected: set[Key]) -> None:
        for flow in self.unscaled:
            if origin_of(flow) in infected:
                raise Unclear(f"the count of {flow.name} is not in proportion to {flow.origin}")
        for flow in (x for x in new if x.kind == "count"):
            others = [count_of(x) for x in new if x.origin != flow.origin]
            if origin_of(flow) in reach(others, self._moves, self._drivers(new)):
                raise Unclear(f"{flow.name} may or may not be a new infection")
        for flow in (x for x in self._flows if x.kind == "mean" and origin_of(x) not in infected):
            read = {x.payload for x in ancestry([self._formulas[count_of(flow)]])}
            if count_of(flow) not in infected and ("state", flow.target) in infected & read:
                raise Unclear(f"{flow.name} may or may not be a new infection")
