"""What calibration and recovery results share: their replicates, notes, display and folder."""

import os
import zlib
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import pandas as pd

from epinfer.checks.shown import Shown
from epinfer.checks.studies.journal import UNFINISHED, from_line, to_line
from epinfer.checks.studies.replicate import Replicate
from epinfer.errors import InputError, counted
from epinfer.registry import code
from epinfer.results import installed_versions, read_record
from epinfer.results.frozen import frozen_json
from epinfer.results.pages import reported_folder
from epinfer.results.records import reading
from epinfer.tables import write_csv

FORMAT, VERSION = "epinfer-study", 1
LINES = "replicates.jsonl"
TOLERATED_FAILURES = 0.1
"""The share of refits that may fail a diagnostic of their own before the study fails too."""
_FIGURES = (
    *("truth", "mean", "sd", "median", "lower_95", "upper_95", "share_below", "contraction"),
    *("rank", "draws", "position"),
)
_CLASSES = {"sbc": "Calibration", "recover": "Recovery"}
_JSON_FIELDS = ("seed", "settings", "experiment", "seconds", "versions")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Study(Shown):
    """Replicates, and all that is needed to judge and repeat them. Tables are copies."""

    kind: ClassVar[str]
    title: ClassVar[str]
    files: ClassVar[tuple[str, ...]]

    replicates: tuple[Replicate, ...]
    seed: int
    settings: Mapping[str, Any]
    experiment: Mapping[str, Any]
    """The method, model and design."""
    seconds: float = 0.0
    """How long the run that finished the study took."""
    versions: Mapping[str, str] = field(default_factory=installed_versions)

    def __post_init__(self) -> None:
        frozen = tuple(Replicate(*map(frozen_json, one)) for one in self.replicates)
        object.__setattr__(self, "replicates", frozen)
        for name in _JSON_FIELDS:
            object.__setattr__(self, name, frozen_json(getattr(self, name)))

    @property
    @abstractmethod
    def verdict(self) -> str:
        """The finding, in words."""

    @abstractmethod
    def _tables(self) -> dict[str, pd.DataFrame]:
        """Return the CSV files of this kind of study."""

    @property
    def method(self) -> str:
        return self.experiment["method"]

    @property
    def quantities(self) -> tuple[str, ...]:
        """Parameters, derived values, and last a calibration's score, which depends on the data."""
        return tuple(self._measures["parameter"].unique())

    @property
    def ok(self) -> bool:
        """Whether nothing failed. A command otherwise exits with status 3."""
        return not self.failures

    @property
    def refits(self) -> pd.DataFrame:
        """For each replicate: simulations `rejected` first, any `error`, failed `diagnostics`."""
        found = [
            (r.number, r.rejected, r.error, " ".join(r.failures) or None) for r in self.replicates
        ]
        return pd.DataFrame(found, columns=["replicate", "rejected", "error", "diagnostics"])

    @property
    def failed_refits(self) -> int:
        """How many refits gave no draws."""
        return sum(one.error is not None for one in self.replicates)

    @property
    def share_rejected(self) -> float:
        """The share of simulations that were turned down and drawn again."""
        rejected = sum(one.rejected for one in self.replicates)
        return rejected / (rejected + len(self.replicates))

    @property
    def failures(self) -> tuple[str, ...]:
        """What discredits the method."""
        errors = [one.error for one in self.replicates if one.error is not None]
        found = []
        if errors:
            found.append(
                f"{self._some(len(errors))} gave no draws, so nothing is known of the method on "
                f"their data. The commonest cause: {Counter(errors).most_common(1)[0][0]}"
            )
        return (*found, *self._doubts(serious=True))

    @property
    def warnings(self) -> tuple[str, ...]:
        """Things to know in reading the result."""
        return (
            *self.experiment.get("notes", ()),
            *self._doubts(serious=False),
            *self._rejections(),
        )

    def _some(self, count: int) -> str:
        return f"{count:,} of {len(self.replicates):,} refits"

    def _doubts(self, serious: bool) -> list[str]:
        doubted = [one for one in self.replicates if one.failures and one.error is None]
        if not doubted or serious != (len(doubted) > TOLERATED_FAILURES * len(self.replicates)):
            return []
        return [
            f"{self._some(len(doubted))} failed a diagnostic, and are counted like the rest. "
            f"Replicate {doubted[0].number} said: {doubted[0].failures[0]}"
        ]

    def _rejections(self) -> list[str]:
        rejected = pd.DataFrame([row for one in self.replicates for row in one.rejected_at])
        if not self.share_rejected:
            return []
        count = sum(one.rejected for one in self.replicates)
        kept = self._measures.pivot(index="replicate", columns="parameter", values="truth")
        return [
            f"{count:,} of {count + len(self.replicates):,} simulations "
            f"({self.share_rejected:.1%}) {self.experiment.get('rejection', 'were rejected')}, "
            f"and were drawn again with their parameters.{_region(rejected, kept)}"
        ]

    @cached_property
    def _measures(self) -> pd.DataFrame:
        """A row for every replicate and quantity, empty where the refit failed."""
        names = dict.fromkeys(name for one in self.replicates for name in one.quantities)
        found = [
            {"replicate": one.number, "parameter": name, **one.quantities.get(name, {})}
            for one in self.replicates
            for name in names
        ]
        table = pd.DataFrame(found, columns=["replicate", "parameter", *_FIGURES])
        return table.astype(dict.fromkeys(_FIGURES, float))

    def _paragraphs(self) -> list[str]:
        n = len(self.replicates)
        return [
            f"{self.title} {self.method}: {counted(n, 'replicate')}, seed {self.seed}",
            self.verdict,
            *(f"Failed: {text}" for text in self.failures if text not in self.verdict),
            *(f"Note: {text}" for text in self.warnings),
        ]

    def save(self, path: str | os.PathLike, overwrite: bool = False, report: bool = True) -> None:
        """Write a folder that `load` reopens, all or nothing.

        Args:
            path: The folder.
            overwrite: Whether to replace an earlier study there.
            report: Whether to add `report.html`.

        Example:
            >>> study = ei.sbc(network, replicates=5, seed=1, progress=False)
            >>> study.save("study", report=False)
        """
        lines = "".join(map(to_line, self.replicates))
        record = {
            "format": FORMAT,
            "format_version": VERSION,
            "kind": self.kind,
            "ok": self.ok,
            "verdict": self.verdict,
            "method": self.method,
            "replicates": len(self.replicates),
            "failed_refits": self.failed_refits,
            "share_rejected": self.share_rejected,
            "warnings": self.failures + self.warnings,
            "failures": self.failures,
            **{name: getattr(self, name) for name in _JSON_FIELDS},
            "crc32": zlib.crc32(lines.encode()),
        }
        with reported_folder(self if report else None, path, record, overwrite) as folder:
            for name, frame in (self._tables() | {"refits.csv": self.refits}).items():
                write_csv(frame, folder / name)
            (folder / LINES).write_text(lines, encoding="utf-8", newline="")

    def __reduce__(self) -> tuple:
        # Through the constructor, so that a copy sent to another process is read-only too.
        return partial(type(self), **{f.name: getattr(self, f.name) for f in fields(self)}), ()


