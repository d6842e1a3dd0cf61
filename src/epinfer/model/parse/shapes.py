"""The dimensions of an expression, worked out from its text alone."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from epinfer.errors import InputError
from epinfer.model.graph.dimensions import WEEKDAY, Dimensions, Selection, columns_of
from epinfer.model.parse.syntax import Syntax

REDUCTIONS = ("sum", "mean")
HOW_TO_SELECT = 'Select a level by its label in quotes, as in x["adult"].'


@dataclass(frozen=True)
class Shapes:
    """Finds the dimensions of the parts of one expression. It leaves mistakes for the reader."""

    dimensions: Dimensions
    known: Mapping[str, Collection[str]]
    syntax: Syntax
    daily: bool
    """Whether there is a current day, whose value stands for one by weekday."""

    def of(self, tree: ast.AST) -> set[str]:
        """Return the dimensions of a part, with the weekday among them if it has seven values."""
        match tree:
            case ast.Name():
                return {*self.known.get(self.syntax.spelling(tree), ())}
            case ast.BinOp():
                return self._arithmetic(tree)
            case ast.Subscript():
                return self._selected(tree)
            case ast.Compare() if dim := self.compared_dimension(tree):
                return {dim}
            case ast.Call(func=ast.Name(id=name), args=[x, *_]) if name in REDUCTIONS:
                return self.left_by(own := self.of(x), self.reduced(tree, own))
            case ast.Call():
                return set().union(*map(self.of, (*tree.args, *tree.keywords)))
        return set().union(*map(self.of, ast.iter_child_nodes(tree)))

    def reduced(self, call: ast.Call, own: set[str]) -> set[str]:
        """Return which dimensions a sum or mean goes over. In a matrix, a name means columns."""
        if named := [self.syntax.spelling(arg).strip("'\"") for arg in call.args[1:]]:
            return {columns_of(dim) if columns_of(dim) in own else dim for dim in named}
        return (own - {WEEKDAY} if self.daily else own) or own

    def factors(self, tree: ast.expr) -> list[set[str]]:
        """Return the dimensions of each factor of a product or quotient."""
        found, pending = [], [tree]
        while pending:
            match pending.pop():
                case ast.BinOp(left, ast.Mult() | ast.Div(), right):
                    pending += left, right
                case factor:
                    found.append(self.of(factor))
        return found

    def selection(self, tree: ast.Subscript, among: Collection[str]) -> Selection:
        """Return the levels that a subscript selects among some dimensions."""
        parts = tree.slice.elts if isinstance(tree.slice, ast.Tuple) else [tree.slice]
        return self.dimensions.select(map(self._label, parts), among)

    def compared_dimension(self, tree: ast.Compare) -> str | None:
        """Return the dimension whose levels a comparison is about, as in age >= "65-69"."""
        sides = [tree.left, *tree.comparators]
        names = [self.syntax.spelling(side) for side in sides if isinstance(side, ast.Name)]
        texts = any(isinstance(getattr(x, "value", None), str) for x in ast.walk(tree))
        wanted = (*self.dimensions.declared, *[WEEKDAY] * texts)
        return next((name for name in names if name in wanted), None)

    def left_by(self, own: set[str], removed: Collection[str]) -> set[str]:
        """Return what is left of some dimensions. The columns of one row are a plain dimension."""
        left, rows_of = own - {*removed}, self.dimensions.rows_of
        return {dim if rows_of.get(dim) in left else rows_of.get(dim, dim) for dim in left}

    def _label(self, part: ast.expr) -> tuple[str | None, str]:
        match part:
            case ast.Constant(value=str() | int() as label):
                return None, str(label)
            case ast.Compare(left=ast.Name() as dim, ops=[ast.Eq()], comparators=[ast.Constant()]):
                return self.syntax.spelling(dim), self._label(part.comparators[0])[1]
            case ast.Name() if (name := self.syntax.spelling(part)) in self.dimensions.levels:
                raise InputError(f"Values line up by {name} without an index: leave it out.")
        raise InputError(HOW_TO_SELECT)

    def _selected(self, tree: ast.Subscript) -> set[str]:
        own = self.of(tree.value)
        try:
            return self.left_by(own, self.selection(tree, own))
        except InputError:  # A state may yet gain the dimension, and lose it again here.
            return set()

    def _arithmetic(self, tree: ast.expr) -> set[str]:
        found = set[str]()  # A loop, so that a sum of a thousand terms needs no deep recursion.
        while isinstance(tree, ast.BinOp) and not isinstance(tree.op, ast.MatMult):
            found, tree = found | self.of(tree.right), tree.left
        if isinstance(tree, ast.BinOp):
            return found | (self.of(tree.left) | self.of(tree.right)) - {*self.dimensions.rows_of}
        return found | self.of(tree)
