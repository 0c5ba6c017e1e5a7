"""Diagnoses in ICD-9 and ICD-10 side by side, for the sources that say which is which."""

from lifecourse.assets.codes.maps import icd9_targets
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.settings.sources import Icd9Choice
from lifecourse.expectations.suite import Measure
from lifecourse.sql import query


def code_by_version(build: Build, versioned: str, choice: Icd9Choice, *, has_whole_codes: bool = False) -> None:
    """Make the view `coded_diagnoses` from a query with its columns, but with codes as delivered and `icd_version`.

    Billing data has whole codes. Other registers may stop at three or four digits.
    """
    build.view(
        "versioned_diagnoses", f"FROM (\n{versioned}\n) UNION ALL BY NAME SELECT NULL::BOOLEAN AS is_main WHERE false"
    )
    has_own_map = "icd9" in build.cohort.code_maps
    build.set(maps_icd9=choice == "map", has_icd9_map=has_own_map)
    n_icd9 = build.value("SELECT count(*) FROM versioned_diagnoses WHERE icd_version = 9")
    targets = icd9_targets(with_beginnings=not has_whole_codes) if n_icd9 and choice == "map" else None
    if targets:
        build.db.register("icd9_targets", targets)
        name, lost = "ICD-9 codes that have lost leading zeros", build.value(query("extract/lost_zeros"))
        remedy = "Read as numbers, 0389 became 389 and 042 became 42. Export the codes as text."
        build.expect("raw_diagnoses", Measure(name, lost, 0, n_icd9, remedy))
    else:
        build.view("icd9_targets", "SELECT NULL::VARCHAR AS icd9, NULL::VARCHAR AS icd10 WHERE false")
    if n_icd9 and choice == "drop" and not has_own_map:
        text = f'icd9 = "drop" leaves out {n_icd9:,} diagnoses, so people seem well in the years of ICD-9.'
        build.caution("diagnoses", Caution.ICD9_DROPPED, text)
    build.view("coded_diagnoses", query("extract/coded_by_version"))
