"""Options that describe a count model's inputs, and reading those inputs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from epinfer.cli.options import READING, Sheet, Where, given, pairs, spelling_options
from epinfer.errors import InputError

if TYPE_CHECKING:
    from epinfer.counts import Counts
    from epinfer.model import Model

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="The model's TOML file.")]
DataFile = Annotated[
    Path, Argument(metavar="DATA", help="Counts: CSV, Excel or Parquet; - for standard input.")
]
Covariates = Annotated[
    Path | None,
    Option(help="Table of covariates, time first.", rich_help_panel=READING),
]
Time = Annotated[
    str | None, Option(metavar="COLUMN", help="The column of times.", rich_help_panel=READING)
]
Column = Annotated[
    list[str] | None,
    Option(metavar="MODEL=FILE", help="The file's name for a column.", rich_help_panel=READING),
]
Interval = Annotated[
    float | None,
    Option(help="Time that one row covers, in the model's unit.", rich_help_panel=READING),
]
Dates = Annotated[
    str | None,
    Option(metavar="end|start", help="Which end of its row a date is.", rich_help_panel=READING),
]
Gaps = Annotated[
    list[str] | None,
    Option(
        metavar="[COLUMN=]missing|accumulated",
        help="Whether counts in a gap were lost, or are in the next value.",
        rich_help_panel=READING,
    ),
]
Round = Annotated[
    bool, Option("--round", help="Round counts to whole numbers.", rich_help_panel=READING)
]

covariate_options = {"covariates": Covariates, "where": Where, **spelling_options}
table_options = {
    "time": Time,
    "column": Column,
    "interval": Interval,
    "dates": Dates,
    "gaps": Gaps,
    "round": Round,
    "sheet": Sheet,
    **covariate_options,
}
_PASSED_ON = ("time", "interval", "dates", "round", "sheet", *spelling_options)


def read_model(path: Path, settings: list[str] | None) -> Model:
    from epinfer.model import Model

    return Model.from_file(path).with_parameters(pairs("--set", settings))


def read_inputs(context: typer.Context) -> tuple[Model, Counts]:
    """The model and counts, from a command's parameters as this module and `options` name them."""
    from epinfer.counts import read_counts

    model = read_model(context.params["model"], context.params["settings"])
    return model, read_counts(context.params["data"], **reading_options(context, model))


def reading_options(context: typer.Context, model: Model) -> dict[str, Any]:
    options = context.params
    return given(
        columns=pairs("--column", options["column"]),
        where=pairs("--where", options["where"]),
        gaps=gap_meanings(options["gaps"], model),
        **{name: options[name] for name in ("covariates", *_PASSED_ON)},
    )


def read_covariates(context: typer.Context) -> Any:
    """The covariates of a command that reads no counts, if it was given any."""
    from epinfer.tables import read_table

    path, where = context.params["covariates"], pairs("--where", context.params["where"])
    return path and read_table(path, where=where, **spelling(context))


def spelling(context: typer.Context) -> dict[str, Any]:
    """The options that say how every table of a command is written."""
    return {name: context.params[name] for name in spelling_options}


def gap_meanings(items: list[str] | None, model: Model) -> dict[str, Any]:
    """--gaps by column. A meaning without a column serves all that have none of their own."""
    general = {item for item in items or [] if "=" not in item}
    if len(general) > 1:
        raise InputError("--gaps gives two meanings. Name their columns, as in deaths=accumulated.")
    named = pairs("--gaps", [item for item in items or [] if "=" in item])
    return {name: meaning for name in model.structure.observe for meaning in general} | named
