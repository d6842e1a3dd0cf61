"""Which column plays which role, and the windows that its dates stand for."""

from collections.abc import Mapping

import numpy as np

from epinfer.errors import InputError, suggest
from epinfer.linelist.bounds import INSTANT
from epinfer.tables import Table

MOST_OFFSPRING = 30_000
NAMES = {
    "id": "id case_id patient_id caseid case patient case_number person_id identifier",
    "onset": "onset onset_date date_onset dt_onset date_of_onset symptom_onset symptom_onset_date "
    "date_onset_symptoms date_symptom_onset date_of_symptom_onset",
    "onset_lower": "onset_lower onset_start onset_earliest onset_left",
    "onset_upper": "onset_upper onset_end onset_latest onset_right",
    "exposure": "exposure exposure_date date_exposure date_of_exposure date_infection "
    "infection_date date_of_infection",
    "exposure_lower": "exposure_lower exposure_start dt_start_exp exposure_earliest exposure_left "
    "first_exposure date_first_contact date_exposure_start",
    "exposure_upper": "exposure_upper exposure_end dt_end_exp exposure_latest exposure_right "
    "last_exposure date_last_contact date_exposure_end",
    "source": "source_case infector infector_id source_id infected_by source",
    "report": "report report_date date_report dt_report date_of_report date_reported "
    "date_reporting notification_date",
    "offspring": "offspring Z secondary_cases",
}
CONTACT_ROLES = ("from", "to")
NOT_DATES = ("id", "source", "offspring")


def find_roles(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    """The column for each role that has one. The name 'none' leaves a role without."""
    for role in given:
        if role not in (*NAMES, *CONTACT_ROLES):
            raise InputError(f"There is no column role '{role}'. {suggest(role, NAMES)}")
    roles = {
        role: table.column(name)
        for role, name in given.items()
        if role in NAMES and name.lower() != "none"
    }
    for role, names in NAMES.items():
        event = role.partition("_")[0]
        rivals = (event,) if role != event else (f"{event}_lower", f"{event}_upper")
        if role not in given and not any(rival in given and rival in roles for rival in rivals):
            found = table.find(*names.split())
            roles |= {role: found} if found and found not in roles.values() else {}
    for role in roles.keys() & {"exposure", "report"} - given.keys():
        # A column with so bare a name often says what kind, not when.
        if roles[role] == table.find(role) and not table.holds_dates(roles[role]):
            del roles[role]
    if not roles.keys() & {"onset", "onset_lower", "onset_upper"}:
        raise InputError(
            f"{table.name} has no column of onset dates among {', '.join(table.columns[:20])}. "
            "Name it with --column onset=NAME."
        )
    return roles


def windows(table: Table, roles: Mapping[str, str], event: str) -> np.ndarray:
    """[start, end) for an event, from its bounds where given and otherwise from its date."""
    window = np.full((len(table), 2), np.nan)
    for side, role in enumerate((f"{event}_lower", f"{event}_upper")):
        if role in roles:
            window[:, side] = _cells(table, roles, role)[:, side]
    if event in roles:
        window = np.where(np.isnan(window), _cells(table, roles, event), window)
    for row in np.flatnonzero(_reversed(table, roles, event, window))[:1]:
        raise InputError(f"{table.place(row)}: the {event} window ends before it starts.")
    window[:, 1] += np.where(window[:, 0] == window[:, 1], INSTANT, 0)
    return np.where(np.isnan(window), [-np.inf, np.inf], window)


def _reversed(table: Table, roles: Mapping[str, str], event: str, window: np.ndarray) -> np.ndarray:
    """A window that ends as it starts is an exact time, unless its end is a whole earlier day."""
    role = f"{event}_upper"
    whole_day = np.diff(_cells(table, roles, role))[:, 0] > 0 if role in roles else False
    return (window[:, 1] < window[:, 0]) | ((window[:, 1] == window[:, 0]) & whole_day)


def _cells(table: Table, roles: Mapping[str, str], role: str) -> np.ndarray:
    """The stretch of time that each cell names: an instant, a day, a week or a month."""
    beside = [column for other, column in roles.items() if other not in NOT_DATES]
    dates = table.dates(roles[role], beside=beside)
    first = dates.values
    if dates.period == "week":
        first = first - np.timedelta64(6, "D")
    elif dates.period == "month":
        first = first.astype("datetime64[M]")
    start, end = (
        (x - np.datetime64(0, "s")) / np.timedelta64(1, "D") for x in (first, dates.values)
    )
    return np.column_stack([start, end + ~dates.timed])


def case_ids(table: Table, roles: Mapping[str, str]) -> list[str]:
    if "id" not in roles:
        return [str(row + 1) for row in range(len(table))]
    rows: dict[str, int] = {}
    for row, name in enumerate(table.text(roles["id"])):
        if name is None:
            raise InputError(f"{table.place(row, roles['id'])}: the case has no id.")
        if name in rows:
            raise InputError(
                f"{table.place(row)}: the id '{name}' is also at {table.place(rows[name])}. "
                "Give each case one row; several candidate sources go in one cell, as 2/3."
            )
        rows[name] = row
    return list(rows)


def offspring_counts(table: Table, roles: Mapping[str, str]) -> np.ndarray:
    if "offspring" not in roles:
        return np.full(len(table), np.nan)
    counts = table.numbers(roles["offspring"], counts=True)
    valid = np.isnan(counts) | ((counts >= 0) & (counts <= MOST_OFFSPRING) & (counts % 1 == 0))
    for row in np.flatnonzero(~valid)[:1]:
        raise InputError(
            f"{table.place(row, roles['offspring'])}: {counts[row]:g} is not a count of offspring, "
            f"which is a whole number from 0 to {MOST_OFFSPRING:,}."
        )
    return counts
