"""The rules that every source shares, from the raw tables to `people` and `diagnoses`."""

import re
from datetime import date, timedelta

import pyarrow as pa

from lifecourse.assets.codes.listed import define_one_sex_codes
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.code_systems import apply_maps
from lifecourse.assets.extract.eligibility import prepare_eligibility
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

WRONG_SEX = "diagnoses of the wrong sex, among those that only one sex can have"
# Fewer deaths than this after an exit are never refused.
_FEW_DEATHS = 20


def write_people_and_diagnoses(build: Build) -> None:
    build.db.execute(f"CREATE VIEW IF NOT EXISTS coded_diagnoses AS {query('extract/coded_diagnoses')}")
    n_diagnoses = build.rows("raw_diagnoses") + apply_maps(build)
    build.set(today=date.today())
    _set_limits(build)
    build.db.execute(f"CREATE TABLE candidates AS {query('extract/candidates')}")
    rules = prepare_eligibility(build)
    build.sift("people", query("extract/people"), n_in=build.rows("raw_people"), unit="people", rules=rules)
    build.sift("diagnoses", query("extract/diagnoses"), n_in=n_diagnoses)
    _check_id_spelling(build)
    _check_sexes(build)
    _note_undated_lifestyle(build)


def _follow_up_end(build: Build) -> date | None:
    """The setting; else None if everyone has an exit of their own; else the last date in the extract."""
    if not build.cohort.has_calendar:
        return None
    if build.cohort.follow_up_end:
        return build.cohort.follow_up_end
    last: date | None = build.value(query("extract/last_date"))
    last_exit = build.value("SELECT max(coalesce(least(exit_date, death_date), DATE '9999-12-31')) FROM raw_people")
    # An exit in the future, such as 2099-12-31, stands for none, unless the whole extract is shifted there.
    if last is None or last_exit <= (date.today() if last <= date.today() else date(9998, 12, 31)):
        return None
    build.caution(
        "people",
        Caution.FOLLOW_UP_ASSUMED,
        f"Follow-up is taken to end on {last}, the last date in the extract. Set follow_up_end.",
    )
    return last


def _set_limits(build: Build) -> None:
    """What the study says of the time that the registers saw. A reader with nations has applied each one's own ends."""
    cohort = build.cohort
    gaps = [{"leave_date": first - timedelta(1), "return_date": last} for first, last in cohort.records_gaps]
    build.set(follow_up_end=_follow_up_end(build), register_start=cohort.records_start, records_gaps=gaps or None)
    build.set(**{f"{name}_end": ends and max(day for _, day in ends) for name, ends in cohort.register_ends})
    build.set(death_after_exit_days=cohort.death_after_exit_days, has_one_register="icd10" in cohort.code_maps)


def check_late_deaths(build: Build) -> None:
    """Refuse far more deaths after exit than the rates of those who stay predict: people then exit because they die."""
    late, deaths = build.db.execute(
        "SELECT count(*) FILTER (may_die_unseen AND death_date > exit_date), count(death_date) "
        "FROM candidates WHERE fault IS NULL"
    ).fetchall()[0]
    allowed = max(_FEW_DEATHS, int(deaths * build.study.quality.max_late_death_share))
    if late > allowed:
        allowed += int(2 * build.value(query("extract/late_deaths")))
    remedy = (
        "They would be lost, and the risk of death too low. If people were struck off because they were dying, raise "
        "the cohort's death_after_exit_days to count them. If not, raise max_late_death_share under [quality]."
    )
    name = f"deaths over {build.cohort.death_after_exit_days} days after the person's exit"
    build.expect("people", Measure(name, late, allowed, deaths, remedy))


def _note_undated_lifestyle(build: Build) -> None:
    undated = "SELECT count(*) FROM people WHERE coalesce(bmi, smoking, alcohol) IS NOT NULL AND lifestyle_date IS NULL"
    if count := build.value(undated):
        build.caution(
            "people",
            Caution.LIFESTYLE_UNDATED,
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
    define_one_sex_codes(build.db, "diagnoses")
    wrong, judged = build.db.execute(query("extract/wrong_sex")).fetchall()[0]
    share = build.study.quality.max_wrong_sex_share
    # By default only what looks like swapped sexes is refused.
    allowed = max(20, judged * 2 // 3) if share is None else int(judged * share)
    remedy = "Check the coding of sex, which may be the wrong way round, or raise max_wrong_sex_share under [quality]."
    build.expect("diagnoses", Measure(WRONG_SEX, wrong, allowed, judged, remedy))
    if wrong > max(5, judged // 100):
        build.note("diagnoses", f"{wrong:,} of {judged:,} diagnoses that only one sex can have are of the other sex.")


def check_withdrawals(build: Build, listed: list[str], n_earlier: int) -> None:
    """Call it once raw_people is written. An id that matches nobody is accepted: a new extract may already lack it.

    But an id with a prefix or a hyphen that the extract's ids lack, or the other way round, can never match.
    """
    if n_earlier:
        build.note(
            "people",
            f"People who withdrew earlier and are on no list now stay out: {n_earlier:,}. "
            "`lifecourse reinstate` brings them back.",
        )
    same_extract = (cohort for cohort in build.study.cohorts.values() if cohort.path == build.cohort.path)
    paths = list(dict.fromkeys(path for cohort in same_extract for path in cohort.withdrawals))
    if not paths:
        return
    names = ", ".join(path.name for path in paths)
    # A word with no digit may be a header that was not known as one.
    ids = [each for each in listed if re.search(r"\d", each)] or listed
    removed = sum(f.dropped.get("withdrawn", 0) for f in build.accounts["raw_people"].flows if f.step == "raw_people")
    if not ids:
        build.caution("people", Caution.WITHDRAWALS_UNMATCHED, f"The list of withdrawals ({names}) holds no id.")
        return
    build.db.register("listed_ids", pa.table({"id": ids}))
    unlike, misspelt = build.db.execute(query("extract/unlike_withdrawals")).fetchall()[0]
    if misspelt or (unlike == len(ids) and removed <= n_earlier and any(map(str.isdigit, ids[0]))):
        raise InputError(
            f"{', '.join(map(str, paths))}: {unlike:,} of the {len(ids):,} ids in the setting "
            "withdrawals differ from all ids of the extract in their letters or punctuation, so those people would "
            "stay in. Write the ids as the extract has them."
        )
    if removed < (n_all := len(ids) + n_earlier):
        build.caution(
            "people",
            Caution.WITHDRAWALS_UNMATCHED,
            f"{n_all - removed:,} of the {n_all:,} withdrawn ids ({names}) are not in the extract. That is right "
            "if the data holder has taken them out; if not, check that the list has this extract's ids.",
        )
