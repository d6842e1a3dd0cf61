"""Where results wait while they are saved, and where they stay if saving fails."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

PREFIX = "epinfer-unsaved-"
AMPLE_BYTES = 1_000_000_000


def waiting_room(near: Path) -> Path:
    """Make a private folder, on another disk than `near` if the temporary one has room.

    Results are complete there before their destination is touched, so that its being full or
    gone cannot lose them.
    """
    places = *_found(tempfile.gettempdir), near, *_found(Path.home)
    *others, last = sorted(places, key=_room, reverse=True)
    for place in others:
        with suppress(OSError):
            return Path(tempfile.mkdtemp(prefix=PREFIX, dir=place))
    return Path(tempfile.mkdtemp(prefix=PREFIX, dir=last))


def rescue(waiting: Path, near: Path) -> Path:
    """Copy results to a lasting place, as a cluster clears its temporary folder after a job."""
    for place in (near, *_found(Path.home)):
        with suppress(OSError):
            kept = Path(tempfile.mkdtemp(prefix=PREFIX, dir=place))
            try:
                copy_files(waiting, kept)
            except OSError:
                shutil.rmtree(kept)
            else:
                return kept
    return waiting


def copy_files(source: Path, target: Path) -> None:
    """Copy a folder's files right to the disk, as a network drive may say only then it is full."""
    for file in source.iterdir():
        with file.open("rb") as read, (target / file.name).open("xb") as written:
            shutil.copyfileobj(read, written)
            written.flush()
            os.fsync(written.fileno())


def _room(place: Path) -> int:
    try:
        return min(shutil.disk_usage(place).free, AMPLE_BYTES)
    except OSError:
        return 0


def _found(*finders: Callable[[], str | Path]) -> Iterator[Path]:
    """Yield the folders that exist. A container may have no home, or no temporary folder."""
    for find in finders:
        with suppress(FileNotFoundError, RuntimeError):
            yield Path(find())
