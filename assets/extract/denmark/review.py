"""What the headers of a Danish extract show to be missing."""

from collections.abc import Iterator, Sequence
from datetime import date

from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark import kinds
from lifecourse.assets.extract.denmark.icd8 import map_file
from lifecourse.assets.extract.denmark.names import Pair, direction_of, pairs_of, snapshot_dates
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.settings.sources import DenmarkCohort

LPR2_START = date(1977, 1, 1)
LPR3_START = date(2019, 3, 1)
_CERTIFICATES_END = (date(2001, 12, 31), date(2022, 12, 31), None)
_CERTIFICATES_START = (date.min, date(2002, 1, 1), date(2023, 1, 1))
_MODIFIERS_END = date(1995, 1, 1)
_VNDS_HIST_END = date(2004, 12, 31)


def review(cohort: DenmarkCohort, delivery: Delivery) -> list[str]:
    pairs = pairs_of(delivery)
    if not pairs:
        delivery.need(kinds.LPR2.contacts)
    if not delivery.of(*kinds.CPR_KINDS):
        delivery.need(kinds.BEF)
    _refuse_moves_one_way(delivery)
    gaps = [*_hospital_gaps(cohort, pairs), *follow_up_gaps(cohort, delivery, records_start(cohort, pairs))]
    if cohort.icd8_map:
        map_file(cohort)
    elif _has_lpr2(pairs):
        gaps.append("There is no setting icd8_map, so an extract with ICD-8 codes (before 1994) will be refused.")
    return gaps


def follow_up_gaps(cohort: DenmarkCohort, delivery: Delivery, records_start: date) -> list[str]:
    """An undated BEF lists everybody since records start, and a snapshot those who were alive and resident then."""
    listed_on = min(snapshot_dates(delivery), default=records_start)
    return [*_migration_gaps(delivery, listed_on), *_death_gaps(delivery, listed_on, cohort.follow_up_end or date.max)]


def records_start(cohort: DenmarkCohort, pairs: Sequence[Pair]) -> date:
    return cohort.records_start or (LPR2_START if _has_lpr2(pairs) else LPR3_START)


def deaths_end(delivery: Delivery) -> date | None:
    """Where dates of death come from closed registers of causes alone, the day on which the last one closed."""
    ends = [end for kind, end in zip(kinds.CERTIFICATES, _CERTIFICATES_END, strict=True) if delivery.of(kind)]
    return ends[-1] if ends and not (delivery.of(kinds.DOD) or _has_status(delivery)) else None


def _has_lpr2(pairs: Sequence[Pair]) -> bool:
    return any(pair.generation is kinds.LPR2 for pair in pairs)


def _has_status(delivery: Delivery) -> bool:
    return any(found.has("status") and found.has("status_date") for found in delivery.of(*kinds.CPR_KINDS))


def _hospital_gaps(cohort: DenmarkCohort, pairs: Sequence[Pair]) -> Iterator[str]:
    lpr2 = [pair for pair in pairs if pair.generation is kinds.LPR2]
    if not lpr2:
        yield f"There is no LPR2, so records start on {records_start(cohort, pairs)}; earlier cut-offs have no results."
    elif len(lpr2) == len(pairs):
        yield "There is no LPR3, so in a real extract hospital diagnoses end in March 2019."
    if lpr2 and not any("psychiatric" in pair.sisters for pair in lpr2):
        yield Caution.DIAGNOSES_UNSEEN.saying(
            "There is no psychiatric pair of LPR2, so mental disorders (chapter F) may be too few and too late."
        )
    years = {year for pair in lpr2 if not pair.sisters and len(pair.years) == 1 for year in pair.years}
    if len(years) > 1 and (skipped := sorted(set(range(min(years), max(years))) - years)):
        yield Caution.DIAGNOSES_UNSEEN.saying(
            f"LPR2 has no files for {', '.join(map(str, skipped))}. Add them, or name them under records_gaps."
        )

    dated = [found for pair in pairs if "open" not in pair.sisters for found in pair.contacts or pair.diagnoses]
    if names := _lacking(dated, "end_date"):
        yield Caution.NO_END_OF_CONTACT.saying(
            f"{names}: no end of contact. Models need it, to read no diagnosis before it was made: ask for d_uddto, "
            "dato_slut or kont_sluttidspunkt."
        )
    # LPR3's diagnoses have no type for a referral.
    if names := _lacking([found for pair in lpr2 for found in pair.diagnoses], "type"):
        yield Caution.UNCONFIRMED_DIAGNOSES.saying(
            f"{names}: no diagnosis type. Rates need it, to leave out referral diagnoses: ask for c_diagtype."
        )
    lpr3 = [found for pair in pairs if pair.generation is not kinds.LPR2 for found in pair.diagnoses]
    if names := _lacking(lpr3, "refuted"):
        yield Caution.UNCONFIRMED_DIAGNOSES.saying(
            f"{names}: no column senere_afkraeftet. Rates need it, to leave out refuted diagnoses: ask for it."
        )
    has_early_years = records_start(cohort, pairs) < _MODIFIERS_END and any(
        not pair.sisters and min(pair.years, default=0) < _MODIFIERS_END.year for pair in lpr2
    )
    if has_early_years and not any(found.has("modifier") for pair in lpr2 for found in pair.diagnoses):
        yield Caution.UNCONFIRMED_DIAGNOSES.saying(
            "LPR2 has no column c_diagmod. Rates before 1995 need it, to leave out diagnoses that were only "
            f"suspected: ask for it, or set records_start = {_MODIFIERS_END} or later."
        )
    lpr_a = [found for pair in pairs if pair.generation is kinds.LPR_A for found in pair.contacts or pair.diagnoses]
    if lpr2 and (names := _lacking(lpr_a, "system")):
        yield f"{names}: no column lprindberetningssystem, so contacts that LPR2 has too are twice in diagnoses."


