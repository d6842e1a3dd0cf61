"""What commands print: progress and notes on standard error, results on standard output."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    import pandas as pd

    from epinfer.results.verdicts import Judged

FAILED_DIAGNOSTIC = 3


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def conclude(out: Path, result: Judged, table: pd.DataFrame | str = "", heading: str = "") -> None:
    """Give a result's verdict and then its figures, and exit with status 3 if it failed."""
    from epinfer.results.diagnostics import LAYOUT
    from epinfer.results.verdicts import in_lines

    note("\n".join(in_lines(result)))
    if len(table):
        text = table if isinstance(table, str) else table.to_string(**LAYOUT)
        print(heading + text, flush=True)
    note(f"Results are in {out}")
    if result.failures:
        raise typer.Exit(FAILED_DIAGNOSTIC)
