"""`fit_groups`: one model fitted to each region, or other group, of a long table."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from epinfer.api import fit
from epinfer.engine.backends.devices import check_device
from epinfer.errors import InputError, listed
from epinfer.model import Model
from epinfer.results import Fit
from epinfer.results.display import as_html, as_text
from epinfer.results.group_folders import GroupFolder
from epinfer.results.verdicts import Verdict, verdict_of
from epinfer.series import Counts, prepare
from epinfer.series.problem import free_name
from epinfer.series.reading.group_values import group_models
from epinfer.system.cluster import as_executor, submitted
from epinfer.system.progress import Progress, reporting
from epinfer.system.runtime import choose_seed, placed
from epinfer.tables import Table, TableSource

if TYPE_CHECKING:
    from distributed import Client

_DEVICES = {"con", "prn", "aux", "nul"} | {x + n for x in ("com", "lpt") for n in "0123456789¹²³"}
"""Names that Windows gives no folder."""
MOST_NAMED = 5
Job = Callable[..., Fit]
"""Fits one group, given `progress`."""


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Mapping[str, Fit]):
    """Each group's fit, by the group's name."""

    _fits: Mapping[str, Fit]
    errors: Mapping[str, str]
    """Why each group that has no fit has none."""
    seed: int
    outputs: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """Tables of all the groups together, which are also written as NAME.csv."""

    def __getitem__(self, group: str) -> Fit:
        return self._fits[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fits)

    def __len__(self) -> int:
        return len(self._fits)

    @property
    def ok(self) -> bool:
        """Whether every group has a fit that passed its diagnostics."""
        return not self.failures

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.failures, self.cautions)

    @property
    def warnings(self) -> tuple[str, ...]:
        """Each of the fits' warnings once, after the groups that have it."""
        return self._gathered("warnings")

    @property
    def cautions(self) -> tuple[str, ...]:
        return self._gathered("cautions")

    def _gathered(self, kind: str) -> tuple[str, ...]:
        groups: dict[str, list[str]] = {}
        for group, fitted in self.items():
            for text in getattr(fitted, kind):
                groups.setdefault(text, []).append(group)
        return tuple(f"{listed(names, MOST_NAMED)}: {text}" for text, names in groups.items())

    @property
    def failures(self) -> tuple[str, ...]:
        failed = [(group, text) for group, fit in self.items() for text in fit.failures]
        return tuple(f"{group}: {text}" for group, text in (*self.errors.items(), *failed))

    def summary(self) -> pd.DataFrame:
        """Tabulate every fit.

        Returns:
            The fits' summaries, with each row's `group` and whether it is `ok`.

        Example:
            >>> ei.GroupFits({"North": fit}, {}, seed=1).summary()["group"][0]
            'North'
        """
        parts = {group: fit.summary().assign(ok=fit.ok) for group, fit in self.items()}
        if not parts:
            return pd.DataFrame(columns=["group", "parameter"])
        return pd.concat(parts, names=["group"]).reset_index(0).reset_index(drop=True)

    def _heading(self) -> str:
        return f"Fits of {len(self):,} of {len(self) + len(self.errors):,} groups, seed {self.seed}"

    def __repr__(self) -> str:
        return as_text(self._heading(), self, self.summary())

    def _repr_html_(self) -> str:
        return as_html(self._heading(), self, self.summary())


