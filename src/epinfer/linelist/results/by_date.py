"""R and the reporting delay by date, as `rt.csv` and `reporting.csv` have them."""

import numpy as np
import pandas as pd

from epinfer.linelist.data.cases import Cases, as_dates
from epinfer.linelist.model.derived import mean_delay
from epinfer.linelist.model.knots import interpolated, report_knots
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.rt import Constant
from epinfer.linelist.model.walks import WEEK
from epinfer.results.bands import intervals

LONGEST_GAP = 28
"""Days between informed dates that the walk is trusted to bridge."""
LEAST_SHOWN = 0.25
"""The share of its offspring that a case must have had time to show, for its onset to inform R."""


def rt_table(
    model: LineListModel,
    cases: Cases,
    values: dict[str, np.ndarray],
    knots: np.ndarray,
    evidence: tuple[np.ndarray, np.ndarray],
    last: float,
) -> pd.DataFrame:
    """Tabulate R for an onset at the start of each day. It is empty after the day `last`.

    `evidence` holds each case's onset, and the share of its offspring that it has shown.
    """
    days, draw = np.arange(knots[0], knots[-1] + 1), np.arange(len(values["log_R_init"]))
    log_r = np.sort(model.log_r(values, knots, days[:, None], draw), axis=1)
    levels = intervals(log_r.T, (95, 50))
    bands = {name: np.exp(np.where(days > last, np.nan, x)) for name, x in levels.items()}
    reach = max(WEEK, model.rough_generation(cases)) if model.rt.walks else np.inf
    uninformed = prior_driven(days, *evidence, reach) | (days >= cases.cutoff) | (days > last)
    if not isinstance(model.rt, Constant):
        uninformed |= days > evidence[0][evidence[1] >= LEAST_SHOWN].max(initial=-np.inf)
    return pd.DataFrame({"date": as_dates(days), **bands, "prior_driven": uninformed})


def prior_driven(
    days: np.ndarray, onsets: np.ndarray, seen: np.ndarray, reach: float
) -> np.ndarray:
    """Mark the dates, outside short gaps, within `reach` of which under two cases could spread."""
    order = np.argsort(onsets)
    so_far = np.append(0, seen[order].cumsum())
    near = np.subtract(*so_far[np.searchsorted(onsets[order], [days + reach, days - reach])])
    informed = np.concatenate([[-np.inf], days[near >= 2], [np.inf]])
    gaps = np.diff(informed)[np.searchsorted(informed, days) - 1]
    return (near < 2) & (gaps > LONGEST_GAP)


def slowing(values: dict[str, np.ndarray], knots: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the log of the reporting delay over that at the first knot, by (draw, time)."""
    draw = np.arange(len(values["mu_inc"]))[:, None]
    if "report_walk" not in values:
        return np.zeros((len(draw), len(times)))
    return -np.log(interpolated(np.exp(-values["report_walk"]), report_knots(knots), times, draw))


def report_means(
    model: LineListModel, values: dict[str, np.ndarray], knots: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Return the mean of a fitted reporting delay at the pace of each time, by (draw, time)."""
    reporting = model.reporting(values)
    assert reporting is not None
    return mean_delay(reporting)[:, None] * np.exp(slowing(values, knots, times))


def reporting_table(
    model: LineListModel, cases: Cases, values: dict[str, np.ndarray], knots: np.ndarray
) -> pd.DataFrame:
    """Tabulate the mean reporting delay, at the pace of the start of each day."""
    days = np.arange(knots[0], min(knots[-1], cases.cutoff) + 1)
    bands = intervals(report_means(model, values, knots, days), (95, 50))
    return pd.DataFrame({"date": as_dates(days), **bands})
