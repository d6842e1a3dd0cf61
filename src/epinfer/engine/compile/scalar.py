"""Source for nodes that have one value at each level, as opposed to one in each lane."""

from collections.abc import Callable, Container, Mapping

from epinfer.engine.compile.schedule import REDUCTIONS, Section, read_elsewhere, sections
from epinfer.engine.compile.text import Levels, Writer, as_float, expression, from_float
from epinfer.model.graph.nodes import Key, Node

Place = Callable[[str], str]
"""Writes where an array's element is, given its number. That is "" for a scalar."""


def place_in(array: str, start: str | int) -> Place:
    """Return the place of values that lie side by side in an array."""
    return lambda flat: f"{array}[{start} + {flat}]" if flat else f"{array}[{start}]"


class ScalarWriter:
    """Writes nodes. A scalar becomes a variable, and others are kept in memory if they must be.

    `allot` gives room for so many floats. `names` starts with the constants.
    """

    def __init__(
        self,
        writer: Writer,
        places: Mapping[Key, Place],
        allot: Callable[[int], Place],
        names: dict[Node, str],
    ) -> None:
        self._writer, self._places, self._allot, self.names = writer, places, allot, names
        self._kept: dict[Node, Place] = {}

    def lines(
        self, nodes: list[Node], wanted: Container[Node], stores: Mapping[Key, Node] | None = None
    ) -> list[str]:
        """Compute nodes, of which `read` can then give the scalars and those that are `wanted`."""
        planned = sections(nodes, stores or {})
        needed = {*read_elsewhere(planned, {*nodes})}
        for node in nodes:
            if node.dims and (node in needed or node in wanted):
                self._kept[node] = self._allot(self._writer.dimensions.size(node.dims))
        return [line for section in planned for line in self._section(section)]

    def read(self, node: Node, levels: Levels) -> str:
        """Write the value of a constant, an input, or a node that `lines` has computed."""
        if node in self.names:
            return self.names[node]
        source, flat = self._writer.element(node, levels)
        if source.op == "input":
            return self._places[source.payload](flat)
        return from_float(source, self._kept[source](flat))

    def _section(self, section: Section) -> list[str]:
        def body(levels: Levels) -> list[str]:
            lines, flat = [], self._writer.flat(section.dims, levels)
            names = dict(self.names) if section.dims else self.names
            for node in section.nodes:
                lines += self._computed(node, names, levels)
            found = {x: names.get(x) or self.read(x, levels) for x in section.stores.values()}
            values = {node: self._writer.name() for node in found}  # All are read before any store.
            lines += [f"{values[node]} = {text}" for node, text in found.items()]
            lines += [f"{self._places[k](flat)} = {values[x]}" for k, x in section.stores.items()]
            return lines

        return self._writer.loops(section.dims, body, section.descending)

    def _computed(self, node: Node, names: dict[Node, str], levels: Levels) -> list[str]:
        name = self._writer.name()
        if node.op in REDUCTIONS:
            lines = self._writer.reduction(node, name, "0.0", self.read, levels)
        elif node.op == "position":
            lines = [f"{name} = float({levels[node.payload]})"]
        else:
            args = {arg: names.get(arg) or self.read(arg, levels) for arg in node.args}
            lines = [f"{name} = {expression(node, args)}"]
        names[node] = name
        if node in self._kept:
            cell = self._kept[node](self._writer.flat(node.dims, levels))
            lines.append(f"{cell} = {as_float(node, name)}")
        return lines
