"""`epinfer check`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import epinfer as ei
from epinfer.cli import counts, options
from epinfer.cli.console import note
from epinfer.errors import InputError, counted


@options.takes(counts.model_options, counts.table_options)
def check(
    context: typer.Context,
    model: counts.ModelFile,
    data: counts.DataFile,
    out: Annotated[Path | None, Option(help="CSV for the rows as the model will see them.")] = None,
    overwrite: options.Overwrite = False,
    settings: options.Set = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Check each group in a column.")
    ] = None,
) -> None:
    """Say how a table of counts is read, and list all its problems. Nothing is fitted.

    Example: epinfer check sir.toml reports.csv --out rows.csv
    """
    from epinfer.tables import check_file_destination, write_csv

    if out:
        check_file_destination(out, overwrite)
    read = counts.read_model(context)
    found = ei.check(read, data, by=by, **counts.reading_options(context, read))
    if found.rows is None:
        print(*found.read, sep="\n", end="\n" * bool(found.read))
        listed = "".join(f"\n- {text}" for text in found.problems)
        raise InputError(f"{counted(len(found.problems), 'problem')} would stop a fit:{listed}")
    print(found)
    if out:
        write_csv(found.rows, out, overwrite)
        note(f"Wrote {len(found.rows):,} rows to {out}")
