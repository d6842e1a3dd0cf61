"""Convergence checks of a line list's chains, with advice where they fail."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from epinfer.inference.nuts.sampler import Draws
from epinfer.linelist.density.problem import LONG_LIST
from epinfer.results import convergence

MOST_R_HAT, LEAST_ESS, MOST_SOURCE_GAP = 1.01, 400, 0.25
MANY_STEPS = 30
"""For a draw. Most lists need about 15."""


def mixing(posterior: Mapping[str, np.ndarray], names: Sequence[str]) -> dict[str, float]:
    """Return the worst R-hat and effective sizes, over some scalars and three knots of the walk."""
    watched = [posterior[name][..., None] for name in names]
    if "walk" in posterior:
        log_r = posterior["log_R"]
        watched.append(log_r[..., :: -max(log_r.shape[-1] // 3, 1)][..., :3])
    checks = convergence(np.concatenate(watched, axis=2))
    return {"ess": np.minimum(checks.ess_bulk, checks.ess_tail).min(), "r_hat": checks.r_hat.max()}


def mixed(found: Mapping[str, Any]) -> bool:
    """Test whether the figures from `mixing` show convergence."""
    return found["r_hat"] < MOST_R_HAT and found["ess"] >= LEAST_ESS


def failures(found: Mapping[str, Any], stats: Mapping[str, np.ndarray]) -> Iterator[str]:
    """Yield the checks that a run failed, with advice. `found` may lack the figures of mixing."""
    more = f"Raise --draws (now {stats['lp'].shape[1]:,})"
    if "stride" in found:
        more = f"Raise --draws to {2 * found['stride'] * stats['lp'].shape[1]:,}"
    if count := found["divergences"]:
        yield (
            f"{count:,} of {stats['diverging'].size:,} draws ended in a divergence, so part of the "
            "posterior may be missed. Raise --target-accept, or narrow the priors."
        )
    if not np.isfinite(stats["lp"]).all() or stats["lp"].min() < -1e200:
        yield "A chain never reached values at which the list is possible. Check the priors."
    if not found.get("r_hat", 1) < MOST_R_HAT:
        yield (
            f"The chains disagree: R-hat reaches {found['r_hat']:.3f}, and should be under "
            f"{MOST_R_HAT}. {more}, and raise --warmup."
        )
    if found.get("source_gap", 0) > MOST_SOURCE_GAP:
        yield (
            f"The chains disagree by {found['source_gap']:.2f} on the probability of a "
            f"candidate source. {more}."
        )
    if not found.get("ess", LEAST_ESS) >= LEAST_ESS:
        yield (
            f"There are only {found['ess']:.0f} effective draws of some parameter or of the ends "
            f"of some interval, and {LEAST_ESS} are needed. {more}."
        )


def out_of_time(budget: float, run: Draws, cases: int) -> str:
    """Word the failure of a run whose budget was too short, with what makes its list slow."""
    when = f"at {run.heads.shape[1]:,} draws a chain" if run.warmed_up else "in warm-up"
    cause = ""
    if cases >= LONG_LIST:
        cause = " Each draw works through all the cases, and there are many."
    elif run.warmed_up and (steps := run.stats["n_steps"].mean()) > MANY_STEPS:
        cause = (
            f" A draw took {steps:.0f} steps, as the list leaves the delays loosely determined. "
            "Narrower priors for mu_inc, sigma_inc and sigma_delta would shorten it."
        )
    return (
        f"The budget of {budget:g} s stopped the run {when}, before the chains had converged."
        f"{cause} To go on for longer, raise --max-seconds."
    )
