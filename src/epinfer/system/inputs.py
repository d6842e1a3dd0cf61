"""The inputs of the command that is running, which nothing that it writes may replace."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from epinfer.errors import InputError

STANDARD_INPUT = Path("-")

_inputs: ContextVar[dict[tuple[int, int] | None, Path]] = ContextVar("inputs")


@contextmanager
def command_reading(paths: Iterable[Path]) -> Iterator[None]:
    """Run the block as a command whose inputs are these files and folders."""
    token = _inputs.set({found: path for path in paths if (found := _identity(path))})
    try:
        yield
    finally:
        _inputs.reset(token)


def in_command() -> bool:
    """Test whether a command is running, whose results end with it unless they are saved."""
    return _inputs.get(None) is not None


def spare_inputs(destination: Path, replaced: Iterable[Path] = ()) -> None:
    """Refuse a destination that is an input, or in which an input would be `replaced`."""
    inputs = _inputs.get({})
    for path in (destination, *replaced):
        if (given := inputs.get(_identity(path))) is not None:
            name = "standard input" if given == STANDARD_INPUT else given
            raise InputError(
                f"Writing to {destination} would replace this command's own input ({name}). "
                "Choose another place for the results."
            )


def _identity(path: Path) -> tuple[int, int] | None:
    """Return what all names of one file share, whether they are links or differ in spelling."""
    try:
        found = os.fstat(0) if path == STANDARD_INPUT else path.expanduser().stat()
    except OSError:
        return None
    # Some network drives number every file 0.
    return found.st_dev, found.st_ino or hash(path.expanduser().resolve())
