"""Options that describe a count model's inputs, and reading those inputs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from epinfer.cli.console import note
from epinfer.cli.options import READING, Sheet, Where, given, pairs, spelling_options
from epinfer.errors import InputError, listed
from epinfer.registry import methods_for

if TYPE_CHECKING:
    from epinfer.model import Model
    from epinfer.series import Counts

METHODS = "|".join(methods_for("counts"))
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
        metavar="[COLUMN=]MEANING",
        help="A gap's counts are missing, zero, or accumulated in the next value.",
        rich_help_panel=READING,
    ),
]
Round = Annotated[
    bool, Option("--round", help="Round counts to whole numbers.", rich_help_panel=READING)
]
Cumulative = Annotated[
    bool | None,
    Option(
        "--cumulative/--no-cumulative",
        help="Whether the counts are running totals.",
        show_default=False,
        rich_help_panel=READING,
    ),
]
CumulativeColumn = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="A running total among new counts.", rich_help_panel=READING),
]
Negative = Annotated[
    str | None,
    Option(metavar="missing", help="Leave out negative counts.", rich_help_panel=READING),
]
Sum = Annotated[bool, Option("--sum", help="Add up the rows of one time.", rich_help_panel=READING)]
First = Annotated[
    str | None, Option(metavar="DATE", help="The earliest time to use.", rich_help_panel=READING)
]
Last = Annotated[
    str | None, Option(metavar="DATE", help="The latest time to use.", rich_help_panel=READING)
]
Period = Annotated[
    str | None,
    Option(metavar="week|month|none", help="What the times number.", rich_help_panel=READING),
]

covariate_options = {"covariates": Covariates, "where": Where, **spelling_options}
table_options = {
    "time": Time,
    "column": Column,
    "interval": Interval,
    "dates": Dates,
    "gaps": Gaps,
    "round": Round,
    "cumulative": Cumulative,
    "cumulative_column": CumulativeColumn,
    "negative": Negative,
    "sum": Sum,
    "first": First,
    "last": Last,
    "period": Period,
    "sheet": Sheet,
    **covariate_options,
}
_PASSED_ON = (
    "time",
    "interval",
    "dates",
    "round",
    "negative",
    "sum",
    "first",
    "last",
    "period",
    "sheet",
    *spelling_options,
)


def read_model(path: Path, settings: list[str] | None) -> Model:
    from epinfer.model import Model

    return Model.from_file(path).with_parameters(pairs("--set", settings))


def read_inputs(
    context: typer.Context, resuming: bool = False, design: bool = False
) -> tuple[Model, Counts]:
    """The model and counts, from a command's parameters as this module and `options` name them.

    It says what was read. `resuming` leaves any question for a checkpoint to answer, and `design`
    says that only the times and the empty cells matter.
    """
    from epinfer.series import prepare, read_counts
    from epinfer.series.checking import presume
    from epinfer.series.reading.counts import as_design
    from epinfer.series.summary import summary

    model = read_model(context.params["model"], context.params["settings"])
    data, reading = context.params["data"], reading_options(context, model)
    if resuming:
        problem = presume(model, data, **reading)
    else:
        problem = prepare(model, (as_design if design else read_counts)(data, **reading))
    note(summary(problem))
    return model, problem.counts


def describe_groups(model: Model, groups: dict[str, Counts]) -> None:
    """Say what was read, once for all the groups that are alike."""
    from epinfer.series import check

    alike: dict[str, list[str]] = {}
    for name, counts in groups.items():
        if (found := check(model, counts)).ok:
            alike.setdefault(found.read[0], []).append(name)
    for text, names in alike.items():
        note(f"{listed(names)}: {text}")


def reading_options(context: typer.Context, model: Model) -> dict[str, Any]:
    options = context.params
    if options["cumulative_column"] and options["cumulative"] is False:
        raise InputError(
            "--no-cumulative says that no column is a running total, yet one is named."
        )
    return given(
        columns=pairs("--column", options["column"]),
        where=_wanted(options["where"]),
        gaps=gap_meanings(options["gaps"], model),
        cumulative=list(options["cumulative_column"] or ()) or options["cumulative"],
        **{name: options[name] for name in ("covariates", *_PASSED_ON)},
    )


def _wanted(items: list[str] | None) -> dict[str, list[str]]:
    """--where by column. A column that is named again takes any of its values."""
    found: dict[str, list[str]] = {}
    for item in items or []:
        ((column, value),) = pairs("--where", [item]).items()
        found.setdefault(column, []).append(value)
    return found


def read_covariates(context: typer.Context) -> Any:
    """The covariates of a command that reads no counts, if it was given any."""
    from epinfer.tables import read_table

    path, where = context.params["covariates"], _wanted(context.params["where"])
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
