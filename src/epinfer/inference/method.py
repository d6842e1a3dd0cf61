"""What a method of inference provides, so that fits, studies and the command line all take it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import fields
from typing import Any, ClassVar, NamedTuple

from epinfer.distributions.prior import Columns
from epinfer.errors import check_options
from epinfer.results import Fit
from epinfer.system.progress import Progress, silent
from epinfer.system.runtime import Device


class Context(NamedTuple):
    """How a computation is run, as opposed to what it computes."""

    seed: int
    threads: int | None = None
    device: Device = "cpu"
    progress: Progress = silent


class BareDraws(NamedTuple):
    """Posterior draws without the rest of a `Fit`."""

    values: Columns
    """Each parameter's draws, one chain after another."""
    chains: int
    failures: tuple[str, ...]


class Method(ABC):
    """A method with its settings, ready to fit any data set of one design.

    A problem is a model with its data, as the model's family prepares it. Whatever all the data
    sets share, such as a trained network, is made once, in `prepare`.
    """

    options: ClassVar[tuple[str, ...]] = ()
    """The names of its settings."""
    for_studies: ClassVar[Mapping[str, Any]] = {}
    """Lighter defaults, for the many refits of a study."""
    independent_draws: ClassVar[bool] = False
    """Whether a study may use its draws without thinning."""
    fully_described: ClassVar[bool] = False
    """Whether `settings` and a seed fix its result."""

    notes: tuple[str, ...] = ()

    def __init__(self, name: str, problem: Any, given: Mapping[str, Any], context: Context) -> None:
        check_options(name, given, self.options)
        self.name, self.settings = name, dict(given)
        self.prepare(problem, context)

    def prepare(self, problem: Any, context: Context) -> None:  # noqa: B027
        """Check and complete `settings`, and do the work that serves every data set."""

    @abstractmethod
    def fit(self, problem: Any, context: Context) -> Fit:
        """Draw from the posterior."""

    def refit(self, problem: Any, seed: int) -> Fit | BareDraws:
        """Fit one of a study's data sets, on one thread."""
        return self.fit(problem, Context(seed, threads=1))

    @staticmethod
    def saved_seed(given: Mapping[str, Any]) -> int | None:
        """Return the seed of the run that these settings resume, if there is one."""
        return None


def names_of(settings: Any) -> tuple[str, ...]:
    """List the fields of a dataclass of settings."""
    return tuple(field.name for field in fields(settings))
