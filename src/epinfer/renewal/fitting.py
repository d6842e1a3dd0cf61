"""Writing one series' model, fitting it, and adding its tables to the fit."""

import time
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from epinfer.checks.findings import Findings, with_findings
from epinfer.checks.predictive.replayed import check_replayed
from epinfer.checks.verdict import with_checks
from epinfer.counts.forecasting import forecast
from epinfer.counts.states import states
from epinfer.engine.gradient.posterior import Posterior
from epinfer.errors import InputError
from epinfer.inference.hamiltonian.fitting import MOST_COORDINATES, nuts_alone
from epinfer.inference.hamiltonian.settings import HamiltonianSettings
from epinfer.inference.hamiltonian.target import UnservedError
from epinfer.inference.method import Context
from epinfer.inference.target import check_fitted
from epinfer.model import Model
from epinfer.model.model import ParameterValues
from epinfer.renewal.delays import Delay
from epinfer.renewal.estimates import Estimates
from epinfer.renewal.inputs import make_inputs
from epinfer.renewal.series import Series
from epinfer.renewal.text import ModelText
from epinfer.results import Fit
from epinfer.series import Problem
from epinfer.system.progress import Progress, reporting

DAYS_AHEAD, ROWS_AHEAD = 14, 4
NO_DELAY = (
    "With no --delay, R is by the date of each count, and so lags behind transmission by the time "
    "from infection to that date."
)


@dataclass(frozen=True)
class Analysis:
    """All that `rt` is told, but for the data."""

    generation: Delay
    delays: Sequence[Delay]
    horizon: int | None
    pool: str | None
    parameters: ParameterValues
    seed: int
    threads: int | None
    sampling: HamiltonianSettings

    def run(self, make_series: Callable[[], Series], progress: bool | Progress) -> Fit:
        """Fit one series."""
        series = make_series().from_first_case()
        text = ModelText(series, self.generation, self.delays)
        model = Model(**tomllib.loads(text.body())).with_parameters(self.parameters)
        inputs = make_inputs(model, series)
        with reporting(progress) as shown:
            fit = self._sample(inputs.problem, series, shown)
            shown("Checking the fit", None)
            # The other checks redraw the walk, or expect counts to inform the delays.
            fit = with_checks(fit, [partial(check_replayed, fit, inputs.problem)])
            found = self._estimates(fit, series)
        notes = [x.replace(series.source, Path(series.source).name) for x in series.notes]
        notes += [NO_DELAY] * (not self.delays)
        own = Findings(cautions=[*series.cautions], warnings=notes, outputs={"data": inputs.table})
        about = {
            "read": series.describe(),
            "unit": series.unit,
            "delay": sum(x.mean for x in self.delays),
            "late": bool(series.triangle),
            "places": len(series.places),
        }
        file = text.file(inputs.command, model.to_dict()["parameters"])
        fit = replace(fit, model={**fit.model, "text": file, "rt": about})
        return with_findings(fit, [own, found])

    def _sample(self, problem: Problem, series: Series, progress: Progress) -> Fit:
        """Run NUTS. Particle MCMC would be no help with such a model where that fails."""
        check_fitted(problem.parameters.prior)
        progress("Compiling the model", None)
        began, posterior = time.monotonic(), Posterior(problem)
        seconds = {"compile": time.monotonic() - began}
        if posterior.size > MOST_COORDINATES:
            raise InputError(
                f"The model for {series.source} would have {posterior.size:,} unknowns, and the "
                f"limit is {MOST_COORDINATES:,}. Start later with --first DATE"
                + ", or fit the places apart with --by" * bool(series.places)
                + "."
            )
        context = Context(self.seed, self.threads, progress=progress)
        try:
            fit = nuts_alone(posterior, self.sampling, context)
        except UnservedError as error:
            raise InputError(f"The model for {series.source} cannot be fitted: {error}.") from None
        return replace(fit, seconds={**fit.seconds, **seconds})

    def _estimates(self, fit: Fit, series: Series) -> Findings:
        horizon = self.horizon or (DAYS_AHEAD if series.interval == 1 else ROWS_AHEAD)
        running: dict[str, Any] = {"seed": self.seed, "progress": False}
        # Paths draw the cells that have data. A gap that accumulates has no count of its own.
        held = [name for name, meaning in series.gaps.items() if meaning == "accumulated"]
        data = fit.tables["data"]
        filled = data.fillna(dict.fromkeys(data.columns[1:].difference(held), 0))
        whole = replace(fit, tables={"data": filled})
        paths = states(whole, **running).values, forecast(whole, horizon, **running).values
        return Estimates(series, self.pool, *paths).findings(np.random.default_rng(self.seed))
