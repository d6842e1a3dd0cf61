"""The [parameters] and [derived] sections: fixed values, priors, and what follows from them."""

import datetime
import math
from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from epinfer.distributions import Continuous, Distribution, Prior
from epinfer.distributions.base import NON_NEGATIVE
from epinfer.distributions.prior import Columns, Dependent
from epinfer.errors import InputError
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph, Node, evaluate, inputs_of
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.structure import CLOCK, Structure, as_date

_NO_DRAWS = 'A prior stands alone, as in b = "Uniform(0, 1)"; other parameters can then use b.'


class Parameters:
    """Every parameter and derived value, as a function of the fitted parameters."""

    def __init__(
        self,
        structure: Structure,
        time_of: Callable[[datetime.datetime], float] | None,
        supplied: Collection[str] = (),
    ) -> None:
        """Read the parameters.

        `time_of` gives a date's t; without it, dates are checked but stay unknown. Values for the
        `supplied` parameters come with the fitted ones, whatever the model says of them.
        """
        barred = dict.fromkeys(
            (*structure.kinds, *CLOCK), "Only parameters from earlier lines can be used here."
        )
        scope = Scope(graph := Graph(), barred=barred, no_draws=_NO_DRAWS)
        self._nodes = scope.values
        priors: dict[str, Distribution | Dependent] = {}
        for name, entry in structure.parameters.items():
            if name in supplied:
                node = graph.input("parameter", name)
            elif date := as_date(entry):
                node = graph.constant(time_of(date)) if time_of else graph.input("date", name)
            elif prior := _prior(expression := Expression(entry, scope)):
                priors[name], node = prior, graph.input("parameter", name)
            else:
                node = _finite(expression)
            self._nodes[name] = node
        for name, entry in structure.derived.items():
            self._nodes[name] = Expression(entry, scope).value()
        self.names = tuple(structure.parameters)
        self.prior = Prior(priors)
        self._reported = [
            name
            for name, node in self._nodes.items()
            if not node.constant or name in structure.derived
        ]

    def complete(self, fitted: Mapping[str, np.ndarray], n: int) -> np.ndarray:
        """Return n rows with a column for each of `names`, given the fitted parameters' values."""
        matrix = np.empty((n, len(self.names)))
        for j, column in enumerate(_values([self._nodes[name] for name in self.names], fitted)):
            matrix[:, j] = column
        return matrix

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw n rows of `complete` from the prior."""
        return self.complete(self.prior.constrain(self.prior.draw(n, rng)), n)

    def reported(self, fitted: Mapping[str, np.ndarray]) -> Columns:
        """Return the fitted parameters, those computed from them, and the derived values."""
        shape = np.broadcast_shapes(*(np.shape(column) for column in fitted.values()))
        columns = _values([self._nodes[name] for name in self._reported], fitted)
        return {
            name: np.broadcast_to(column, shape).astype(float)
            for name, column in zip(self._reported, columns, strict=True)
        }

    def sources(self, names: Collection[str]) -> set[str]:
        """Return the fitted or supplied parameters that these ones come from."""
        return {key[1] for key in inputs_of(self._nodes[name] for name in names)}

    def describe(self, row: np.ndarray) -> str:
        """Put one row of `complete` into words, fitted parameters first."""
        values = dict(zip(self.names, row, strict=True))
        names = sorted(self.names, key=lambda name: name not in self.prior.names)
        listed = ", ".join(f"{name} = {values[name]:.10g}" for name in names[:30])
        return listed + (", ..." if len(names) > 30 else "")


def parse_distribution(text: str, name: str = "distribution") -> Distribution:
    """Read a distribution written as in a model file, such as "Normal(log(7), 1.25)"."""
    entry = Entry(Source(), (name,), text)
    expression = Expression(entry, Scope(Graph(), no_draws=_NO_DRAWS))
    if not isinstance(prior := _prior(expression), Distribution):
        expression.value()  # Names a misspelt family.
        raise entry.error("this must be a distribution.", "For example: Normal(0, 1).")
    return prior


def parse_number(text: str, name: str, role: str) -> float:
    """Read a number, or arithmetic such as "log(1.4)", as in a model file."""
    scope = Scope(Graph(), no_draws=f"A {role} is a number.")
    return _finite(Expression(Entry(Source(), (name,), text), scope)).payload


def _values(nodes: list[Node], fitted: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return evaluate(nodes, {("parameter", name): column for name, column in fitted.items()})


def _finite(expression: Expression) -> Node:
    node = expression.value()
    if node.constant and not math.isfinite(node.payload):
        raise expression.entry.error(f"{expression.entry.name} comes to {node.payload}.")
    return node


def _prior(expression: Expression) -> Distribution | Dependent | None:
    stated = expression.distribution(expression.tree, expression.always)
    if stated is None:
        return None
    _check_spread(expression.entry, stated)
    if not all(arg.constant for arg in stated.arguments.values()):
        return Dependent(partial(_resolved, stated), expression.entry.error)
    try:
        return _resolved(stated, {})
    except InputError as error:
        raise expression.entry.error(str(error)) from None


def _resolved(stated: Distribution, earlier: Columns) -> Distribution:
    """Return a prior with numbers as its arguments."""
    arguments = _values(list(stated.arguments.values()), earlier)
    return type(stated)(**dict(zip(stated.arguments, arguments, strict=True)))


def _check_spread(entry: Entry, stated: Distribution) -> None:
    for name, node in stated.arguments.items():
        scale = isinstance(stated, Continuous) and stated.rules.get(name) is NON_NEGATIVE
        if scale and node.constant and node.payload == 0:
            raise entry.error(f"a prior's {name} must be above 0.", "To fix it, give a number.")
