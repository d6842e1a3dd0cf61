"""What commands print: progress and notes on standard error, results on standard output."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from epinfer.progress import shown as progress

if TYPE_CHECKING:
    from epinfer.results import Fit

__all__ = ["finish", "note", "progress"]

FAILED_DIAGNOSTIC = 3


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def finish(fit: Fit, out: Path, overwrite: bool) -> None:
    """Save a fit, print its summary, and exit with status 3 if a diagnostic failed."""
    fit.save(out, overwrite=overwrite)
    formats = {"ess_bulk": "{:.0f}".format, "r_hat": "{:.3f}".format}
    print(fit.summary().to_string(index=False, float_format="{:.4g}".format, formatters=formats))
    for warning in fit.warnings:
        note(f"Note: {warning}")
    for failure in fit.failures:
        note(f"Failed: {failure}")
    note(f"Results are in {out}")
    if fit.failures:
        raise typer.Exit(FAILED_DIAGNOSTIC)
