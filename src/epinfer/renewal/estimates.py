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
            "nowcast": self._table(times, self._complete(rng), whole=True),
            "forecast": forecast,
            "latest": self._latest(ends[-1:]),
        }
        fitted = self._table(times, past["cases"], whole=True)
        fitted["reported"] = series.cases.T.ravel()
        return Findings(cautions=[*self._cautions()], outputs=outputs, tables={"fitted": fitted})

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

    def _cautions(self) -> Iterator[str]:
        series = self.series
        rows = max(RECENT_DAYS // series.interval, 2)
        if (few := np.nansum(series.cases[-rows:], axis=0) < FEW_CASES).any():
            where = f" in {listed(np.compress(few, series.places), 5)}" if series.places else ""
            yield (
                f"The last {min(rows, len(series.cases))} {series.unit}s have under {FEW_CASES} "
                f"cases{where}, so the latest R rests mostly on "
                + ("the other places and on " if series.places else "")
                + "earlier ones."
            )