def _refuse_moves_one_way(delivery: Delivery) -> None:
    directions = {direction_of(found) for found in delivery.of(kinds.VNDS)}
    if len(one_way := directions - {None}) == 1:
        found = next(found for found in delivery.of(kinds.VNDS) if direction_of(found))
        raise InputError(
            f"{found.file}: its partner {'vnds_ud' if 'I' in one_way else 'vnds_ind'} is missing, so people would "
            "move one way only. Add it, or list this file under the setting ignore."
        )


def _migration_gaps(delivery: Delivery, listed_on: date) -> Iterator[str]:
    directions, stays = {direction_of(found) for found in delivery.of(kinds.VNDS)}, delivery.of(kinds.STAYS_ABROAD)
    if delivery.of(kinds.RESIDENCE) or any(found.has("in_date") for found in stays):
        return
    need = "Rates need them, to tell who was in Denmark"
    if not directions:
        yield Caution.MIGRATIONS_UNSEEN.saying(f"There is no file of migrations. {need}: add VNDS.")
    elif None not in directions and listed_on < _VNDS_HIST_END:
        yield Caution.MIGRATIONS_UNSEEN.saying(f"There are no migrations before 2005. {need}: add VNDS_HIST.")


def _death_gaps(delivery: Delivery, first_day: date, last_day: date) -> Iterator[str]:
    certificates = delivery.of(*kinds.CERTIFICATES)
    if not (delivery.of(kinds.DOD) or _has_status(delivery)):
        need = "Rates need them, to tell who is still at risk: add DOD"
        lacking = [
            start
            for kind, start, end in zip(kinds.CERTIFICATES, _CERTIFICATES_START, _CERTIFICATES_END, strict=True)
            if not delivery.of(kind) and start <= last_day and first_day < (end or date.max)
        ]
        end = deaths_end(delivery)
        if not certificates:
            yield Caution.DEATHS_UNSEEN.saying(f"There is no file of deaths. {need}.")
        elif lacking and end and end < lacking[0]:
            yield Caution.DEATHS_UNSEEN.saying(
                f"There is no DOD, and the causes of death end in {end.year}, so no later deaths are seen. {need}, or "
                f"set follow_up_end to {end} or earlier."
            )
        elif lacking:
            yield Caution.DEATHS_UNSEEN.saying(
                f"There is no DOD, and the causes of death lack the deaths of earlier years. {need}."
            )
    if not any(field.name.startswith("cause") for found in certificates for field in found.columns.values()):
        yield Caution.DIAGNOSES_UNSEEN.saying(
            "There are no causes of death, so a disease that was first recorded at death is not seen."
        )


def _lacking(files: Sequence[Found], field: str) -> str:
    names = [found.file.name for found in files if not found.has(field)]
    return ", ".join(names[:2]) + (f" and {len(names) - 2} more files" if len(names) > 2 else "")
