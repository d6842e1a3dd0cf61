"""The calls of `delayed` and `RandomWalk` in a model, which decide what it must remember."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from epinfer.distributions import FAMILIES
from epinfer.model.parse.source import Entry
from epinfer.model.parse.statements import Statement
from epinfer.model.parse.syntax import Syntax, parse

_USAGE = {
    "delayed": "delayed(infection, Gamma(mean=5, sd=2)), perhaps with before= or longest=",
    "RandomWalk": "RandomWalk(start, sd), perhaps with every=",
}
_ARGUMENTS = {
    "delayed": (("x", "delay"), ("before", "longest")),
    "RandomWalk": (("start", "sd"), ("every",)),
}


class Call(NamedTuple):
    """One call, with its arguments by name."""

    entry: Entry
    syntax: Syntax
    tree: ast.Call
    arguments: dict[str, ast.expr]

    def text(self, *names: str) -> tuple[str, ...]:
        """Return some arguments as they are written, with "" for one that is not given."""
        given = (self.arguments.get(name) for name in names)
        return tuple(self.syntax.spelling(tree).replace(" ", "") if tree else "" for tree in given)

    def part(self, name: str) -> Entry:
        """Return one argument as an entry of its own, whose errors quote the whole line."""
        text = self.syntax.spelling(self.arguments[name])
        return Entry(self.entry.source, self.entry.path, text, self.entry.value)


def read_call(entry: Entry, syntax: Syntax, tree: ast.Call) -> Call:
    """Name the arguments of a call of `delayed` or `RandomWalk`."""
    function = syntax.spelling(tree.func)
    needed, optional = _ARGUMENTS[function]
    arguments = dict(zip((*needed, *optional), tree.args, strict=False))
    arguments |= {str(word.arg): word.value for word in tree.keywords}
    once = len(arguments) == len(tree.args) + len(tree.keywords)
    if not once or not {*needed} <= arguments.keys() <= {*needed, *optional}:
        raise entry.error(f"{function} has the wrong arguments.", f"Write {_USAGE[function]}.")
    if function == "delayed" and not isinstance(arguments["x"], ast.Name):
        hint = "To delay an expression, name it under [totals] or [define]."
        raise entry.error("delayed takes the name of a flow, state or defined value.", hint)
    return Call(entry, syntax, tree, arguments)


def wandering(parameters: Mapping[str, Statement], initial: Mapping[str, Statement]) -> list[str]:
    """Name the parameters and starts that hold a random walk, and parameters made from those."""
    found: list[str] = []
    for name, statement in parameters.items():
        if _mentions(statement, {"RandomWalk", *found}):
            found.append(name)
            for entry, syntax in statement.trees():
                _refuse_priors(entry, syntax.tree)
    return found + [name for name, x in initial.items() if _mentions(x, {"RandomWalk"})]


def _mentions(statement: Statement, names: set[str]) -> bool:
    texts = " ".join(str(entry.value) for _, entry in statement.pieces)
    return any(name in texts for name in names) and bool(names & statement.names())


def _refuse_priors(entry: Entry, tree: ast.AST) -> None:
    """Refuse a distribution beside a walk: it would be drawn afresh at each step, not fitted."""
    pending = [tree]
    while pending:
        part = pending.pop()
        function = getattr(part.func, "id", "") if isinstance(part, ast.Call) else ""
        if function in FAMILIES:
            raise entry.error(
                f"{entry.name} changes with time, so {function} cannot be its prior.",
                "Give the prior a parameter of its own. For a new draw at each step, use [define].",
            )
        pending += ast.iter_child_nodes(part) if function != "RandomWalk" else ()


def calls_of(function: str, entries: Iterable[Entry]) -> Iterator[Call]:
    """Yield each call of a function in some expressions."""
    for entry in entries:
        if isinstance(entry.value, str) and function in entry.value:
            syntax = parse(entry)
            for tree in ast.walk(syntax.tree):
                if isinstance(tree, ast.Call) and getattr(tree.func, "id", "") == function:
                    yield read_call(entry, syntax, tree)
