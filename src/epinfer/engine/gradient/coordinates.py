"""From a sampler's position to a model's parameters, and the prior's density there.

Whatever does not depend on the position becomes an input, so that other fixed values and priors
need no new code, and the weights of a fixed delay are worked out once.
"""

import math
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from epinfer.distributions import Continuous, Distribution
from epinfer.distributions.continuous import HalfNormal, Normal
from epinfer.distributions.durations import LogNormal
from epinfer.distributions.heavy_tailed import Cauchy, HalfCauchy, StudentT
from epinfer.model import Parameters
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import Dims
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.nodes import Graph, Key, Node, ancestry, inputs_of
from epinfer.model.parameters import StatedPrior


class Fitted(NamedTuple):
    """One fitted parameter, with all its levels."""

    position: Node
    centring: Node
    z: Node
    """The prior's own unconstrained coordinate."""
    location: Node
    scale: Node
    fitted: np.ndarray
    """For each element, whether it has a prior."""
    pooled: np.ndarray
    """Whether that prior's location or scale is fitted too."""


def why_not_smooth(parameters: Parameters) -> str | None:
    """Say which prior has no gradient, if any."""
    for name, each in parameters.stated.items():
        for prior in (stated.distribution for stated in each if stated.levels.any()):
            if not isinstance(prior, Continuous):
                return f"{name} is a whole number"
            if prior.truncated and _is_fitted(prior) and not isinstance(prior, Normal | LogNormal):
                return f"{name} has a truncated {prior.family} prior whose arguments are fitted"
    return None


class Coordinates:
    """A model's parameters as nodes of `graph`, whose inputs are positions and `given` values."""

    def __init__(self, parameters: Parameters, graph: Graph) -> None:
        self._parameters, self._graph = parameters, graph
        self.given: dict[Key, np.ndarray] = {}
        self.parts: list[Fitted] = []
        self._copies: dict[Node, Node] = {}
        self._terms: list[Node] = []
        for name, each in parameters.stated.items():
            self._add(parameters.graph.input("parameter", name), each)
        self.log_prior = reduce(add, self._terms)
        self.arrays = {name: self._copied(node) for name, node in parameters.arrays.items()}

    def _add(self, own: Node, each: list[StatedPrior]) -> None:
        graph, dims, number = self._graph, own.dims, str(len(self.parts))
        u, c = (graph.input(*graph.declare((x, number), dims)) for x in ("position", "centring"))
        found = [graph.constant(math.nan), u, graph.constant(0), graph.constant(1)]
        fitted, pooled = np.zeros((2, len(each[0].levels)), bool)
        for stated in (stated for stated in each if stated.levels.any()):
            prior = self._prior(stated.distribution)
            moving = _location_and_scale(graph, prior) if _is_fitted(stated.distribution) else None
            location, scale = map(graph.constant, moving or (0, 1))
            # Gorinova, Moore and Hoffman (2020): c = 1 is centred, and c = 0 is non-centred.
            log_jacobian = (1 - c) * graph.log(scale) if moving else graph.constant(0)
            z = location + graph.exp(log_jacobian) * (u - c * location) if moving else u
            density = self._density(stated.distribution, prior, z) + log_jacobian
            here = (
                graph.constant(True)
                if stated.levels.all()
                else self._input(stated.levels, dims) > 0
            )
            self._terms.append(levels.total(graph.where(here, density, 0.0), dims))
            new = prior.constrain(z, graph)[0], z, location, scale
            found = [graph.where(here, *pair) for pair in zip(new, found, strict=True)]
            fitted, pooled = fitted | stated.levels, pooled | (stated.levels & bool(moving))
        self._copies[own] = found[0]
        self.parts.append(Fitted(u, c, found[1], found[2], found[3], fitted, pooled))

    def _prior(self, stated: Distribution) -> Continuous:
        assert isinstance(stated, Continuous)
        return type(stated)(**{name: self._copied(x) for name, x in stated.arguments.items()})

    def _density(self, stated: Distribution, prior: Continuous, z: Node) -> Node:
        graph = self._graph
        density = prior.log_kernel_unconstrained(z, graph)
        if not _is_fitted(stated):
            return density - self._fixed_log_mass(stated) if prior.truncated else density
        holds = reduce(
            graph.logical_and, (condition.holds for condition in prior.conditions(graph))
        )
        return graph.where(holds, density - _log_kept_mass(graph, prior), -math.inf)

    def _fixed_log_mass(self, stated: Distribution) -> Node:
        nodes = stated.arguments
        dims = self._graph.dimensions.ordered({dim for x in nodes.values() for dim in x.dims})
        values = evaluate([*nodes.values()], self._parameters.fixed)
        numbers = {
            k: spread(x, value, dims) for (k, x), value in zip(nodes.items(), values, strict=True)
        }
        return self._input(type(stated)(**numbers).log_kept_mass(), dims)

    def _copied(self, root: Node) -> Node:
        """Bring a node of the parameters' graph into this one."""
        for node in ancestry([root], self._copies):
            if not self._copies.keys().isdisjoint(node.args):
                self._copies[node] = self._graph.rebuilt(node, [self._known(x) for x in node.args])
        return self._known(root)

    def _known(self, node: Node) -> Node:
        if node in self._copies:
            return self._copies[node]
        value = self._input(evaluate([node], self._parameters.fixed)[0], node.dims)
        return value > 0 if node.is_test else value

    def _input(self, value: np.ndarray | float, dims: Dims) -> Node:
        key = self._graph.declare(("given", str(len(self.given))), dims)
        self.given[key] = np.asarray(value, float).reshape(self._graph.dimensions.shape(dims))
        return self._graph.input(*key)


def _is_fitted(prior: Distribution) -> bool:
    return any(key[0] == "parameter" for key in inputs_of(prior.arguments.values()))


def _location_and_scale(graph: Graph, prior: Continuous) -> tuple[Node, Node | float] | None:
    """Return where a prior's unconstrained coordinate lies, and its spread, if it has such."""
    match prior:
        case Continuous(truncated=True):
            return None
        case Normal():
            return prior.mean, prior.sd
        case LogNormal():
            return prior.standard(graph)
        case StudentT() | Cauchy():
            return prior.arguments.get("loc", 0.0), prior.arguments.get("scale", 1.0)
        case HalfNormal() | HalfCauchy():
            return graph.log(*prior.arguments.values()), 1.0
    return None


def _log_kept_mass(graph: Graph, prior: Continuous) -> Node | float:
    """Return the log of what truncation leaves of a normal or lognormal prior."""
    if not prior.truncated:
        return 0.0
    logs = isinstance(prior, LogNormal)
    mean, sd = (
        prior.standard(graph)
        if isinstance(prior, LogNormal)
        else list(prior.arguments.values())[:2]
    )
    low, high = (
        None if x is None else ((graph.log(graph.maximum(x, 0.0)) if logs else x) - mean) / sd
        for x in (prior.lower, prior.upper)
    )
    if low is None or high is None:
        return graph.log_ndtr(high if low is None else -low)
    # Far above the mean both distribution functions round to 1, so mirror the stretch.
    outer, inner = (
        graph.log_ndtr(graph.where(low > 0, -a, b)) for a, b in ((low, high), (high, low))
    )
    return outer + graph.log(-graph.expm1(inner - outer))
