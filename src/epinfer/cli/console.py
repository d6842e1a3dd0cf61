"""What commands print: progress and notes on standard error, results on standard output."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from epinfer.results import Fit

FAILED_DIAGNOSTIC = 3


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


def finish(fit: Fit, out: Path, overwrite: bool, report: bool) -> None:
    """Save a fit, print its summary, and exit with status 3 if a diagnostic failed."""
    from epinfer.results.diagnostics import LAYOUT

    fit.save(out, overwrite, report)
    print(fit.summary().to_string(**LAYOUT))
    conclude(out, fit.warnings, fit.failures)


def conclude(out: Path, warnings: Iterable[str], failures: Sequence[str]) -> None:
    """Say how a command ended, and exit with status 3 if a diagnostic failed."""
    for warning in warnings:
        note(f"Note: {warning}")
    for failure in failures:
        note(f"Failed: {failure}")
    note(f"Results are in {out}")
    if failures:
        raise typer.Exit(FAILED_DIAGNOSTIC)
