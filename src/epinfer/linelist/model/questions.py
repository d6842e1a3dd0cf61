"""What a user must settle before a model can be fitted to a list."""

from collections.abc import Iterator, Sequence

import numpy as np

from epinfer.errors import InputError, listed, worded
from epinfer.linelist.data.assignments import groups
from epinfer.linelist.data.cases import Cases
from epinfer.linelist.model.model import LineListModel, needs_reports
from epinfer.linelist.model.parts import AT_ONSET


class ListError(InputError):
    """Everything that is wrong with a list, at once."""

    problems: tuple[str, ...] = ()
    cases: Cases | None = None
    """What could be read in spite of them."""


def refuse(problems: Sequence[str], cases: Cases | None = None) -> None:
    """Raise one error for all the problems, if there are any."""
    if problems := tuple(dict.fromkeys(problems)):
        several = [f"There are {len(problems):,} problems."] * (len(problems) > 1)
        error = ListError("\n- ".join([*several, *problems]))
        error.problems, error.cases = tuple(map(worded, problems)), cases
        raise error


def column_option(role: str, column: str) -> str:
    """Return the option that gives a column a role, as it is typed."""
    plain = column.replace(".", "_").replace("-", "_").isidentifier()
    return f"--column {role}={column}" if plain else f'--column "{role}={column}"'


def questions(model: LineListModel, cases: Cases) -> Iterator[str]:
    """Yield what the list leaves open and this model's answer depends on, each with its options."""
    if model.report_delay != AT_ONSET:
        yield from () if cases.complete else about_reports(cases)
    elif needs_reports(cases) and (late := reported_late(cases)).any():
        yield (
            f"{cases.name}: --report-delay none says that cases are known at onset, but "
            f"{late.sum():,} are reported on a later day. Leave the option out, or ignore those "
            "dates with --column report=none."
        )
    try:
        groups(cases)
    except InputError as error:
        yield error.text
    if model.delays_only:
        return
    if undecided := cases.undecided:
        yield (
            f"{cases.name}: {len(undecided):,} of {len(cases):,} cases have no source "
            f"({listed(undecided)}), and R depends on why. Use --unlinked imported if they were "
            "infected elsewhere, or --unlinked untraced if they were infected here by someone "
            "unknown. To mark them singly, write 'imported' or 'unknown' as the source. "
            "--delays-only leaves R out."
        )
    if cases.untraced.any() and model.priors["q"] == 1.0:
        yield f"q is fixed at 1, but {cases.name} has untraced cases."


def about_reports(cases: Cases) -> Iterator[str]:
    """Ask about any column that may hold report dates, which decide who was known as of a date."""
    if cases.report_like:
        first, names = cases.report_like[0], listed(f"'{name}'" for name in cases.report_like)
        yield (
            f"{cases.name}: the dates in {names} may say when each case became known, which "
            f"decides who was in the list on {cases.as_of or 'an --as-of date'}. If so, use "
            f"{column_option('report', first)}. If not, use --column report=none."
        )


def reported_late(cases: Cases) -> np.ndarray:
    """Test whether each case is reported after the day of its onset."""
    return cases.report[:, 0] >= np.ceil(cases.onset[:, 1])


def nothing_to_fit(model: LineListModel, cases: Cases) -> Iterator[str]:
    """Yield a problem if the list informs no parameter."""
    if model.delays_only and not (cases.candidates.any() or cases.exposed.any()):
        yield (
            f"{cases.name} has no links and no exposure windows, so this model can give neither R "
            "nor the delays. Name their columns with --column ROLE=NAME, or give --contacts. For R "
            "from onsets alone, use epinfer rt."
        )
