"""R by date, as `rt.csv` has it."""

import numpy as np
import pandas as pd

from epinfer.linelist.data.cases import Cases, as_dates
from epinfer.linelist.density.problem import LineListProblem
from epinfer.linelist.model.model import LineListModel
from epinfer.results.bands import intervals

LONGEST_GAP = 28
"""Days between informed dates that the walk is trusted to bridge."""


def rt_table(
    model: LineListModel,
    cases: Cases,
    values: dict[str, np.ndarray],
    problem: LineListProblem,
    last: float,
) -> pd.DataFrame:
    """Tabulate R for an onset at the start of each day. It is empty after the day `last`."""
    knots, draw = problem.knots, np.arange(len(values["log_R_init"]))
    days = np.arange(knots[0], knots[-1] + 1)
    log_r = np.sort(model.log_r(values, knots, days[:, None], draw), axis=1)
    levels = intervals(log_r.T, (95, 50))
    bands = {name: np.exp(np.where(days > last, np.nan, x)) for name, x in levels.items()}
    uninformed = prior_driven(days, *problem.evidence, model.rt.walks)
    uninformed |= (days >= cases.cutoff) | (days > last)
    return pd.DataFrame({"date": as_dates(days), **bands, "prior_driven": uninformed})


def prior_driven(days: np.ndarray, onsets: np.ndarray, seen: np.ndarray, walks: bool) -> np.ndarray:
    """Mark the dates, outside short gaps, near which under two cases had time to spread."""
    order, reach = np.argsort(onsets), 7 if walks else np.inf
    so_far = np.append(0, seen[order].cumsum())
    near = np.subtract(*so_far[np.searchsorted(onsets[order], [days + reach, days - reach])])
    informed = np.concatenate([[-np.inf], days[near >= 2], [np.inf]])
    gaps = np.diff(informed)[np.searchsorted(informed, days) - 1]
    return (near < 2) & (gaps > LONGEST_GAP)
