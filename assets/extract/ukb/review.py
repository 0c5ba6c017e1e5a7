"""What the headers of an extract say: which fields it has, and which results its gaps rule out."""

from collections import Counter

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.ukb import fields
from lifecourse.assets.extract.ukb import record_tables as tables
from lifecourse.assets.extract.ukb.fields import FIELDS, FIRST_OCCURRENCES, first_occurrence_codes
from lifecourse.assets.extract.ukb.kinds import MAIN, columns_of, field_within
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import is_ignored_column
from lifecourse.assets.settings.sources import Origin, UkbCohort
from lifecourse.expectations.ukb import POLYGENIC_SCORES

_CARDIOVASCULAR = ((4080, 93), 30690, 30760, 20116)
_MEDICATION = (6177, 6153)
# The fields that each result needs. Of a pair, one is enough.
_NEEDS: dict[str, tuple[int | tuple[int, int], ...]] = {
    "QRISK3": (*_CARDIOVASCULAR, *_MEDICATION, 21001, 21000, (22189, 189), 3456, 20107, 20110, 20111, 20002, 20003),
    "SCORE2": (*_CARDIOVASCULAR, 2443),
    "PREVENT": (*_CARDIOVASCULAR, *_MEDICATION, 2443, 21001, 30700),
    "Framingham": (*_CARDIOVASCULAR, *_MEDICATION, 2443),
    "UKBDRS": (*_MEDICATION, 2443, (22189, 189), 20107, 20110, 6138, 845, 709, 6150, 2090),
    "the biomarker comparison": (30750, 30020, 30040, 30610, 30620, 30730, 30860, 30600, 30840, 30740),
    "the health rating comparison": (2178,),
    "subgroups by ethnicity": (21000,),
    "subgroups by deprivation": (26410,),
    "the BMI token": (21001,),
    "the smoking token": (1239,),
    "the alcohol token": (1558,),
}
_IF_ABSENT = {
    fields.BIRTH_MONTH: "everybody is taken as born on 1 July",
    fields.RECRUITMENT: "everybody enters when recruitment closed, on 2010-10-01, and there are no lifestyle tokens",
    fields.CENTRE: "there are no centres or nations",
    fields.LOSS: "people who were lost count as followed to the end",
}
_ORIGIN_FIELDS: dict[Origin, set[int]] = {
    "first_occurrences": set(FIRST_OCCURRENCES),
    "cancers": {fields.CANCER_DATE, fields.CANCER_ICD10, fields.CANCER_ICD9},
    "death_causes": set(fields.DEATH_CAUSES),
    "hospital": {fields.HOSPITAL_CODES, fields.HOSPITAL_DATES, fields.HOSPITAL_ICD9, fields.HOSPITAL_ICD9_DATES},
}


def with_origins(cohort: UkbCohort, delivery: Delivery) -> UkbCohort:
    """The default of the setting diagnoses. Next to first occurrences, hesin adds much, and its summary little."""
    if cohort.diagnoses:
        return cohort
    delivered = _delivered_fields(delivery)
    has_first = not delivered.isdisjoint(FIRST_OCCURRENCES)
    has_summary = not delivered.isdisjoint(_ORIGIN_FIELDS["hospital"])
    has_hospital = bool(delivery.of(tables.HOSPITAL_DIAGNOSES)) or (has_summary and not has_first)
    origins = ["first_occurrences"] * (has_first or not has_hospital) + ["hospital"] * has_hospital
    return cohort.model_copy(update={"diagnoses": (*origins, "cancers", "death_causes")})


def skipped_fields(cohort: UkbCohort) -> set[int]:
    return {field for origin, numbers in _ORIGIN_FIELDS.items() if origin not in cohort.diagnoses for field in numbers}


def review(cohort: UkbCohort, delivery: Delivery) -> list[str]:
    cohort, delivered = with_origins(cohort, delivery), _delivered_fields(delivery)
    found = delivered - skipped_fields(cohort)
    if delivery.of(tables.CAUSES) and "death_causes" in cohort.diagnoses:
        found.add(fields.DEATH_CAUSES[0])
    if delivery.of(tables.DEATHS):
        found.add(fields.DEATH)
    _refuse_renamed_columns(cohort, delivery, delivered)
    _refuse_gaps(cohort, delivery, found, delivered)

    gaps = [*_diagnosis_gaps(cohort, found, delivered), *tables.review_tables(cohort, delivery)]
    if fields.DEATH not in found:
        gaps.append(
            Caution.DEATHS_UNSEEN.saying(
                f"There is no {_named(fields.DEATH)} and no table of deaths. Rates need one, to tell who is still at "
                "risk: export it too."
            )
        )
    for field in (field for field in _IF_ABSENT if field not in found):
        gap = f"There is no {_named(field)}, so {_IF_ABSENT[field]}."
        gaps.append(Caution.FOLLOW_UP_ASSUMED.saying(gap) if field == fields.LOSS else gap)
    ruled_out = []
    for result, needs in _NEEDS.items():
        choices = [need if isinstance(need, tuple) else (need,) for need in needs]
        if absent := sorted(choice[0] for choice in choices if found.isdisjoint(choice)):
            ruled_out.append(f"{result} ({', '.join(map(str, absent))})")
    if found.isdisjoint(POLYGENIC_SCORES):
        ruled_out.append("the polygenic comparison (category 301)")
    if ruled_out:
        gaps.append(f"Ruled out for want of these fields: {'; '.join(ruled_out)}.")
    return gaps


