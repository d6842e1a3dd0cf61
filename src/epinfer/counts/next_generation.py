"""The spectral radius of a model's next-generation matrix, at many states at once.

The matrix is F (1 - T)⁻¹ B: B puts new infections among the infected, T moves those on, and F is
what they cause (Diekmann, Heesterbeek and Roberts, 2010). T splits into a small block for each
level that people keep, and F is only ever applied, so no large matrix is formed.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np

from epinfer.counts.arnoldi import BASIS, spectral_radius
from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.nodes import Key, Node, ancestry
from epinfer.model.reproduction.infection import Unclear
from epinfer.model.reproduction.linear_step import LinearStep

MOST_ENTRIES = 250_000
LONGEST_STAY = 1e9
"""In steps. Anything longer is a stay that never ends."""
_LEAK = 1e-13
"""Keeps the matrix of such a stay invertible."""


class NextGeneration:
    """One model's next-generation matrix. Building it may raise `Unclear`."""

    def __init__(self, step: LinearStep) -> None:
        self._step, self._sizes, graph = step, step.graph.dimensions, step.graph
        self._unknowns = _needed(step)
        self._following = [step.following[key] for key in self._unknowns]
        arrays = self._unknowns | step.arrivals
        shared = {*self._sizes.declared}.intersection(*arrays.values())
        kept = shared - _crossed(self._following, arrays)
        self.dims = self._sizes.ordered(kept - _crossed(step.caused.values(), arrays))
        """The dimensions whose levels do not mix at all, so that each has its own number."""
        self._blocks = (*self.dims, *self._sizes.ordered(kept - {*self.dims}))
        nodes, linear = ancestry(step.caused.values()), _linear(step.caused.values(), arrays)
        self._read = {key: x for key, x in self._unknowns.items() if graph.input(*key) in linear}
        fixed = {x for y in linear for x in y.args if x not in linear and x.args}
        self._rates = {graph.declare(("rate", x.index), x.dims): x for x in nodes if x in fixed}
        copies = {x: graph.input(*key) for key, x in self._rates.items()}
        self._caused = [graph.copy(x, copies) for x in step.caused.values()]
        entries = self._sizes.size(self._blocks) * self._length(self._unknowns) ** 2
        if entries > MOST_ENTRIES:
            raise Unclear(f"its moves need {entries:,} entries, and the limit is {MOST_ENTRIES:,}")
        used = ancestry([*nodes, *self._following])
        self.inputs = [x.payload for x in used if x.op == "input" and x.payload not in arrays]
        """What sets the rates."""
        vectors = 2 * BASIS * sum(map(self._sizes.size, step.arrivals.values()))
        self.room = 4 * entries + vectors + sum(self._sizes.size(x.dims) for x in used if x.args)
        """About how many values are held for each state."""

    def radius(self, inputs: Mapping[Key, np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
        """Return the radii for inputs of this leading shape, and then by `dims`."""
        arrivals, stays = self._step.arrivals, self._stays(inputs)
        rates = dict(zip(self._rates, evaluate([*self._rates.values()], inputs), strict=True))
        blocks, groups = self._sizes.size(self._blocks), self._sizes.size(self.dims)

        def times(vectors: np.ndarray) -> np.ndarray:
            infected = np.einsum("...nm,...m->...n", stays, vectors.reshape(*shape, blocks, -1))
            caused = evaluate(
                self._caused, {**inputs, **rates, **self._split(infected, self._read)}
            )
            return self._joined(self._caused, caused, arrivals, shape).reshape(vectors.shape)

        length = blocks // groups * self._length(arrivals)
        with np.errstate(all="ignore"):
            found = spectral_radius(times, (*shape, groups, length))
        found = np.where(np.isfinite(found) & (found >= 0), found, np.nan)
        return found.reshape(*shape, *self._sizes.shape(self.dims))

    def _stays(self, inputs: Mapping[Key, np.ndarray]) -> np.ndarray:
        """Return (1 - T)⁻¹ B by block: the steps that a case spends in each state that F reads."""
        arrays, n = self._unknowns | self._step.arrivals, self._length(self._unknowns)
        size, blocks = self._length(arrays), self._sizes.size(self._blocks)
        units = np.broadcast_to(np.eye(size)[:, None, None, None], (size, 1, 1, blocks, size))
        values = evaluate(self._following, {**inputs, **self._split(units, arrays)})
        moves = np.moveaxis(
            self._joined(self._following, values, self._unknowns, (size, 1, 1)), 0, -1
        )
        sound = np.isfinite(moves).all(axis=(-2, -1), keepdims=True)
        moves, inverse = np.where(sound, moves, 0.0), np.full((*moves.shape[:-1], n), np.nan)
        with suppress(np.linalg.LinAlgError):
            inverse = np.linalg.inv((1 + _LEAK) * np.eye(n) - moves[..., :n])
        ends = (inverse > -1e-6) & (inverse < LONGEST_STAY)
        sound &= ends.all(axis=(-2, -1), keepdims=True)
        lengths = [self._length({key: dims}) for key, dims in self._unknowns.items()]
        read = np.repeat([key in self._read for key in self._unknowns], lengths)
        return np.where(sound, inverse[..., read, :] @ moves[..., n:], np.nan)

    def _length(self, arrays: Mapping[Key, Dims]) -> int:
        """Count the elements that some arrays have in each block."""
        return sum(self._sizes.size({*dims} - {*self._blocks}) for dims in arrays.values())

    def _order(self, dims: Dims) -> Dims:
        return (*self._blocks, *(dim for dim in dims if dim not in self._blocks))

    def _split(self, vectors: np.ndarray, arrays: Mapping[Key, Dims]) -> dict[Key, np.ndarray]:
        """Cut vectors shaped (..., block, element) into arrays."""
        found, first = {}, 0
        for key, dims in arrays.items():
            own, order = (
                vectors[..., first : (first := first + self._length({key: dims}))],
                self._order(dims),
            )
            own = own.reshape(*own.shape[:-2], *self._sizes.shape(order))
            places = [dims.index(dim) - len(dims) for dim in order]
            found[key] = np.moveaxis(own, range(-len(dims), 0), places)
        return found

    def _joined(
        self, nodes: list[Node], values: list, arrays: Mapping[Key, Dims], least: tuple[int, ...]
    ) -> np.ndarray:
        """Undo `_split` for the values of some nodes, with a leading shape of at least `least`."""
        parts = []
        for node, value, dims in zip(nodes, values, arrays.values(), strict=True):
            places = [dims.index(dim) - len(dims) for dim in self._order(dims)]
            own = np.moveaxis(spread(node, value, dims), places, range(-len(dims), 0))
            leading = own.shape[: own.ndim - len(dims)]
            parts.append(own.reshape(*leading, self._sizes.size(self._blocks), -1))
        shape = np.broadcast_shapes(least, *(x.shape[:-2] for x in parts))
        return np.concatenate([np.broadcast_to(x, (*shape, *x.shape[-2:])) for x in parts], -1)


def _needed(step: LinearStep) -> dict[Key, Dims]:
    """Return the unknowns that new infections rest on."""
    found, fresh = set[Key](), [*step.caused.values()]
    while fresh:
        keys = {x.payload for x in ancestry(fresh) if x.op == "input"} & step.unknowns.keys()
        fresh, found = [step.following[key] for key in keys - found], found | keys
    if not found:
        raise Unclear("no flow infects people at a rate that rises with the infected")
    return {key: dims for key, dims in step.unknowns.items() if key in found}


def _linear(roots: Iterable[Node], arrays: Mapping[Key, Dims]) -> set[Node]:
    """Return the nodes that rest on some arrays, and those themselves."""
    found = set[Node]()
    for node in ancestry(roots):
        if (node.op == "input" and node.payload in arrays) or not found.isdisjoint(node.args):
            found.add(node)
    return found


def _crossed(roots: Iterable[Node], arrays: Mapping[Key, Dims]) -> set[str]:
    """Return the dimensions in which one level of the roots reads others of the arrays."""
    nodes = _linear(roots, arrays)
    summed = {dim for x in nodes if x.op == "dot" for dim in x.payload}
    return summed | {move[0] for x in nodes if x.op == "index" for move in x.payload}
