"""Whether the chains converged, and what to do if not."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from epinfer.linelist.problem import Problem
from epinfer.results import convergence

MOST_R_HAT, LEAST_ESS, MOST_SOURCE_GAP = 1.01, 400, 0.25


def mixing(posterior: Mapping[str, np.ndarray], problem: Problem) -> dict[str, float]:
    """The worst R-hat and effective sizes, over the parameters and three knots of the walk."""
    watched = [posterior[name][..., None] for name, _ in problem.structure.priors]
    if "walk" in posterior:
        watched.append(posterior["log_R"][..., :: -max(len(problem.knots) // 3, 1)][..., :3])
    checks = convergence(np.concatenate(watched, axis=2))
    return {
        "r_hat": checks.r_hat.max(),
        "ess_bulk": checks.ess_bulk.min(),
        "ess_tail": checks.ess_tail.min(),
    }


def mixed(found: Mapping[str, Any]) -> bool:
    return found["r_hat"] < MOST_R_HAT and found["ess_bulk"] >= LEAST_ESS


def failures(found: Mapping[str, Any], stats: Mapping[str, np.ndarray]) -> Iterator[str]:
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
    if not found.get("ess_bulk", LEAST_ESS) >= LEAST_ESS:
        yield (
            f"There are only {found['ess_bulk']:.0f} effective draws of some parameter, and "
            f"{LEAST_ESS} are needed. {more}."
        )
