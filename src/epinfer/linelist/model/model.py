"""The line-list model: which parts it has, and the prior of each parameter."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np

from epinfer.distributions import NUMPY, Beta, Continuous, HalfNormal, LogNormal, Normal, Prior
from epinfer.errors import InputError, suggest
from epinfer.linelist.data.cases import Cases, bounded, day_number
from epinfer.linelist.model import delays
from epinfer.linelist.model.derived import derived_values
from epinfer.linelist.model.rt import RtProcess, parse_knots, parse_process, stated_knots, weekly
from epinfer.model import parse_distribution
from epinfer.model.parse.source import read_toml

DEFAULT_PRIORS: dict[str, Any] = {
    "mu_inc": Normal(math.log(7), 1.25),
    "sigma_inc": HalfNormal(0.75),
    "mu_delta": Normal(0, 5),
    "sigma_delta": HalfNormal(5),
    "log_R_init": Normal(math.log(1.5), 1),
    "sigma_rw": HalfNormal(0.2),
    "phi_inv_sqrt": HalfNormal(1),
    "mu_rep": Normal(math.log(3), 1.25),
    "sigma_rep": HalfNormal(1),
    "q": Beta(1, 1),
}
PRESETS: dict[str, dict[str, Any]] = {
    "default": {},
    "andes": {"mu_inc": Normal(3, 0.5), "sigma_inc": HalfNormal(0.5), "sigma_delta": HalfNormal(1)},
    "short": {
        "mu_inc": Normal(1.6, 0.2),
        "sigma_inc": LogNormal(math.log(0.45), 0.2),
        "mu_delta": Normal(0.5, 1),
        "sigma_delta": LogNormal(math.log(2.5), 0.2),
    },
}
AT_ONSET = "none"
"""The reporting delay of a list whose cases are known as they fall ill."""
POSITIVE = ("sigma_inc", "sigma_delta", "sigma_rw", "phi_inv_sqrt", "sigma_rep", "q")


@dataclass(frozen=True, kw_only=True)
class LineListModel:
    """Incubation, transmission timing, R(t) and dispersion, estimated jointly.

    `priors` is a preset's name, a TOML file, or a mapping from names to priors or fixed numbers.
    The other parts are named as on the command line, or given as objects. `report_delay="none"`
    says that cases are known at onset.
    """

    priors: Any = field(default="default", hash=False)
    incubation: Any = "lognormal"
    rt: Any = "walk"
    knots: Any = None
    delays_only: bool = False
    report_delay: Any = None

    def __post_init__(self) -> None:
        if isinstance(self.priors, str | os.PathLike) and self.priors not in PRESETS:
            self._fill_from(Path(self.priors))
        rt = parse_process(self.rt)
        report = self.report_delay
        if isinstance(report, str) and report.strip().lower() == AT_ONSET:
            report = AT_ONSET
        elif report is not None:
            report = _distribution(report, "--report-delay")
            delays.known_delay(report)
        parsed = {
            "rt": rt,
            "priors": _priors(self.priors, rt),
            "incubation": _family(self.incubation),
            "knots": None if self.knots is None else parse_knots(self.knots),
            "report_delay": report,
        }
        for name, value in parsed.items():
            object.__setattr__(self, name, value)

    def _fill_from(self, file: Path) -> None:
        """Take the priors from a file, and each other part that was left at its default."""
        if not file.exists():
            raise InputError(
                f"--priors '{file}' is neither a file nor a preset. {suggest(str(file), PRESETS)}"
            )
        parts = [part for part in fields(self) if part.name != "priors"]
        changes = {p.name: x for p in parts if (x := getattr(self, p.name)) != p.default}
        for name, value in vars(self.from_file(file, **changes)).items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_file(cls, path: str | os.PathLike, **changes: Any) -> Self:
        """A model from TOML: its parts by name, and a [priors] table. `changes` override it."""
        keys = read_toml(Path(path))[0]
        parts = {f.name: keys.pop(f.name) for f in fields(cls) if f.name in keys}
        try:
            if not isinstance(parts.get("delays_only", False), bool):
                raise InputError("delays_only must be true or false.")
            table = parts.pop("priors", {})
            table = table if isinstance(table, dict) else {"preset": table}
            return cls(**{**parts, "priors": {**keys, **table}, **changes})
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def with_priors(self, changes: Mapping[str, Any]) -> Self:
        """The model with some priors replaced, or some parameters fixed."""
        return replace(self, priors={**self.priors, **changes})

    def fits_report_delay(self, cases: Cases) -> bool:
        return self.report_delay is None and needs_reports(cases)

    def parameters(self, cases: Cases | None = None) -> dict[str, Any]:
        """The prior or fixed value of each parameter that a fit to these cases has."""
        names = ["mu_inc", "sigma_inc"]
        if cases is None or cases.candidates.any() or not (self.delays_only or cases.complete):
            names += ["mu_delta", "sigma_delta"]
        if not self.delays_only:
            walk = ["sigma_rw"] if self.rt.walks else []
            names += ["log_R_init", *walk, "phi_inv_sqrt", *self.rt.priors]
            names += ["q"] if cases is not None and cases.untraced.any() else []
        if cases is not None and self.fits_report_delay(cases):
            names += ["mu_rep", "sigma_rep"]
        return {name: self.priors[name] for name in names}

    def fixed(self, cases: Cases | None = None) -> dict[str, float]:
        return {n: p for n, p in self.parameters(cases).items() if isinstance(p, float)}

    def prior_for(self, cases: Cases | None) -> Prior:
        """The joint prior of the parameters that are fitted to these cases."""
        return Prior({n: p for n, p in self.parameters(cases).items() if not isinstance(p, float)})

    @property
    def prior(self) -> Prior:
        """The joint prior of the parameters that every list has, less the fixed ones."""
        return self.prior_for(None)

    def derived(self, values: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """k, and summaries of the delays, for arrays of parameter values."""
        return derived_values(self.incubation, {**self.fixed(), **values})

    def reporting(self, values: Mapping[str, Any]) -> tuple[delays.Delay, Any, Any] | None:
        """The family, mu and sigma of the delay from onset to report, if there is one."""
        if self.report_delay == AT_ONSET:
            return None
        if self.report_delay is not None:
            return delays.known_delay(self.report_delay)
        if "mu_rep" in values:
            return delays.LogNormalDelay(), values["mu_rep"], values["sigma_rep"]
        return None

    def knot_times(self, cases: Cases) -> np.ndarray:
        if self.knots is not None:
            return stated_knots(self.knots)
        days = cases.onset[bounded(cases.onset)] - [0, 1e-3]
        if not days.size:
            days = np.concatenate([cases.onset, cases.exposure, cases.report])
        days = np.floor(days[np.isfinite(days)])
        return weekly(days.min(), days.max() + 1 if cases.complete else cases.cutoff, cover=True)

    def shift_origin(self, knots: np.ndarray) -> float:
        return float(knots[0]) if self.rt.date is None else day_number(self.rt.date)

    def log_r(
        self, values: Mapping[str, Any], knots: np.ndarray, times: np.ndarray, draw: Any
    ) -> np.ndarray:
        """log R at each time under its draw. `values["walk"]` is (draws, knots)."""
        chosen = {name: np.asarray(values[name])[draw] for name in ("log_R_init", *self.rt.priors)}
        log_r = chosen["log_R_init"] + self.rt.shift(
            NUMPY, chosen, times - self.shift_origin(knots)
        )
        if not self.rt.walks:
            return log_r
        place = np.interp(times, knots, np.arange(len(knots)))
        left, walk = place.astype(int), np.asarray(values["walk"])
        right, share = np.minimum(left + 1, len(knots) - 1), place - left
        return log_r + (1 - share) * walk[draw, left] + share * walk[draw, right]

    def description(self) -> dict[str, Any]:
        """The keyword arguments that rebuild the model, as JSON."""
        return {
            "priors": {n: p if isinstance(p, float) else repr(p) for n, p in self.priors.items()},
            "incubation": self.incubation.name,
            "rt": str(self.rt),
            "knots": self.knots and [str(knot) for knot in self.knots],
            "delays_only": self.delays_only,
            "report_delay": self.report_delay and str(self.report_delay),
        }


def needs_reports(cases: Cases) -> bool:
    """Report dates matter as of a date, and wherever they help to place an onset."""
    return bool((bounded(cases.report) & (~bounded(cases.onset) | (not cases.complete))).any())


def _family(given: Any) -> delays.Delay:
    if isinstance(given, delays.Delay):
        return given
    if (name := str(given).strip().lower()) not in delays.FAMILIES:
        raise InputError(
            f"There is no incubation family '{given}'. {suggest(name, delays.FAMILIES)}"
        )
    return delays.FAMILIES[name]


def _distribution(given: Any, name: str) -> Any:
    if isinstance(given, str):
        try:
            return parse_distribution(given, name)
        except InputError as error:
            try:  # A number may be written as any constant, such as log(1.4).
                return float(parse_distribution(f"Normal({given}, 1)").arguments["mean"])
            except InputError:
                raise error from None
    return float(given) if isinstance(given, Real) and not isinstance(given, bool) else given


def _priors(given: Any, rt: RtProcess) -> dict[str, Any]:
    changes = dict(given) if isinstance(given, Mapping) else {"preset": given}
    if (preset := str(changes.pop("preset", "default"))) not in PRESETS:
        raise InputError(f"There is no preset '{preset}'. {suggest(preset, PRESETS)}")
    priors = {**DEFAULT_PRIORS, **rt.priors, **PRESETS[preset]}
    for name, prior in changes.items():
        if name not in priors:
            raise InputError(f"The model has no parameter '{name}'. {suggest(name, priors)}")
        priors[name] = _checked(name, _distribution(prior, name))
    return priors


def _checked(name: str, prior: Any) -> Any:
    low: float | None
    high: float | None
    if isinstance(prior, float) and math.isfinite(prior):
        low, high = prior, prior
        if prior == 0 and name in POSITIVE:
            raise InputError(f"{name} must be above 0. A small value such as 0.001 comes close.")
    elif isinstance(prior, Continuous):
        low, high = prior.support()
    else:
        raise InputError(f"{name} needs a number or a continuous prior, not {prior!r}.")
    if name in POSITIVE and (low is None or low < 0):
        raise InputError(
            f"{name} cannot be negative, which {prior!r} allows. A prior takes lower=0."
        )
    if name == "q" and (high is None or high > 1):
        raise InputError(f"q is a share, so it cannot pass 1, which {prior!r} allows.")
    return prior
