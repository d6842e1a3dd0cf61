"""Which column plays which role, by its heading."""

import re
from collections.abc import Iterator, Mapping

from epinfer.errors import InputError, listed, suggest
from epinfer.linelist.model.questions import column_option
from epinfer.linelist.reading.times import ONSETS, holds_days, holds_times
from epinfer.tables import Table
from epinfer.tables.cells import words_of

TIMES = {
    "onset": "onset onset_date date_onset dt_onset date_of_onset symptom_onset symptom_onset_date "
    "date_onset_symptoms date_symptom_onset date_of_symptom_onset illness_onset symptom_start",
    "onset_lower": "onset_lower onset_start onset_earliest onset_left",
    "onset_upper": "onset_upper onset_end onset_latest onset_right",
    "exposure": "exposure exposure_date date_exposure date_of_exposure date_infection "
    "infection_date date_of_infection",
    "exposure_lower": "exposure_lower exposure_start dt_start_exp exposure_earliest exposure_left "
    "first_exposure date_first_contact date_exposure_start exposure_from",
    "exposure_upper": "exposure_upper exposure_end dt_end_exp exposure_latest exposure_right "
    "last_exposure date_last_contact date_exposure_end exposure_to",
    "report": "report report_date date_report dt_report date_of_report date_reported "
    "date_reporting notification_date",
}
OTHERS = {
    "id": "id case_id patient_id caseid case patient case_number person_id identifier",
    "source": "source_case infector infector_id source_id infected_by source",
    "related": "related related_cases related_to related_ids linked_cases linked_to",
    "offspring": "offspring secondary_cases",
}
OF_SOURCE = tuple(f"source_{role}" for role in TIMES)
"""The dates of a row's source, as a table of pairs gives them."""
ROLES = (*OTHERS, *TIMES, *OF_SOURCE, "outcome")
CONTACT_ROLES = ("from", "to")

_ORDER = ("id", *ONSETS, "exposure", "exposure_lower", "exposure_upper", "source", "report")
_INFECTOR = frozenset({"infector", "source", "primary", "index"})
_INFECTEE = frozenset({"infectee", "secondary"})
_FILLERS = frozenset({"date", "dt", "day", "time", "of", "case"})
_ID_WORDS = frozenset({"id", "case", "patient", "number", "no", "name"})
_OUTCOMES = frozenset({"outcome", "death", "died", "recovery", "recovered", "burial"})

Roles = dict[str, str]


def words(heading: str) -> frozenset[str]:
    """Return a heading's words and numbers, however they were joined or ordered."""
    return frozenset(words_of(heading).split() + re.findall(r"\d+", heading))


def event_words(heading: str) -> frozenset[str]:
    """Return the words that say what a column is the date of."""
    return frozenset(word.replace("symptoms", "symptom") for word in words(heading)) - _FILLERS


# A first or last contact may be with a clinic, so only the exact names stand for exposure.
_ROLE_OF = {
    event_words(name): role
    for role, names in TIMES.items()
    for name in names.split()
    if "contact" not in name
}


def find_roles(table: Table, given: Mapping[str, str]) -> Roles:
    """Return the column for each role that has one. The name 'none' leaves a role without."""
    for role in given:
        if role not in (*ROLES, *CONTACT_ROLES):
            raise InputError(f"There is no column role '{role}'. {suggest(role, ROLES)}")
    chosen = {r: table.column(n) for r, n in given.items() if r in ROLES and n.lower() != "none"}
    roles = dict(chosen)
    for role, columns in _candidates(table, given, roles):
        free = [column for column in columns if column not in roles.values()]
        if not free or role in given or role in roles or _rivals(role) & chosen.keys():
            continue
        if len(free) > 1:
            raise InputError(
                f"{table.name}: the {role} could be any of {listed(map(repr, free))}. Say which, "
                f"as in {column_option(role, free[0])}."
            )
        roles[role] = free[0]
    if not roles.keys() & ONSETS:
        raise InputError(
            f"{table.name} has no column of onset dates among {', '.join(table.columns[:20])}. "
            f"Name it with --column onset=NAME.{table.header_advice}"
        )
    if "report" not in roles and not any(any(table.text(roles[r])) for r in roles.keys() & ONSETS):
        raise InputError(f"{table.name}: no case has an onset date.")
    return {
        role: roles[role] for role in dict.fromkeys([*chosen, *_ORDER, *roles]) if role in roles
    }


def source_onsets(roles: Roles) -> list[str]:
    """Return the columns that give the onset of each row's source."""
    return [roles[f"source_{role}"] for role in ONSETS if f"source_{role}" in roles]


def time_columns(roles: Roles) -> list[str]:
    """Return the columns whose roles are dates."""
    return [column for role, column in roles.items() if role in (*TIMES, *OF_SOURCE)]


def _rivals(role: str) -> set[str]:
    """Return the roles that displace this one if named: a date's bounds, or a bound's date."""
    event = role.removesuffix("_lower").removesuffix("_upper")
    return {event} if role != event else {f"{event}_lower", f"{event}_upper"}


def _candidates(
    table: Table, given: Mapping[str, str], roles: Roles
) -> Iterator[tuple[str, list[str]]]:
    """Yield each role's columns, surest first. `roles` is what has been settled so far."""
    unique = table.others()

    def by_words(role: str, side: frozenset[str] = frozenset()) -> list[str]:
        named = {c: event_words(c) for c in unique if not side or event_words(c) & side}
        alike = [column for column, key in named.items() if _ROLE_OF.get(key - side) == role]
        return [column for column in alike if _timed(table, column, role, roles)]

    def by_name(role: str, names: str) -> list[str]:
        found = None if role in given else table.find(*names.split())
        # A column with so bare a name often says what kind, not when.
        bare = role in ("exposure", "report") and found and words(found) == {role}
        return [found] if found and (not bare or _timed(table, found, role, roles)) else []

    yield from ((f"source_{role}", by_words(role, _INFECTOR)) for role in ONSETS)
    pairs = source_onsets(roles)
    for role, names in TIMES.items():
        yield role, by_words(role, _INFECTEE) if pairs else []
        yield role, by_name(role, names)
        yield role, by_words(role)
        yield f"source_{role}", by_words(role, _INFECTOR) if pairs else []
    yield "id", _naming(unique, _INFECTEE | {"to"}) if pairs else []
    yield from ((role, by_name(role, names)) for role, names in OTHERS.items())
    yield "source", _naming(unique, _INFECTOR | {"from"}) if pairs else []
    ends = [c for c in unique if len(event_words(c)) == 1 and event_words(c) <= _OUTCOMES]
    yield "outcome", [column for column in ends if holds_times(table, column)][:1]


def _naming(columns: list[str], side: frozenset[str]) -> list[str]:
    """List the columns of ids for one side of a pair. pandas calls its row numbers index."""
    named = [c for c in columns if words(c) & side and words(c) - side <= _ID_WORDS]
    return [column for column in named if words(column) != {"index"}]


def _timed(table: Table, column: str, role: str, roles: Roles) -> bool:
    """Test whether a column holds dates, or day numbers in a list whose onsets may be those."""
    if holds_times(table, column):
        return True
    onsets = [roles[onset] for onset in ONSETS if onset in roles]
    numbered = holds_days(table, onsets[0]) if onsets else role in ONSETS
    return numbered and holds_days(table, column)
