"""From the patient register and the death certificates to `raw_diagnoses`."""

import math
from collections.abc import Sequence
from dataclasses import replace

from lifecourse.assets.engine.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.kinds import GENERATIONS, LPR2, LPR3_F, LPR_A, fields_of
from lifecourse.assets.extract.denmark.names import Pair
from lifecourse.assets.extract.denmark.queries import create
from lifecourse.assets.extract.load import load
from lifecourse.assets.files.headers import Found
from lifecourse.assets.settings.sources import DIAGNOSIS_TYPES, DenmarkCohort
from lifecourse.expectations.denmark import NO_CONTACT
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query

_CONTACT_FIELDS = fields_of(*(generation.contacts for generation in GENERATIONS))
_DIAGNOSIS_FIELDS = fields_of(*(generation.diagnoses for generation in GENERATIONS))
_JOINED_FIELDS = fields_of(*(generation.joined for generation in GENERATIONS))
# Stands in where a view has no file, since an empty list would have no fields for the queries to name.
_NO_FACTS = {
    "pair": 0,
    "source": "",
    "generation": "",
    **dict.fromkeys(("has_type", "has_end", "has_system", "is_open"), False),
}

# A contact takes about half of this in a hash table. The rest is left for reading and writing.
_BYTES_A_CONTACT = 220


def load_hospital_files(build: Build, cohort: DenmarkCohort, pairs: Sequence[Pair]) -> int:
    """Count the diagnoses."""
    numbered = list(enumerate(pairs))
    diagnoses = [(n, found) for n, pair in numbered if pair.contacts for found in pair.diagnoses]
    contacts = [(n, found) for n, pair in numbered for found in pair.contacts]
    joined = [(n, found) for n, pair in numbered if not pair.contacts for found in pair.diagnoses]
    n_in = 0
    for view, files, fields in (
        ("diagnosis", diagnoses, _DIAGNOSIS_FIELDS),
        ("contact", contacts, _CONTACT_FIELDS),
        ("joined", joined, _JOINED_FIELDS),
    ):
        rows = load(build, f"{view}_rows", [_wanted(cohort, found) for _, found in files], fields, "raw_diagnoses")
        n_in += 0 if view == "contact" else rows
        build.set(**{f"{view}_files": [_facts(n, pairs[n], found) for n, found in files] or [_NO_FACTS]})
    _refuse_empty_registers(build, diagnoses)
    return n_in


def write_raw_diagnoses(build: Build, cohort: DenmarkCohort, pairs: Sequence[Pair], n_in: int) -> None:
    generations = [pair.generation for pair in pairs]
    if LPR2 in generations and LPR_A in generations:
        dated = [found for pair in pairs for found in pair.contacts or pair.diagnoses]
        _check_systems(build, [found for found in dated if found.has("system")])
    last = build.value(query("extract/denmark/last_contact"))
    build.set(
        kept_types=list(cohort.diagnosis_types),
        known_types=list(DIAGNOSIS_TYPES),
        has_lpr2=LPR2 in generations,
        delivery_end=max(
            filter(None, (last, cohort.follow_up_end, build.value("SELECT max(date) FROM deaths"))), default=None
        ),
    )
    build.progress("joining diagnoses to their contacts")
    build.set(**part(0, len(pairs)))
    rows_query = _join(build, LPR3_F in generations and LPR_A in generations)
    n_contacts = dict(build.db.execute("SELECT pair, count(*) FROM keyed_contacts GROUP BY pair").fetchall())
    parts = parts_of([n_contacts.get(number, 0) for number in range(len(pairs))], build.memory_gb)
    build.sift("raw_diagnoses", rows_query, n_in=n_in + build.rows("causes"), parts=parts if len(parts) > 1 else ())
    _check_keys(build, n_in)
    _check_day_numbers(build, cohort)
    for table in ("doubled_keys", "merged_contacts", "in_lpr_a", "causes", "deaths", "gone_early"):
        build.db.execute(f"DROP TABLE IF EXISTS {table}")
    if n_open := build.value(query("extract/denmark/open_contacts")):
        build.note("diagnoses", f"{n_open:,} contacts have no end, so no model sees their diagnoses at a past cut-off.")


