"""The wash-out after a person's records start or resume, found from what is known at the cut-off."""

import numpy as np

from lifecourse.assets.engine.build import Build
from lifecourse.models.washout import EDGES_DAYS, Arrivals, pile_up_days
from lifecourse.sql import query

# The wait for a first diagnosis ends after this long.
_CONTACT_DAYS = 365
_OLDEST_YEARS = 120


def write_follow_up(build: Build, washout_days: int | None) -> None:
    """Needs the views `observed` and `sequences`. With no `washout_days`, the data decide."""
    # With index dates the records of the validation people hold the outcomes on which they are tested.
    build.view("informants", "FROM observed" + " WHERE split = 'train'" * bool(build.cohort.index))
    at_entry = washout_days != 0 and build.value(query("split/records_start_at_entry"))
    build.set(records_start_at_entry=at_entry, edges=list(EDGES_DAYS), contact_days=_CONTACT_DAYS)
    build.db.execute(f"CREATE TABLE arrivals AS {query('split/arrivals')}")
    if washout_days is None and build.rows("arrivals"):
        _estimate(build, "entry" if at_entry else "the start of records")
    else:
        build.view("contacts", "SELECT *, 0 AS contact_day FROM arrivals")
        build.set(start_days=washout_days or 0, return_days=washout_days or 0)
    build.write("follow_up", query("split/follow_up"))


def _estimate(build: Build, start: str) -> None:
    build.db.execute(f"CREATE TABLE early_cases AS {query('split/early_cases')}")
    build.db.execute(
        "CREATE TABLE first_contacts AS FROM arrivals LEFT JOIN "
        "(SELECT person_id, age_days, min(day) AS first_day FROM early_cases GROUP BY ALL) USING (person_id, age_days)"
    )
    has_contact = build.value(query("split/starts_with_contact"))
    build.view(
        "contacts",
        f"SELECT *, least(first_day, {_CONTACT_DAYS * has_contact}) AS contact_day, "
        f"least(floor(age_days / 365.25), {_OLDEST_YEARS})::INTEGER AS age_years FROM first_contacts",
    )
    cells = build.db.sql(query("split/pile_up")).fetchnumpy()
    counts = np.zeros((2, _OLDEST_YEARS + 1, len(EDGES_DAYS) - 1, len(Arrivals._fields)))
    places = (cells[name].astype(np.int64) for name in ("is_return", "age_years", "piece"))
    np.add.at(counts, tuple(places), np.stack([cells[name] for name in Arrivals._fields], axis=1))
    start_days, return_days = (pile_up_days(Arrivals(*np.moveaxis(kind, 2, 0))) for kind in counts)
    build.set(start_days=start_days, return_days=return_days)

    contact = " after each person's first diagnosis, or after a year with none" if has_contact else ""
    for arrival, days in ((start, start_days), ("a return from an absence", return_days)):
        if days or (has_contact and arrival == start):
            build.note(
                "follow_up",
                f"Old diseases pile up after {arrival}. So a wash-out lasts until {days} days{contact or ' after it'}. "
                "Its diagnoses count as history, and not as new. The setting washout_days overrides it.",
            )
