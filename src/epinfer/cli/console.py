"""What commands print: progress and notes on standard error, results on standard output."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from epinfer.progress import Progress

if TYPE_CHECKING:
    from epinfer.results import Fit

FAILED_DIAGNOSTIC = 3
SECONDS_BETWEEN_LINES = 5


def note(text: str) -> None:
    """Tell the user something that is not the result."""
    print(text, file=sys.stderr)


@contextmanager
def progress() -> Iterator[Progress]:
    """A progress bar on a terminal, and a line every few seconds in a log."""
    if not sys.stderr.isatty():
        yield _ProgressLines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar

    text = TextColumn("{task.description}", markup=False)
    columns = SpinnerColumn(), text, BarColumn(bar_width=16), TimeElapsedColumn()
    with Bar(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, done: bar.update(
            task, description=stage, completed=min(done or 0, 0.999)
        )


class _ProgressLines:
    def __init__(self) -> None:
        self.last = -float("inf")

    def __call__(self, stage: str, done: float | None) -> None:
        if time.monotonic() - self.last >= SECONDS_BETWEEN_LINES:
            self.last = time.monotonic()
            note(stage if done is None else f"{stage} ({done:.0%})")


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
