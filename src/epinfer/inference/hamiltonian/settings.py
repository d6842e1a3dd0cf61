"""What a user may override in NUTS."""

from dataclasses import dataclass
from numbers import Real

from epinfer.errors import InputError
from epinfer.inference.settings import PMCMCSettings
from epinfer.system.runtime import whole_number

MOST_CHAINS, FEWEST_WARMUP, MOST_WARMUP = 64, 20, 1_000_000


@dataclass(frozen=True, kw_only=True)
class HamiltonianSettings:
    """The settings of NUTS. Those that particle MCMC also has mean the same."""

    chains: int = 4
    draws: int | None = None
    target_ess: float = 1000
    target_r_hat: float = 1.01
    max_seconds: float = 1800
    warmup: int = 100
    """Draws in which each chain tunes its step. The metric comes first, from the curvature."""
    target_accept: float = 0.8
    """To begin with. Divergences raise it."""

    def __post_init__(self) -> None:
        self.for_pmcmc(self.max_seconds)
        whole_number("chains", self.chains, most=MOST_CHAINS)
        whole_number("warmup", self.warmup, FEWEST_WARMUP, MOST_WARMUP)
        if not (isinstance(accept := self.target_accept, Real) and 0 < float(accept) < 1):
            raise InputError(f"target_accept must be between 0 and 1, not {accept!r}.")

    def for_pmcmc(self, seconds: float) -> PMCMCSettings:
        """Return the settings with which particle MCMC takes over for `seconds`."""
        shared = ("chains", "draws", "target_ess", "target_r_hat")
        return PMCMCSettings(**{x: getattr(self, x) for x in shared}, max_seconds=seconds)
