"""The rules of eligibility and of subgroups, which the macro `unmet_rule` applies."""

from collections.abc import Mapping, Sequence

from lifecourse.assets.codes.listed import define_listed
from lifecourse.assets.codes.lists import CodeRange, ranges_table
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.cohort import Eligibility, Subgroup
from lifecourse.models.tokens import ICD10
from lifecourse.sql import query


def prepare_eligibility(build: Build) -> list[str]:
    """Set what `sql/extract/people.sql` reads, and return the reason for dropping of each rule that is in use."""
    rules = build.cohort.eligibility
    if not rules.on:
        _check_entry_as_day(build, rules)
    build.set(day=rules.on)
    people = "(SELECT *, coalesce(getvariable('day')::DATE, entry_date) AS day FROM candidates WHERE fault IS NULL)"
    set_rules(build, rules, "people", "eligibility", people, "(FROM mapped_diagnoses WHERE drop_reason IS NULL)")
    in_use = {
        "eligibility: not followed on the day": rules.on,
        "eligibility: sex": rules.sex,
        "eligibility: age": rules.ages,
        "eligibility: history too short": rules.min_history_years,
        "eligibility: has an excluded disease": rules.without,
        "eligibility: lacks a required disease": rules.having,
    }
    return [reason for reason, rule in in_use.items() if rule is not None]


def set_rules(build: Build, rules: Subgroup, table: str, setting: str, people: str, diagnoses: str) -> None:
    """Set the macro's variables, and make the view `earlier_diseases` of the `people`, each judged on their `day`."""
    build.set(rule_ages=rules.ages and list(rules.ages), sex=rules.sex, history_years=rules.min_history_years)
    build.set(needs_disease=bool(rules.having))
    lists = {name: ranges for name, ranges in (("without", rules.without), ("having", rules.having)) if ranges}
    define_listed(build.db, "listed_diagnoses", lists, diagnoses)
    build.view("earlier_diseases", query("extract/earlier_diseases").format(people=people))
    named = {f"{setting}.{name}": ranges for name, ranges in lists.items()}
    note_short_codes(build, table, named, diagnoses)
    refuse_absent_systems(build, named, diagnoses)


def _check_entry_as_day(build: Build, rules: Eligibility) -> None:
    """With no day given, people are judged at entry, when nothing may be known of them yet."""

    def all_enter_by(column: str) -> bool:
        return bool(build.value(f"SELECT bool_and(entry_date <= {column}) FROM candidates WHERE fault IS NULL"))

    needs_history = rules.without or rules.having or rules.min_history_years
    if (rules.ages or needs_history) and all_enter_by("birth_date"):
        raise InputError(
            f"{build.study.file}: everybody in {build.step.cohort} enters at birth, where a rule on age, history or "
            "earlier disease means nothing. Give its eligibility a day, as in on = 2012-01-01."
        )
    if needs_history and all_enter_by("records_start_date") and not build.value(query("extract/has_history_at_entry")):
        remedy = "Give it a day, as in on = 2012-01-01." if build.cohort.has_calendar else "Remove that rule."
        raise InputError(
            f"{build.study.file}: the eligibility of {build.step.cohort} is judged at entry, which is the first day of "
            f"everybody's records, so a rule on history or earlier disease sees next to nothing. {remedy}"
        )


def absent_systems(build: Build, lists: Mapping[str, Sequence[CodeRange]], diagnoses: str) -> dict[str, str]:
    """The lists that can match nothing, as no diagnosis is in any of their coding systems, with those systems."""
    systems = {name: sorted({span.system for span in ranges}) for name, ranges in lists.items() if ranges}
    is_there = {}
    for system in {system for own in systems.values() for system in own}:
        test = (
            "least(code, mapped_from) < 'a'"
            if system == ICD10
            else f"code ^@ '{system}:' OR mapped_from ^@ '{system}:'"
        )
        is_there[system] = build.value(f"SELECT EXISTS (FROM {diagnoses} WHERE {test})")
    return {name: " or ".join(own) for name, own in systems.items() if not any(map(is_there.get, own))}


def refuse_absent_systems(build: Build, lists: Mapping[str, Sequence[CodeRange]], diagnoses: str) -> None:
    for name, systems in absent_systems(build, lists, diagnoses).items():
        raise InputError(
            f"{build.study.file}: {name} lists codes of {systems}, and no diagnosis of {build.step.cohort} is in that "
            'system. List the cohort\'s own codes, as in "snomed:22298006", or map them with code_maps.'
        )


def note_short_codes(build: Build, table: str, lists: Mapping[str, Sequence[CodeRange]], diagnoses: str) -> None:
    """Caution about three-character diagnoses, which may or may not belong to a list of longer codes.

    `diagnoses` is a table or a subquery with the column `code`.
    """
    if not any(span.splits_categories for ranges in lists.values() for span in ranges):
        return
    build.db.register("listed_ranges", ranges_table(lists))
    for name, count in build.db.execute(query("short_codes").format(diagnoses=diagnoses)).fetchall():
        build.caution(
            table,
            Caution.OUTCOME_MISSES_SHORT_CODES,
            f'"{name}" has codes of four or more characters, so {count:,} diagnoses with only their first three do '
            'not count for it. List whole categories, or in UK Biobank add "hospital" to the setting diagnoses.',
        )
