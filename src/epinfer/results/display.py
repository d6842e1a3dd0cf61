"""How a fit shows itself: its failures come before any estimate."""

import html
from typing import Protocol

import pandas as pd

from epinfer.results.diagnostics import LAYOUT


class Judged(Protocol):
    @property
    def failures(self) -> tuple[str, ...]: ...
    @property
    def warnings(self) -> tuple[str, ...]: ...


def as_text(heading: str, result: Judged, summary: pd.DataFrame) -> str:
    failures, warnings = _notes(result)
    return "\n".join([heading, *failures, summary.to_string(**LAYOUT), *warnings])


def as_html(heading: str, result: Judged, summary: pd.DataFrame) -> str:
    failures, warnings = _notes(result)
    paragraphs = [f"<p>{html.escape(text)}</p>" for text in (heading, *failures, *warnings)]
    return "\n".join([*paragraphs, summary.to_html(**LAYOUT)])


def _notes(result: Judged) -> tuple[list[str], list[str]]:
    return [f"Failed: {x}" for x in result.failures], [f"Warning: {x}" for x in result.warnings]
