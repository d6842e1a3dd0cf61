"""Random expressions with dimensions, each with a twin of scalars that is written term by term."""

import operator
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

LABELS = {"age": ["0-4", "5-9", "75+"], "dose": ["none", "one"], "strain": ["wild", "new"]}
FORMS = ["({} + {})", "({} * {})", "({} / (1 + {}))", "max({}, {} / 2)", "abs({} - 0.3 * {})"]
TESTS = {
    "== {}": operator.eq,
    "!= {}": operator.ne,
    ">= {}": operator.ge,
    "< {}": operator.lt,
    "in [{}, {}]": lambda level, other: level in (other, 0),
    "not in [{}, {}]": lambda level, other: level not in (other, 0),
}


class Term(NamedTuple):
    """An expression. `at` writes its twin, given a position in each dimension."""

    text: str
    dims: frozenset
    at: Callable[[dict], str]


def joined(form, *terms):
    dims = frozenset().union(*(x.dims for x in terms))
    text = form.format(*(x.text for x in terms))
    return Term(text, dims, lambda at: form.format(*(x.at(at) for x in terms)))


def span(dim):
    return range(len(LABELS[dim]))


def places(dims):
    """Every combination of positions."""
    dims = sorted(dims)
    return [dict(zip(dims, levels, strict=True)) for levels in product(*map(span, dims))]


def scalar(name, dims, at):
    """The twin's name for one level of a value."""
    return "_".join([name, *(f"{dim}{at[dim]}" for dim in sorted(dims))])


def named(name, dims):
    return Term(name, frozenset(dims), lambda at: scalar(name, dims, at))


def added(texts):
    return f"({' + '.join(texts)})"


def labels(selection):
    return ", ".join(repr(LABELS[dim][level]) for dim, level in selection.items())


def matrix_parts(dim, row):
    """One row of a dimension's matrix, plus each row's sum."""

    def at(here):
        cells = [(row, here[dim]), *((here[dim], j) for j in span(dim))]
        return added(f"C{dim}_{i}_{j}" for i, j in cells)

    return Term(f"(C{dim}[{labels({dim: row})}] + sum(C{dim}, {dim}))", frozenset([dim]), at)


class Expressions:
    """Writes expressions over some dimensions, from terms that are never negative."""

    def __init__(self, rng, dims):
        self.rng, self.dims = rng, dims

    def some(self, dims=None, chance=0.5):
        """Some dimensions, in any order."""
        dims = sorted(self.dims if dims is None else dims)
        return [x for x in self.rng.sample(dims, len(dims)) if self.rng.random() < chance]

    def of(self, terms, dims):
        """A moderate value, with no other dimensions than these."""
        return joined("log(1 + {})", self._within(terms, dims, 2))

    def over(self, terms, dims):
        """One that has all of these dimensions."""
        tests = [self.test(dim) for dim in sorted(dims)]
        return joined("{}" + " * (1 + {})" * len(tests), self.of(terms, dims), *tests)

    def test(self, dim):
        level, (form, holds) = self.rng.choice(span(dim)), self.rng.choice([*TESTS.items()])
        text = f"({dim} {form.format(labels({dim: level}), labels({dim: 0}))})"
        return Term(text, frozenset([dim]), lambda at: str(int(holds(at[dim], level))))

    def _within(self, terms, dims, depth):
        rng, kind = self.rng, self.rng.random() if depth else 1
        if kind < 0.4:
            found = joined(rng.choice(FORMS), *(self._within(terms, dims, depth - 1) for _ in "ab"))
        elif kind < 0.55:
            dim = rng.choice(self.dims)
            found = self._mixed(self._within(terms, {*dims, dim}, depth - 1), dim)
        elif kind < 0.7:
            yes, no = (self._within(terms, self.dims, depth - 1) for _ in "ab")
            found = joined("({} if {} else {})", yes, self.test(rng.choice(self.dims)), no)
        else:
            found = rng.choice(terms)
        while extra := found.dims - {*dims}:
            found = self._without(found, self.some(extra, 0.7) or sorted(extra))
        return found

    def _mixed(self, x, dim):
        """A product with a dimension's matrix, on either side."""
        left = self.rng.random() < 0.6

        def at(here):
            cells = (f"{here[dim]}_{k}" if left else f"{k}_{here[dim]}" for k in span(dim))
            return added(f"C{dim}_{cell} * {x.at(here | {dim: k})}" for k, cell in enumerate(cells))

        text = f"(C{dim} @ ({x.text}))" if left else f"(({x.text}) @ C{dim})"
        return Term(text, x.dims | {dim}, at)

    def _without(self, x, dims):
        """A sum, a mean or a selection."""
        how, left, each = self.rng.choice(["sum", "mean", "select"]), x.dims - {*dims}, places(dims)
        if how == "select":
            chosen = {dim: self.rng.choice(span(dim)) for dim in dims}
            return Term(f"({x.text})[{labels(chosen)}]", left, lambda at: x.at(at | chosen))
        text = f"{how}({', '.join([x.text, *(dims if left or self.rng.random() < 0.5 else [])])})"
        divisor = len(each) if how == "mean" else 1
        return Term(text, left, lambda at: f"({added(x.at(at | own) for own in each)} / {divisor})")
