"""Who is in an OMOP extract, and when each of them is observed."""

from datetime import date
from typing import cast

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.settings.sources import OmopCohort
from lifecourse.sql import query

_UNUSABLE = {
    "no person id": "Fill the id column, or ask the data holder for the file again.",
    "unknown person": "All tables must come from one delivery, with ids written alike.",
    "no start, or an end before it": "Check the dates of observation_period.",
}
# Of people whose own period ends before the data do. Under enrolment, few leave on the day of a visit.
_SHARE_ENDING_AT_A_RECORD = 1 / 3


def write_people(build: Build, n_people: int) -> None:
    """Also makes the table `unobserved`, of those who are dropped here, and whose records go with them."""
    for name, file, fault in (
        ("observation periods", "period_file", "records_start_date IS NULL OR exit_date < records_start_date"),
        ("deaths", "death_file", "false"),
    ):
        n_out, counts = count_fates(build.db, f"({query('extract/omop/faults').format(file=file, fault=fault)})")
        if n_in := n_out + sum(counts.values()):
            build.count("raw_people", name, "rows", n_in, n_out, counts, _UNUSABLE)
    build.db.execute("INSERT INTO people_in_doubt SELECT person_id FROM death_file WHERE death_date IS NULL")
    twice = (
        "SELECT count(*) FROM (SELECT person_id FROM death_file GROUP BY 1 HAVING min(death_date) < max(death_date))"
    )
    if n_twice := build.value(twice):
        build.note("people", f"{n_twice:,} people have several dates of death, of which the first counts.")

    build.set(today=date.today(), follow_up_end=build.cohort.follow_up_end)
    for table in ("periods", "seen"):
        build.db.execute(f"CREATE TABLE {table} AS {query(f'extract/omop/{table}')}")
    follows_contacts = _follows_contacts(build)
    if follows_contacts:
        build.db.execute(f"CREATE TABLE contacts AS {query('extract/omop/contacts')}")
        build.view("lapses", query("extract/lapses"))
    build.view("observed", query("extract/omop/observed_after_events") if follows_contacts else "FROM periods")
    has_own_sites = build.value("SELECT count(care_site_id) > 0 FROM person_file")
    build.view("first_sites", query("extract/omop/first_sites") + " LIMIT 0" * has_own_sites)
    build.db.execute(f"CREATE TABLE persons AS {query('extract/omop/raw_people')}")
    build.sift("raw_people", "FROM persons", n_in=n_people, unit="people")
    build.db.execute("CREATE TABLE unobserved AS SELECT person_id FROM persons WHERE drop_reason IS NOT NULL")
    build.db.execute("DROP TABLE persons; DROP TABLE seen; DROP TABLE periods; DROP TABLE IF EXISTS contacts")


def _follows_contacts(build: Build) -> bool:
    """A period that ends with the last record leaves out the well time after it, which would make rates too high."""
    chosen = cast(OmopCohort, build.cohort).follow_up
    n_at_a_record, n_ending = build.db.execute(query("extract/omop/ends_at_a_record")).fetchall()[0]
    if not build.rows("periods"):
        cause = "The extract has no observation periods"
    elif chosen is None and n_at_a_record > _SHARE_ENDING_AT_A_RECORD * n_ending:
        cause = f"The observation periods seem derived from the records: {n_at_a_record / n_ending:.0%} end with one"
    else:
        return chosen == "after-events"
    text = f"{cause}. So people are followed for a year after each record, and not in longer waits."
    other = ' With follow_up = "periods" they are taken as they stand.' * bool(build.rows("periods"))
    build.caution("people", Caution.FOLLOW_UP_ASSUMED, text + other)
    return True
