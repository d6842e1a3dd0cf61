"""What fits, states and forecasts share: a verdict, a display and a folder that reopens."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import pandas as pd

from epinfer.errors import InputError
from epinfer.results.display import as_html, as_text
from epinfer.results.frozen import frozen_json
from epinfer.results.pages import reported_folder
from epinfer.results.records import RECORD, earlier_record, read_record, reading
from epinfer.results.verdicts import Verdict, as_record, verdict_of
from epinfer.tables import write_csv

_CLASSES = {
    "epinfer-fit": "epinfer.results.fit:Fit",
    "epinfer-paths": "epinfer.counts.paths:Paths",
    "epinfer-linelist-forecast": "epinfer.linelist.forecasting:Forecast",
}
"""The class of each saved format. They are named, as some lie in the layers above."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(ABC):
    """A result that cannot be changed, and that is saved whole in one netCDF file."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int] = 2
    FILE: ClassVar[str]
    _RECORDED: ClassVar[tuple[str, ...]] = ()
    """The subclass's own fields that are stored as JSON."""

    seed: int
    settings: Mapping[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    """Things to know that do not discredit the result."""
    cautions: tuple[str, ...] = ()
    """Those of the warnings that call for care in using it."""
    failures: tuple[str, ...] = ()
    """Checks that failed, each with advice."""

    def __post_init__(self) -> None:
        self._freeze(lambda notes: tuple(dict.fromkeys((*self.cautions, *notes))), "warnings")
        self._freeze(tuple, "cautions", "failures")
        self._freeze(frozen_json, "seed", "settings", *self._RECORDED)

    @property
    def ok(self) -> bool:
        """Whether no check failed."""
        return not self.failures

    @property
    def checked(self) -> bool:
        """Whether the model has been checked against the data."""
        return True

    @property
    def verdict(self) -> Verdict:
        """One of "failed", "unchecked", "caution" and "passed"."""
        return verdict_of(self.failures, self.cautions, self.checked)

    @property
    @abstractmethod
    def headline(self) -> str:
        """What the result is, in a line."""

    @property
    @abstractmethod
    def brief(self) -> pd.DataFrame:
        """The figures that are printed under the verdict."""

    def save(self, path: str | os.PathLike, overwrite: bool = False, report: bool = True) -> None:
        """Write a folder that `load` reopens, all or nothing, and then add `report.html` to it.

        Args:
            path: The folder.
            overwrite: Whether to replace an earlier result of the same kind. A fit that Ctrl-C
                cut short spares a finished one, and goes in its subfolder `interrupted`.
            report: Whether to draw the report.

        Example:
            >>> fit.save("results", report=False)
            >>> ei.load("results").verdict == fit.verdict
            True
        """
        from epinfer.results import netcdf

        path = self._destination(path) if overwrite else path
        header = {"format": self.FORMAT, "format_version": self.VERSION}
        run = header | as_record(self) | self._run_record()
        with reported_folder(self if report else None, path, run, overwrite) as folder:
            for name, frame in self._csv_tables().items():
                write_csv(frame, folder / f"{name}.csv")
            for name, text in self._texts().items():
                (folder / name).write_text(text, encoding="utf-8")
            netcdf.write(folder / self.FILE, header, *self._stored())

    def _destination(self, path: str | os.PathLike) -> str | os.PathLike:
        """Return the folder in which this replaces earlier results."""
        return path

    def _texts(self) -> dict[str, str]:
        """Return any other files, by name."""
        return {}

    def _run_record(self) -> dict[str, Any]:
        """Return what `run.json` holds beside the verdict."""
        return {name: getattr(self, name) for name in ("seed", "settings", *self._RECORDED)}

    def _record(self) -> dict[str, Any]:
        """Return every field that is neither arrays nor tables."""
        names = "failures", "cautions", "warnings", "seed", "settings", *self._RECORDED
        return {name: getattr(self, name) for name in names}

    @abstractmethod
    def _csv_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables that are written as NAME.csv."""

    @abstractmethod
    def _stored(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the record and the groups of the netCDF file."""

    @classmethod
    @abstractmethod
    def _restored(cls, record: dict[str, Any], groups: dict[str, Any]) -> Self:
        """Undo `_stored`."""

    def _freeze(self, freeze: Callable[[Any], Any], *names: str) -> None:
        for name in names:
            object.__setattr__(self, name, freeze(getattr(self, name)))

    def __repr__(self) -> str:
        return as_text(self.headline, self, self.brief)

    def _repr_html_(self) -> str:
        return as_html(self.headline, self, self.brief)

    def __reduce__(self) -> tuple:
        # Through the constructor, so that a copy sent to another process is read-only too.
        return partial(type(self), **{f.name: getattr(self, f.name) for f in fields(self)}), ()


def open_result(path: str | os.PathLike) -> Any:
    """Reopen a fit, states or a forecast, by the format in its folder's `run.json`."""
    place = Path(path).expanduser()
    record = earlier_record(place if place.is_dir() else place.parent)
    described = place.is_dir() or place.name in record.get("files", ())
    named = _CLASSES.get(str(record.get("format"))) if described else None
    return open_as(resolve_name(named or _CLASSES["epinfer-fit"]), place)


def open_as(kind: type[Result], path: str | os.PathLike) -> Any:
    """Reopen a result that must be of one class, from its folder or its netCDF file."""
    from epinfer.results import netcdf

    place, noun = Path(path).expanduser(), kind.__name__.lower()
    file = place / kind.FILE if place.is_dir() else place
    if not file.exists():
        if (place / RECORD).is_file():
            written = read_record(place, kind.FORMAT, kind.VERSION).get("files", [file.name])
            if file.name not in written:
                raise InputError(f"An earlier epinfer saved only CSV files in {place}. Read those.")
        raise InputError(f"There is no saved {noun} at {place}: {file} does not exist.")
    with reading(file, f"{file} is damaged, or is not a saved {noun}") as content:
        return kind._restored(*netcdf.read(content, file, kind.FORMAT, kind.VERSION))
