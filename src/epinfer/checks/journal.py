"""The file in which an unfinished study keeps its replicates, so that a kill loses none."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from epinfer.checks.replicate import Replicate
from epinfer.errors import InputError
from epinfer.results.folders import check_format

UNFINISHED = "unfinished.jsonl"
FORMAT, VERSION = "epinfer-unfinished-study", 1


def to_line(replicate: Replicate) -> str:
    return json.dumps(replicate._asdict(), separators=(",", ":")) + "\n"


def from_line(line: str | bytes) -> Replicate:
    return Replicate(**json.loads(line))


class Journal:
    """A first line that says which study this is, then a line for each replicate that ended."""

    def __init__(self, folder: str | os.PathLike) -> None:
        self.file = Path(folder).expanduser() / UNFINISHED
        self.plan: dict[str, Any] | None = None
        self.replicates: dict[int, Replicate] = {}
        self._size = 0
        """Up to the end of the last whole line."""
        self._left = self._on_disk()
        if self.file.exists():
            self._read()

    def _on_disk(self) -> int | None:
        return self.file.stat().st_size if self.file.exists() else None

    def _read(self) -> None:
        # A kill may cut the last line short. That replicate is run again.
        lines = self.file.read_bytes().split(b"\n")[:-1]
        try:
            header = json.loads(lines[0])
            check_format(header, self.file, FORMAT, VERSION)
            self.plan = header["plan"]
            self.replicates = {found.number: found for found in map(from_line, lines[1:])}
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise InputError(
                f"{self.file} is damaged ({error}). Delete it to start again."
            ) from None
        self._size = sum(len(line) + 1 for line in lines)

    def difference(self, plan: Mapping[str, Any]) -> str | None:
        """The first part of a plan in which the unfinished study differs."""
        saved = self.plan or plan
        return next(
            (key for key in plan if json.dumps(saved.get(key)) != json.dumps(plan[key])), None
        )

    def start(self, plan: Mapping[str, Any]) -> None:
        """Forget any earlier study. Nothing is written until a replicate ends."""
        self.plan, self.replicates, self._size = dict(plan), {}, 0

    def add(self, replicate: Replicate) -> None:
        if self._on_disk() != self._left:
            raise InputError(
                f"Another run is writing to {self.file.parent}. Choose another folder."
            )
        if not self._size:
            self._write_header()
        line = to_line(replicate).encode()
        with self.file.open("r+b") as stream:
            stream.seek(self._size)
            stream.write(line)
            stream.truncate()
        self._left = self._size = self._size + len(line)

    def _write_header(self) -> None:
        header = json.dumps({"format": FORMAT, "format_version": VERSION, "plan": self.plan})
        self.file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.file.with_name(f".epinfer-writing-{UNFINISHED}")
        self._size = draft.write_bytes(header.encode() + b"\n")
        draft.replace(self.file)

    def remove(self) -> None:
        self.file.unlink(missing_ok=True)
