"""What a family of models provides, so that nothing else need ask which kind a model is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from epinfer import registry
from epinfer.checks.findings import Findings
from epinfer.checks.predictive.result import PredictiveCheck
from epinfer.checks.studies.experiment import Experiment
from epinfer.checks.studies.refitting import Request
from epinfer.distributions import Prior
from epinfer.distributions.prior import Columns
from epinfer.errors import InputError
from epinfer.inference.method import Context
from epinfer.results import Fit
from epinfer.system.runtime import Device

Check = Callable[[], Findings]
NOTHING_TO_SIMULATE = "A predictive check needs a Model or a LineListModel to simulate from."


class Family(ABC):
    """A kind of model. `registry.FAMILIES` has a row for each."""

    kind: ClassVar[str]
    takes_devices: ClassVar[bool] = True

    @abstractmethod
    def problem(self, model: Any, data: Any, options: dict[str, Any]) -> Any:
        """Line a model up with its data for a method, taking its own entries out of `options`."""

    @abstractmethod
    def prior_of(self, fit: Fit) -> tuple[Prior, Callable[[Columns], Columns]]:
        """Restore a fit's prior, and the function that adds derived values to draws from it."""

    @abstractmethod
    def checks(self, fit: Fit, prior_draws: Columns, threads: int | None) -> Iterable[Check]:
        """List the checks of a fit that go into its verdict."""

    @abstractmethod
    def experiment(self, request: Request, context: Context) -> Experiment:
        """Set up the simulations and refits of a study."""

    def default_method(
        self, model: Any, options: Mapping[str, Any], device: Device
    ) -> tuple[str | None, list[str]]:
        """Choose a method for a model, if not the family's first, with any notes on why."""
        return None, []

    def implied(self, fit: Fit) -> Fit:
        """Add to the draws what the model's structure implies, such as R0, if they lack it."""
        return fit

    def describe(self, fit: Fit, threads: int | None) -> Fit:
        """Add the tables that readers and reports want, such as hidden states, if it lacks them."""
        return fit

    def prior_predictive(
        self, model: Any, data: Any, design: Mapping[str, Any], n: int, context: Context
    ) -> PredictiveCheck:
        """Set data beside n simulations from the prior."""
        raise InputError(NOTHING_TO_SIMULATE)

    def posterior_predictive(self, fit: Fit, values: Columns, context: Context) -> PredictiveCheck:
        """Set a fit's data beside a simulation from each draw in `values`."""
        raise InputError(NOTHING_TO_SIMULATE)


def family_of(model: Any) -> Family:
    """Return the family of a model, or of the model that a fit holds."""
    if isinstance(model, Fit):
        if (kind := model.model.get("kind")) not in registry.FAMILIES:
            raise InputError("This fit does not hold its model.")
        return registry.code(registry.FAMILIES[kind].family)()
    for row in registry.FAMILIES.values():
        if isinstance(model, registry.code(row.model)):
            return registry.code(row.family)()
    raise InputError(
        f"Expected a Model, LineListModel or Simulator, not {model!r}. To read a model, use "
        "Model.from_file."
    )
