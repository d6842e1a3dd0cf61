"""How a result shows itself: its verdict comes before any estimate."""

import html

import pandas as pd

from epinfer.results.diagnostics import LAYOUT
from epinfer.results.verdicts import Judged, in_lines


def as_text(heading: str, result: Judged, summary: pd.DataFrame) -> str:
    """Lay a result out for a terminal."""
    return "\n".join([heading, *in_lines(result), summary.to_string(max_rows=60, **LAYOUT)])


def as_html(heading: str, result: Judged, summary: pd.DataFrame) -> str:
    """Lay a result out for a notebook."""
    paragraphs = [f"<p>{html.escape(text)}</p>" for text in (heading, *in_lines(result))]
    return "\n".join([*paragraphs, summary.to_html(max_rows=60, **LAYOUT)])
