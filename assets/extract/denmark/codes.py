"""From the codes of the Danish registers, in SKS or ICD-8, to ICD-10."""

from collections.abc import Sequence

from lifecourse.assets.engine.build import Build
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.icd8 import WHERE_FROM, load_map
from lifecourse.assets.extract.denmark.names import Pair
from lifecourse.assets.extract.denmark.queries import create
from lifecourse.assets.settings.sources import DenmarkCohort
from lifecourse.expectations.denmark import mostly


def code_diagnoses(build: Build, cohort: DenmarkCohort, pairs: Sequence[Pair]) -> None:
    """Make the view `coded_diagnoses`. Each distinct code is judged once, however many rows hold it."""
    load_map(build, cohort)
    build.set(short_icd8=cohort.short_icd8, codes_are_valid=True)
    create(build, "TABLE", "code_shapes")
    rows = dict(build.db.execute("SELECT shape, sum(n)::BIGINT FROM code_shapes GROUP BY shape").fetchall())
    if "icd8" in rows and not cohort.icd8_map:
        raise InputError(
            f"{_first_file_with(build, 'icd8', pairs)}: the extract has {rows['icd8']:,} ICD-8 codes and no map. "
            f"Give the cohort the setting icd8_map, the path of {WHERE_FROM}."
        )
    if "short" in rows and not cohort.short_icd8:
        raise InputError(
            f"{_first_file_with(build, 'short', pairs)}: the extract has {rows['short']:,} ICD-8 codes of under five "
            'digits. If they have lost leading zeros (00929 saved as 929), give the setting short_icd8 = "pad"; '
            'if they are cut short, "drop".'
        )
    remedy = "Check the code column. If such codes are meant to be there, raise max_unusable_share under [quality]."
    share = build.study.quality.max_unusable_share
    others = mostly("codes that are not diagnoses", rows.get("other branch", 0), sum(rows.values()), share, remedy)
    build.expect("raw_diagnoses", others)
    create(build, "TABLE", "code_meanings")
    create(build, "VIEW", "coded_diagnoses")


def _first_file_with(build: Build, shape: str, pairs: Sequence[Pair]) -> str:
    build.set(shape=shape)
    for view, is_paired in (("diagnosis_rows", True), ("joined_rows", False)):
        codes = "SELECT code FROM code_shapes WHERE shape = getvariable('shape')"
        if (place := build.value(f"SELECT min(file) FROM {view} WHERE code IN ({codes})")) is not None:
            return [str(f.file) for pair in pairs if bool(pair.contacts) == is_paired for f in pair.diagnoses][place]
    return str(build.cohort.path)
