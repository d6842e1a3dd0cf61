"""Text to syntax tree. Python's parser reads an expression, and nothing ever runs it."""

import ast
import datetime
import re
import warnings
from dataclasses import dataclass
from numbers import Real

from epinfer.distributions import Distribution
from epinfer.model.parse.source import Entry

MOST_CHARACTERS = 20_000
MOST_DEPTH = 100

_DATE = re.compile(
    r"(?<![\w.])((19|20)\d\d([-/])\d\d?\3\d\d?|\d\d?([-/])\d\d?\4(19|20)\d\d)(?![\w.])"
)
_LABEL = re.compile(r""""[^"]*"|'[^']*'""")
_LAMBDA = re.compile(rf"({_LABEL.pattern})|\blambda\b")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]+)?")
_HINTS = {
    r"\^": "Write powers as a**b.",
    r"\w\.T\b": "For a matrix's transpose times x, write x @ C.",
    r"\bin [\[(]": 'in takes labels, as in weekday in ["Saturday", "Sunday"].',
    r"&|\||!(?!=)": "Write and, or, not.",
    r"\?|\bifelse\b|\bif\b(?!.*\belse\b)": "Write a choice as: a if condition else b.",
    r"\b\d+\.?\d* *[A-DF-Za-df-z(]": "Write products with *, as in 2 * x.",
    r"(?<![=<>!])=(?!=)": "Compare with ==.",
}


@dataclass(frozen=True)
class Syntax:
    """A parsed expression."""

    tree: ast.expr
    utf8: bytes

    def spelling(self, node: ast.expr | ast.keyword) -> str:
        """Return a piece as the user wrote it: the parser respells names such as µ."""
        return self.utf8[node.col_offset : node.end_col_offset].decode()


def parse(entry: Entry) -> Syntax:
    """Parse an entry's expression, or raise an error that quotes it."""
    text = _text(entry)
    if date := _DATE.search(_LABEL.sub("", text)):
        raise entry.error(
            f"{date[0]} would be read as arithmetic, not as a date.",
            "Name the date under [parameters], as in start = 2020-11-15, and use that name.",
        )
    try:
        with warnings.catch_warnings(action="ignore"):
            # The stand-in for the keyword is as long, so that positions do not move.
            tree = ast.parse(_LAMBDA.sub(lambda x: x[1] or "LAMBDA", text), mode="eval").body
    except (SyntaxError, ValueError) as error:
        cause = getattr(error, "msg", str(error))
        raise entry.error(f"this is not a valid expression: {cause}.", hint_for(text)) from None
    except (RecursionError, MemoryError):
        tree = None
    if tree is None or _depth(tree) > MOST_DEPTH:
        raise entry.error(
            f"this expression is nested more than {MOST_DEPTH} deep.",
            "Name its parts under [define].",
        )
    return Syntax(tree, text.encode())


def as_date(entry: Entry) -> datetime.datetime | None:
    """Return the moment that an entry states, if it is a date: the start of that day."""
    value = entry.value
    if isinstance(value, str) and _ISO_DATE.fullmatch(value.strip()):
        try:
            return datetime.datetime.fromisoformat(value.strip())
        except ValueError as error:
            raise entry.error(f"this is not a date: {error}.") from None
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None)
    if isinstance(value, datetime.date):
        return datetime.datetime.combine(value, datetime.time())
    return None


def hint_for(text: str) -> str:
    """Return advice on notation brought from another language."""
    usual = "Expressions hold numbers, names, arithmetic, comparisons, functions and distributions."
    return next((hint for pattern, hint in _HINTS.items() if re.search(pattern, text)), usual)


def _text(entry: Entry) -> str:
    if isinstance(entry.value, bool) or not isinstance(entry.value, str | Real | Distribution):
        hint = "Settings such as dt and require go above the first [section]."
        raise entry.error(
            f"{entry.name} must be a number or an expression in quotes.",
            hint if isinstance(entry.value, list) else "",
        )
    text = " ".join(str(entry.value).split())
    if len(text) > MOST_CHARACTERS:
        raise entry.error(f"this expression is longer than {MOST_CHARACTERS:,} characters.")
    return text


def _depth(tree: ast.AST) -> int:
    """Return how deeply the expression nests. A long sum or product counts as one level."""
    deepest, pending = 0, [(tree, 1)]
    while pending:
        node, depth = pending.pop()
        deepest = max(deepest, depth)
        chained = node.left if isinstance(node, ast.BinOp) else None
        chained = None if isinstance(getattr(node, "op", None), ast.MatMult) else chained
        pending += [(child, depth + (child is not chained)) for child in ast.iter_child_nodes(node)]
    return deepest
