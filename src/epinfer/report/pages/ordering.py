"""The order in which a reader wants a count model's quantities: R first, and noise last."""

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from epinfer.counts.reproduction import BASIC, EFFECTIVE
from epinfer.distributions.packing import parameter_of
from epinfer.model import Model

_R = re.compile(r"R(0|t|e|eff|c|\d+)?(_.*)?|(?i:r0|rt|r_?eff.*|.*reproduct.*)")
_HAVE_A_SPREAD = {"Normal", "LogNormal", "RoundedNormal", "NegBinomial"}


def reproduction_numbers(definition: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """Return the names that read as a reproduction number, the user's effective ones first."""
    people = definition.get("initial", {}).keys() - definition.get("update", {}).keys()
    other = {*people, *definition.get("flows", ()), *definition.get("observe", ())}
    found = [name for name in names if _R.fullmatch(x := parameter_of(name)) and x not in other]
    return sorted(found, key=lambda x: (is_implied(definition, x), "eff" not in parameter_of(x)))


def is_implied(definition: Mapping[str, Any], name: str) -> bool:
    """Test whether a name is that of a reproduction number which the user did not write."""
    whole = parameter_of(name)
    written = any(whole in part for part in definition.values() if isinstance(part, Mapping | list))
    return whole.rstrip("_") in (BASIC, EFFECTIVE) and not written


def by_interest(
    definition: Mapping[str, Any], names: Iterable[str], noise: Collection[str] = ()
) -> list[str]:
    """Sort names: reproduction numbers, other computed values, the rest, and then noise."""
    names = list(names)
    leading = reproduction_numbers(definition, names)
    computed = {*definition.get("derived", ()), *definition.get("define", ())}
    rest = (name for name in names if name not in leading)
    return [*leading, *sorted(rest, key=lambda name: (name in noise, name not in computed))]


def noise_terms(model: Model) -> set[str]:
    """Return the names that set the spread or dispersion of a draw, and the centre of none."""
    centres, spreads = set[str](), set[str]()
    stated = model.structure.statements
    statements = [x for part in ("define", "update", "observe") for x in stated[part].values()]
    for _, syntax in (pair for statement in statements for pair in statement.trees()):
        for node in ast.walk(syntax.tree):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in _HAVE_A_SPREAD:
                centre, *others = ({*_names(x)} for x in (*node.args, *node.keywords))
                centres |= centre
                spreads.update(*others)
    return spreads - centres


def _names(tree: ast.AST) -> Iterable[str]:
    return (node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
