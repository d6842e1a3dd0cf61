"""The folder of a fit by groups: a folder for each group's fit, and their joint summary."""

import logging
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from epinfer.errors import InputError
from epinfer.results.fit import Fit
from epinfer.results.folders import check_destination, explained, swapped
from epinfer.results.pages import may_report, reported_folder
from epinfer.results.records import earlier_files, group_folders
from epinfer.results.verdicts import as_record
from epinfer.tables import write_csv

FORMAT, VERSION = "epinfer-groups", 1


class GroupFolder:
    """A folder in which each group's fit is saved as it ends.

    A refit is gathered in a folder of its own, and replaces all the earlier results or none, so
    that new and old fits never stand under one summary.
    """

    def __init__(self, out: Path, names: Mapping[str, str], overwrite: bool, report: bool) -> None:
        """Refuse any of the groups' folders, given by `names`, that could not be written."""
        self.out, self.names, self.overwrite, self.report = out, names, overwrite, report
        check_destination(out, overwrite, ["summary.csv"])
        self.dropped = _dropped(out, list(names.values()))
        for name in names.values():
            check_destination(out / name, overwrite)
        refit = any(earlier_files(out / name) for name in ("", *names.values()))
        self.draft = out / f"unfinished-refit-{secrets.token_hex(3)}" if refit else out

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Say where the fits of a refit are, if the block is stopped."""
        try:
            yield
        except BaseException:
            if self.draft != self.out and self.draft.exists():
                logging.getLogger("epinfer").warning(
                    "The earlier results in %s are kept. The new fits so far are in %s.",
                    self.out,
                    self.draft,
                )
            raise

    def add(self, group: str, fit: Fit) -> None:
        name = self.names[group]
        fit.save(self.draft / name, self.overwrite, self.report and may_report(self.out / name))

    def finish(self, fits: Any) -> None:
        """Write the summary of a `GroupFits`, and put a refit in its place."""
        record = {"format": FORMAT, "format_version": VERSION, **as_record(fits), "seed": fits.seed}
        record["folders"] = {group: self.names[group] for group in fits}
        shown = fits if self.report and may_report(self.out) else None
        with reported_folder(shown, self.draft, record, self.overwrite) as folder:
            for name, table in {"summary": fits.summary(), **fits.outputs}.items():
                write_csv(table, folder / f"{name}.csv")
        if self.draft != self.out:
            self._replace_earlier()

    def _replace_earlier(self) -> None:
        """Swap the refit in. A group with no new fit is left with none."""
        names = [*self.names.values(), *self.dropped, ""]
        try:
            with ExitStack() as moves:
                moves.enter_context(explained(self.out))
                for name in names:
                    moves.enter_context(swapped(self.draft / name, self.out / name, self.overwrite))
        except InputError as error:
            raise InputError(f"{error} The new results are kept in {self.draft}.") from error
        for name in names:
            with suppress(OSError):
                (self.draft / name).rmdir()  # Only if it is empty.


def _dropped(out: Path, names: list[str]) -> list[str]:
    """List the folders of the earlier groups that are not among the new ones."""
    # Where the disk ignores case, a group that is now spelt otherwise has the same folder.
    reused = {name.casefold(): out / name for name in names if (out / name).exists()}
    return [
        x.name for x in group_folders(out) if not x.samefile(reused.get(x.name.casefold(), out))
    ]
