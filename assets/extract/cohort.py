"""The rules that every source shares, from the raw tables to `people` and `diagnoses`."""

from datetime import date

from lifecourse.assets.build import Build
from lifecourse.assets.code_lists import ranges_table
from lifecourse.assets.errors import InputError
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

WRONG_SEX = "diagnoses of the wrong sex, among those that only one sex can have"
_ID_SPELLING = "an id that is a known one but for leading zeros or letter case"


def write_people_and_diagnoses(build: Build) -> None:
    build.db.execute(f"CREATE VIEW IF NOT EXISTS coded_diagnoses AS {query('extract/coded_diagnoses')}")
    build.set(follow_up_end=_follow_up_end(build), today=date.today())
    build.db.execute(f"CREATE TABLE candidates AS {query('extract/candidates')}")

    rules = build.cohort.eligibility
    build.set(day=rules.on, ages=rules.ages and list(rules.ages), sex=rules.sex, history_years=rules.min_history_years)
    build.set(needs_disease=bool(rules.having))
    build.db.register(
        "eligibility_ranges", ranges_table({"without": rules.without or (), "having": rules.having or ()})
    )
    # Without such a rule, the diagnoses need not be read for it.
    earlier = query("extract/earlier_diseases") + ("" if rules.without or rules.having else " LIMIT 0")
    build.view("earlier_diseases", earlier)
    in_use = {
        "eligibility: not followed on the day": rules.on,
        "eligibility: sex": rules.sex,
        "eligibility: age": rules.ages,
        "eligibility: history too short": rules.min_history_years,
        "eligibility: has an excluded disease": rules.without,
        "eligibility: lacks a required disease": rules.having,
    }
    n_in, reasons = build.rows("raw_people"), [reason for reason, rule in in_use.items() if rule is not None]
    build.sift("people", query("extract/people"), n_in=n_in, unit="people", rules=reasons)
    build.sift("diagnoses", query("extract/diagnoses"), n_in=build.rows("raw_diagnoses"))
    _check_id_spelling(build)
    _check_sexes(build)


def _follow_up_end(build: Build) -> date | None:
    """The setting; else None if everyone has an exit of their own; else the last date in the extract."""
    if build.cohort.follow_up_end or not build.cohort.has_calendar:
        return build.cohort.follow_up_end
    if not build.value("SELECT count(*) FROM raw_people WHERE coalesce(exit_date, death_date) IS NULL"):
        return None
    build.set(today=date.today())
    last, nearly_last, rows = build.db.execute(query("extract/last_dates")).fetchall()[0]
    # A few stray dates would add years in which everybody seems well.
    if rows >= 1000 and (last - nearly_last).days > 365:
        raise InputError(
            f"{build.cohort.path}: its records thin out after {nearly_last.year}, but a few go on to {last.year}, "
            "so the end of follow-up is not clear. Give the cohort the setting follow_up_end."
        )
    if last:
        build.note("people", f"Follow-up is taken to end on {last}, the last date in the extract. Set follow_up_end.")
    return last


def _check_id_spelling(build: Build) -> None:
    if not build.accounts["diagnoses"].flows[-1].dropped.get("unknown person"):
        return
    misspelt = build.value(
        "SELECT count(*) FROM raw_diagnoses ANTI JOIN raw_people USING (person_id) "
        "WHERE bare_id(person_id) IN (SELECT bare_id(person_id) FROM raw_people)"
    )
    remedy = "If a spreadsheet took the zeros, give the setting id_digits; otherwise write the ids alike in all files."
    build.accounts["diagnoses"].measures.insert(0, Measure(f"rows with {_ID_SPELLING}", misspelt, remedy=remedy))


def _check_sexes(build: Build) -> None:
    wrong, judged = build.db.execute(query("extract/wrong_sex")).fetchall()[0]
    share = build.study.quality.max_wrong_sex_share
    # By default only what looks like swapped sexes is refused.
    allowed = max(20, judged * 2 // 3) if share is None else int(judged * share)
    remedy = "Check the coding of sex, which may be the wrong way round, or raise max_wrong_sex_share under [quality]."
    build.expect("diagnoses", Measure(WRONG_SEX, wrong, allowed, judged, remedy))
    if wrong > max(5, judged // 100):
        build.note("diagnoses", f"{wrong:,} of {judged:,} diagnoses that only one sex can have are of the other sex.")
