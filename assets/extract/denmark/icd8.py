"""The user's copy of the map from ICD-8 to ICD-10 (Pedersen et al. 2023, doi.org/10.1007/s10654-023-01027-y)."""

from dataclasses import replace

from lifecourse.assets.engine.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.queries import create
from lifecourse.assets.extract.load import load
from lifecourse.assets.files.headers import Found, recognise
from lifecourse.assets.files.kinds import Field, FileKind
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.settings.sources import DenmarkCohort

WHERE_FROM = "the supplement of Pedersen et al. 2023 (doi.org/10.1007/s10654-023-01027-y)"

_MAP = FileKind(
    "the ICD-8 map",
    (Field("icd8_code"), Field("icd10_code"), Field("start_date", "date"), Field("end_date", "date")),
)


def map_file(cohort: DenmarkCohort) -> list[Found]:
    if not (path := cohort.icd8_map):
        return []
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Mend the setting icd8_map, which starts at the study file.")
    file = TableFile(path.name, path)
    if not (found := file.format and recognise(file, [_MAP], cohort.read_options)):
        raise InputError(
            f"{path}: this is no text table with the columns ICD8_CODE, ICD10_CODE, START_DATE and END_DATE. "
            f"Give the setting icd8_map the path of {WHERE_FROM}."
        )
    return found


def load_map(build: Build, cohort: DenmarkCohort) -> None:
    """Make the table `icd8_periods`, in which a code has exactly one row for any day."""
    account = build.accounts["raw_diagnoses"]
    n_measures, n_origins = len(account.measures), len(account.origins)
    load(build, "icd8_map", map_file(cohort), _MAP.fields, "raw_diagnoses")
    # An unread date would widen a period, so the share that is allowed in an extract is not allowed here.
    if unread := account.measures[n_measures:]:
        raise InputError(f"{cohort.icd8_map}: {replace(unread[0], allowed=0)}")
    del account.origins[n_origins:]
    create(build, "TABLE", "icd8_periods")
    if overlaps := build.value("SELECT count(DISTINCT icd8) FROM icd8_periods WHERE overlaps_last"):
        raise InputError(
            f"{cohort.icd8_map}: {overlaps:,} ICD-8 codes have two rows for the same day, so their meaning is not "
            f"clear. Give each code periods that do not overlap, as in {WHERE_FROM}."
        )
