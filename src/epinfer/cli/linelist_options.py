"""Options that the line-list commands share, and reading the inputs that they describe."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from epinfer.cli import options
from epinfer.cli.options import given, pairs

if TYPE_CHECKING:
    from epinfer.linelist import Cases, LineListModel

File = Annotated[Path, Argument(metavar="FILE", help="One row a case, or a pair of cases.")]
_LIST, _MODEL, _SAMPLER = "The list", "The model", "The sampler"


def _option(panel: str, kind: Any, metavar: str | None, text: str, *names: str) -> Any:
    return Annotated[kind, Option(*names, metavar=metavar, help=text, rich_help_panel=panel)]


Text, Texts, Count = str | None, list[str] | None, int | None

list_options = {
    "complete": _option(_LIST, bool, None, "The outbreak is over.", "--complete"),
    "as_of": _option(_LIST, Text, "DATE", "Use what was known at the end of this day."),
    "contacts": _option(_LIST, Path | None, "FILE", "A table of links, with columns from and to."),
    "column": _option(_LIST, Texts, "ROLE=NAME", "The column for a role, such as onset or source."),
    "sources": _option(_LIST, Text, "sum|first", "Sum over candidate sources, or take the first."),
    "unlinked": _option(_LIST, Text, "imported|untraced", "What a case with no source is."),
    "imported": _option(_LIST, Texts, "COLUMN=VALUE", "Marks the imported cases."),
    "absent_sources": _option(_LIST, Text, "add", "Enter sources that are not in the list."),
    "undirected": _option(_LIST, bool, None, "Let onsets direct the links.", "--undirected"),
    "impossible": _option(_LIST, Text, "drop", "Leave out dates that cannot be right."),
    "outliers": _option(_LIST, Text, "drop|keep", "What to do with dates far from the rest."),
    "day_zero": _option(_LIST, Text, "DATE", "The date of day 0, where days are numbered."),
    "show_ids": _option(_LIST, bool, None, "Give ids in reports, not pseudonyms.", "--show-ids"),
    "where": options.Where,
    "sheet": options.Sheet,
    **options.spelling_options,
}
model_options = {
    "priors": _option(_MODEL, Text, "andes|short|FILE", "A preset, or a TOML file of the model."),
    "settings": options.Set,
    "delays_only": _option(_MODEL, bool, None, "Leave out R and k.", "--delays-only"),
    "incubation": _option(_MODEL, Text, "FAMILY", "lognormal (the default), gamma or weibull."),
    "rt": _option(_MODEL, Text, "PROCESS", "walk (the default), constant, step:DATE or drop:DATE."),
    "knots": _option(_MODEL, Text, "FIRST:LAST", "The span of R's weekly knots."),
    "report_delay": _option(_MODEL, Text, "DIST|none", "Known, such as 'LogNormal(1, 0.5)'."),
}
sampler_options = {
    "chains": _option(_SAMPLER, Count, "N", "Default: 4."),
    "warmup": _option(_SAMPLER, Count, "N", "Tuning steps in each chain. Default: 200."),
    "draws": _option(
        _SAMPLER,
        Count,
        "N",
        "From each chain. Default: 1,000, thinned from a longer run if need be.",
    ),
    "target_accept": _option(_SAMPLER, float | None, "P", "Higher takes smaller steps."),
    "threads": options.Threads,
}
budget_options = {
    "max_seconds": _option(_SAMPLER, float | None, "S", "A fit's time budget. Default: 1,800."),
}


def read_model(context: typer.Context) -> "LineListModel":
    from epinfer.linelist.model.model import PRESETS, LineListModel

    chosen = context.params
    parts = given(**{name: chosen[name] for name in ("incubation", "rt", "knots", "report_delay")})
    parts |= {"delays_only": True} if chosen["delays_only"] else {}
    priors = chosen["priors"] or "default"
    if priors not in PRESETS and Path(priors).exists():
        model = LineListModel.from_file(priors, **parts)
    else:
        model = LineListModel(priors=priors, **parts)
    return model.with_priors(pairs("--set", chosen["settings"]))


def list_settings(context: typer.Context) -> dict[str, Any]:
    chosen = {name: context.params[name] for name in list_options}
    chosen["columns"] = pairs("--column", chosen.pop("column"))
    chosen |= {name: pairs(f"--{name}", chosen[name]) for name in ("imported", "where")}
    return given(**chosen)


def read_cases(context: typer.Context, **changes: Any) -> "Cases":
    from epinfer.linelist import read_linelist

    return read_linelist(context.params["file"], **list_settings(context) | changes)


def sampler_settings(context: typer.Context) -> dict[str, Any]:
    return given(**{name: context.params[name] for name in sampler_options | budget_options})
