"""The calls of `delayed` and `RandomWalk` in a model, which decide what it must remember."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from epinfer.model.parse.source import Entry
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


def calls_of(function: str, entries: Iterable[Entry]) -> Iterator[Call]:
    """Yield each call of a function in some expressions."""
    for entry in entries:
        if isinstance(entry.value, str) and function in entry.value:
            syntax = parse(entry)
            for tree in ast.walk(syntax.tree):
                if isinstance(tree, ast.Call) and getattr(tree.func, "id", "") == function:
                    yield read_call(entry, syntax, tree)
