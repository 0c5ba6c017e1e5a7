"""The dates and codes of the main tables and the death tables, as one long table with its dates read."""

from collections.abc import Sequence
from datetime import date

import pyarrow as pa

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.days import MOST_SPELLINGS, read_days, remedy_for
from lifecourse.assets.extract.files.delivery import Delivery
from lifecourse.assets.extract.files.headers import Found
from lifecourse.assets.extract.files.loading import count_unread, load
from lifecourse.assets.extract.ukb.codings import placeholder_date
from lifecourse.assets.extract.ukb.kinds import CAUSES, DEATHS, MAIN
from lifecourse.sql import query


def gather_entries(build: Build, delivery: Delivery, causes: Sequence[Found]) -> None:
    """Make the table `entries`. Its `file` counts the main tables first, and then the tables of deaths."""
    main, deaths = delivery.of(MAIN), delivery.of(DEATHS)
    load(build, "death_rows", deaths, DEATHS.fields, "raw_deaths")
    load(build, "cause_rows", causes, CAUSES.fields, "raw_diagnoses")
    build.set(n_main_tables=len(main))
    build.db.execute(f"CREATE TABLE entries AS {query('extract/ukb/entries')}")
    unread = build.db.execute("SELECT DISTINCT file FROM entries WHERE is_date AND text IS NOT NULL").fetchall()
    for (number,) in sorted(unread):
        _read_other_spellings(build, number, [*main, *deaths][number])


def _read_other_spellings(build: Build, number: int, found: Found) -> None:
    odd = f"file = {number} AND is_date AND text IS NOT NULL"
    spellings = f"SELECT DISTINCT day_text(text) FROM entries WHERE {odd} LIMIT {MOST_SPELLINGS}"
    texts = [text for (text,) in build.db.execute(spellings).fetchall()]
    days = _read_days(build, texts, found) | {text: day for text in texts if (day := placeholder_date(text))}
    build.db.register("days", pa.table({"spelling": list(days), "day": pa.array(days.values(), pa.date32())}))
    build.db.execute(
        f"UPDATE entries SET date = day, text = NULL FROM days WHERE {odd} AND spelling = day_text(text) "
        "AND day IS NOT NULL"
    )
    remedy = remedy_for([text for text in texts if not days[text]], build.cohort)
    build.set(file=number)
    for what, table, unread, dates in build.db.execute(query("extract/ukb/unread_dates")).fetchall():
        count_unread(build, table, found, what, unread, dates, remedy)


def _read_days(build: Build, texts: list[str], found: Found) -> dict[str, date | None]:
    try:
        return read_days(texts, build.cohort, str(found.file))
    except InputError:
        if found.kind is MAIN or build.cohort.date_order:
            raise
    # UK Biobank's record tables put the day first.
    return read_days(texts, build.cohort.model_copy(update={"date_order": "day-first"}), str(found.file))
