"""The line-list model: the parameters that a list needs, and what follows from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from epinfer.distributions import NUMPY, Prior
from epinfer.errors import InputError
from epinfer.linelist.data.cases import Cases, bounded, day_number
from epinfer.linelist.model import delays
from epinfer.linelist.model.derived import derived_values
from epinfer.linelist.model.knots import (
    half_generation,
    interpolated,
    listed_span,
    serial_intervals,
    spaced,
    stated_span,
)
from epinfer.linelist.model.parts import AT_ONSET, ModelParts
from epinfer.linelist.model.priors import (
    SWITCHED_OFF,
    quartiles,
)
from epinfer.linelist.model.walks import WEEK, generation

REPORTING = ("mu_rep", "sigma_rep", "skew_rep", "sigma_rep_rw")


class LineListModel(ModelParts):
    """A joint model of incubation, transmission timing, R(t) and dispersion.

    Args:
        priors: A preset's name, a TOML file, or priors and fixed numbers by name. A file also
            gives each other part that is left at its default.
        incubation: "flexible", "lognormal", "gamma", "weibull", or a `Delay` of your own.
            Default: "flexible", or "lognormal" with the `andes` preset.
        rt: "damped", "walk", "constant", "step:DATE", "drop:DATE", or an `RtProcess` of your
            own. Default: "damped", or "walk" with the `andes` preset.
        knots: The first and last knot of R(t), and perhaps the days between knots, as
            "FIRST:LAST:STEP" or a sequence. Default: those that cover the list.
        delays_only: Whether to leave R and the dispersion out.
        report_delay: The known delay from onset to report, or "none" if cases are known at
            onset. Default: fitted, where the list has report dates that matter.

    Example:
        >>> ei.LineListModel(priors="andes", rt="constant").prior.names
        ('mu_inc', 'sigma_inc', 'mu_delta', 'sigma_delta', 'log_R_init', 'phi_inv_sqrt')
    """

    def fits_report_delay(self, cases: Cases) -> bool:
        """Test whether a fit would estimate the delay from onset to report.

        Args:
            cases: The list.

        Returns:
            True if the model states no such delay and the list's report dates matter.

        Example:
            >>> ei.LineListModel(report_delay="none").fits_report_delay(cases)
            False
        """
        return self.report_delay is None and needs_reports(cases)

    def parameters(self, cases: Cases | None = None) -> dict[str, Any]:
        """List the parameters that a fit has.

        Args:
            cases: The list. Default: one that has links and needs no optional parameter.

        Returns:
            The prior or fixed value of each, by name.

        Example:
            >>> list(ei.LineListModel(delays_only=True).parameters(cases))
            ['mu_inc', 'sigma_inc', 'skew_inc', 'mu_delta', 'sigma_delta', 'skew_delta']
        """
        names = ["mu_inc", "sigma_inc", *["skew_inc"] * self.incubation.skews]
        if cases is None or cases.candidates.any() or not (self.delays_only or cases.complete):
            names += ["mu_delta", "sigma_delta", "skew_delta"]
        if not self.delays_only:
            walk = ["sigma_rw"] if self.rt.walks else []
            names += ["log_R_init", *walk, "phi_inv_sqrt", *self.rt.priors]
            names += ["q"] if cases is not None and cases.untraced.any() else []
        if cases is not None and self.fits_report_delay(cases):
            names += REPORTING
        return self._in_use(names)

    def _in_use(self, names: Sequence[str]) -> dict[str, Any]:
        """Return the priors of some parameters, less those that are switched off."""
        return {n: self.priors[n] for n in names if self.priors[n] != SWITCHED_OFF.get(n)}

    @property
    def report_parameters(self) -> dict[str, Any]:
        """The prior or fixed value of each parameter of a fitted reporting delay."""
        return self._in_use(REPORTING)

    def fixed(self, cases: Cases | None = None) -> dict[str, float]:
        """List the fixed parameters that a fit has.

        Args:
            cases: The list, as for `parameters`.

        Returns:
            Their values by name.

        Example:
            >>> ei.LineListModel(priors={"sigma_rw": 0.1}).fixed()
            {'sigma_rw': 0.1}
        """
        return {n: p for n, p in self.parameters(cases).items() if isinstance(p, float)}

    def prior_for(self, cases: Cases | None) -> Prior:
        """Join the priors of the parameters that are fitted to a list.

        Args:
            cases: The list, as for `parameters`.

        Returns:
            The joint prior.

        Example:
            >>> "sigma_rw" in ei.LineListModel().prior_for(cases).names
            True
        """
        return Prior({n: p for n, p in self.parameters(cases).items() if not isinstance(p, float)})

    @property
    def prior(self) -> Prior:
        """The joint prior of the parameters that every list has, less the fixed ones."""
        return self.prior_for(None)

    def derived(self, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """Compute k, and summaries of the delays.

        Args:
            values: Arrays of parameter values by name. Fixed ones may be left out.

        Returns:
            Each value that these determine, by name.

        Example:
            >>> values = {"mu_inc": np.log([5]), "sigma_inc": 0.5}
            >>> ei.LineListModel().derived(values)["incubation_mean"].round(2)
            array([5.67])
        """
        return derived_values(self.incubation, {**self.fixed(), **values})

    def reporting(self, values: Mapping[str, Any]) -> delays.DelayLaw | None:
        """Find the delay from onset to report.

        Args:
            values: Parameter values by name, which give the delay if it is fitted.

        Returns:
            Its family, mu, sigma and any skew, or None if there is no such delay.

        Example:
            >>> ei.LineListModel().reporting({"mu_rep": 1.0, "sigma_rep": 0.5})[1:]
            (1.0, 0.5)
        """
        if self.report_delay == AT_ONSET:
            return None
        if self.report_delay is not None:
            return delays.known_delay(self.report_delay)
        if "mu_rep" in values:
            return delays.law(delays.FlexibleDelay(), values, "rep")
        return None

    def knot_times(self, cases: Cases | None = None) -> np.ndarray:
        """Place the knots of R(t): half a generation apart for a damped walk, and else weekly.

        Args:
            cases: The list that they cover and whose links give the generation time. It is needed
                only if the model states no knots.

        Returns:
            Their times, as day numbers.

        Example:
            >>> np.diff(ei.LineListModel().knot_times(cases))[:2]
            array([3., 3.])
        """
        if self.knots is not None:
            first, last = stated_span(self.knots)
        elif cases is not None:
            first, last = listed_span(cases)
        else:
            raise InputError("A model that states no knots needs a list to place them.")
        step = half_generation(self.rough_generation(cases), last - first)
        stated = (self.knots or ())[2:] or [step if self.rt.damped else WEEK]
        return spaced(first, last, stated[0], cover=self.knots is None)

    def rough_generation(self, cases: Cases | None = None) -> float:
        """Guess the generation time, before any fit.

        Args:
            cases: A list, whose serial intervals soon outweigh the priors.

        Returns:
            The days, which are at least 1.

        Example:
            >>> ei.LineListModel().rough_generation(cases)
            5.0
        """
        medians = {name: quartiles(self.priors[name])[1] for name in ("mu_inc", "mu_delta")}
        seen = () if cases is None else serial_intervals(cases)
        return max(float(np.median(np.append(seen, generation(NUMPY, medians)))), 1)

    def shift_origin(self, knots: np.ndarray) -> float:
        """Find the time from which the R(t) process counts days.

        Args:
            knots: What `knot_times` returns.

        Returns:
            The day number of the process's date, or else the first knot.

        Example:
            >>> ei.LineListModel().shift_origin(np.array([10.0, 17.0]))
            10.0
        """
        return float(knots[0]) if self.rt.date is None else day_number(self.rt.date)

    def log_r(
        self, values: Mapping[str, Any], knots: np.ndarray, times: np.ndarray, draw: Any
    ) -> np.ndarray:
        """Compute log R for cases with given onsets.

        Args:
            values: Parameters by name, with an entry for each draw. "walk" is (draws, knots).
            knots: What `knot_times` returns.
            times: The onsets, as day numbers.
            draw: The draw that each onset is taken under.

        Returns:
            log R at each onset.

        Example:
            >>> values = {"log_R_init": [1.0], "walk": [[0.0, -1.0]]}
            >>> ei.LineListModel().log_r(values, np.array([0, 7]), np.array([3.5]), 0)
            array([0.5])
        """
        chosen = {name: np.asarray(values[name])[draw] for name in ("log_R_init", *self.rt.priors)}
        log_r = chosen["log_R_init"] + self.rt.shift(
            NUMPY, chosen, times - self.shift_origin(knots)
        )
        if not self.rt.walks:
            return log_r
        return log_r + interpolated(np.asarray(values["walk"]), knots, times, draw)


def needs_reports(cases: Cases) -> bool:
    """Test whether report dates matter: as of a date, or where they help to place an onset."""
    return bool((bounded(cases.report) & (~bounded(cases.onset) | (not cases.complete))).any())
