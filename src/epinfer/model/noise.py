"""Which of a model's names only set how noisy something is."""

import ast
from collections.abc import Iterable

from epinfer.model.model import Model

_HAVE_A_SPREAD = {"Normal", "LogNormal", "RoundedNormal", "NegBinomial"}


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