def _join(build: Build, has_both_lpr3: bool) -> str:
    """The query of raw_diagnoses. Even a join to an empty table costs time, so a rule that cannot apply is left out."""
    build.db.execute(query("extract/denmark/rules"))
    create(build, "VIEW", "keyed_contacts")
    create(build, "TABLE", "doubled_keys", "causes")
    if build.rows("doubled_keys"):
        create(build, "TABLE", "merged_contacts")
        create(build, "VIEW", "contacts")
    else:
        build.view("contacts", "FROM keyed_contacts")
    create(build, "VIEW", "hospital_rows")
    if has_both_lpr3:
        create(build, "TABLE", "in_lpr_a")
        create(build, "VIEW", "unrepeated_rows")
    else:
        build.view("unrepeated_rows", "FROM hospital_rows")
    create(build, "VIEW", "all_rows")
    return query("extract/denmark/raw_diagnoses") if build.rows("gone_early") else "FROM all_rows"


def _facts(number: int, pair: Pair, found: Found) -> dict[str, object]:
    return {
        "pair": number,
        "source": pair.source,
        "generation": pair.generation.name,
        "has_type": found.has("type"),
        "has_end": found.has("end_date"),
        "has_system": found.has("system"),
        "is_open": "open" in pair.sisters,
    }


def _wanted(cohort: DenmarkCohort, found: Found) -> Found:
    if "+" in cohort.diagnosis_types:
        return found
    return replace(found, columns={place: f for place, f in found.columns.items() if f.name != "added_code"})


def _refuse_empty_registers(build: Build, files: Sequence[tuple[int, Found]]) -> None:
    """A year of a small cohort may well have no diagnosis, but then it has no contact either."""
    for (pair,) in build.db.execute(query("extract/denmark/pairs_without_diagnoses")).fetchall():
        found = next(found for number, found in files if number == pair)
        raise InputError(
            f"{found.file}: this file of {found.kind.name} has a header and no rows, though there are contacts for "
            "it. Export it again, or list it and its contacts under the setting ignore."
        )


def _check_systems(build: Build, files: Sequence[Found]) -> None:
    """Were LPR3 spelt in another way, all of LPR_A would be dropped as a repeat of LPR2."""
    of_lpr3, named, unnamed = build.db.execute(query("extract/denmark/reporting_systems")).fetchall()[0]
    if named and not of_lpr3:
        raise InputError(
            f"{files[0].file}: no contact has LPR3 in the column lprindberetningssystem, so all would be dropped as "
            "being in LPR2. Export that column as text, or list the files of LPR_A under the setting ignore."
        )
    if unnamed:
        text = f"{unnamed:,} contacts have no lprindberetningssystem; any that LPR2 has too are twice in diagnoses."
        build.note("diagnoses", text)


def _check_day_numbers(build: Build, cohort: DenmarkCohort) -> None:
    """R's day numbers, read as those of SAS, are ten years early. ICD-10 then seems in use before it came in 1994."""
    if build.reader.dates.has_counted_days and not cohort.day_numbers:
        early, rows = build.db.execute(query("extract/denmark/early_icd10")).fetchall()[0]
        remedy = (
            'The dates are numbers. Give the setting day_numbers = "r" if R wrote them, or "sas" if they are right.'
        )
        build.expect(
            "raw_diagnoses",
            Measure("ICD-10 codes of contacts that ended before 1994", early, rows // 100, rows, remedy),
        )


def _check_keys(build: Build, n_rows: int) -> None:
    if build.accounts["raw_diagnoses"].flows[-1].dropped.get(NO_CONTACT):
        misspelt = build.value(query("extract/denmark/misspelt_keys"))
        name = "diagnoses whose contact key is a known one but for leading zeros or letter case"
        remedy = "Export recnum or dw_ek_kontakt as text, alike in the files of contacts and of diagnoses."
        build.accounts["raw_diagnoses"].measures.insert(0, Measure(name, misspelt, 0, n_rows, remedy))


def part(first_pair: int, last_pair: int, n_slices: int = 1, number: int = 0) -> dict[str, int]:
    """The variables of `is_in_part` in rules.sql."""
    return {"first_pair": first_pair, "last_pair": last_pair, "n_slices": n_slices, "slice": number}


def parts_of(n_contacts: Sequence[int], memory_gb: float) -> list[dict[str, int]]:
    """The join of diagnoses to contacts, in parts that fit in memory. A join that spills takes twice as long.

    Small pairs go together, and a large one is sliced by its keys.
    """
    most = memory_gb * 1e9 / _BYTES_A_CONTACT
    groups: list[list[int]] = [[]]
    for pair, rows in enumerate(n_contacts):
        if groups[-1] and rows + sum(n_contacts[other] for other in groups[-1]) > most:
            groups.append([])
        groups[-1].append(pair)
    sliced = [(group, math.ceil(max(n_contacts[group[0]], 1) / most)) for group in groups]
    return [part(group[0], group[-1], n_slices, number) for group, n_slices in sliced for number in range(n_slices)]
