"""Syntax tree to graph, looking names up in a scope.

Truth values are the floats 1 and 0. Arithmetic that fails gives NaN, which passes through
comparisons and conditions alike and is caught where the value is used; so a branch that is not
chosen cannot fail.
"""

import ast
import inspect
import math
from copy import copy
from functools import reduce

from epinfer.distributions import FAMILIES, BetaBinomial, Binomial, Continuous, Distribution
from epinfer.distributions.discrete import FractionalTrials
from epinfer.errors import InputError, suggest
from epinfer.model.graph import levels
from epinfer.model.graph.across import COMPARISONS, LevelReader
from epinfer.model.graph.dimensions import WEEKDAY, Dims
from epinfer.model.graph.nodes import Node, Sampling, inputs_of
from epinfer.model.graph.scope import Check, Scope
from epinfer.model.parse.past import read_call
from epinfer.model.parse.shapes import REDUCTIONS
from epinfer.model.parse.statements import Statement, check_size

MOST_LAG = 366
_PAST = ("lag", "delayed", "RandomWalk")

_ONE_ARGUMENT = {name: name for name in ("exp", "log", "sqrt", "sin", "cos", "abs", "floor")}
_ONE_ARGUMENT["round"] = "rint"
_MANY_ARGUMENTS = {"min": "minimum", "max": "maximum"}
_ARITHMETIC = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Mod: "mod",
    ast.Pow: "power",
}


