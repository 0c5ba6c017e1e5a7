"""The table `coverage`, and the refusal of follow-up in which nothing was recorded."""

from collections.abc import Iterator
from datetime import date, timedelta
from math import ceil

import numpy as np
import polars as pl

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
        build.write("coverage", pl.concat(rows for rows, _ in series))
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


def _series(build: Build) -> Iterator[tuple[pl.DataFrame, list[Unrecorded]]]:
    """For each register, source and nation: its rows of `coverage`, and what the register as a whole did not record."""
    counts, changes = (build.db.sql(query(f"extract/coverage/{name}")).pl() for name in ("counts", "changes"))
    if counts.is_empty():
        return
    births = range(changes["birth_year"].to_numpy().min(), changes["birth_year"].to_numpy().max() + 1)
    months = range(changes["month"].to_numpy().min() // 12 * 12, changes["month"].to_numpy().max() // 12 * 12 + 12)
    starts = np.arange(months.start, months.stop + 1) - 1970 * 12
    month_days = np.diff(starts.astype("datetime64[M]").astype("datetime64[D]")).astype(np.float64)
    names = pl.Series(starts[:-1].astype("datetime64[M]").astype(str))

    def grid(rows: pl.DataFrame, column: str) -> Array:
        cells = np.zeros((len(births), len(months)))
        cells[rows["birth_year"].to_numpy() - births.start, rows["month"].to_numpy() - months.start] = rows[column]
        return cells

    followed = changes.partition_by("register", "nation", as_dict=True)
    keys = ("register", "source", "nation")
    for (register, source, nation), rows in counts.sort(keys).partition_by(keys, as_dict=True).items():
        change, records = grid(followed[register, nation], "change"), grid(rows, "n")
        days = (change.cumsum(axis=1) - change) * month_days + grid(followed[register, nation], "days")
        expected, monthly = expected_records(records, days), records.sum(axis=0)
        table = pl.DataFrame({"month": names, "person_years": days.sum(axis=0) / DAYS_PER_YEAR}).with_columns(
            *(pl.lit(value, pl.String).alias(key) for key, value in zip(keys, (register, source, nation), strict=True)),
            n_records=monthly.astype(np.int64),
            expected_records=expected.round(4),
        )
        rate = pl.when(pl.col("expected_records") > 0).then(pl.col("n_records") / pl.col("expected_records"))
        cluster_size = rows["squares"].to_numpy().sum() / monthly.sum()
        share = build.study.quality.min_recording_share
        silences = find_silences(monthly, expected, cluster_size, share) if source == "all" else []
        yield (
            table.filter(pl.col("person_years") > 0).with_columns(relative_rate=rate),
            [
                Unrecorded(
                    register, nation, kind, _first_day(months[first]), _first_day(months[0] + stop) - timedelta(1)
                )
                for kind, first, stop in silences
            ],
        )


def _first_day(month_number: int) -> date:
    return date(month_number // 12, month_number % 12 + 1, 1)
