"""The method `npe-is`."""

import time
from dataclasses import asdict, replace
from typing import ClassVar

from epinfer.inference.importance.fitting import correct
from epinfer.inference.method import Context, names_of
from epinfer.inference.neural.method import NetworkMethod
from epinfer.inference.settings import ImportanceSettings
from epinfer.results import Fit
from epinfer.series import Problem


class CorrectedNeuralPosterior(NetworkMethod):
    options = (*NetworkMethod.options, *names_of(ImportanceSettings))
    for_studies: ClassVar = {"target_ess": 400}

    def prepare(self, problem: Problem, context: Context) -> None:
        own = {n: self.settings.pop(n) for n in names_of(ImportanceSettings) if n in self.settings}
        self.chosen = ImportanceSettings(**own)
        self.use_network(problem, context)
        self.settings |= asdict(self.chosen)

    def fit(self, problem: Problem, context: Context) -> Fit:
        """Weight the network's draws by the particle filter."""
        began, network = time.monotonic(), self.network
        proposal, (unlike,) = network.posterior(problem.values), network.check(problem.values)
        proposing = {"inference": time.monotonic() - began}
        fit = correct(problem, proposal, self.chosen, context)
        note = f"{unlike} The draws are corrected all the same, but the model may fit badly."
        return replace(
            fit,
            method=self.name,
            settings=self.settings | dict(fit.settings),
            seconds=self.seconds(proposing, fit.seconds),
            warnings=(*fit.warnings, *self.notes, *[note] * bool(unlike)),
        )
