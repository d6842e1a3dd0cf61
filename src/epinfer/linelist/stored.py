"""The list as a table inside a `Fit`, and the way back from a fit."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist.cases import Cases, day_number
from epinfer.linelist.model import LineListModel
from epinfer.results import Fit

KIND, VERSION = "linelist", 1
_EVENTS = ("onset", "exposure", "report")
_COLUMNS = ("offspring", "untraced", "added")


def case_table(cases: Cases) -> pd.DataFrame:
    """One row a case. Bounds are days since 1970-01-01; sources are positions, as JSON."""
    table: dict[str, Any] = {"id": cases.ids, "sources": [json.dumps(s) for s in cases.sources]}
    for event in _EVENTS:
        table[f"{event}_start"], table[f"{event}_end"] = getattr(cases, event).T
    return pd.DataFrame(table | {name: getattr(cases, name) for name in _COLUMNS})


def describe(model: LineListModel, cases: Cases, cautions: list[str]) -> dict[str, Any]:
    about = {"name": cases.name, "path": cases.path, "as_of": cases.as_of, "columns": cases.columns}
    return {
        "kind": KIND,
        "version": VERSION,
        "parts": model.description(),
        "list": about | {"orphans": cases.orphans},
        "cautions": cautions,
    }


def restore(fit: Fit, model: LineListModel | None = None) -> tuple[LineListModel, Cases]:
    """The model and the cases behind a fit. Give `model` if it has parts of your own."""
    if fit.model.get("kind") != KIND:
        raise InputError("This is not the fit of a line list.")
    if fit.model["version"] > VERSION:
        raise InputError("This fit comes from a later epinfer. Upgrade epinfer to use it.")
    table, about = fit.tables["cases"], fit.model["list"]
    arrays: dict[str, Any] = {name: np.asarray(table[name]) for name in _COLUMNS}
    arrays |= {event: table[[f"{event}_start", f"{event}_end"]].to_numpy() for event in _EVENTS}
    cases = Cases(
        ids=tuple(table["id"]),
        sources=tuple(tuple(json.loads(text)) for text in table["sources"]),
        cutoff=math.inf if about["as_of"] is None else day_number(about["as_of"]) + 1,
        name=about["name"],
        path=about["path"],
        columns=tuple(map(tuple, about["columns"])),
        orphans=about.get("orphans", 0),
        **arrays,
    )
    try:
        return model or LineListModel(**fit.model["parts"]), cases
    except InputError as error:
        raise InputError(f"{error} If the fit has parts of your own, pass model=.") from None


def cautions_of(fit: Fit) -> list[str]:
    """The warnings that bear on the results. A fit that does not mark them counts them all."""
    return list(fit.model.get("cautions", fit.warnings))


def flattened(
    posterior: Mapping[str, np.ndarray], fixed: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """The posterior and the fixed values, with one row a draw."""
    values = {name: x.reshape(-1, *x.shape[2:]) for name, x in posterior.items()}
    count = len(next(iter(values.values())))
    return values | {name: np.full(count, x) for name, x in fixed.items()}


def knots_of(fit: Fit) -> np.ndarray:
    return np.array([day_number(knot) for knot in fit.settings["knots"]])


def likeliest_sources(cases: Cases, fit: Fit | None) -> np.ndarray:
    """The position of each case's source, or -1. Without a fit, the first candidate is taken."""
    chosen = np.array([sources[0] if sources else -1 for sources in cases.sources])
    if fit is not None and "sources" in fit.outputs:
        position = {name: i for i, name in enumerate(cases.ids)}
        for row in fit.outputs["sources"].sort_values("probability").itertuples():
            chosen[position[row.id]] = position[row.source]
    return chosen
