"""How long computations tell their caller where they are."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Progress = Callable[[str, float | None], None]
"""Takes a description of the current stage and the share of it done, if that is known."""

SECONDS_BETWEEN_LINES = 3


def silent(stage: str, done: float | None) -> None:
    """Report nothing."""


@contextmanager
def shown() -> Iterator[Progress]:
    """Show progress on standard error: a bar on a terminal, and elsewhere an occasional line."""
    if not sys.stderr.isatty():
        yield _Lines()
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


def reporting(progress: bool | Progress) -> AbstractContextManager[Progress]:
    """Return what a function's `progress` argument asks for: shown, silent, or the caller's own."""
    if callable(progress):
        return nullcontext(progress)
    return shown() if progress else nullcontext(silent)


def in_words(seconds: float) -> str:
    """Say how long a wait is, as a person would."""
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:,.0f} hours"


def time_left(spent: float, done: float, least: float = 0, budget: float = math.inf) -> str:
    """Return a clause on the time left, if a share `done` of the work took `spent` seconds.

    It is empty under `least` seconds, and says so if it passes the `budget` that remains.
    """
    if not done or (left := spent * (1 / done - 1)) < least:
        return ""
    return f", about {in_words(left)} left" + ", which is past the budget" * bool(left > budget)


class _Lines:
    """Progress as lines, which come further apart as a run goes on so that a log stays short."""

    def __init__(self) -> None:
        self.began = self.last = time.monotonic()

    def __call__(self, stage: str, done: float | None) -> None:
        now = time.monotonic()
        if now - self.last >= SECONDS_BETWEEN_LINES + (self.last - self.began) / 10:
            self.last = now
            print(stage if done is None else f"{stage} ({done:.0%})", file=sys.stderr)
