"""Reading files within a step. The values that could not be read are counted for the gate."""

from collections.abc import Sequence
from dataclasses import replace

from lifecourse.assets.engine.build import Build
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import Field
from lifecourse.assets.files.reader import Unread
from lifecourse.assets.settings.sections import QualitySettings
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

_ACCEPT = "To go on without them, raise max_unusable_share under [quality]."
# Up to this many diagnoses long after a death are never refused.
_FEW_ROWS = 10


def load(build: Build, view: str, files: Sequence[Found], fields: Sequence[Field], table: str) -> int:
    """`Reader.load`, with what it could not read recorded for the gate and notes of `table`. Returns the row count."""
    build.accounts[table].origins += [str(found.file) for found in files]
    if table == "raw_diagnoses" and build.step.settings.get("may_be_empty"):
        files = [replace(found, kind=replace(found.kind, may_be_empty=True)) for found in files]
    loaded = build.reader.load(view, files, fields)
    for unread in loaded.unread:
        count_unread(build, table, unread)
    for text in loaded.notes:
        build.note(table, text)
    if name := build.reader.dates.origin_shown_by:
        origin = build.reader.dates.origin
        build.note("people", f'Dates that are numbers are read as day_numbers = "{origin}", which fits {name}.')
    return loaded.rows


def unread_measure(quality: QualitySettings, unread: Unread) -> Measure:
    limit = quality.allowed_hidden_events if unread.hides_events else quality.allowed_unusable
    name = f"unreadable values of {unread.column} in {unread.found.file.name}"
    return Measure(name, unread.count, limit(unread.out_of), unread.out_of, f"{unread.remedy} {_ACCEPT}")


def count_unread(build: Build, table: str, unread: Unread) -> None:
    build.expect(table, unread_measure(build.study.quality, unread))
    fate = "those people are left out" if unread.leaves_out_people else "count as missing"
    build.note(
        table, f"{unread.found.file.name}: {unread.count:,} values of {unread.column} cannot be read, and {fate}."
    )


def count_lost_results(build: Build, view: str, files: Sequence[Found]) -> None:
    """For a loaded view whose `value` is a result: limit those whose number cannot be told, such as a lone 1,200."""
    counts = f"SELECT file, count(*) FILTER (value_is_garbled) AS n, count(value) FROM {view} GROUP BY file"
    for number, n_lost, n_read in build.db.execute(f"{counts} HAVING n > 0 ORDER BY file").fetchall():
        found = files[number]
        column = next(found.header.names[place] for place, field in found.columns.items() if field.name == "value")
        remedy = "Write plain numbers, with no units or thousands marks."
        count_unread(build, "raw_records", Unread(found, column, n_lost, n_lost + n_read, remedy))


def check_people_in_doubt(build: Build) -> None:
    """Limit the people dropped for unreadable dates. Most have died, so dropping many lowers the risk of death."""
    build.reader.db.execute("DELETE FROM people_in_doubt WHERE person_id IS NULL")
    in_doubt, with_end = build.db.execute(query("extract/people_in_doubt")).fetchall()[0]
    if in_doubt:
        allowed = build.study.quality.allowed_hidden_events(with_end)
        name = "people who died or left on a day that is missing or unreadable"
        build.expect("people", Measure(name, in_doubt, allowed, with_end, f"Give at least the year. {_ACCEPT}"))


def check_deaths_fit_diagnoses(build: Build) -> None:
    """Dates of death that count from another origin, or belong to other people, show as care long after death."""
    flow = build.accounts["diagnoses"].flows[-1]
    allowed = max(_FEW_ROWS, build.study.quality.allowed_unusable(flow.n_in))
    if flow.dropped.get("after death or the end of follow-up", 0) > allowed:
        late = build.value(
            "SELECT count(*) FROM raw_diagnoses JOIN people USING (person_id) WHERE date > death_date + 365"
        )
        remedy = f"Check the dates of death, and the settings day_numbers and date_order. {_ACCEPT}"
        build.expect("diagnoses", Measure("diagnoses over a year after death", late, allowed, flow.n_in, remedy))
