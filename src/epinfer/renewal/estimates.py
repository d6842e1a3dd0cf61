"""The tables of `rt`, from the paths of its model."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from epinfer.checks.findings import Findings
from epinfer.errors import listed
from epinfer.renewal.series import Series
from epinfer.results.bands import COLUMNS, intervals
from epinfer.series.problem import free_name

FEW_CASES, RECENT_DAYS = 12, 14
"""With fewer recent cases, the usual prior for R is about as narrow as its likelihood."""
UNSURE = 3
"""The ratio of its bounds past which a nowcast that doubles the recent cases is not trusted."""
TABLES = ("rt", "infections", "growth", "nowcast", "forecast", "latest")
HEADINGS = (*COLUMNS, "date", "day", "quantity", "reported", "chance_growing")
Values = Mapping[str, np.ndarray]


class Estimates:
    """Makes tables from values that are shaped (path, time), and then by any place and delay."""

    def __init__(self, series: Series, pool: str | None, past: Values, ahead: Values) -> None:
        self.series, self.group = series, pool and free_name(pool, HEADINGS)
        self.past, self.ahead = (
            {name: x if pool else x[:, :, None] for name, x in values.items()}
            for values in (past, ahead)
        )

    def findings(self, rng: np.random.Generator) -> Findings:
        """Return the tables, and any caution that they call for."""
        series, past, times = self.series, self.past, self.series.shown_times
        ends = series.later(times, (series.interval - 1) * series.opens)
        steps = np.arange(1, self.ahead["cases"].shape[1] + 1) * series.interval
        forecast = self._table(series.later(times[-1], steps), self.ahead["cases"], whole=True)
        forecast.insert(1 + bool(self.group), "quantity", "cases")
        outputs = {
            "rt": self._table(ends, past["R"]),
            "infections": self._table(times, past["infections"]),
            "growth": self._table(ends, past["growth"]),
            "nowcast": self._table(times, complete := self._complete(rng), whole=True),
            "forecast": forecast,
            "latest": self._latest(ends[-1:]),
        }
        fitted = self._table(times, past["cases"], whole=True)
        fitted["reported"] = series.cases.T.ravel()
        found = Findings(cautions=[*self._too_few()], outputs=outputs, tables={"fitted": fitted})
        if series.triangle:
            self._judge_nowcast(complete, found)
        return found

    def _table(self, times: np.ndarray, values: np.ndarray, whole: bool = False) -> pd.DataFrame:
        by_place = np.swapaxes(values, 1, 2).reshape(len(values), -1)
        bounds = intervals(by_place, method="inverted_cdf" if whole else "linear")
        table = pd.DataFrame(bounds).astype("Int64" if whole else float)
        table.insert(0, self.series.time_name, np.tile(times, values.shape[2]))
        if self.group:
            table.insert(0, self.group, np.repeat(self.series.places, len(times)))
        return table

    def _complete(self, rng: np.random.Generator) -> np.ndarray:
        """Draw each row's count as it will be once all reports are in."""
        series, drawn = self.series, self.past["cases"]
        late = series.triangle.still_to_come(self.past["reports"], rng) if series.triangle else 0
        return np.where(np.isnan(series.cases), drawn, series.cases + late)

    def _latest(self, time: np.ndarray) -> pd.DataFrame:
        last = self.past["R"][:, -1:]
        return self._table(time, last).assign(chance_growing=(last[:, 0] > 1).mean(axis=0))

    @property
    def _recent(self) -> int:
        """How many rows bear on the latest R."""
        return min(max(RECENT_DAYS // self.series.interval, 2), len(self.series.cases))

    def _judge_nowcast(self, complete: np.ndarray, found: Findings) -> None:
        """Doubt a nowcast that is mostly unseen: quicker reports would look like more cases."""
        cases, rows = self.series.cases[-self._recent :], self._recent
        known, sums = np.nansum(cases), complete[:, -rows:][:, ~np.isnan(cases)].sum(axis=1)
        low, middle, high = np.quantile(sums, [0.025, 0.5, 0.975], method="inverted_cdf")
        if middle > 2 * known and middle >= FEW_CASES:
            (found.failures if high > UNSURE * low else found.cautions).append(
                f"The last {rows} {self.series.unit}s have {known:,.0f} cases so far, and the "
                f"nowcast has {low:,.0f} to {high:,.0f}. So R rests on how late the earlier cases "
                "were reported, and is too high if reporting has quickened since. Wait for more "
                "reports, or stop at a date whose count is nearly complete, with --last DATE."
            )

    def _too_few(self) -> Iterator[str]:
        series, rows = self.series, self._recent
        if (few := np.nansum(series.cases[-rows:], axis=0) < FEW_CASES).any():
            where = f" in {listed(np.compress(few, series.places), 5)}" if series.places else ""
            yield (
                f"The last {rows} {series.unit}s have under {FEW_CASES} "
                f"cases{where}, so the latest R rests mostly on "
                + ("the other places and on " if series.places else "")
                + "earlier ones."
            )
