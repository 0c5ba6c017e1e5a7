"""Who is in each of the study's own subgroups, on the day from which they are tested."""

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Key, Step
from lifecourse.assets.extract.eligibility import set_rules
from lifecourse.assets.study import Study
from lifecourse.expectations.split import SUBGROUP_MEMBERS
from lifecourse.sql import query

_TABLE = SUBGROUP_MEMBERS.table


def subgroups_step(study: Study, cohort: str, cutoff: str) -> Step:
    inputs = (Key(cohort, "people"), Key(cohort, "diagnoses"), Key(cohort, "splits", cutoff))
    return Step(cohort, cutoff, "split", (SUBGROUP_MEMBERS,), _write_members, inputs, {"subgroups": study.subgroups})


def _write_members(build: Build) -> None:
    build.db.execute("CREATE TABLE members (person_id TEXT, subgroup TEXT)")
    build.view(
        "judged", "SELECT *, prediction_date AS day FROM people JOIN splits USING (person_id) WHERE longitudinal"
    )
    for name, rules in build.study.subgroups.items() if build.rows("judged") else ():
        set_rules(build, rules, _TABLE, f"subgroups.{name}", people="judged", diagnoses="diagnoses")
        build.db.execute(f"INSERT INTO members {query('split/subgroup_members')}", [name])
        tested = "FROM members JOIN splits USING (person_id) WHERE subgroup = ? AND split = 'validation' LIMIT 1"
        if not build.db.execute(tested, [name]).fetchall():
            build.note(_TABLE, f'The subgroup "{name}" has no results: no validation person meets its rules.')
    build.write(_TABLE, "FROM members")
