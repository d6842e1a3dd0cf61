"""The result of a fit, its diagnostics, and the folders that results are saved in."""

from epinfer.results.diagnostics import Convergence, convergence
from epinfer.results.fit import Fit, load
from epinfer.results.folders import check_destination, results_folder
from epinfer.results.records import read_record
from epinfer.results.result import open_result
from epinfer.results.versions import installed_versions

__all__ = [
    "Convergence",
    "Fit",
    "check_destination",
    "convergence",
    "installed_versions",
    "load",
    "open_result",
    "read_record",
    "results_folder",
]
