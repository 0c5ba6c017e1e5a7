"""The rules that every source shares, from the raw tables to `people` and `diagnoses`."""

from datetime import date

from lifecourse.assets.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.eligibility import prepare_eligibility
from lifecourse.assets.split.outcomes import one_sex_ranges
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

WRONG_SEX = "diagnoses of the wrong sex, among those that only one sex can have"
# A silence at the end of the records is told if it is this long, and this many records would be expected in it.
_MOST_SILENT_DAYS, _RECORDS_MISSED = 90, 20
# Childhood has few diagnoses too, so a silence at the start is told only if it is this much of all the time followed.
_MOST_SILENT_SHARE, _DIAGNOSES_TO_TELL = 1 / 3, 1000


def write_people_and_diagnoses(build: Build) -> None:
    build.db.execute(f"CREATE VIEW IF NOT EXISTS coded_diagnoses AS {query('extract/coded_diagnoses')}")
    build.set(today=date.today())
    build.set(follow_up_end=_follow_up_end(build))
    build.db.execute(f"CREATE TABLE candidates AS {query('extract/candidates')}")
    rules = prepare_eligibility(build)
    build.sift("people", query("extract/people"), n_in=build.rows("raw_people"), unit="people", rules=rules)
    build.sift("diagnoses", query("extract/diagnoses"), n_in=build.rows("raw_diagnoses"))
    _check_id_spelling(build)
    _check_sexes(build)
    _note_undated_lifestyle(build)
    _note_silent_start(build)


def _follow_up_end(build: Build) -> date | None:
    """The setting; else None if everyone has an exit of their own; else the last date in the extract."""
    if not build.cohort.has_calendar:
        return None
    last, nearly_last, rows, rows_in_last_year = build.db.execute(query("extract/last_dates")).fetchall()[0]
    end = build.cohort.follow_up_end
    last_exit = build.value("SELECT max(coalesce(least(exit_date, death_date), DATE '9999-12-31')) FROM raw_people")
    if last is None:
        return end
    # An exit in the future, such as 2099-12-31, stands for none, unless the whole extract is shifted there.
    if end is None and last_exit > (date.today() if last <= date.today() else date(9998, 12, 31)):
        # A few stray dates would add years in which everybody seems well.
        if rows >= 1000 and (last - nearly_last).days > 365:
            raise InputError(
                f"{build.cohort.path}: its records thin out after {nearly_last.year}, but a few go on to {last.year}, "
                "so the end of follow-up is not clear. Give the cohort the setting follow_up_end."
            )
        build.note("people", f"Follow-up is taken to end on {last}, the last date in the extract. Set follow_up_end.")
        return last
    followed_to = min(end or date.max, last_exit)
    silent_days = (followed_to - nearly_last).days
    if silent_days > _MOST_SILENT_DAYS and rows_in_last_year * silent_days / 365 >= _RECORDS_MISSED:
        build.note(
            "people",
            f"People are followed to {followed_to}, but the records all but stop in {nearly_last:%B %Y}. The time "
            "between counts as free of disease, which lowers rates and makes controls of people who were not seen. "
            "Set follow_up_end to the last day on which the registers are complete.",
        )
    return end


def _note_silent_start(build: Build) -> None:
    """In the sources whose records are taken to start at birth unless the extract says otherwise."""
    if build.cohort.source not in ("events", "meds") or build.rows("diagnoses") < _DIAGNOSES_TO_TELL:
        return
    nearly_first, share = build.db.execute(query("extract/silent_start")).fetchall()[0]
    if share and share > _MOST_SILENT_SHARE:
        build.note(
            "people",
            f"The diagnoses all but begin in {nearly_first.year}, yet {share:.0%} of the time followed comes earlier. "
            "That time counts as free of disease, which lowers rates. If the register did not see it, give the day on "
            "which each person's records start: in an events extract, the column records_start_date.",
        )


def _note_undated_lifestyle(build: Build) -> None:
    undated = "SELECT count(*) FROM people WHERE coalesce(bmi, smoking, alcohol) IS NOT NULL AND lifestyle_date IS NULL"
    if count := build.value(undated):
        build.note(
            "people",
            f"{count:,} people have bmi, smoking or alcohol but neither lifestyle_date nor entry_date, so no model "
            "sees those values. Add the date on which they were recorded.",
        )


def _check_id_spelling(build: Build) -> None:
    if not build.accounts["diagnoses"].flows[-1].dropped.get("unknown person"):
        return
    misspelt = build.value(
        "SELECT count(*) FROM raw_diagnoses ANTI JOIN raw_people USING (person_id) "
        "WHERE bare_id(person_id) IN (SELECT bare_id(person_id) FROM raw_people)"
    )
    name = "rows with an id that is a known one but for leading zeros or letter case"
    remedy = "If a spreadsheet took the zeros, give the setting id_digits; otherwise write the ids alike in all files."
    build.accounts["diagnoses"].measures.insert(0, Measure(name, misspelt, remedy=remedy))


def _check_sexes(build: Build) -> None:
    build.db.register("one_sex_ranges", one_sex_ranges())
    wrong, judged = build.db.execute(query("extract/wrong_sex")).fetchall()[0]
    share = build.study.quality.max_wrong_sex_share
    # By default only what looks like swapped sexes is refused.
    allowed = max(20, judged * 2 // 3) if share is None else int(judged * share)
    remedy = "Check the coding of sex, which may be the wrong way round, or raise max_wrong_sex_share under [quality]."
    build.expect("diagnoses", Measure(WRONG_SEX, wrong, allowed, judged, remedy))
    if wrong > max(5, judged // 100):
        build.note("diagnoses", f"{wrong:,} of {judged:,} diagnoses that only one sex can have are of the other sex.")
