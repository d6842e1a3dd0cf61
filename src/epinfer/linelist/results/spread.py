"""How unevenly a fitted outbreak's transmission falls on its cases."""

import numpy as np

from epinfer.errors import InputError
from epinfer.linelist.data.cases import bounded
from epinfer.linelist.model.derived import share_behind
from epinfer.linelist.results.stored import knots_of, restore, values_of, withheld_of
from epinfer.results import Fit

MOST_ONSETS = 200


def shares_behind(fit: Fit, spreads: np.ndarray, draws: int = 1000) -> np.ndarray:
    """Return the least share of cases behind each share of transmission, by (draw, spread).

    Each draw's R is its mean over the listed cases' onsets.
    """
    model, cases = restore(fit)
    if model.delays_only or "log_R_init" in withheld_of(fit):
        raise InputError("A fit with no R says nothing of how transmission is spread.")
    values, knots = values_of(fit, model, cases), knots_of(fit)
    total = len(values["log_R"])
    onsets = cases.onset[bounded(cases.onset)].mean(axis=1)
    if len(onsets) > MOST_ONSETS:
        onsets = np.quantile(onsets, (np.arange(MOST_ONSETS) + 0.5) / MOST_ONSETS)
    rows = np.arange(0, total, -(-total // draws))[:, None]
    r = np.exp(model.log_r(values, knots, onsets if len(onsets) else knots, rows))
    return share_behind(r.mean(axis=1, keepdims=True), values["phi_inv_sqrt"][rows] ** -2, spreads)
