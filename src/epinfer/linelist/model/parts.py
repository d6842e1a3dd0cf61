"""The parts of a line-list model, read from arguments or a file and written back."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import date
from pathlib import Path
from typing import Any, Self

from epinfer.distributions import Continuous
from epinfer.errors import InputError, suggest
from epinfer.linelist.model import delays
from epinfer.linelist.model.knots import (
    Span,
    parse_knots,
)
from epinfer.linelist.model.priors import (
    PRESETS,
    all_priors,
    distribution,
    usual_parts,
)
from epinfer.linelist.model.rt import RtProcess, parse_process
from epinfer.model.parse.source import read_toml

AT_ONSET = "none"
"""The reporting delay of a list whose cases are known as they fall ill."""


@dataclass(frozen=True, init=False)
class ModelParts:
    """What a user chooses of a `LineListModel`, which documents the arguments."""

    priors: dict[str, Any] = field(hash=False)
    incubation: delays.Delay
    rt: RtProcess
    knots: Span | None
    delays_only: bool
    report_delay: Continuous | str | None

    def __init__(
        self,
        *,
        priors: str | os.PathLike | Mapping[str, Continuous | float | str] = "default",
        incubation: str | delays.Delay | None = None,
        rt: str | RtProcess | None = None,
        knots: str | Sequence[str | date | int] | None = None,
        delays_only: bool = False,
        report_delay: Continuous | str | None = None,
    ) -> None:
        parts = vars(self)  # The class is frozen.
        parts.update(incubation=incubation, rt=rt, knots=knots, delays_only=delays_only)
        parts.update(report_delay=report_delay)
        if isinstance(priors, str | os.PathLike) and priors not in PRESETS:
            parts.update(vars(self._with_file(Path(priors))))
            return
        family, process = usual_parts(priors)
        parts.update(rt=parse_process(process if rt is None else rt))
        parts.update(incubation=_family(family if incubation is None else incubation))
        parts.update(priors=all_priors(priors, self.rt), report_delay=_report_delay(report_delay))
        parts.update(knots=None if knots is None else parse_knots(knots))

    def _with_file(self, file: Path) -> Self:
        """Take the priors from a file, and each other part that was left at its default."""
        if not file.exists():
            raise InputError(
                f"--priors '{file}' is neither a file nor a preset. {suggest(str(file), PRESETS)}"
            )
        usual = ModelParts.__init__.__kwdefaults__ or {}
        return self.from_file(file, **{n: x for n, x in vars(self).items() if x != usual[n]})

    @classmethod
    def from_file(cls, path: str | os.PathLike, **changes: Any) -> Self:
        """Read a model from TOML.

        Args:
            path: A file with the model's parts by name, and a [priors] table.
            **changes: Parts that override the file's.

        Returns:
            The model.

        Example:
            >>> ei.LineListModel.from_file("linelist.toml", incubation="gamma").incubation.name
            'gamma'
        """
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

    def with_priors(self, changes: Mapping[str, Continuous | float | str]) -> Self:
        """Replace some priors, or fix some parameters.

        Args:
            changes: A distribution, its text or a number, by name.

        Returns:
            A new model.

        Example:
            >>> ei.LineListModel().with_priors({"mu_inc": 1.6}).fixed()
            {'mu_inc': 1.6}
        """
        return replace(self, priors={**self.priors, **changes})

    def description(self) -> dict[str, Any]:
        """Describe the model as JSON.

        Returns:
            The keyword arguments that rebuild it.

        Example:
            >>> ei.LineListModel(rt="step:2020-02-01").description()["rt"]
            'step:2020-02-01'
        """
        return {
            "priors": {n: p if isinstance(p, float) else repr(p) for n, p in self.priors.items()},
            "incubation": self.incubation.name,
            "rt": str(self.rt),
            "knots": self.knots and [str(knot) for knot in self.knots],
            "delays_only": self.delays_only,
            "report_delay": self.report_delay and str(self.report_delay),
        }


def _report_delay(given: Any) -> Continuous | str | None:
    if given is None or str(given).strip().lower() == AT_ONSET:
        return given and AT_ONSET
    delays.known_delay(stated := distribution(given, "--report-delay"))
    return stated


def _family(given: Any) -> delays.Delay:
    if isinstance(given, delays.Delay):
        return given
    if (name := str(given).strip().lower()) not in delays.FAMILIES:
        raise InputError(
            f"There is no incubation family '{given}'. {suggest(name, delays.FAMILIES)}"
        )
    return delays.FAMILIES[name]
