"""Options that the line-list commands share, and reading the inputs that they describe."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument

import epinfer as ei
from epinfer.cli import options
from epinfer.cli.options import Count, Number, Text, Texts, chosen, option, pairs

File = Annotated[Path, Argument(metavar="FILE", help="One row a case, or a pair of cases.")]
_LIST, _MODEL, _SAMPLER = "The list", "The model", "The sampler"

list_options = {
    "complete": option(_LIST, bool, None, "The outbreak is over.", "--complete"),
    "as_of": option(_LIST, Text, "DATE", "Use what was known at the end of this day."),
    "contacts": option(_LIST, Path | None, "FILE", "A table of links, with columns from and to."),
    "column": option(_LIST, Texts, "ROLE=NAME", "The column for a role, such as onset or source."),
    "sources": option(_LIST, Text, "sum|first", "Sum over candidate sources, or take the first."),
    "unlinked": option(_LIST, Text, "imported|untraced", "What a case with no source is."),
    "imported": option(_LIST, Texts, "COLUMN=VALUE", "Marks the imported cases."),
    "absent_sources": option(_LIST, Text, "add", "Enter sources that are not in the list."),
    "undirected": option(_LIST, bool, None, "Let onsets direct the links.", "--undirected"),
    "impossible": option(_LIST, Text, "drop", "Leave out dates that cannot be right."),
    "outliers": option(_LIST, Text, "drop|keep", "What to do with dates far from the rest."),
    "day_zero": option(_LIST, Text, "DATE", "The date of day 0, where days are numbered."),
    "show_ids": option(_LIST, bool, None, "Give ids in reports, not pseudonyms.", "--show-ids"),
    "where": options.Where,
    "sheet": options.Sheet,
    **options.spelling_options,
}
model_options = {
    "priors": option(_MODEL, Text, "andes|short|FILE", "A preset, or a TOML file of the model."),
    "settings": options.Set,
    "delays_only": option(_MODEL, bool, None, "Leave out R and k.", "--delays-only"),
    "incubation": option(
        _MODEL, Text, "FAMILY", "flexible (the default), lognormal, gamma or weibull."
    ),
    "rt": option(
        _MODEL, Text, "PROCESS", "damped (the default), walk, constant, step:DATE or drop:DATE."
    ),
    "knots": option(_MODEL, Text, "FIRST:LAST[:STEP]", "The span of R's knots."),
    "report_delay": option(_MODEL, Text, "DIST|none", "Known, such as 'LogNormal(1, 0.5)'."),
}
sampler_options = {
    "chains": option(_SAMPLER, Count, "N", "Default: 4."),
    "warmup": option(_SAMPLER, Count, "N", "Tuning steps in each chain. Default: 200."),
    "draws": option(
        _SAMPLER,
        Count,
        "N",
        "From each chain. Default: 1,000, thinned from a longer run if need be.",
    ),
    "target_accept": option(_SAMPLER, Number, "P", "Higher takes smaller steps."),
    "threads": options.Threads,
}
fit_options = sampler_options | {
    "max_seconds": option(_SAMPLER, Number, "S", "A fit's time budget. Default: 1,800."),
}


def read_model(context: typer.Context) -> "ei.LineListModel":
    """Build the model that a command's options describe."""
    from epinfer.linelist.model.model import LineListModel
    from epinfer.linelist.model.priors import PRESETS

    params, parts = context.params, chosen(context, ("incubation", "rt", "knots", "report_delay"))
    parts |= {"delays_only": True} if params["delays_only"] else {}
    priors = params["priors"] or "default"
    if priors not in PRESETS and Path(priors).expanduser().exists():
        model = LineListModel.from_file(priors, **parts)
    else:
        model = LineListModel(priors=priors, **parts)
    return model.with_priors(pairs("--set", params["settings"]))


def list_settings(context: typer.Context) -> dict[str, Any]:
    """Turn the options for a list into the arguments of `read_linelist`."""
    found = chosen(context, list_options)
    found["columns"] = pairs("--column", found.pop("column", None))
    found["imported"] = pairs("--imported", found.get("imported"))
    return found | {"where": options.wanted_rows(context)}


def read_cases(context: typer.Context, **changes: Any) -> "ei.linelist.Cases":
    """Read the list that a command names."""
    return ei.read_linelist(context.params["file"], **list_settings(context) | changes)
