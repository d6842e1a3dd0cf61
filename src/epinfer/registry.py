"""The tables of model families and methods.

Rows name their code, which loads on first use. So any layer may consult them, and listing the
methods imports none of them.
"""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import Any, NamedTuple

from epinfer.errors import InputError, suggest


class FamilyRow(NamedTuple):
    """A kind of model: its class, its `checks.family.Family`, and the page of its fits."""

    model: str
    family: str
    page: str
    figures: str = ""
    """A function that gives the kinds of `plot` that its fits have beyond any fit's."""


class MethodRow(NamedTuple):
    """A method: its `inference.method.Method`, and the kinds of model that it fits."""

    title: str
    method: str
    families: tuple[str, ...]
    apart: Mapping[str, str] = {}
    """Those of them that have a `Method` of their own."""


FAMILIES = {
    "counts": FamilyRow(
        "model:Model",
        "families.counts:CountFamily",
        "report.pages.count_pages:of_fit",
        "report.figures.sheets:of_counts",
    ),
    "linelist": FamilyRow(
        "linelist:LineListModel",
        "families.linelist:LineListFamily",
        "report.pages.linelist_pages:of_fit",
        "report.figures.sheets:of_line_list",
    ),
    "simulator": FamilyRow(
        "inference.neural:Simulator",
        "families.simulator:SimulatorFamily",
        "report.pages.fit_parts:of_any_fit",
    ),
}
"""By the `kind` that a fit's `model` records."""

METHODS = {
    "pmcmc": MethodRow("particle MCMC", "inference.pmcmc.method:ParticleMCMC", ("counts",)),
    "npe": MethodRow(
        "a neural posterior",
        "inference.neural.method:NeuralPosteriorEstimation",
        ("counts", "simulator"),
    ),
    "npe-is": MethodRow(
        "a neural posterior with exact correction",
        "inference.importance.method:CorrectedNeuralPosterior",
        ("counts",),
    ),
    "nuts": MethodRow(
        "NUTS",
        "inference.hamiltonian.method:CountNuts",
        ("counts", "linelist"),
        {"linelist": "linelist.method:LineListNuts"},
    ),
}
"""A family's default is the first that fits it, unless its `default_method` chooses another."""


def code(name: str) -> Any:
    """Load what a row names."""
    return resolve_name(f"epinfer.{name}")


def methods_for(kind: str) -> list[str]:
    """List the methods that fit a kind of model, the default first."""
    return [name for name, row in METHODS.items() if kind in row.families]


def method_named(kind: str, name: str | None, advice: str = "") -> tuple[str, Any]:
    """Return the name and class of a method for a kind of model, or of its default."""
    names = methods_for(kind)
    if name is not None and name not in names:
        hint = suggest(str(name), names)
        raise InputError(f"'{name}' is not a method for this model. {hint}{advice}")
    row = METHODS[name or names[0]]
    return name or names[0], code(row.apart.get(kind, row.method))


def checked(fit: Any, threads: int | None) -> Any:
    """Give a refit the verdict that `fit` would, for a layer that lies below the checks."""
    return code("checks:check_fit")(fit, threads=threads, states=False)


def report_of(result: object) -> Any:
    """Draw a result's page, for the result's own `save`."""
    return code("report:page")(result)
