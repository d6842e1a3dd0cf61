"""The parts of an expression that read across levels: selections, sums and matrix products."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from copy import copy
from functools import reduce
from operator import or_

from epinfer.errors import InputError, ModelError, suggest
from epinfer.model.graph import levels
from epinfer.model.graph.dimensions import WEEKDAY, Dims
from epinfer.model.graph.nodes import Node
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.shapes import REDUCTIONS, Shapes
from epinfer.model.parse.source import Entry
from epinfer.model.parse.statements import check_size
from epinfer.model.parse.syntax import hint_for, parse

COMPARISONS: dict[type, Callable[[Node, Node], Node]] = {
    ast.Lt: lambda a, b: a < b,
    ast.LtE: lambda a, b: a <= b,
    ast.Gt: lambda a, b: a > b,
    ast.GtE: lambda a, b: a >= b,
    ast.Eq: lambda a, b: a.graph.equal(a, b),
    ast.NotEq: lambda a, b: a.graph.not_equal(a, b),
}


class LevelReader(ABC):
    """The half of an `Expression` that knows of dimensions."""

    def __init__(self, entry: Entry, scope: Scope, dims: Dims = ()) -> None:
        self.entry, self.scope, self.graph = entry, scope, scope.graph
        self.syntax = parse(entry)
        self.tree = self.syntax.tree
        self.always = self.graph.constant(True)
        self._today = scope.values.get(WEEKDAY)
        """The current weekday, where values by weekday stand for that day's."""
        self.shapes = Shapes(self.graph.dimensions, scope.dims, self.syntax, bool(self._today))
        self.dims = self._own({*dims, *self.shapes.of(self.tree)})
        check_size(entry, self.graph.dimensions, self.dims)

    @abstractmethod
    def read(self, tree: ast.expr, chosen: Node) -> Node:
        """Turn a syntax tree into a node."""

    def _across_levels(self, tree: ast.expr, chosen: Node) -> Node | None:
        """Read a part, if it is one that is about levels."""
        match tree:
            case ast.Subscript() if self.graph.dimensions.declared or self.shapes.of(tree.value):
                return self._selected(tree, chosen)
            case ast.BinOp(op=ast.MatMult()):
                return self._matrix_product(tree, chosen)
            case ast.Compare() if dim := self.shapes.compared_dimension(tree):
                return self._among_levels(tree, dim)
            case ast.Call(func=ast.Name(id=name)) if name in REDUCTIONS:
                return self._reduction(name, tree, chosen)
        return None

    def _own(self, dims: set[str]) -> Dims:
        return self.graph.dimensions.ordered(dims - {WEEKDAY} if self._today else dims)

    def _across(self, tree: ast.expr, over: Collection[str], chosen: Node) -> Node:
        """Read a part whose levels of some dimensions are its own, and not those of the whole."""
        inner = copy(self)
        inner._today = None if WEEKDAY in over else self._today
        check_size(self.entry, self.graph.dimensions, inner._own(own := self.shapes.of(tree)))
        inner.dims = inner._own({*self.dims} - {*over} | own)
        return inner.read(tree, levels.anywhere(chosen, over))

    def _as_rows(self, x: Node, dims: set[str]) -> Node:
        """Give plain dimensions to what is left of a matrix, whose dimensions are these."""
        for columns, rows in self.graph.dimensions.rows_of.items():
            x = levels.rename(x, columns, rows) if columns in dims and rows not in dims else x
        return x

    def _selected(self, tree: ast.Subscript, chosen: Node) -> Node:
        own = self.shapes.of(tree.value)
        try:
            selection = self.shapes.selection(tree, own)
        except InputError as error:
            self.read(tree.value, chosen)  # Names a misspelt value.
            raise self.entry.error(error.text) from None
        chosen = levels.anywhere(chosen, selection)
        found = levels.select(self._across(tree.value, selection, chosen), selection)
        return self._as_rows(found, own - {*selection})

    def _reduction(self, name: str, tree: ast.Call, chosen: Node) -> Node:
        if not tree.args or tree.keywords:
            raise self.entry.error(
                f"{name} takes a value and any dimensions, as in {name}(x, age)."
            )
        own = self.shapes.of(tree.args[0])
        over = self.shapes.reduced(tree, own)
        found = self._across(tree.args[0], over & own, chosen)
        self._check_reduction(name, tree.args[0], own, over)
        found = levels.total(found, over)
        found = found / self.graph.dimensions.size(over) if name == "mean" else found
        return self._as_rows(found, own - over)

    def _check_reduction(self, name: str, tree: ast.expr, own: set[str], over: set[str]) -> None:
        text = self.syntax.spelling(tree)[:60]
        for dim in sorted(over - own):
            raise self.entry.error(f"{text} has no dimension {dim}.", suggest(dim, own))
        # The sum of one value is harmless, unless that is the current day's of seven.
        weekly = not own and any(WEEKDAY in dims for dims in self.scope.dims.values())
        if not own and (weekly or name == "mean"):
            hint = "Outside [parameters], a value made from one by weekday is the current day's."
            raise self.entry.error(f"{text} has no levels for a {name}.", hint * weekly)
        for columns, rows in self.graph.dimensions.rows_of.items():
            factors = self.shapes.factors(tree) if columns in over else ()
            if any(rows in dims and columns not in dims for dims in factors):
                raise self.entry.error(
                    f"in {text}, values by {rows} line up with the matrix's rows, and the {name} "
                    "is over its columns.",
                    f"Write C @ x for the columns, or x * {name}(C, {rows}) for the rows.",
                )

    def _matrix_product(self, tree: ast.BinOp, chosen: Node) -> Node:
        rows_of, sides = self.graph.dimensions.rows_of, (tree.left, tree.right)
        found = [(x, rows_of[dim]) for x in sides for dim in self.shapes.of(x) if dim in rows_of]
        left, right = (self._across(x, [dim for _, dim in found], chosen) for x in sides)
        if len(found) != 1:
            raise self.entry.error(
                "@ needs a matrix on one side alone: a value that has one dimension twice.",
                "For any other product, write it as in sum(x * y, age).",
            )
        ((matrix, dim),) = found
        if matrix is tree.left:
            return levels.matrix_product(left, right, dim)
        return levels.matrix_product(levels.transposed(right, dim), left, dim)

    def _among_levels(self, tree: ast.Compare, dim: str) -> Node:
        """Compare a dimension with labels, in the order of its levels."""
        today = self._today if dim == WEEKDAY else None
        here, result = today or self.graph.position(dim), self.always

        def side(x: ast.expr) -> Node:
            if self.syntax.spelling(x) == dim:
                return here
            if not isinstance(x, ast.Constant):
                raise self.entry.error(f"{dim} can be compared only with its labels.")
            try:
                found = self.graph.dimensions.select([(dim, str(x.value))], [dim])
            except InputError as error:
                raise self.entry.error(error.text) from None
            return self.graph.constant(found[dim])

        for a, op, b in zip(
            [tree.left, *tree.comparators], tree.ops, tree.comparators, strict=False
        ):
            if isinstance(op, ast.In | ast.NotIn) and isinstance(b, ast.List | ast.Tuple):
                tests = (self.graph.equal(side(a), side(x)) for x in b.elts)
                among = reduce(or_, tests, ~self.always)
                result &= among if isinstance(op, ast.In) else ~among
            elif type(op) in COMPARISONS:
                result &= COMPARISONS[type(op)](side(a), side(b))
            else:
                raise self._not_allowed(tree)
        return self.graph.where(result, 1.0, 0.0)

    def _not_allowed(self, tree: ast.expr) -> ModelError:
        text = self.syntax.spelling(tree)
        return self.entry.error(f"'{text[:60]}' is not allowed in a model.", hint_for(text))
