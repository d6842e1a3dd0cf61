"""Holding a network's posterior against the exact one, which replaces it where they differ.

Data can lie well among the simulations and still be too rare there for the network to have
learnt their posterior. Nothing in the network shows that, but the particle filter does.
"""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from epinfer.inference.method import Context
from epinfer.inference.neural.posterior import NetworkPosterior
from epinfer.inference.settings import ImportanceSettings
from epinfer.results import Fit
from epinfer.series import Problem

TOLERANCE = 0.15
"""In sds. The exact sample's own error makes up the rest of a fifth of an sd."""
EFFECTIVE_DRAWS = 2000
STAGE = "Checking the network against the particle filter"
UNCHECKED = (
    "The network could not be checked against the particle filter, which gave too few good draws "
    "for the work allowed. Use --method npe-is. Or check the network with sbc, and then fit with "
    "--no-verify (verify=False in Python)."
)


def verified(fit: Fit, problem: Problem, posterior: NetworkPosterior, context: Context) -> Fit:
    """Return the fit if it is right, the corrected one if not, or a failure if none can tell."""
    from epinfer.inference.importance.fitting import correct_within_budget

    began, size = time.monotonic(), len(fit.draws)
    context.progress(STAGE, None)
    wanted = ImportanceSettings(target_ess=EFFECTIVE_DRAWS, draws=max(size, 4 * EFFECTIVE_DRAWS))
    one_stage = context._replace(progress=lambda *_: context.progress(STAGE, None))
    exact = correct_within_budget(problem, posterior, wanted, one_stage)
    seconds = {**fit.seconds, "verify": time.monotonic() - began}
    if exact is None:
        return replace(fit, seconds=seconds, failures=(*fit.failures, UNCHECKED))
    # Many fresh draws, so that a small fit is not blamed for its own Monte Carlo error.
    (z,) = posterior.draws(10 * EFFECTIVE_DRAWS, np.random.default_rng(fit.seed))
    ours = problem.parameters.reported(problem.parameters.prior.constrain(z))
    error, name = max(_errors(ours, exact), default=(0.0, ""))
    if error <= TOLERANCE:
        settings = {**fit.settings, "particles": exact.settings["particles"]}
        found = {**fit.diagnostics, "error_in_sds": error}
        return replace(fit, seconds=seconds, settings=settings, diagnostics=found)
    note = (
        f"The network put {name} at {_in_words(ours[name])}, and the particle filter at "
        f"{_in_words(exact.scalars[name])}. So these are the corrected draws, as npe-is gives."
    )
    rows = np.arange(size) * len(exact.draws) // size
    return replace(
        exact,
        posterior={name: x[:, rows] for name, x in exact.posterior.items()},
        sample_stats={name: x[:, rows] for name, x in exact.sample_stats.items()},
        method="npe-is",
        seconds=seconds,
        settings={**fit.settings, **exact.settings, "draws": size},
        diagnostics={**exact.diagnostics, "ess": min(exact.diagnostics["ess"], size)},
        warnings=(note, *dict.fromkeys((*fit.warnings, *exact.warnings))),
    )


def _errors(ours: dict[str, np.ndarray], exact: Fit) -> Iterator[tuple[float, str]]:
    """Yield each quantity's greatest error in its median, quartiles and 90% interval, in sds.

    The sd is taken from that interval, which a heavy tail does not upset.
    """
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    for name, theirs in exact.scalars.items():
        theirs = theirs[np.isfinite(theirs)]
        if not len(theirs) or not np.ptp(theirs):
            continue
        # A whole number's quantile jumps at the least change of level.
        slack = 0.02 * bool((theirs == np.floor(theirs)).all())
        low, high = (np.quantile(theirs, levels + side * slack) for side in (-1, 1))
        found = np.nanquantile(ours[name].clip(-1e300, 1e300), levels)
        sd = min(np.ptp(np.quantile(theirs, levels)) / 3.29 or np.inf, theirs.std())
        yield float(np.maximum(low - found, found - high).max() / sd), name


def _in_words(draws: np.ndarray) -> str:
    low, median, high = np.nanquantile(draws.clip(-1e300, 1e300), [0.05, 0.5, 0.95])
    return f"{median:.4g} (90% interval {low:.4g} to {high:.4g})"
