"""How the results of checks print, in a terminal and in a notebook."""

import html
import textwrap
from abc import ABC, abstractmethod
from typing import Any

import pandas as pd


class Shown(ABC):
    """A result that prints as a heading, a verdict, notes and a table."""

    @abstractmethod
    def summary(self) -> pd.DataFrame: ...

    @abstractmethod
    def _paragraphs(self) -> list[str]:
        """Return the heading, the verdict and any notes."""

    def _table(self) -> pd.DataFrame:
        return self.summary()

    def _laid_out(self, render: Any) -> str:
        table = self._table()
        return "" if table.empty else render(table, index=False, float_format=_number, na_rep="")

    def __repr__(self) -> str:
        text = [textwrap.fill(paragraph, 100) for paragraph in self._paragraphs()]
        return "\n".join([*text, self._laid_out(pd.DataFrame.to_string)])

    def _repr_html_(self) -> str:
        text = [f"<p>{html.escape(paragraph)}</p>" for paragraph in self._paragraphs()]
        return "\n".join([*text, self._laid_out(pd.DataFrame.to_html)])


def _number(x: float) -> str:
    return f"{x:,.0f}" if 999.5 <= abs(x) < 1e9 else f"{x:.3g}"
