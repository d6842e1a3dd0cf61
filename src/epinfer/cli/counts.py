"""Options that describe a count model's inputs, and reading those inputs."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import epinfer as ei
from epinfer.cli import options
from epinfer.cli.console import note
from epinfer.cli.options import Number, Text, Texts, chosen, pairs, reading, spelling_options
from epinfer.errors import InputError, listed
from epinfer.registry import methods_for

METHODS = "|".join(methods_for("counts"))
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="The model's TOML file.")]
DataFile = Annotated[
    Path, Argument(metavar="DATA", help="Counts: CSV, Excel or Parquet; - for standard input.")
]
model_options = {
    "process": Annotated[
        Text,
        Option(metavar="euler|ode", help="Move people by chance, or solve the flows as an ODE."),
    ]
}
row_options = {
    "interval": reading(Number, "TIME", "Time that one row covers, in the model's unit."),
    "dates": reading(Text, "end|start", "Which end of its row a date is."),
    "gaps": reading(
        Texts, "[COLUMN=]MEANING", "A gap's counts are missing, zero, or accumulated in the next."
    ),
}
covariate_options = {
    "covariates": reading(Path | None, "FILE", "Table of covariates, time first."),
    "where": options.Where,
    **spelling_options,
}
table_options = {
    "time": reading(Text, "COLUMN", "The column of times."),
    "column": reading(Texts, "MODEL=FILE", "The file's name for a column or dimension."),
    **row_options,
    "round": reading(bool, None, "Round counts to whole numbers.", "--round"),
    "cumulative": reading(
        bool | None, None, "Whether the counts are running totals.", "--cumulative/--no-cumulative"
    ),
    "cumulative_column": reading(Texts, "COLUMN", "A running total among new counts."),
    "negative": reading(Text, "missing", "Leave out negative counts."),
    "sum": reading(bool, None, "Add up the rows of one time.", "--sum"),
    "first": reading(Text, "DATE", "The earliest time to use."),
    "last": reading(Text, "DATE", "The latest time to use."),
    "period": reading(Text, "week|month|none", "What the times number."),
    "sheet": options.Sheet,
    **covariate_options,
}


def read_model(context: typer.Context) -> ei.Model:
    """Read a command's model, with the changes of --process and --set."""
    model = ei.Model.from_file(context.params["model"], context.params["process"])
    return model.with_parameters(pairs("--set", context.params["settings"]))


def read_inputs(
    context: typer.Context, resuming: bool = False, design: bool = False
) -> tuple[ei.Model, ei.Counts]:
    """Read the model and counts that a command's parameters name.

    It says what was read. `resuming` leaves any question for a checkpoint to answer, and `design`
    says that only the times and the empty cells matter.
    """
    from epinfer.series import prepare
    from epinfer.series.checking import presume
    from epinfer.series.reading.counts import as_design
    from epinfer.series.summary import summary

    model = read_model(context)
    data, settings = context.params["data"], reading_options(context, model)
    if resuming:
        problem = presume(model, data, **settings)
    else:
        problem = prepare(model, (as_design if design else ei.read_counts)(data, **settings))
    note(summary(problem))
    return problem.model, problem.counts


def describe_groups(model: ei.Model, groups: dict[str, ei.Counts]) -> None:
    """Say what was read, once for all the groups that are alike."""
    alike: dict[str, list[str]] = {}
    for name, counts in groups.items():
        if (found := ei.check(model, counts)).ok:
            alike.setdefault(found.read[0], []).append(name)
    for text, names in alike.items():
        note(f"{listed(names, 8)}: {text}")


def reading_options(context: typer.Context, model: ei.Model) -> dict[str, Any]:
    """Turn the options for a table of counts into the arguments of `read_counts`."""
    found = chosen(context, table_options)
    if named := found.pop("cumulative_column", None):
        if found.get("cumulative") is False:
            raise InputError("--no-cumulative allows no running total, yet a column is named.")
        found["cumulative"] = list(named)
    columns = pairs("--column", found.pop("column", None))
    where, gaps = options.wanted_rows(context), gap_meanings(found.get("gaps"), model)
    return found | {"columns": columns, "where": where, "gaps": gaps}


def read_covariates(context: typer.Context) -> Any:
    """Read the covariates of a command that reads no counts, if it was given any."""
    from epinfer.tables import read_table

    path, where = context.params["covariates"], options.wanted_rows(context)
    return path and read_table(path, where=where, **chosen(context, spelling_options))


def gap_meanings(items: list[str] | None, model: ei.Model) -> dict[str, Any]:
    """Read --gaps by column. A meaning without one serves all that have none of their own."""
    general = {item for item in items or [] if "=" not in item}
    if len(general) > 1:
        raise InputError("--gaps gives two meanings. Name their columns, as in deaths=accumulated.")
    named = pairs("--gaps", [item for item in items or [] if "=" in item])
    return {name: meaning for name in model.structure.observe for meaning in general} | named
