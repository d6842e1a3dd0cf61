"""Which quantities a list cannot give, so that a fit does not report them.

Forecasts and checks still need their draws. Those are kept in one array, `posterior["withheld"]`,
whose dimension has no name, so that it enters no summary.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from epinfer.linelist.data.cases import Cases
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.model.priors import DEFAULT_PRIORS

WITHHELD, LOG_DENSITY = "withheld", "log_density"
LATE_REPORTS = 7
"""Days of onsets that are taken to be short of cases, where nothing says how late reports are."""
WIDEST_INCUBATION = 0.4
"""The sd of `mu_inc` that the windows alone must get below, as about three exact ones do."""
WIDEST_R = 0.9
"""The sd of log R that some date must get below: four fifths of the default prior's variance."""
VAGUE_R = (
    "The data hardly narrow R, as too few cases are linked or have had time to spread. So there "
    "is no R and no forecast, unless you give a narrower prior for log_R_init."
)
_INCUBATION = (
    "mu_inc",
    "sigma_inc",
    "skew_inc",
    "incubation_mean",
    "incubation_q95",
    "incubation_q99",
)
_TIMING = ("mu_delta", "sigma_delta", "skew_delta", "presymptomatic_share")


def unidentified(model: LineListModel, cases: Cases) -> tuple[str, ...]:
    """Name the parts of the serial interval, unless windows or the user's priors can split it."""
    stated = any(model.priors[name] != DEFAULT_PRIORS[name] for name in ("mu_inc", "mu_delta"))
    return () if stated or windows_tell(cases) else _INCUBATION + _TIMING


def windows_tell(cases: Cases) -> bool:
    """Test whether the exposure windows, without the links, narrow a vague lognormal incubation.

    The joint posterior cannot say, as the delays' assumed shapes narrow it too, and wrongly.
    """
    shortest, longest = np.log(np.maximum(cases.onset - cases.exposure[:, ::-1], 1e-3)).T
    # Widening to tenths of a log leaves few distinct windows, however long the list.
    tenths = np.column_stack([np.floor(10 * shortest), np.floor(10 * longest) + 1])
    bounds, counts = np.unique(tenths[cases.exposed] / 10, axis=0, return_counts=True)
    vague, z = DEFAULT_PRIORS["mu_inc"], np.linspace(-4, 4, 101)[:, None]
    mu, sigma = vague.mean + vague.sd * z, 0.75 * ndtri(np.linspace(0.525, 0.975, 10))
    below = ndtr((bounds[..., None, None] - mu) / sigma)
    log_likelihood = np.tensordot(counts, np.log(below[:, 1] - below[:, 0] + 1e-12), 1)
    weights = softmax(log_likelihood - z**2 / 2).sum(axis=1)
    return bool(weights @ (mu[:, 0] - weights @ mu) ** 2 < WIDEST_INCUBATION**2)


def reporting_unknown(model: LineListModel, cases: Cases) -> bool:
    """Test whether a running outbreak's latest cases may be missing, by an unknown share."""
    return not (cases.complete or model.report_delay or model.fits_report_delay(cases))


def last_known_r(model: LineListModel, cases: Cases, values: Mapping[str, np.ndarray]) -> float:
    """Return the day after which late reports of a case's offspring would lower its R."""
    if model.delays_only or not reporting_unknown(model, cases):
        return math.inf
    serial = np.median(model.derived(values)["serial_mean"])
    return cases.cutoff - 1 - LATE_REPORTS - max(round(serial), 0)


def r_is_vague(values: Mapping[str, np.ndarray]) -> bool:
    """Test whether neither the data nor the user's priors narrow R, at any knot."""
    return "log_R" in values and bool(values["log_R"].std(axis=0).min() > WIDEST_R)


def unknown(model: LineListModel, cases: Cases, last_r: float) -> set[str]:
    """Name all that is not to be reported, given the last day with an R."""
    names, knots = set(unidentified(model, cases)), model.knot_times(cases)
    if last_r < knots[0]:
        names |= {"log_R_init", "sigma_rw", "phi_inv_sqrt", "k"}
    if last_r < model.shift_origin(knots):
        names |= set(model.rt.priors)
    return names


def packed(
    posterior: Mapping[str, np.ndarray],
    names: set[str],
    parameters: Sequence[str],
    log_density: np.ndarray,
) -> tuple[dict[str, np.ndarray], list[str]]:
    """Return the posterior without the named scalars, and the names of those that it stores."""
    kept = {name: x for name, x in posterior.items() if x.ndim > 2 or name not in names}
    if all(x.ndim > 2 for x in kept.values()):  # A fit must have a scalar, and this is no estimate.
        kept[LOG_DENSITY] = log_density
    if stored := [name for name in parameters if name in names]:
        kept[WITHHELD] = np.stack([posterior[name] for name in stored], axis=-1)
    return kept, stored


def r_until(
    posterior: dict[str, np.ndarray], knots: np.ndarray, last_r: float, names: set[str]
) -> dict[str, np.ndarray]:
    """Blank log R at the knots after the day `last_r`, and drop it if `names` withholds all R."""
    if "log_R" not in posterior or "log_R_init" in names:
        return {name: x for name, x in posterior.items() if name != "log_R"}
    return posterior | {"log_R": np.where(knots > last_r, np.nan, posterior["log_R"])}


def unpacked(draws: Mapping[str, np.ndarray], stored: Sequence[str]) -> dict[str, np.ndarray]:
    """Undo `packed`: give the stored parameters their own names again."""
    shown = {name: values for name, values in draws.items() if name != WITHHELD}
    return shown | {name: draws[WITHHELD][..., j] for j, name in enumerate(stored)}
