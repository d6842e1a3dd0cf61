"""How long computations tell their caller where they are."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Takes a description of the current stage and the share of it done, if that is known."""


def silent(stage: str, done: float | None) -> None:
    """Report nothing."""
