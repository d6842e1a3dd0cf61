"""Adding `report.html` to a folder of results, at no risk to the results."""

import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from epinfer.registry import report_of
from epinfer.results.folders import results_folder
from epinfer.results.records import earlier_files

PAGE = "report.html"
_STAND_IN = """<!doctype html>
<meta charset="utf-8">
<title>No report</title>
<p>The report was not drawn. The results in this folder are complete.</p>
"""

_log = logging.getLogger("epinfer")


def may_report(folder: Path) -> bool:
    """Test whether a folder is free of someone else's page, and tell the user if not."""
    if foreign := os.path.lexists(page := folder / PAGE) and PAGE not in earlier_files(folder):
        _log.warning("There is no new report, as epinfer has no record of writing %s.", page)
    return not foreign


@contextmanager
def reported_folder(
    result: object | None, path: str | os.PathLike, record: Mapping[str, Any], overwrite: bool
) -> Iterator[Path]:
    """Write a `results_folder`, and then the report of `result` unless that is None.

    The folder is complete, with a stand-in for the page, before any drawing starts. So neither a
    fault in a figure nor a kill can cost the results.
    """
    page = Path(path).expanduser() / PAGE
    if result is not None and not may_report(page.parent):
        result = None
    with results_folder(path, record, overwrite) as folder:
        yield folder
        if result is not None:
            (folder / PAGE).write_text(_STAND_IN, encoding="utf-8")
    if result is None:
        return
    try:
        report_of(result).save(page, overwrite=True)
    except Exception as error:
        _log.warning("The results are saved, but their report could not be drawn: %r", error)
