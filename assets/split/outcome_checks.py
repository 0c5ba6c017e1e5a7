"""Refusing a named outcome whose rules the extract cannot apply. It would have too few cases, or none."""

from datetime import date

from lifecourse.assets.codes.listed import define_listed
from lifecourse.assets.codes.outcomes import Outcome
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.eligibility import absent_systems
from lifecourse.sql import query

# A year with fewer deaths may lack their causes by chance.
_DEATHS_TO_JUDGE = 20
# A rarer value of the column source might be somebody's own.
_ROWS_TO_NAME = 20


def check_outcomes(build: Build) -> None:
    outcomes = {name: settings.named(name) for name, settings in build.study.outcomes.items()}
    lists = {name: (*outcome.codes, *outcome.death_from) for name, outcome in outcomes.items()}
    for name, systems in absent_systems(build, lists, "diagnoses").items():
        text = f'"{name}" lists codes of {systems}, and no diagnosis is in that system.'
        build.caution("sequences", Caution.OUTCOME_PARTLY_UNSEEN, text)
    ruled = {name: each for name, each in outcomes.items() if each.sources or each.main_only or each.second_record_days}
    define_listed(build.db, "listed_diagnoses", {name: outcome.codes for name, outcome in ruled.items()})
    for outcome in ruled.values():
        build.set(outcome=outcome.name, sources=list(outcome.sources))
        _check_sources(build, outcome)
        if outcome.main_only:
            _check_main(build, outcome)
        if outcome.second_record_days and not build.value(query("split/has_repeats")):
            remedy = "Give the cohort every record, or remove second_record_days."
            raise _refusal(build, outcome, f"has only the first record of each code. {remedy}")
    for outcome in outcomes.values():
        if outcome.death_from:
            _check_causes(build, outcome)


def _refusal(build: Build, outcome: Outcome, cause: str) -> InputError:
    return InputError(f"{build.study.file}: outcomes.{outcome.name}: the extract of {build.step.cohort} {cause}")


def _check_sources(build: Build, outcome: Outcome) -> None:
    if not outcome.sources:
        return
    counts = build.db.execute("SELECT source, count(*) FROM diagnoses GROUP BY 1 ORDER BY 2 DESC, 1").fetchall()
    lacking = sorted(set(outcome.sources) - {source for source, _ in counts})
    if len(lacking) == len(outcome.sources):
        common = ", ".join(source for source, count in counts[:10] if count >= _ROWS_TO_NAME)
        choice = f"Choose from {common}." if common else "Choose from the column source of diagnoses."
        raise _refusal(build, outcome, f"has no diagnosis from {' or '.join(lacking)}. {choice}")
    if lacking:
        text = f'"{outcome.name}" names the source {", ".join(lacking)}, from which there is no diagnosis.'
        build.caution("sequences", Caution.OUTCOME_PARTLY_UNSEEN, text)


def _check_main(build: Build, outcome: Outcome) -> None:
    chosen = "(len(getvariable('sources')::TEXT[]) = 0 OR list_contains(getvariable('sources')::TEXT[], source))"
    # Causes of death have their underlying one in extracts whose other records do not say.
    if not build.value(f"SELECT count(is_main) FROM diagnoses WHERE {chosen} AND source <> 'death'"):
        remedy = "Add the records that do (a column is_main, in the source events), or remove main_only."
        raise _refusal(build, outcome, f"does not say which diagnoses are main ones. {remedy}")
    unmarked = (
        f"SELECT count(*) FROM listed_diagnoses WHERE name = getvariable('outcome') AND {chosen} AND is_main IS NULL"
    )
    if count := build.value(unmarked):
        build.caution(
            "sequences",
            Caution.OUTCOME_PARTLY_UNSEEN,
            f'{count:,} diagnoses do not count for "{outcome.name}", as the extract does not say whether they are main '
            "ones. If their source is not meant, name the others in the outcome's sources.",
        )


def _check_causes(build: Build, outcome: Outcome) -> None:
    build.set(known_by=date.max, any_cause=outcome.any_cause)
    build.view("causes_of_death", query("split/causes_of_death"))
    years = build.db.execute(query("split/deaths_with_causes")).fetchall()
    n_deaths, n_with_any, n_usable = (sum(row[column] for row in years) for column in (1, 2, 3))
    if 2 * n_with_any < n_deaths:
        remedy = 'Add them (diagnoses with the source death), or put "death" among the codes in place of death_from.'
        raise _refusal(build, outcome, f"has no cause for {n_deaths - n_with_any:,} of {n_deaths:,} deaths. {remedy}")
    if 10 * n_usable < 9 * n_with_any:
        remedy = "Mark it with is_main, or give the outcome any_cause = true."
        raise _refusal(build, outcome, f"does not say which cause of death is the underlying one. {remedy}")
    if bare := [year for year, n, _, usable in years if n >= _DEATHS_TO_JUDGE and 2 * usable < n]:
        remedy = "End follow-up where the register of causes does, with follow_up_end, or start it with records_start."
        raise _refusal(build, outcome, f"lacks the cause of most deaths in {', '.join(map(str, bare))}. {remedy}")
    if n_usable < n_deaths:
        text = f'{n_deaths - n_usable:,} of {n_deaths:,} deaths have no known cause, and are not "{outcome.name}".'
        is_many = 20 * (n_deaths - n_usable) > n_deaths
        build.note("sequences", Caution.OUTCOME_PARTLY_UNSEEN.saying(text) if is_many else text)
