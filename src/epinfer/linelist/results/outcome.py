"""What a run of the sampler shows: its posterior, its verdict and its tables."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from epinfer.inference.nuts.sampler import Draws
from epinfer.linelist.data.cases import Cases, as_dates, day_date, day_number
from epinfer.linelist.data.pseudonyms import key_table
from epinfer.linelist.density.posterior import CaseState
from epinfer.linelist.density.problem import WALKS, LineListProblem
from epinfer.linelist.model.derived import derived_values
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.results import by_date, cautions, diagnostics, states, stored, withholding
from epinfer.linelist.results.headline import R_RECENT
from epinfer.linelist.results.young import Youth, youth


@dataclass(frozen=True)
class Outcome:
    """A run of the sampler on a list, from which `bare` and `reported` give a `Fit`'s fields."""

    model: LineListModel
    cases: Cases
    problem: LineListProblem
    evaluator: Callable[[], Callable[[np.ndarray], CaseState]]
    """The maker of `states.evaluator`, which is compiled only if it is needed."""
    run: Draws

    @cached_property
    def posterior(self) -> dict[str, np.ndarray]:
        """The fitted parameters, what follows from them, and log R and the walks at the knots."""
        problem, shape = self.problem, self.run.heads.shape[:2]
        values = problem.values(self.run.heads)
        posterior = {name: values[name] for name in self._fitted}
        derived = derived_values(self.model.incubation, values)
        posterior |= {name: x for name, x in derived.items() if np.ptp(x) > 0}
        walk = {name: values[name] for name in WALKS if name in values}
        flat = stored.flattened(posterior | walk, problem.data.parameters.fixed)
        if self.model.fits_report_delay(self.cases):
            means = by_date.report_means(self.model, flat, problem.knots, self._end)
            posterior |= {"report_mean": means.reshape(shape)} if np.ptp(means) > 0 else {}
        if not self.model.delays_only:
            each = np.arange(math.prod(shape))[:, None]
            log_r = self.model.log_r(flat, problem.knots, problem.knots, each)
            posterior["log_R"] = log_r.reshape(*shape, -1)
        return posterior | walk

    @cached_property
    def mixing(self) -> dict[str, float]:
        """The figures of convergence. A serial interval that cannot be split is watched whole."""
        names = self._fitted
        if parts := withholding.unidentified(self.model, self.cases):
            names = [name for name in names if name not in parts]
            names += [name for name in ("serial_mean", "serial_sd") if name in self.posterior]
        return diagnostics.mixing(self.posterior, names or self._fitted)

    @property
    def young(self) -> str | None:
        """The failure of a list that is too young."""
        return self._youth.failure

    @cached_property
    def _youth(self) -> Youth:
        """The findings on the list's age, which chains that have not warmed up cannot give."""
        if self.cases.complete or not self.run.warmed_up:
            return Youth()
        state, n = self._state, len(self.cases)
        seen = 1.0 if self.model.delays_only else state.share_seen[:, :n].mean()
        incubations = state.onset[:, :n] - state.infection[:, :n]
        values = dict(self._values)
        if "mu_rep" in values:  # The cases still to come are reported at the latest pace.
            values["mu_rep"] = (
                values["mu_rep"] + by_date.slowing(values, self.problem.knots, self._end)[:, 0]
            )
        return youth(self.model, self.cases, values, incubations, seen)

    def bare(self, budget: float) -> dict[str, Any]:
        """Return every draw, with only the checks that cost nothing."""
        failures = list(diagnostics.failures(self._figures, self.run.stats))
        if not (self.run.warmed_up and self.run.whole):
            failures.insert(0, diagnostics.out_of_time(budget, self.run, len(self.cases)))
        return {
            **self._labelled(self.posterior),
            "diagnostics": {"ess": None, "r_hat": None, **self._figures},
            "warnings": tuple(cautions.notes(self.model, self.cases)),
            "failures": failures,
            "model": stored.describe(self.model, self.cases, []),
            "tables": {"cases": stored.case_table(self.cases)},
        }

    def reported(self, changes: list[str], spent: float | None, seed: int) -> dict[str, Any]:
        """Return what the list can give, and the verdict.

        `changes` are those made to the model, and `spent` is the budget if it cut the run short.
        """
        model, cases, problem = self.model, self.cases, self.problem
        answers = self.run.warmed_up and not self.young
        vague = answers and withholding.r_is_vague(self._values)
        last_r = -math.inf if vague else withholding.last_known_r(model, cases, self._values)
        names = withholding.unknown(model, cases, last_r) if answers else set(self.posterior)
        posterior, withheld = withholding.packed(
            self.posterior, names, self._fitted, self.run.stats["lp"]
        )
        careful = [*changes, *cautions.assumptions(model, cases)]
        careful += filter(None, [self._youth.caution, withholding.VAGUE_R * vague])
        found, tables = self.mixing | self._figures, {"cases": stored.case_table(cases)}
        outputs = _rosters(cases)
        if not (model.delays_only or "log_R_init" in names):
            outputs["rt"] = rt = self._rt_table(last_r)
            if len(informed := rt["date"][~rt["prior_driven"]]):
                found["R_date"] = day = str(informed.iloc[-1].date())
                posterior[R_RECENT] = self._r_on(day)
            tables |= {} if cases.complete else {"states": self._state_table(seed)}
        if "report_mean" in posterior:
            outputs["reporting"] = by_date.reporting_table(
                model, cases, self._values, problem.knots
            )
        if answers and (cases.candidates > 1).any():
            chains = len(self.run.heads)
            outputs["sources"], found["source_gap"] = states.sources(
                self._state, problem, cases, chains
            )
        notes = list(cautions.notes(model, cases))
        if "rt" in outputs and last_r < math.inf:
            notes.append(f"R is given for onsets up to {day_date(last_r)}.")
        if not self.run.whole:
            notes.append(f"The run was stopped at {self.run.heads.shape[1]:,} draws a chain.")
        return {
            **self._labelled(withholding.r_until(posterior, problem.knots, last_r, names)),
            "diagnostics": found,
            "cautions": careful,
            "warnings": notes,
            "failures": self._failures(found, spent),
            "model": stored.describe(model, cases, withheld),
            "tables": tables,
            "outputs": outputs,
        }

    def _labelled(self, posterior: dict[str, np.ndarray]) -> dict[str, Any]:
        """Return a posterior with the dates of log R, as the fields of a `Fit`."""
        knots = {"dims": {"log_R": ["knot"]}, "coords": {"knot": as_dates(self.problem.knots)}}
        return {"posterior": posterior} | (knots if "log_R" in posterior else {})

    def _rt_table(self, last_r: float) -> pd.DataFrame:
        onsets, seen = self.problem.evidence
        if not self.cases.complete:
            seen = seen * self._state.share_seen[:, : len(seen)].mean(axis=0)
        return by_date.rt_table(
            self.model, self.cases, self._values, self.problem.knots, (onsets, seen), last_r
        )

    def _r_on(self, day: str) -> np.ndarray:
        shape, when = self.run.heads.shape[:2], np.array(day_number(day))
        draws = np.arange(math.prod(shape)).reshape(shape)
        return np.exp(self.model.log_r(self._values, self.problem.knots, when, draws))

    def _state_table(self, seed: int) -> pd.DataFrame:
        shape = self.run.heads.shape[:2]
        numbers = np.arange(math.prod(shape)).reshape(shape)[:, :: self.run.thin].ravel()
        return states.state_table(
            self._state, numbers, self.problem, self.cases, seed, self._offspring_law(numbers)
        )

    def _offspring_law(self, draws: np.ndarray) -> dict[str, np.ndarray]:
        """Return R by (draw, case), with columns of k and of q, for some draws."""
        onsets = self._state.onset[:, : len(self.cases)] + self.problem.origin
        values, draws = self._values, draws[:, None]
        r = np.exp(self.model.log_r(values, self.problem.knots, onsets, draws))
        traced = values["q"][draws] if "q" in values else np.ones(draws.shape)
        return {"R": r, "k": values["phi_inv_sqrt"][draws] ** -2, "q": traced}

    def _failures(self, found: dict[str, Any], spent: float | None) -> list[str]:
        """List the failures. A run that was stopped gives the cause, and no advice to go on."""
        stopped = []
        if self.young:
            stopped = [self.young]
        elif spent and not diagnostics.mixed(found):
            stopped = [diagnostics.out_of_time(spent, self.run, len(self.cases))]
        return [
            *stopped,
            *diagnostics.failures(self._figures if stopped else found, self.run.stats),
        ]

    @property
    def _end(self) -> np.ndarray:
        """The cut-off, or the last knot of a complete list."""
        return np.minimum(self.problem.knots[-1:], self.cases.cutoff)

    @property
    def _fitted(self) -> list[str]:
        return [name for name, _ in self.problem.structure.priors]

    @property
    def _figures(self) -> dict[str, Any]:
        run = self.run
        figures = {"divergences": int(run.stats["diverging"].sum()), "step_size": run.step_size}
        return ({"stride": run.stride} if run.stride > 1 else {}) | figures

    @cached_property
    def _values(self) -> dict[str, np.ndarray]:
        return stored.flattened(self.posterior, self.model.fixed(self.cases))

    @cached_property
    def _state(self) -> CaseState:
        return self.evaluator()(np.concatenate(self.run.thinned))


def _rosters(cases: Cases) -> dict[str, pd.DataFrame]:
    """Tabulate who is who in the report, and who was left out."""
    tables = {} if cases.show_ids else {"pseudonyms": key_table(cases)}
    if cases.left_out:
        tables["left_out"] = pd.DataFrame(cases.left_out, columns=["id", "reason"])
    return tables
