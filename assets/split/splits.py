"""Who trains and who validates, and the day from which each person is tested."""

from datetime import date

from lifecourse.assets.codes.listed import define_listed
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import count_fates
from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.extract.eligibility import note_short_codes, refuse_absent_systems
from lifecourse.assets.settings.cohort import FirstDiagnosis
from lifecourse.assets.study import Study
from lifecourse.sql import query


def split_settings(study: Study, cohort: str) -> dict[str, object]:
    return {
        "split.seed": study.split.seed,
        "split.validation_share": study.split.validation_share,
        "validation_centres": study.cohorts[cohort].validation_centres,
    }


def assign_splits(build: Build, cutoff: date) -> None:
    """Makes `followed` and `all_splits`, and `splits` as yet without the dates of `write_splits`."""
    split, centres = build.study.split, [name.strip().lower() for name in build.cohort.validation_centres]
    _refuse_unknown_centres(build, centres)
    build.set(cutoff=cutoff, seed=split.seed, validation_share=split.validation_share)
    build.set(validation_centres=centres or None)
    build.view("followed", query("split/followed"))
    build.db.execute(f"CREATE TABLE all_splits AS {query('split/splits')}")
    build.view("splits", "FROM all_splits WHERE drop_reason IS NULL")


def write_splits(build: Build) -> None:
    """Needs `follow_up`, since a diagnosis in a wash-out is no index."""
    build.set(ages=list(build.study.evaluation_of(build.step.cohort or "").ages))
    if build.cohort.index:
        _find_index_dates(build)
    else:
        build.db.execute(f"CREATE TABLE tested AS {query('split/tested_at_cutoff')}")
    dated = "SELECT *, prediction_date IS NOT NULL AS longitudinal FROM all_splits LEFT JOIN tested USING (person_id)"
    build.sift("splits", dated, n_in=build.rows("people"), unit="people")
    if build.cohort.index:
        _count_index_dates(build)


def _refuse_unknown_centres(build: Build, centres: list[str]) -> None:
    if not centres:
        return
    known = build.value("SELECT list(DISTINCT centre ORDER BY centre) FROM people WHERE centre IS NOT NULL") or []
    if unknown := [name for name in centres if name not in map(str.lower, known)]:
        remedy = f"Choose from {listed(known)}." if known else "Give the people a column centre."
        raise InputError(
            f"{build.study.file}: cohorts.{build.step.cohort}.validation_centres: nobody is of the centre "
            f'"{unknown[0]}". {remedy}'
        )


def _find_index_dates(build: Build) -> None:
    index = build.cohort.index
    lists = {"index": index.first} if isinstance(index, FirstDiagnosis) else {}
    build.set(index="first" if lists else index)
    define_listed(build.db, "listed_diagnoses", lists)
    refuse_absent_systems(build, lists, "diagnoses")
    note_short_codes(build, "splits", lists, "diagnoses")
    build.db.execute(f"CREATE TABLE index_dates AS {query('split/index_dates')}")
    build.view("tested", "SELECT person_id, prediction_date FROM index_dates WHERE drop_reason IS NULL")
    if build.value("SELECT bool_and(prediction_date = birth_date) FROM tested JOIN people USING (person_id)"):
        raise InputError(
            f"{build.study.file}: everybody in {build.step.cohort} enters at birth, when nothing is known to predict "
            'from. Give the people a column entry_date, or name a diagnosis, as in index = { first = ["K76"] }.'
        )
    if index == "entry":
        _refuse_entry_before_any_history(build)


def _refuse_entry_before_any_history(build: Build) -> None:
    n_blank, n_people = build.db.execute(query("split/blank_at_entry")).fetchall()[0]
    if 2 * n_blank > n_people:
        raise InputError(
            f"{build.study.file}: cohorts.{build.step.cohort}.index: {n_blank:,} of {n_people:,} people enter before "
            "any of their diagnoses is known, and their old diseases come to light only afterwards, as in a first "
            'stay that is coded at discharge. Give index = "washout_end" to predict from when those are known.'
        )


def _count_index_dates(build: Build) -> None:
    n_dated, fates = count_fates(build.db, "index_dates")
    if fates and not n_dated:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in fates.items())
        raise InputError(
            f"{build.study.file}: nobody in {build.step.cohort} has an index date ({reasons}). Mend the setting "
            "index, or widen ages under [evaluation]."
        )
    build.count("splits", "index_dates", "people", build.rows("splits"), n_dated, fates)