class Expression(LevelReader):
    """One entry's expression, read in one scope.

    Its draws are independent in each level of its own dimensions, and of any `dims` besides.
    """

    def value(self, chosen: Node | None = None) -> Node:
        return self.read(self.tree, chosen or self.always)

    def read(self, tree: ast.expr, chosen: Node) -> Node:
        """Turn a syntax tree into a node.

        `chosen` is true where the conditionals around it take this branch.
        """
        if found := self._across_levels(tree, chosen):
            return found
        match tree:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308:
                return self.graph.constant(float(number))
            case ast.Name():
                return levels.on_day(self._name(self.syntax.spelling(tree)), self._today)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() | ast.Not()):
                return self._unary(tree, chosen)
            case ast.BinOp():
                return self._arithmetic(tree, chosen)
            case ast.Compare() if all(type(op) in COMPARISONS for op in tree.ops):
                return self._for_comparing(tree)._comparison(tree, chosen)
            case ast.BoolOp():
                return self._logic(tree, chosen)
            case ast.IfExp():
                test = self.read(tree.test, chosen)
                yes = self.read(tree.body, chosen & is_true(test))
                return choose(test, yes, self.read(tree.orelse, chosen & is_false(test)))
            case ast.Call(func=ast.Name(id=name)):
                return self._call(name, tree, chosen)
        raise self._not_allowed(tree)

    def distribution(self, tree: ast.expr, chosen: Node) -> Distribution | None:
        """Return the distribution that `tree` states, if it is one, with nodes as its arguments."""
        if not (isinstance(tree, ast.Call) and isinstance(tree.func, ast.Name)):
            return None
        if (family := FAMILIES.get(tree.func.id)) is None:
            return None
        args = [self.read(arg, chosen) for arg in tree.args]
        named = {str(word.arg): self.read(word.value, chosen) for word in tree.keywords}
        try:
            if len(named) < len(tree.keywords):
                raise TypeError("an argument is given twice")
            inspect.signature(family).bind(*args, **named)
            found = family(*args, **named)
        except (TypeError, InputError) as error:
            problem = f"{family.__name__} has the wrong arguments: {str(error).rstrip('.')}."
            raise self.entry.error(problem, f"Write {family.usage()}.") from None
        if self.scope.continuous and isinstance(found, Binomial | BetaBinomial):
            given = all(key[0] in ("parameter", "clock") for key in inputs_of([found.n]))
            return found if given else FractionalTrials(found)
        return found

    def checked(self, distribution: Distribution, chosen: Node) -> Distribution:
        """Return a distribution, having noted run-time checks of its arguments."""
        if isinstance(distribution, Continuous) and distribution.truncated:
            raise self.entry.error("only a prior can take lower= or upper=.", "Use require.")
        for argument, wording, value, holds in distribution.conditions(self.graph):
            subject = f"{distribution.family}'s {argument} in {self.entry.path[:2][-1]}"
            self.scope.check(Check(self.entry, subject, wording, value, holds | ~chosen))
        return distribution

    def _name(self, name: str) -> Node:
        if name in self.scope.values:
            return self.scope.values[name]
        if name in self.scope.barred:
            raise self.entry.error(f"{name} cannot be used here.", self.scope.barred[name])
        if name in self.graph.dimensions.declared:
            first = self.graph.dimensions.levels[name][0]
            hint = f"""Compare it with a label, as in {name} == "{first}", or sum over it."""
            raise self.entry.error(f"{name} is a dimension, and has no value.", hint)
        if name == "pi":
            return self.graph.constant(math.pi)
        raise self.entry.error(f"'{name}' is not defined.", suggest(name, self.scope.values))

    def _unary(self, tree: ast.UnaryOp, chosen: Node) -> Node:
        operand = self.read(tree.operand, chosen)
        if isinstance(tree.op, ast.Not):
            return choose(operand, 0.0, 1.0)
        return -operand if isinstance(tree.op, ast.USub) else operand

    def _arithmetic(self, tree: ast.expr, chosen: Node) -> Node:
        chain = []  # A loop, so that a sum of a thousand terms needs no deep recursion.
        while isinstance(tree, ast.BinOp) and not isinstance(tree.op, ast.MatMult):
            if type(tree.op) not in _ARITHMETIC:
                raise self._not_allowed(tree)
            chain.append((_ARITHMETIC[type(tree.op)], tree.right))
            tree = tree.left
        result = self.read(tree, chosen)
        for op, right in reversed(chain):
            result = self.graph.apply(op, result, self.read(right, chosen))
        return result

    def _for_comparing(self, tree: ast.Compare) -> "Expression":
        if not self.scope.compared or any(isinstance(op, ast.Eq | ast.NotEq) for op in tree.ops):
            return self
        inner = copy(self)
        inner.scope = self.scope.extended(self.scope.compared)
        return inner

    def _comparison(self, tree: ast.Compare, chosen: Node) -> Node:
        left, result = self.read(tree.left, chosen), self.graph.constant(1.0)
        for op, operand in zip(tree.ops, tree.comparators, strict=True):
            right = self.read(operand, chosen & is_true(result))
            answer = self.graph.where(COMPARISONS[type(op)](left, right), 1.0, 0.0)
            answer = self.graph.where(is_nan(left) | is_nan(right), math.nan, answer)
            left, result = right, choose(result, answer, result)
        return result

    def _logic(self, tree: ast.BoolOp, chosen: Node) -> Node:
        result = self.read(tree.values[0], chosen)
        for operand in tree.values[1:]:
            if isinstance(tree.op, ast.And):
                result = choose(result, self.read(operand, chosen & is_true(result)), result)
            else:
                result = choose(result, result, self.read(operand, chosen & is_false(result)))
        return result

    def _call(self, name: str, tree: ast.Call, chosen: Node) -> Node:
        if distribution := self.distribution(tree, chosen):
            if self.scope.no_draws:
                raise self.entry.error(f"{name} cannot be drawn from here.", self.scope.no_draws)
            check_size(self.entry, self.graph.dimensions, self.dims)
            drawn = self.checked(distribution, chosen).draw(Sampling(self.graph, self.dims))
            self.graph.drawn_from |= {drawn: distribution} if drawn.random else {}
            return drawn
        if name in _PAST:
            return self._past(name, tree)
        if name not in _ONE_ARGUMENT and name not in _MANY_ARGUMENTS:
            known = [*_ONE_ARGUMENT, *_MANY_ARGUMENTS, *REDUCTIONS, *_PAST, *FAMILIES]
            raise self.entry.error(f"'{name}' is not a function.", suggest(name, known))
        args = [self.read(arg, chosen) for arg in tree.args]
        if name in _ONE_ARGUMENT and len(args) == 1 and not tree.keywords:
            dropped = name == "round" and not self.scope.rounds
            return args[0] if dropped else self.graph.apply(_ONE_ARGUMENT[name], *args)
        if name in _MANY_ARGUMENTS and len(args) > 1 and not tree.keywords:
            return reduce(getattr(self.graph, _MANY_ARGUMENTS[name]), args)
        count = "one argument" if name in _ONE_ARGUMENT else "two or more arguments"
        raise self.entry.error(f"{name} takes {count}, without names.")

    def _past(self, function: str, tree: ast.Call) -> Node:
        if (past := self.scope.past) is None:
            raise self.entry.error(f"{function} cannot be used here.", "Name it under [define].")
        if function == "RandomWalk":
            return past.walk(self.scope, read_call(self.entry, self.syntax, tree), self.dims)
        if function == "delayed":
            return past.delayed(self.scope, read_call(self.entry, self.syntax, tree))
        match tree:
            case ast.Call(args=[ast.Name() as x, ast.Constant(value=int(n))], keywords=[]):
                if n == 0:
                    return self.read(x, self.always)
                if n <= MOST_LAG:
                    return past.lag(self.scope, self.entry, self.syntax.spelling(x), n)
        raise self.entry.error(
            f"lag takes a name and a whole number up to {MOST_LAG}, as in lag(infection, 2).",
            "To lag an expression, name it under [totals] or [define].",
        )


def is_nan(x: Node) -> Node:
    return x.graph.not_equal(x, x)


def is_true(x: Node) -> Node:
    return x.graph.abs(x) > 0


def is_false(x: Node) -> Node:
    return x.graph.equal(x, 0)


def choose(test: Node, yes: Node | float, no: Node | float) -> Node:
    """Return `yes if test else no`, and NaN where the test is."""
    graph = test.graph
    return graph.where(is_true(test), yes, graph.where(is_false(test), no, math.nan))


def read_statement_value(statement: Statement, scope: Scope, dims: Dims) -> Node:
    """Return the value that a statement gives to each level."""
    graph, stated = scope.graph, statement.numbers is not None
    value = graph.input("parameter", statement.table) if stated else graph.constant(math.nan)
    for selection, entry in statement.pieces:
        here = levels.at(graph, selection)
        value = graph.where(here, Expression(entry, scope, dims).value(here), value)
    return levels.on_day(value, scope.values[WEEKDAY])
