"""What checks find, and how it is added to a fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from epinfer.results import Fit


@dataclass
class Findings:
    """What a check found: sentences under `Fit`'s names for them, and the tables behind them."""

    failures: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    outputs: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    datasets: Mapping[str, Any] = field(default_factory=dict)


def with_findings(fit: Fit, parts: Iterable[Findings]) -> Fit:
    """Return a fit with these findings added to its own."""
    changes: dict = {name: getattr(fit, name) for name in vars(Findings())}
    for found in parts:
        for name, more in vars(found).items():
            old = changes[name]
            changes[name] = {**old, **more} if isinstance(more, Mapping) else (*old, *more)
    return replace(fit, **changes)