def _named(field: int) -> str:
    return f"field {field} ({FIELDS[field].title})"


def _delivered_fields(delivery: Delivery) -> set[int]:
    for found in delivery.need(MAIN):
        twice, times = Counter(columns_of(found).values()).most_common(1)[0]
        if times > 1:
            names = [found.header.names[place] for place, column in found.columns.items() if column == twice]
            raise InputError(f"{found.file}: the columns {names[0]} and {names[1]} are one field. Keep one of them.")
    return {column.field for found in delivery.of(MAIN) for column in columns_of(found).values()}


def _refuse_renamed_columns(cohort: UkbCohort, delivery: Delivery, delivered: set[int]) -> None:
    for found in delivery.of(MAIN):
        for place, name in enumerate(found.header.names):
            field = (
                place not in found.columns and not is_ignored_column(cohort.read_options, name) and field_within(name)
            )
            if field and field not in delivered and field not in skipped_fields(cohort):
                raise InputError(
                    f"{found.file}: the column {name} may hold field {field}, and is not read. Give it the name that "
                    f'UK Biobank did, or give the setting ignore_columns = ["{name}"].'
                )


def _refuse_gaps(cohort: UkbCohort, delivery: Delivery, found: set[int], delivered: set[int]) -> None:
    main = delivery.of(MAIN)
    where = main[0].file if len(main) == 1 else delivery.folder

    def need(field: int, why: str) -> None:
        if field not in found:
            raise InputError(f"{where}: there is no {_named(field)}, {why}. Export it too.{delivery.passed_over()}")

    need(fields.SEX, "which every person needs")
    need(fields.BIRTH_YEAR, "which every person needs")
    dated_by = {
        fields.CANCER_ICD10: fields.CANCER_DATE,
        fields.CANCER_ICD9: fields.CANCER_DATE,
        fields.HOSPITAL_CODES: fields.HOSPITAL_DATES,
        fields.HOSPITAL_ICD9: fields.HOSPITAL_ICD9_DATES,
        **dict.fromkeys(fields.DEATH_CAUSES, fields.DEATH),
    }
    for codes, dates in dated_by.items():
        if codes in found:
            need(dates, f"to date the codes of {_named(codes)}")
    if cohort.register_ends.differ_by_nation:
        need(fields.CENTRE, "to tell the nations of register_ends apart")
    in_tables = [origin for origin, kind in tables.OF_DIAGNOSES.items() if delivery.of(kind)]
    has_fields = not found.isdisjoint(dated_by) or any(field in FIRST_OCCURRENCES[::2] for field in found)
    if not has_fields and set(in_tables).isdisjoint(cohort.diagnoses):
        unused = [origin for origin, numbers in _ORIGIN_FIELDS.items() if numbers & (delivered - found)] + in_tables
        remedy = f'Add "{unused[0]}" to the setting diagnoses, or export' if unused else "Export"
        raise InputError(
            f"{where}: there is no field of diagnoses to read. {remedy} the first occurrences (category 1712, fields "
            f"130000 to 132605) and the cancers (40005, 40006, 40013).{delivery.passed_over()}"
        )


def _diagnosis_gaps(cohort: UkbCohort, found: set[int], delivered: set[int]) -> list[str]:
    gaps: list[str] = []
    if "first_occurrences" in cohort.diagnoses:
        codes = first_occurrence_codes()
        dated = [field for field in codes if field in found]
        if len(dated) < len(codes):
            gaps.append(
                Caution.DIAGNOSES_UNSEEN.saying(
                    f"{len(dated):,} of the {len(codes):,} dates of first occurrence (category 1712) are there. "
                    "The other diseases are seen only where another field names them."
                )
            )
        if unsourced := sum(field + 1 not in found for field in dated):
            gaps.append(f"{unsourced:,} first occurrences have no field of source, which subgroups by source need.")
    if "cancers" in cohort.diagnoses:
        absent = [field for field in (fields.CANCER_ICD10, fields.CANCER_ICD9) if field not in found]
        if len(absent) == 2:
            gaps.append(
                Caution.DIAGNOSES_UNSEEN.saying(
                    "There are no fields of the cancer register (40005, 40006, 40013), so its cancers are lost."
                )
            )
        elif absent:
            gaps.append(
                Caution.DIAGNOSES_UNSEEN.saying(
                    f"There is no {_named(absent[0])}, so the cancers that are coded there are lost."
                )
            )
    if "death_causes" in cohort.diagnoses and fields.DEATH in found and found.isdisjoint(fields.DEATH_CAUSES):
        gaps.append(
            Caution.DIAGNOSES_UNSEEN.saying(
                "There are no causes of death (fields 40001 and 40002, or the table death_cause)."
            )
        )
    if fields.HOSPITAL_CODES in delivered - found:
        gaps.append('Hospital diagnoses (field 41270) are not read. To read them, add "hospital" to diagnoses.')
    return gaps
