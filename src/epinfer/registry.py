"""The tables of model families and methods.

Rows name their code, which loads on first use. So any layer may consult them, and listing the
methods imports none of them.
"""

from pkgutil import resolve_name
from typing import Any

_REPORT = "epinfer.report:page"


def report_of(result: object) -> Any:
    """Draw a result's page, for the result's own `save`."""
    return resolve_name(_REPORT)(result)
