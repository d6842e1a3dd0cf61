"""The [parameters] and [derived] sections: fixed values, priors, and what follows from them."""

import datetime
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from epinfer.distributions import Distribution, Prior
from epinfer.distributions.prior import TRIAL_DRAWS, Columns, Dependent
from epinfer.errors import InputError
from epinfer.model.delays import DelayWeights
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import Dims, Selection
from epinfer.model.graph.evaluation import evaluate, spread
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph, Key, Node, ancestry, inputs_of
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.settings import DAYS_IN
from epinfer.model.parse.source import Entry, Source
from epinfer.model.parse.statements import Statement
from epinfer.model.parse.structure import CLOCK, Structure
from epinfer.model.parse.syntax import as_date
from epinfer.model.priors import NO_DRAWS, stated_prior, with_numbers

_EPOCH = datetime.datetime(2000, 1, 1)
BATCH_CELLS = 10_000_000


class StatedPrior(NamedTuple):
    """A prior as it is written, whose arguments are nodes."""

    distribution: Distribution
    entry: Entry
    levels: np.ndarray
    """For each of its parameter's elements, whether this is its prior."""


class Parameters:
    """Every parameter and derived value, as a function of the fitted parameters.

    Values come and go as scalars, with a level's named as in `rho[adult]`.
    """

    def __init__(
        self,
        structure: Structure,
        time_of: Callable[[datetime.datetime], float] | None,
        supplied: Collection[str] = (),
    ) -> None:
        """Read the parameters.

        `time_of` gives a date's t; without it, only the time between dates is right. Values for
        the `supplied` parameters come with the fitted ones, whatever the model says of them.
        """
        self._structure, self.graph, self._time_of = structure, Graph(structure.dimensions), time_of
        barred = dict.fromkeys(
            (*structure.kinds, *CLOCK), "Only parameters from earlier lines can be used here."
        )
        barred |= {
            name: "It changes with time, as it holds a random walk. Use it under [define]."
            for name, entry in structure.define.items()
            if entry.path[0] == "parameters"
        }
        self._scope = Scope(self.graph, barred=barred, no_draws=NO_DRAWS, dims=structure.dims)
        self._nodes, self.fixed = self._scope.values, dict[Key, Any]()
        """The inputs that are not fitted: tables, dates, and the levels that priors leave out."""
        self.stated: dict[str, list[StatedPrior]] = {}
        priors: dict[str, Distribution | Dependent] = {}
        for name, statement in structure.statements["parameters"].items():
            given = self.graph.input(*self.graph.declare(("parameter", name), structure.dims[name]))
            self._nodes[name] = given if name in supplied else self._read(name, statement, given)
            priors |= self._by_element(name)
        for name, statement in structure.statements["derived"].items():
            self._nodes[name] = self._read(name, statement, None)
        self._reported = {
            name: structure.dims[name]
            for name in self._nodes
            if name in (*structure.derived, *self.stated) or self._follows_fit(name)
        }
        self.prior = Prior(priors, packer=structure.dimensions.packer(self._reported))
        scope = replace(
            self._scope, values={name: self._nodes[name] for name in structure.parameters}
        )
        self._delays = [
            DelayWeights(x, scope, structure.dt, self.stated) for x in structure.delays.values()
        ]

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The scalars that a kernel is given: the elements of `Structure.arrays`."""
        named = self._structure.dimensions.names
        return tuple(x for name, dims in self._structure.arrays.items() for x in named(name, dims))

    @cached_property
    def arrays(self) -> dict[str, Node]:
        """A node for each of `Structure.arrays`."""
        found = dict(self._nodes)
        for section in self._structure.statements.values():
            found |= {x.table: self._table(x) for x in section.values() if x.numbers is not None}
        for delay in self._delays:
            found |= delay.arrays()
        return {name: found[name] for name in self._structure.arrays}

    def delay_steps(self, fitted: Columns | None = None) -> dict[str, int]:
        """Return how many steps each delay needs: at some draws, or the prior's of one seed."""
        if not self._delays:
            return {}
        widest = max(self.graph.dimensions.size(x.delay.dims) for x in self._delays)
        trials = min(TRIAL_DRAWS, max(100 * TRIAL_DRAWS // widest, 100))
        drawn = fitted or self.prior.sample(trials, np.random.default_rng(0))
        n = max(map(len, drawn.values()), default=1)

        def sample(node: Node) -> np.ndarray:
            return self._values([(node, node.dims)], drawn, (1 if self._is_fixed(node) else n,))[0]

        return {delay.delay.name: delay.steps(sample) for delay in self._delays}

    def complete(self, fitted: Mapping[str, np.ndarray], n: int) -> np.ndarray:
        """Return n rows with a column for each of `names`, given the fitted parameters' values."""
        wanted = zip(self.arrays.values(), self._structure.arrays.values(), strict=True)
        return np.hstack([np.empty((n, 0)), *self._values(list(wanted), fitted, (n,))])

    @property
    def batch_size(self) -> int:
        """How many rows of `complete` to hold at once, as each may have whole matrices."""
        return max(BATCH_CELLS // (256 * len(self.names) or 1), 1) * 256

    def batches(self, fitted: Mapping[str, np.ndarray], n: int) -> Iterator[np.ndarray]:
        """Yield the rows of `complete`, `batch_size` at a time."""
        size = self.batch_size
        for first in range(0, max(n, 1), size):
            part = {k: x[first : first + size] if np.ndim(x) else x for k, x in fitted.items()}
            yield self.complete(part, min(size, n - first))

    def by_name(
        self, fitted: Mapping[str, np.ndarray], n: int, names: Collection[str] | None = None
    ) -> Columns:
        """Return `arrays`, or some of them, each shaped by n and then its own dimensions."""
        dims = {x: own for x, own in self._structure.arrays.items() if names is None or x in names}
        found = self._values([(self.arrays[x], own) for x, own in dims.items()], fitted, (n,))
        shapes = map(self.graph.dimensions.shape, dims.values())
        return {x: y.reshape(n, *shape) for x, y, shape in zip(dims, found, shapes, strict=True)}

    def draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Draw n rows of `complete` from the prior."""
        return self.complete(self.prior.constrain(self.prior.draw(n, rng)), n)

    def reported(self, fitted: Mapping[str, np.ndarray]) -> Columns:
        """Return the fitted parameters, those computed from them, and the derived values."""
        shape = np.broadcast_shapes(*(np.shape(column) for column in fitted.values()))
        wanted = [(self._nodes[name], dims) for name, dims in self._reported.items()]
        sizes = (self.graph.dimensions.size(x.dims) for x in ancestry(x for x, _ in wanted))
        # A step on the way may be a whole matrix for each draw.
        if (n := math.prod(shape)) > (most := max(BATCH_CELLS // max(sizes, default=1), 1)):
            flat = {name: np.broadcast_to(x, shape).ravel() for name, x in fitted.items()}
            starts = range(0, n, most)
            parts = [self.reported({k: x[i : i + most] for k, x in flat.items()}) for i in starts]
            return {name: np.hstack([x[name] for x in parts]).reshape(shape) for name in parts[0]}
        return {
            element: values[..., j].astype(float)
            for name, values in zip(
                self._reported, self._values(wanted, fitted, shape), strict=True
            )
            for j, element in enumerate(self._structure.elements(name))
        }

    def sources(self, names: Collection[str]) -> set[str]:
        """Return the fitted or supplied parameters that these arrays or elements come from."""
        keys = inputs_of(self.arrays[name] for name in {x.partition("[")[0] for x in names})
        return {key[1].partition("[")[0] for key in keys if key[0] == "parameter"}

    def describe(self, row: np.ndarray) -> str:
        """Put one row of `complete` into words, fitted parameters first."""
        values, structure = dict(zip(self.names, row, strict=True)), self._structure
        plain = [name for name in structure.parameters if not structure.dims[name]]
        names = [*dict.fromkeys([*self.prior.names, *plain])]
        listed = ", ".join(f"{name} = {values[name]:.10g}" for name in names[:30])
        return listed + (", ..." if len(names) > 30 else "")

    def _values(
        self, wanted: list[tuple[Node, Dims]], fitted: Mapping[str, np.ndarray], shape: tuple
    ) -> list[np.ndarray]:
        """Compute nodes, each with `shape` and then one axis for its elements."""
        inputs = self.fixed | {("parameter", name): x for name, x in fitted.items()}
        found, sizes = [], self.graph.dimensions
        for (node, dims), x in zip(wanted, evaluate([n for n, _ in wanted], inputs), strict=True):
            whole = np.broadcast_to(spread(node, x, dims), (*shape, *sizes.shape(dims)))
            found.append(whole.reshape(*shape, sizes.size(dims)))
        return found

    def _read(self, name: str, statement: Statement, fitted: Node | None) -> Node:
        """Read one name's value. Any `fitted` stands for the pieces that are priors."""
        graph, dims = self.graph, self._structure.dims[name]
        value = graph.constant(math.nan) if statement.numbers is None else self._table(statement)
        for selection, entry in statement.pieces:
            here = np.zeros(graph.dimensions.shape(dims), bool)
            here[tuple(selection.get(dim, slice(None)) for dim in dims)] = True
            for earlier in self.stated.get(name, ()):
                earlier.levels[here.ravel()] = False
            if date := as_date(entry):
                used = [piece := self._date(date)]
            elif fitted and (prior := stated_prior(expression := Expression(entry, self._scope))):
                self.stated.setdefault(name, []).append(StatedPrior(prior, entry, here.ravel()))
                piece, used = fitted, [*prior.arguments.values()]
            else:
                used = [piece := (expression if fitted else Expression(entry, self._scope)).value()]
            if extra := {dim for x in used for dim in x.dims} - {*dims}:
                raise entry.error(f"{name} has no levels of {min(extra)}.")
            value = graph.where(levels.at(graph, selection), piece, value)
        if fitted and name not in self.stated and self._is_fixed(value):
            for x in np.ravel(evaluate([value], self.fixed)[0]):
                if not math.isfinite(x):
                    raise statement.entry.error(f"{name} comes to {x}.")
        return value

    def _table(self, statement: Statement) -> Node:
        key = self.graph.declare(("table", statement.table), statement.by or ())
        self.fixed[key] = statement.numbers
        return self.graph.input(*key)

    def _date(self, date: datetime.datetime) -> Node:
        if self._time_of:
            return self.graph.constant(self._time_of(date))
        unit = datetime.timedelta(DAYS_IN[self._structure.time_unit or "day"])
        self.fixed["date", str(date)] = (date - _EPOCH) / unit
        return self.graph.input("date", str(date))

    def _is_fixed(self, *nodes: Node) -> bool:
        return all(key[0] == "table" for key in inputs_of(nodes))

    def _follows_fit(self, name: str) -> bool:
        """Test whether a parameter is computed from fitted ones. A matrix is too much to report."""
        matrix = {*self._structure.dims[name]} & {*self.graph.dimensions.rows_of}
        return not matrix and any(key[0] == "parameter" for key in inputs_of([self._nodes[name]]))

    def _by_element(self, name: str) -> dict[str, Distribution | Dependent]:
        """Return the prior of each element that has one."""
        found, dims = {}, self._structure.dims[name]
        places = zip(
            self._structure.elements(name), levels.selections(self.graph, dims), strict=True
        )
        for j, (element, selection) in enumerate(places if name in self.stated else ()):
            if own := [stated for stated in self.stated[name] if stated.levels[j]]:
                found[element] = self._prior_at(own[0], selection)
            else:
                self.fixed["parameter", element] = math.nan
        return found

    def _prior_at(self, stated: StatedPrior, selection: Selection) -> Distribution | Dependent:
        arguments = {
            k: levels.select(x, selection) for k, x in stated.distribution.arguments.items()
        }
        needed = [key for key in inputs_of(arguments.values()) if key[0] == "parameter"]
        given = partial(with_numbers, type(stated.distribution), arguments, self.fixed, needed)
        if not self._is_fixed(*arguments.values()):
            return Dependent(given, stated.entry.error)
        try:
            return given({})
        except InputError as error:
            raise stated.entry.error(str(error)) from None


def check_replacement(old: Entry, new: Any) -> None:
    """Refuse digits in place of a date, where they are surely a date in another spelling."""
    looks_dated = re.fullmatch(r"\d+([-/.])\d+\1\d+|\d{5,}(\.0)?", str(new).strip())
    replacement = Entry(Source(), old.path, new)
    if looks_dated and as_date(old) and not as_date(replacement):
        raise replacement.error(f"{old.name} is a date.", "Write it as in 2020-11-15.")
