"""Stand-ins for the ids of cases, which may be names or hospital numbers."""

import numpy as np
import pandas as pd

from epinfer.linelist.data.cases import Cases, middles


def pseudonyms(cases: Cases) -> tuple[str, ...]:
    """Name the cases #1, #2 and so on, in order of onset."""
    ranks = np.argsort(np.argsort(middles(cases.onset), kind="stable"))
    return tuple(f"#{rank + 1}" for rank in ranks)


def shown_ids(cases: Cases) -> tuple[str, ...]:
    """Return what a report may call the cases."""
    return cases.ids if cases.show_ids else pseudonyms(cases)


def key_table(cases: Cases) -> pd.DataFrame:
    """Return which case each pseudonym stands for."""
    return pd.DataFrame({"id": cases.ids, "pseudonym": pseudonyms(cases)})
