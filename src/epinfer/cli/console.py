"""What commands print: progress and notes on standard error, results on standard output."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from epinfer.results import Fit
    from epinfer.results.verdicts import Judged

FAILED_DIAGNOSTIC = 3


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def finish(fit: Fit, out: Path, overwrite: bool, report: bool) -> None:
    """Save a fit, and conclude with its summary."""
    from epinfer.results.diagnostics import LAYOUT

    fit.save(out, overwrite, report)
    conclude(out, fit, fit.brief.to_string(**LAYOUT))


def conclude(out: Path, result: Judged, table: str = "") -> None:
    """Give a result's verdict and then its figures, and exit with status 3 if it failed."""
    from epinfer.results.verdicts import in_lines

    note("\n".join(in_lines(result)))
    if table:
        print(table, flush=True)
    note(f"Results are in {out}")
    if result.failures:
        raise typer.Exit(FAILED_DIAGNOSTIC)
