"""Keeping every command from writing over what it reads."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from epinfer.system.inputs import STANDARD_INPUT, command_reading

OUTPUTS = ("out", "plot")
"""The parameters that name what a command writes. Any other path is an input."""


def guarded(command: Callable[..., Any]) -> Callable[..., Any]:
    """Make a command declare its inputs as it starts."""

    @functools.wraps(command)
    def run(**values: Any) -> Any:
        with command_reading(_paths(values)):
            return command(**values)

    return run


def _paths(values: Mapping[str, Any]) -> Iterator[Path]:
    given = (value for name, value in values.items() if name not in OUTPUTS)
    for item in (x for value in given for x in (value if isinstance(value, list) else [value])):
        if isinstance(item, Path):
            yield item
            yield from _saved_in(item.expanduser())
        # Text may name a file too, as --priors does.
        elif isinstance(item, str) and (os.path.isfile(item) or Path(item) == STANDARD_INPUT):  # noqa: PTH113
            yield Path(item)


def _saved_in(folder: Path) -> list[Path]:
    """List the files of a saved fit or network. Others in its folder are no input."""
    if not folder.is_dir():
        return []
    from epinfer.results.records import earlier_files

    return [folder / name for name in earlier_files(folder)]