def holds_study(path: str | os.PathLike) -> bool:
    """Test whether a folder holds a study, finished or not."""
    return any((Path(path).expanduser() / name).exists() for name in (LINES, UNFINISHED))


def load_study(path: str | os.PathLike) -> Study:
    """Reopen what `sbc` or `recover` saved, from `run.json` and its replicates."""
    if not (file := Path(path).expanduser() / LINES).exists():
        raise InputError(
            f"The study in {file.parent} is unfinished. Repeat its command to resume it."
        )
    record = read_record(path, FORMAT, VERSION)
    with reading(file, f"The study in {file.parent} is damaged") as content:
        lines = content.decode().replace("\r\n", "\n")
        if zlib.crc32(lines.encode()) != record["crc32"]:
            raise ValueError(f"{LINES} does not match its checksum")
        replicates = tuple(map(from_line, lines.splitlines()))
        kind = code(f"checks:{_CLASSES[record['kind']]}")
        return kind(replicates=replicates, **{k: record[k] for k in _JSON_FIELDS})


def _region(rejected: pd.DataFrame, kept: pd.DataFrame) -> str:
    """Say where the rejected simulations lay, by the parameter that best sets them apart."""
    both = pd.concat([rejected, kept[rejected.columns]], ignore_index=True).rank(pct=True)
    apart = (both[: len(rejected)].mean() - both[len(rejected) :].mean()).abs()
    error = (1 / len(rejected) + 1 / len(kept)) ** 0.5 / 12**0.5
    if not apart.max() > 3 * error:
        return ""
    low, high = rejected[apart.idxmax()].quantile([0.025, 0.975])
    return f" Most had {apart.idxmax()} between {low:.3g} and {high:.3g}."
