"""The reverse pass of a whole run, as more programs.

A program's adjoint takes the slopes of the log density at its outputs to those at its inputs. What
depends on the parameters alone is computed once, before the first row, and gathers its slope from
every step.
"""

from collections.abc import Iterable
from functools import cached_property

from epinfer.engine.compile.layout import filter_layout
from epinfer.engine.gradient.coordinates import Coordinates
from epinfer.engine.gradient.latent import LOG_LATENT, Latent, with_latents
from epinfer.model import Model, Parameters
from epinfer.model.graph import levels
from epinfer.model.graph.derivatives import adjoints, varying
from epinfer.model.graph.nodes import Graph, Key, Node, ancestry
from epinfer.model.lower.dynamics import Program
from epinfer.model.lower.status import ACCEPTED, CULPRIT, LOG_WEIGHT, STATUS

FIXED = ("position", "centring", "given")
"""The kinds of input that stay the same through a run."""
LOG_PRIOR = ("log_prior",)


class ReversePass:
    """A model's programs in a graph of their own, forwards and backwards.

    No particle is ever dead here, as the first failed check ends the run. `observe` gives its own
    row's log weight, which the pass needs only on the way back.
    """

    def __init__(self, model: Model, parameters: Parameters) -> None:
        theirs, graph = model.dynamics.graph, Graph(model.structure.dimensions)
        self.graph, self.coordinates = graph, Coordinates(parameters, graph)
        copies = {theirs.input("parameter", x): node for x, node in self.coordinates.arrays.items()}
        copies |= {theirs.input(*key): graph.constant(0) for key in (STATUS, LOG_WEIGHT)}
        self.latents: list[Latent] = []
        self.forward: dict[str, Program] = {}
        for name, program in filter_layout(model.dynamics).programs._asdict().items():
            wanted = {key: node for key, node in program.items() if key != CULPRIT}
            self.forward[name] = with_latents(name, wanted, graph, copies, self.latents)
        self._slopes: dict[Node, Key] = {}
        self._status = {x[STATUS] for x in self.forward.values() if STATUS in x}

    @cached_property
    def moving(self) -> set[Node]:
        """The nodes of the forward programs that change smoothly with the position."""
        stores = [pair for program in self.forward.values() for pair in program.items()]
        nodes = ancestry([self.coordinates.log_prior, *(node for _, node in stores)])
        inputs = {node for node in nodes if node.op == "input"}
        sources = {node for node in inputs if node.payload[0] in ("position", "latent")}
        while True:
            found = varying(nodes, sources)
            keys = {key for key, node in stores if node in found and key[0] != "solver"}
            if not (more := {node for node in inputs - sources if node.payload in keys}):
                return found
            sources |= more

    @cached_property
    def jumps(self) -> bool:
        """Whether the density can jump, as the model rounds or compares a value that moves."""
        stores = (pair for program in self.forward.values() for pair in program.items())
        values = [x for key, x in stores if key[0] not in ("status", "solver", "unsolved")]
        for node in ancestry([self.coordinates.log_prior, *values], self._status):
            # A comparison that the user wrote becomes 1 or 0. Those inside formulas never do.
            written = node.op == "where" and [x.payload for x in node.args[1:]] == [1, 0]
            cause = node.args[0] if written else node
            steps = written or node.op in ("floor", "rint", "mod")
            if steps and not self.moving.isdisjoint(cause.args):
                return True
        return False

    @cached_property
    def backward(self) -> dict[str, Program]:
        """The adjoint of each forward program, and `end`, which takes them on to the position."""
        found = {name: self._adjoint(program) for name, program in self.forward.items()}
        found["observe"] |= self.forward["observe"]
        graph, prior = self.graph, self.coordinates.log_prior
        gathered = [(x, graph.input(*key)) for x, key in self._slopes.items() if is_fixed([x])]
        positions = [part.position for part in self.coordinates.parts]
        slopes = adjoints([(prior, graph.constant(1)), *gathered], {*positions})
        end = {
            graph.declare(("gradient", *x.payload[1:]), x.dims): slopes.get(x) or graph.constant(0)
            for x in positions
        }
        return found | {"end": end | {LOG_PRIOR: prior}}

    def slope_key(self, node: Node) -> Key:
        """Return the key of the slope that is gathered at an input or a fixed node."""
        if node not in self._slopes:
            latent = node.op == "input" and node.payload[0] == "latent"
            key = ("latent slope", node.payload[1]) if latent else ("slope", str(len(self._slopes)))
            self._slopes[node] = self.graph.declare(key, node.dims)
        return self._slopes[node]

    def _adjoint(self, program: Program) -> Program:
        graph, seeds, found = self.graph, [], Program()
        if ACCEPTED in program:  # No other attempt is undone, so its error need not be found again.
            copies = {program[ACCEPTED].args[0]: graph.constant(True)}
            program = {key: graph.copy(node, copies) for key, node in program.items()}
        for key, node in program.items():
            if key in (LOG_WEIGHT, LOG_LATENT):
                seeds.append((node, graph.constant(1)))
            elif (old := graph.input(*key)) in self.moving:
                slope = graph.input(*self.slope_key(old))
                seeds.append((node, levels.total(slope, {*old.dims} - {*node.dims})))
                found[self.slope_key(old)] = graph.constant(0)
        nodes = ancestry(program.values())
        leaves = fixed_nodes(nodes) | {
            x for x in nodes if x.op == "input" and x.payload != LOG_LATENT
        }
        for node, slope in adjoints(seeds, leaves & self.moving).items():
            key = self.slope_key(node)
            found[key] = found.get(key, graph.input(*key)) + slope
        return {key: x for key, x in found.items() if x is not graph.input(*key)}


def fixed_nodes(nodes: Iterable[Node]) -> set[Node]:
    """Return the nodes of an ancestry that stay the same through a run."""
    found = set[Node]()
    for node in nodes:
        if node.payload[0] in FIXED if node.op == "input" else found.issuperset(node.args):
            found.add(node)
    return found


def is_fixed(roots: list[Node]) -> bool:
    return fixed_nodes(ancestry(roots)).issuperset(roots)
