"""A site's own people, as its study has them."""

from contextlib import closing
from dataclasses import dataclass

from lifecourse.assets.behrt.examples import has_behrt
from lifecourse.assets.behrt.people import People, read_people
from lifecourse.assets.codes.disease_groups import groups_of
from lifecourse.assets.engine.database import connect, scan_parquet
from lifecourse.assets.engine.step import Key, study_cutoffs
from lifecourse.assets.engine.upkeep import tidy_store
from lifecourse.assets.engine.withdrawn import listed_ids
from lifecourse.assets.errors import InputError
from lifecourse.assets.plan import Plan, build_in_turn, check_cutoff
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.assets.study import Study
from lifecourse.models.behrt.plan import Stage
from lifecourse.models.behrt.visits import Client
from lifecourse.sites.agreement import stages_of
from lifecourse.sites.settings import Terms

# Whatever a study allows in its releases.
FEWEST_PEOPLE = 5


@dataclass(frozen=True)
class Records:
    study: Study
    key: Key
    people: People
    withdrawals: list[str]

    @property
    def cohort(self) -> Cohort:
        return self.study.cohorts[self.key.cohort or ""]

    @property
    def min_count(self) -> int:
        return max(FEWEST_PEOPLE, self.study.release.min_count)

    def has_new_withdrawals(self) -> bool:
        return listed_ids(self.study, self.key.cohort or "") != self.withdrawals

    def clients(self, terms: Terms, name: str) -> dict[Stage, Client]:
        """Of the stages that have someone to fit."""
        return {
            stage: Client(name, client.fitting, client.tuning)
            for stage, min_visits in stages_of(terms).items()
            for client in self.people.clients(stage, min_visits, terms.preset)
        }


def examples_key(study: Study, cohort: str | None, cutoff: str | None) -> Key:
    able = [name for name in study.cohorts if has_behrt(study, name)]
    if cohort is None and len(able) > 1:
        raise InputError(f"{study.file}: say with --cohort which of {', '.join(able)} takes part.")
    cohort = cohort or next(iter(able or study.cohorts))
    study.check_cohort(cohort)
    if cohort not in able:
        raise InputError(f"{study.file}: BEHRT is off for {cohort}. {_switch_on(cohort)}")
    cutoffs = [cutoff] if cutoff else study_cutoffs(study, cohort)
    if len(cutoffs) > 1:
        raise InputError(f"{study.file}: say with --cutoff which of {', '.join(cutoffs)} to train at.")
    check_cutoff(study, cohort, cutoffs[0])
    return Key(cohort, "behrt_examples", cutoffs[0])


def read_records(study: Study, key: Key) -> Records:
    """Builds what is stale first, through the same checks as any run."""
    name = key.cohort or ""
    withdrawals = listed_ids(study, name)
    tidy_store(study)
    plan = Plan(study, {name: [key.cutoff or ""]})
    for outcome in build_in_turn(plan, plan.with_inputs([plan.step_of[key]])):
        if outcome.error:
            raise outcome.error
    with closing(connect(plan.store.staging / "site", study.run.machine_threads, study.run.memory_gb)) as db:
        db.execute(f"CREATE VIEW behrt_examples AS FROM {scan_parquet(plan.store.data(key))}")
        people = read_people(db, list(groups_of(study.cohorts[name].grouping)), site="site")
    if not people.centres and not len(people.test):
        remedy = _switch_on(name) if study.behrt.cohorts is None else "Check its extract and its cut-off."
        raise InputError(f"{study.file}: nobody in {name} has a visit. {remedy}")
    return Records(study, key, people, withdrawals)


def _switch_on(cohort: str) -> str:
    return f'Write cohorts = ["{cohort}"] under [behrt], and leave it enabled.'
