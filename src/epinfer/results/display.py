"""How a result shows itself: its verdict comes before any estimate."""

import html

import pandas as pd

from epinfer.results.diagnostics import LAYOUT
from epinfer.results.verdicts import Judged, in_lines


def as_text(heading: str, result: Judged, summary: pd.DataFrame) -> str:
    return "\n".join([heading, *in_lines(result), summary.to_string(**LAYOUT)])


def as_html(heading: str, result: Judged, summary: pd.DataFrame) -> str:
    paragraphs = [f"<p>{html.escape(text)}</p>" for text in (heading, *in_lines(result))]
    return "\n".join([*paragraphs, summary.to_html(**LAYOUT)])
