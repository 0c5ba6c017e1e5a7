"""Which subgroups a cohort's people and diagnoses fall in."""

from typing import TYPE_CHECKING

from lifecourse.assets.study import Study
from lifecourse.models.metrics.groupings import Grouping, by_diagnosis, by_earlier_diagnoses, by_person, by_sex
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build

_FROM_COVARIATES = ("ethnicity", "deprivation")


def subgroup_tables(study: Study, cohort: str) -> list[str]:
    """The tables of the extraction that the study's groupings are read from."""
    wanted = study.evaluation.subgroups
    reads_covariates = study.cohorts[cohort].has_recruitment and any(name in wanted for name in _FROM_COVARIATES)
    return [
        table for table, is_read in (("covariates", reads_covariates), ("diagnoses", "source" in wanted)) if is_read
    ]


def groupings_of(build: "Build", where: str, table: str) -> list[Grouping]:
    """Those of the study that the people who meet `where` allow. `table` gets a note for each of the others."""
    build.view(
        "scored_people",
        query("split/history_people").format(chosen=f"(FROM follow_up WHERE {where})", sequences="sequences"),
    )
    groupings = []
    for name in dict.fromkeys(build.study.evaluation.subgroups):
        grouping = _grouping(build, name)
        if isinstance(grouping, str):
            build.note(table, f"There are no subgroups by {name}: {grouping}.")
        else:
            groupings.append(grouping)
    return groupings


def _grouping(build: "Build", name: str) -> Grouping | str:
    if name in _FROM_COVARIATES:
        return _by_covariate(build, name)
    if name == "source":
        return _by_source(build)
    return by_sex() if name == "sex" else by_earlier_diagnoses()


def _by_covariate(build: "Build", name: str) -> Grouping | str:
    if "covariates" not in subgroup_tables(build.study, build.step.cohort or ""):
        return "only a UK Biobank cohort has that covariate"
    people = f"({query('bands/person_subgroups')}) JOIN scored_people USING (person_id) WHERE {name} IS NOT NULL"
    levels = _distinct(build, name, people)
    if len(levels) < 2:
        return "the people scored have fewer than two values of it"
    build.set(levels=levels)
    level = f"list_position(getvariable('levels'), {name}) - 1"
    found = build.db.sql(f"SELECT draw_key, {level} AS level FROM {people} ORDER BY draw_key").fetchnumpy()
    return by_person(name, levels, found["draw_key"], found["level"])


def _by_source(build: "Build") -> Grouping | str:
    levels = _distinct(build, "source", "diagnoses")
    if len(levels) < 2:
        return "the diagnoses have a single source"
    codes = _distinct(build, "token", "sequences")
    build.set(levels=levels, codes=codes, cutoff=build.cutoff)
    found = build.db.sql(query("bands/source_keys").format(sources=query("bands/diagnosis_sources"))).fetchnumpy()
    if not len(found["key"]):
        return "the people scored have no diagnosis"
    return by_diagnosis("source", levels, codes, found["key"], found["level"])


def _distinct(build: "Build", column: str, relation: str) -> list[str]:
    return sorted(value for (value,) in build.db.execute(f"SELECT DISTINCT {column} FROM {relation}").fetchall())