def fit_groups(
    model: Model,
    groups: Mapping[str, Counts],
    *,
    values: TableSource | Table | None = None,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    report: bool = True,
    seed: int | None = None,
    executor: "Executor | Client | None" = None,
    progress: bool | Progress = True,
    **options: Any,
) -> GroupFits:
    """Fit each group as `fit` would fit it alone, with the same seed.

    Args:
        model: The model of every group.
        groups: What `read_count_groups` returns.
        values: Each group's own parameters: its name first, then a column for each parameter.
            With a column of levels, it has a row for each.
        out: A folder in which to save each fit as it ends, and then the joint summary.
        overwrite: Whether to replace earlier results, which stay until every group has ended.
        report: Whether each folder gets a `report.html`.
        seed: Makes the result repeatable. Default: a fresh one, which is recorded.
        executor: A Dask `Client` or an `Executor`, to run the fits.
            Default: one after another, each on all cores.
        progress: Whether to show progress on standard error, or a function to report it to.
        options: Any other arguments of `fit`.

    Returns:
        Each group's fit, by its name, and why any has none.

    Example:
        >>> list(ei.fit_groups(model, {"North": data}, target_ess=100, progress=False))
        ['North']
    """
    check_device(placed(options.get("device", "cpu"), executor))
    seed = choose_seed(seed)
    models = dict.fromkeys(groups, model) if values is None else group_models(model, groups, values)
    jobs: dict[str, Job] = {}
    for group, counts in groups.items():  # Any mistake should show before the first long fit.
        try:
            seen = prepare(models[group], counts).counts  # No other cells may reach a cluster.
        except InputError as error:
            raise type(error)(f"In the group '{group}': {error}") from None
        own: dict[str, Any] = {"seed": seed} | ({} if executor is None else {"threads": 1})
        jobs[group] = partial(fit, models[group], seen, **options | own)
    return gather_fits(jobs, seed, out, overwrite, report, progress, as_executor(executor))


def gather_fits(
    jobs: Mapping[str, Job],
    seed: int,
    out: str | os.PathLike | None,
    overwrite: bool,
    report: bool,
    progress: bool | Progress,
    executor: Executor | None = None,
    outputs: Callable[[Mapping[str, Fit]], Mapping[str, pd.DataFrame]] | None = None,
) -> GroupFits:
    """Run each group's job, and save its fit as it ends. `outputs` makes tables of all the fits."""
    folder = None
    if out is not None:
        folder = GroupFolder(Path(out).expanduser(), _folders(list(jobs)), overwrite, report)
    ended: dict[str, Fit | str] = {}

    def keep(group: str, result: Fit | str) -> None:
        ended[group] = result
        if isinstance(result, Fit):
            if folder:
                folder.add(group, result)
            if not result.checked:  # Ctrl-C stopped its sampling, or its checks.
                raise KeyboardInterrupt

    with folder.gathering() if folder else nullcontext(), reporting(progress) as shown:
        _run(jobs, executor, keep, shown)
    fits = {group: x for group in jobs if isinstance(x := ended[group], Fit)}
    errors = {group: x for group in jobs if isinstance(x := ended[group], str)}
    results = GroupFits(fits, errors, seed, outputs(fits) if outputs else {})
    if folder:
        folder.finish(results)
    return results


def _run(
    jobs: Mapping[str, Job],
    executor: Executor | None,
    keep: Callable[[str, Fit | str], None],
    progress: Progress,
) -> None:
    """Pass each group's result to `keep` as it ends."""
    if executor is not None:
        with submitted(executor, _fit_one, ((job, False) for job in jobs.values())) as futures:
            groups = dict(zip(futures, jobs, strict=True))
            for done, future in enumerate(as_completed(futures), start=1):
                keep(groups[future], future.result())
                progress("Fitting the groups", done / len(jobs))
        return
    for done, (group, job) in enumerate(jobs.items()):

        def in_group(stage: str, _: float | None, done: int = done, group: str = group) -> None:
            progress(f"{group}: {stage}", done / len(jobs))

        keep(group, _fit_one(job, in_group))


def _fit_one(job: Job, progress: bool | Progress) -> Fit | str:
    """Fit a group, or return why not, so that its data cost no other group its fit."""
    try:
        return job(progress=progress)
    except InputError as error:
        return error.text


def _folders(groups: list[str]) -> dict[str, str]:
    """Choose folder names that are safe, and differ, on any file system."""
    folders: dict[str, str] = {}
    taken = set(_DEVICES)
    for group in groups:
        plain = re.sub(r"[^\w-]+", "_", group).strip("_-")[:60] or "group"
        unique = free_name(plain.casefold(), taken)
        folders[group] = plain + unique[len(plain.casefold()) :]
        taken.add(unique)
    return folders
