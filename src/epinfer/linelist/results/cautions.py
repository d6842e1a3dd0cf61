"""What a user must know before quoting a fit, even one whose chains have converged."""

from collections.abc import Iterator

from epinfer.linelist.data.cases import Cases, bounded
from epinfer.linelist.model.model import LineListModel
from epinfer.linelist.results.withholding import reporting_unknown, unidentified, windows_tell


def assumptions(model: LineListModel, cases: Cases) -> Iterator[str]:
    """Say where the list is silent, and what a fit therefore assumes or does not give."""
    if reporting_unknown(model, cases):
        effect = "Late reports would lower R and any forecast, so the latest days have no R."
        yield (
            f"Reporting is taken as immediate, as the list has no report dates. "
            f"{'Late reports would shorten the delays.' if model.delays_only else effect} Give "
            "report dates or --report-delay, which is none if cases are known at onset."
        )
    if not windows_tell(cases):
        lack = (
            "exposure windows too few or too wide" if cases.exposed.any() else "no exposure windows"
        )
        given = "only the serial interval" if cases.candidates.any() else "no delay"
        yield f"With {lack}, the data give {given}. " + (
            "So there is no estimate of the incubation period or of the timing of transmission, "
            "unless you give a prior for mu_inc."
            if unidentified(model, cases)
            else "The incubation period and the timing of transmission come from your priors."
        )


def notes(model: LineListModel, cases: Cases) -> Iterator[str]:
    """Yield the remarks on a list and its model that call for no caution."""
    yield from cases.remarks(cases.show_ids)
    if cases.untraced.any() and not model.delays_only:
        yield "Untraced cases inform R, given q, the share of local cases with a source."
    undated = bounded(cases.report).any() & ~bounded(cases.report) & ~cases.added
    if not cases.complete and undated.any():
        yield f"{undated.sum():,} cases with no report date are taken as reported by now."
