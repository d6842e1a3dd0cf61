"""The list as a table inside a `Fit`, and the way back from a fit."""

import json
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from epinfer.errors import InputError
from epinfer.linelist.data.cases import EVENTS, Cases, day_number
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.priors import SWITCHED_OFF
from epinfer.linelist.results.withholding import LOG_DENSITY, unpacked
from epinfer.linelist.results.young import too_young
from epinfer.results import Fit

KIND, VERSION = "linelist", 3
"""Version 2 had no skews, and reporting kept one pace. Version 1 also withheld nothing, and held
the list's path, and ids in its warnings."""
_COLUMNS = ("offspring", "untraced", "added")
_FACTS = ("orphans", "paired", "day_zero", "show_ids")


def case_table(cases: Cases) -> pd.DataFrame:
    """Tabulate the cases. Bounds are days since 1970-01-01; sources are positions, as JSON."""
    table: dict[str, Any] = {"id": cases.ids, "sources": [json.dumps(s) for s in cases.sources]}
    for event in EVENTS:
        table[f"{event}_start"], table[f"{event}_end"] = getattr(cases, event).T
    return pd.DataFrame(table | {name: getattr(cases, name) for name in _COLUMNS})


def describe(model: LineListModel, cases: Cases, withheld: list[str]) -> dict[str, Any]:
    """Describe a model and its list, as a fit's `model` does."""
    about = {name: getattr(cases, name) for name in ("as_of", "columns", *_FACTS)}
    return {
        "kind": KIND,
        "version": VERSION,
        "parts": model.description(),
        "list": {"name": _without_folder(cases.name), **about},
        "withheld": withheld,
    }


def restore(fit: Fit, model: LineListModel | None = None) -> tuple[LineListModel, Cases]:
    """Rebuild the model and the cases behind a fit.

    Args:
        fit: The fit of a line list.
        model: The model that was fitted, if it has parts of your own.

    Returns:
        The model and the cases.

    Example:
        >>> _, listed = ei.linelist.restore(list_fit)
        >>> listed.ids == cases.ids
        True
    """
    if fit.model.get("kind") != KIND:
        raise InputError("This is not the fit of a line list.")
    if fit.model["version"] > VERSION:
        raise InputError("This fit comes from a later epinfer. Upgrade epinfer to use it.")
    table, about = fit.tables["cases"], fit.model["list"]
    arrays: dict[str, Any] = {name: np.asarray(table[name]) for name in _COLUMNS}
    arrays |= {event: table[[f"{event}_start", f"{event}_end"]].to_numpy() for event in EVENTS}
    cases = Cases(
        ids=tuple(table["id"]),
        sources=tuple(tuple(json.loads(text)) for text in table["sources"]),
        cutoff=math.inf if about["as_of"] is None else day_number(about["as_of"]) + 1,
        name=_without_folder(about["name"]),
        columns=tuple(map(tuple, about["columns"])),
        **{name: about[name] for name in _FACTS if name in about},
        **arrays,
    )
    parts = fit.model["parts"]
    if fit.model["version"] < 3:
        parts = parts | {"priors": parts["priors"] | SWITCHED_OFF}
        model = model and _as_before_version_3(model)
    try:
        return model or LineListModel(**parts), cases
    except InputError as error:
        raise InputError(f"{error} If the fit has parts of your own, pass model=.") from None


def _as_before_version_3(model: LineListModel) -> LineListModel:
    """Return the model that the same arguments gave when the defaults were those of `andes`."""
    rt = "walk" if model.rt.damped else model.rt
    parts: dict[str, Any] = vars(model) | {"priors": model.priors | SWITCHED_OFF, "rt": rt}
    return LineListModel(**parts)


def _without_folder(name: str) -> str:
    return PureWindowsPath(name).name  # Which splits at either kind of slash.


def fitted_file(fit: Fit, saved_at: Path) -> Path | None:
    """Find the list's file, if it lies beside the fit's folder or in the working directory."""
    about, folder = fit.model["list"], saved_at.parent if saved_at.is_file() else saved_at
    beside = folder.absolute().parent / about["name"]
    places = [about["path"]] if about.get("path") else [beside, about["name"]]
    return next((Path(place) for place in places if Path(place).is_file()), None)


def cautions_of(fit: Fit) -> tuple[str, ...]:
    """Return a fit's cautions. Version 1 marks them in its model, or else has only warnings."""
    earlier = fit.model.get("cautions", fit.warnings) if fit.model["version"] == 1 else ()
    return tuple(dict.fromkeys((*fit.cautions, *earlier)))


def as_reported(fit: Fit) -> Fit:
    """Return a fit with its findings as a report gives them. Version 1's notes end in ids."""
    if fit.model["version"] > 1:
        return fit
    cautions = cautions_of(fit)
    notes = (text.partition(": ") for text in fit.warnings if text not in cautions)
    nameless = (f"{text}: see run.json." if ids else text for text, _, ids in notes)
    return replace(fit, cautions=cautions, warnings=tuple(nameless))


def withheld_of(fit: Fit) -> list[str]:
    """Name the parameters that a fit has drawn and does not report."""
    return list(fit.model.get("withheld", ()))


def no_answer(fit: Fit) -> str | None:
    """Return the reason why a fit gives no estimate at all, if there is one."""
    stopped = fit.failures[0] if fit.failures and LOG_DENSITY in fit.posterior else None
    return too_young(fit) or stopped


def values_of(fit: Fit, model: LineListModel, cases: Cases) -> dict[str, np.ndarray]:
    """Return every parameter of a fit, reported, withheld or fixed, with one row a draw."""
    return flattened(unpacked(fit.posterior, withheld_of(fit)), model.fixed(cases))


def flattened(
    posterior: Mapping[str, np.ndarray], fixed: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """Return the posterior and the fixed values, with one row a draw."""
    values = {name: x.reshape(-1, *x.shape[2:]) for name, x in posterior.items()}
    count = len(next(iter(values.values())))
    return values | {name: np.full(count, x) for name, x in fixed.items()}


def knots_of(fit: Fit) -> np.ndarray:
    """Return the knots of log R, in days since 1970-01-01."""
    return np.array([day_number(knot) for knot in fit.settings["knots"]])


def likeliest_sources(cases: Cases, fit: Fit | None) -> np.ndarray:
    """Return the position of each case's source, or -1. With no fit, take the first candidate."""
    chosen = np.array([sources[0] if sources else -1 for sources in cases.sources])
    if fit is not None and "sources" in fit.outputs:
        position = {name: i for i, name in enumerate(cases.ids)}
        for row in fit.outputs["sources"].sort_values("probability").itertuples():
            chosen[position[row.id]] = position[row.source]
    return chosen
