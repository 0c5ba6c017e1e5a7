"""The table `coverage`, and the refusal of follow-up in which nothing was recorded."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from math import ceil

import numpy as np
import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.extract.unrecorded import Unrecorded, advice
from lifecourse.expectations.suite import Measure
from lifecourse.models.coverage import Array, expected_records, find_silences
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.sql import query

# A larger extract is judged on a sample of people who have about this many diagnoses.
_MOST_DIAGNOSES = 8_000_000
# A smaller cohort may be a case series, whose selection alone leaves years and people without records.
_PEOPLE_TO_REFUSE, _DIAGNOSES_TO_REFUSE = 300, 5000
# A run of ids that should have this many records has none by chance once in 500 million times.
_RECORDS_IN_A_RUN = 20

_Columns = dict[str, np.ndarray]


def check_coverage(build: Build, nation: str) -> None:
    """`nation` is an expression over the columns of `people`."""
    n_diagnoses = build.rows("diagnoses")
    is_large = build.rows("people") >= _PEOPLE_TO_REFUSE or n_diagnoses >= _DIAGNOSES_TO_REFUSE
    build.accounts["coverage"].origins = [str(build.cohort.path)]
    build.set(one_in=ceil(n_diagnoses / _MOST_DIAGNOSES))
    build.db.execute(f"CREATE TABLE sample AS {query('extract/coverage/sample').format(nation=nation)}")
    build.db.execute(f"CREATE TABLE records AS {query('extract/coverage/records')}")
    _judge(build, _silent_run(build), is_large)
    if not build.cohort.has_calendar:
        build.write_rows("coverage")
        build.note("coverage", "Coverage by month is not checked, as the dates are not calendar dates.")
        return

    series = list(_series(build))
    if series:
        build.write("coverage", pa.concat_tables(rows for rows, _ in series))
    else:
        build.write_rows("coverage")
    found = [stretch for _, stretches in series for stretch in stretches]
    remedy = advice(build.cohort, build.step.cohort or "", found, build.value("SELECT max(exit_date) FROM people"))
    has_guessed_end = not build.cohort.follow_up_end and build.value("SELECT getvariable('follow_up_end') IS NOT NULL")
    ends_on_a_stray_date = has_guessed_end and any(stretch.kind == "end" for stretch in found)
    measure = Measure("stretches of follow-up in which a register recorded next to nothing", len(found), remedy=remedy)
    _judge(build, measure, is_large or ends_on_a_stray_date)


def _judge(build: Build, measure: Measure, may_refuse: bool) -> None:
    if may_refuse or measure.count <= measure.allowed:
        build.expect("coverage", measure)
    else:
        text = f"{measure.name.capitalize()}: {measure.count:,}. {measure.remedy}"
        build.caution("coverage", Caution.SMALL_COHORT_WITH_SILENCE, text.strip())


def _silent_run(build: Build) -> Measure:
    run, expected = build.db.execute(query("extract/coverage/silent_run")).fetchall()[0]
    n_people, share = build.rows("sample"), build.study.quality.max_unusable_share
    return Measure(
        "people in one run of ids who have no record, unlike their peers",
        run if expected >= _RECORDS_IN_A_RUN else 0,
        int(n_people * (0.01 if share is None else share)),
        n_people,
        "A file of diagnoses seems cut short, or a part of it is missing: copy or export it again. "
        "If these people truly have none, raise max_unusable_share under [quality].",
    )


def _series(build: Build) -> Iterator[tuple[pa.Table, list[Unrecorded]]]:
    """For each register, source and nation: its rows of `coverage`, and what the register as a whole did not record."""
    counts = _by_series(build, query("extract/coverage/counts"), ("register", "source", "nation"), ("n", "squares"))
    if not counts:
        return
    changes = _by_series(build, query("extract/coverage/changes"), ("register", "nation"), ("change", "days"))
    born, changed = (np.concatenate([rows[name] for rows in changes.values()]) for name in ("birth_year", "month"))
    births = range(born.min(), born.max() + 1)
    months = range(changed.min() // 12 * 12, changed.max() // 12 * 12 + 12)
    starts = (np.arange(months.start, months.stop + 1) - 1970 * 12).astype("datetime64[M]")
    month_days = np.diff(starts.astype("datetime64[D]")).astype(np.float64)

    def grid(rows: _Columns, column: str) -> Array:
        cells = np.zeros((len(births), len(months)))
        cells[rows["birth_year"] - births.start, rows["month"] - months.start] = rows[column]
        return cells

    for (register, source, nation), rows in counts.items():
        change, records = grid(changes[register, nation], "change"), grid(rows, "n")
        days = (change.cumsum(axis=1) - change) * month_days + grid(changes[register, nation], "days")
        expected, monthly = expected_records(records, days), records.sum(axis=0)
        labels, due = {"register": register, "source": source, "nation": nation}, expected.round(4)
        table = pa.table(
            {
                **{name: pa.repeat(pa.scalar(value, pa.string()), len(months)) for name, value in labels.items()},
                "month": starts[:-1].astype(str).tolist(),
                "n_records": monthly.astype(np.int64),
                "person_years": days.sum(axis=0) / DAYS_PER_YEAR,
                "expected_records": due,
                "relative_rate": pa.array(monthly / np.where(due > 0, due, 1), mask=due <= 0),
            }
        )
        cluster_size = rows["squares"].sum() / monthly.sum()
        share = build.study.quality.min_recording_share
        silences = find_silences(monthly, expected, cluster_size, share) if source == "all" else []
        yield (
            table.filter(days.sum(axis=0) > 0),
            [
                Unrecorded(
                    register, nation, kind, _first_day(months[first]), _first_day(months[0] + stop) - timedelta(1)
                )
                for kind, first, stop in silences
            ],
        )


def _by_series(build: Build, rows: str, keys: Sequence[str], amounts: Sequence[str]) -> dict[tuple, _Columns]:
    """A query's rows by year of birth and month, for each value of the keys."""
    columns, named = ("birth_year", "month", *amounts), ", ".join(keys)
    lists = ", ".join(f"list({name}) AS {name}" for name in columns)
    order = ", ".join(f"{key} NULLS FIRST" for key in keys)
    table = build.db.sql(
        f"SELECT {named}, {lists} FROM (\n{rows}\n) GROUP BY {named} ORDER BY {order}"
    ).to_arrow_table()
    return {
        tuple(table[key][i].as_py() for key in keys): {name: table[name][i].values.to_numpy() for name in columns}
        for i in range(len(table))
    }


def _first_day(month_number: int) -> date:
    return date(month_number // 12, month_number % 12 + 1, 1)
