"""The dates and codes of the main tables and the death tables, as one long table with its dates read."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.extract.load import count_unread, load
from lifecourse.assets.extract.ukb import codings
from lifecourse.assets.extract.ukb.kinds import MAIN
from lifecourse.assets.extract.ukb.record_tables import CAUSES, DEATHS
from lifecourse.assets.files.dates import MOST_SPELLINGS
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.reader import Unread
from lifecourse.sql import query


def gather_entries(build: Build, delivery: Delivery, causes: Sequence[Found]) -> None:
    """Make the table `entries`. Its `file` counts the main tables first, and then the tables of deaths."""
    main, deaths = delivery.of(MAIN), delivery.of(DEATHS)
    load(build, "death_rows", deaths, DEATHS.fields, "raw_deaths")
    load(build, "cause_rows", causes, CAUSES.fields, "raw_diagnoses")
    labels = [label.lower() for label in codings.REPORT_SOURCE.values()]
    build.set(report_labels=labels, report_codes=list(codings.REPORT_SOURCE))
    build.set(plain_report_labels=["".join(filter(str.isalnum, label)) for label in labels])
    build.set(n_main_tables=len(main))
    build.db.execute(f"CREATE TABLE entries AS {query('extract/ukb/entries')}")
    unread = build.db.execute("SELECT DISTINCT file FROM entries WHERE is_date AND text IS NOT NULL").fetchall()
    for (number,) in sorted(unread):
        _read_other_spellings(build, number, [*main, *deaths][number])
    build.db.execute(f"INSERT INTO people_in_doubt {query('extract/ukb/undated_people')}")


def _read_other_spellings(build: Build, number: int, found: Found) -> None:
    dates, own = build.reader.dates, f"file = {number} AND is_date"
    spellings = f"SELECT day_text(text), count(*) FROM entries WHERE {own} AND text IS NOT NULL GROUP BY 1"
    texts = Counter(dict(build.db.execute(f"{spellings} LIMIT {MOST_SPELLINGS}").fetchall()))
    periods = dates.read(found, {0: texts})[0]
    days = {text: period.day("middle") if period else None for text, period in periods.items()}
    build.db.register("days", pa.table({"spelling": list(days), "day": pa.array(days.values(), pa.date32())}))
    timed = f"(FROM entries LEFT JOIN days ON spelling = day_text(text) WHERE {own})"
    moment = "coalesce(date, day + time_of(text))"
    day = build.reader.local_day(found, "its dates", timed, moment, "is_in_utc(text)")
    build.db.execute(
        f"UPDATE entries SET date = {day}, text = NULL FROM days WHERE {own} AND spelling = day_text(text) "
        "AND day IS NOT NULL"
    )
    remedy = dates.remedy_for([text for text in texts if not days[text]])
    build.set(file=number)
    for what, table, unread, n_dates, is_of_person in build.db.execute(query("extract/ukb/unread_dates")).fetchall():
        count_unread(build, table, Unread(found, what, unread, n_dates, remedy, True, is_of_person))
