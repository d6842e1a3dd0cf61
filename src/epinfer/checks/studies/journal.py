"""The file in which an unfinished study keeps its replicates, so that a kill loses none."""

import json
import logging
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from epinfer.checks.studies.replicate import Replicate
from epinfer.errors import InputError
from epinfer.results.records import check_format, reading
from epinfer.tables import whole_file

UNFINISHED = "unfinished.jsonl"
FORMAT, VERSION = "epinfer-unfinished-study", 1


def to_line(replicate: Replicate) -> str:
    return json.dumps(replicate._asdict(), separators=(",", ":")) + "\n"


def from_line(line: str | bytes) -> Replicate:
    return Replicate(**json.loads(line))


def _spelt(part: Any) -> str:
    """Write a part of a plan, in which a prior's argument of 5.0 is the same as one of 5."""
    return re.sub(r"(?<=\d)\.0(?!\d)", "", json.dumps(part))


class Journal:
    """An unfinished study's file: a line with its plan, then one for each ended replicate."""

    def __init__(self, folder: str | os.PathLike) -> None:
        self.file = Path(folder).expanduser() / UNFINISHED
        self.plan: dict[str, Any] | None = None
        self.replicates: dict[int, Replicate] = {}
        self._size = 0
        """Up to the end of the last whole line."""
        self._left = self._on_disk()
        self._waiting: list[Replicate] = []
        """Those that could not be written yet."""
        if self.file.exists():
            self._read()

    def _on_disk(self) -> int | None:
        return self.file.stat().st_size if self.file.exists() else None

    def _read(self) -> None:
        with reading(self.file, f"{self.file} is damaged", "Delete it to start again.") as content:
            # A kill may cut the last line short. That replicate is run again.
            lines = content.split(b"\n")[:-1]
            header = json.loads(lines[0])
            check_format(header, self.file, FORMAT, VERSION)
            self.plan = header["plan"]
            self.replicates = {found.number: found for found in map(from_line, lines[1:])}
        self._size = sum(len(line) + 1 for line in lines)

    def difference(self, plan: Mapping[str, Any]) -> str | None:
        """Return the first part of a plan in which the unfinished study differs."""
        saved = self.plan or plan
        return next((key for key in plan if _spelt(saved.get(key)) != _spelt(plan[key])), None)

    def start(self, plan: Mapping[str, Any]) -> None:
        """Forget any earlier study. Nothing is written until a replicate ends."""
        self.plan, self.replicates, self._size = dict(plan), {}, 0

    def add(self, replicate: Replicate) -> None:
        if self._on_disk() != self._left:
            raise InputError(
                f"Another run is writing to {self.file.parent}. Choose another folder."
            )
        self._waiting.append(replicate)
        try:
            self._write_waiting()
        except (OSError, InputError) as error:
            if len(self._waiting) == 1:
                note = "Note: the study goes on, but %s cannot be written for now (%s)"
                logging.getLogger("epinfer").warning(note, self.file, error)
        self._left = self._on_disk()

    def _write_waiting(self) -> None:
        if not self._size:
            header = json.dumps({"format": FORMAT, "format_version": VERSION, "plan": self.plan})
            with whole_file(self.file, overwrite=True) as draft:
                size = draft.write(header.encode() + b"\n")
            self._size = size
        lines = "".join(map(to_line, self._waiting)).encode()
        with self.file.open("r+b") as stream:
            stream.seek(self._size)
            stream.write(lines)
            stream.truncate()
        self._size, self._waiting = self._size + len(lines), []

    def remove(self) -> None:
        with suppress(OSError):  # The study is saved, and `load` prefers it.
            self.file.unlink()
