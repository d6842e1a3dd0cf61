"""Priors and numbers that are written as text."""

import math
from typing import Any

import numpy as np

from epinfer.distributions import Continuous, Distribution
from epinfer.distributions.base import NON_NEGATIVE
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.model.graph.evaluation import evaluate
from epinfer.model.graph.expressions import Expression
from epinfer.model.graph.nodes import Graph, Key, Node
from epinfer.model.graph.scope import Scope
from epinfer.model.parse.source import Entry, Source

NO_DRAWS = 'A prior stands alone, as in b = "Uniform(0, 1)"; other parameters can then use b.'


def parse_distribution(text: str, name: str = "distribution") -> Distribution:
    """Read a distribution written as in a model file, such as "Normal(log(7), 1.25)"."""
    entry = Entry(Source(), (name,), text)
    expression = Expression(entry, Scope(Graph(), no_draws=NO_DRAWS))
    if (stated := stated_prior(expression)) is None:
        expression.value()  # Names a misspelt family.
        raise entry.error("this must be a distribution.", "For example: Normal(0, 1).")
    try:
        return with_numbers(type(stated), stated.arguments, {}, [], {})
    except InputError as error:
        raise entry.error(str(error)) from None


def parse_number(text: str, name: str, role: str) -> float:
    """Read a number, or arithmetic such as "log(1.4)", as in a model file."""
    entry = Entry(Source(), (name,), text)
    value = Expression(entry, Scope(Graph(), no_draws=f"A {role} is a number.")).value().payload
    if not math.isfinite(value):
        raise entry.error(f"{name} comes to {value}.")
    return value


def stated_prior(expression: Expression) -> Distribution | None:
    """Return the prior that an expression is, if it is one."""
    stated, entry = expression.distribution(expression.tree, expression.always), expression.entry
    for name, node in stated.arguments.items() if stated else ():
        scale = isinstance(stated, Continuous) and stated.rules.get(name) is NON_NEGATIVE
        if scale and node.constant and node.payload == 0:
            raise entry.error(f"a prior's {name} must be above 0.", "To fix it, give a number.")
    return stated


def with_numbers(
    family: type[Distribution],
    arguments: dict[str, Node],
    fixed: dict[Key, Any],
    needed: list[Key],
    earlier: Columns,
) -> Distribution:
    """Return a prior with numbers as its arguments."""
    inputs = fixed | {key: earlier[key[1]] for key in needed if key not in fixed}
    values = (x if np.ndim(x) else float(x) for x in evaluate([*arguments.values()], inputs))
    return family(**dict(zip(arguments, values, strict=True)))
