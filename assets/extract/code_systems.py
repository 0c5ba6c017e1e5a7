"""Diagnoses of any coding system: applying the cohort's maps, naming the codes that stay, and checking both."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from lifecourse.assets.codes.own_maps import LONGEST_NAME, read_map, read_names
from lifecourse.assets.codes.systems import SPOILT, is_spoilt, lookup_key
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.code_maps import NameFile
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.expectations.suite import Measure
from lifecourse.models.tokens import ICD10, MOST_OTHER_CODES, system_of
from lifecourse.sql import query

UNMAPPED = "unmapped diagnoses"
_TARGETS = pa.schema(dict.fromkeys(("delivered", "target", "mapped_from", "map_fault"), pa.string()))
_NAMES = pa.schema(dict.fromkeys(("code", "name"), pa.string()))
_CODES_TO_JUDGE = 10


def _settings(cohort: Cohort) -> dict[str, Mapping[str, NameFile]]:
    return {"code_maps": cohort.code_maps, "code_names": cohort.code_names}


def map_files(cohort: Cohort) -> dict[str, Path]:
    settings = _settings(cohort)
    return {f"{setting}.{system}": file.path for setting, files in settings.items() for system, file in files.items()}


def map_settings(cohort: Cohort) -> dict[str, object]:
    """Without paths: a file counts by its content."""
    settings = _settings(cohort)
    return {
        setting: {system: file.model_dump(exclude={"path"}) for system, file in files.items()}
        for setting, files in settings.items()
    }


def present_map_files(cohort: Cohort) -> dict[str, Path]:
    for setting, path in (files := map_files(cohort)).items():
        if not path.is_file():
            raise InputError(f"{path}: there is no such file. Mend {setting}, whose path starts at the study file.")
    return files


def review_maps(cohort: Cohort) -> Iterator[str]:
    """For `check`: what each file holds, long before a run would come to read it."""
    for system, file in cohort.code_maps.items():
        targets = read_map(file.path, system, file.to, file.columns).targets
        n_targets = len({target for found in targets.values() for target in found})
        yield f"{file.path.name} takes {len(targets):,} codes of {system} to {n_targets:,} of {file.to}."
    for system, names in cohort.code_names.items():
        yield f"{names.path.name} names {len(read_names(names.path, system, names.columns)):,} codes of {system}."


def apply_maps(build: Build) -> int:
    """Make the view `mapped_diagnoses` of `coded_diagnoses`, and return how many more rows it has."""
    build.view("marked_diagnoses", "FROM coded_diagnoses UNION ALL BY NAME SELECT NULL::BOOLEAN AS is_main WHERE false")
    build.db.register("names_of_targets", _NAMES.empty_table())
    if not build.cohort.code_maps:
        build.view("mapped_diagnoses", "SELECT *, NULL::VARCHAR AS mapped_from FROM marked_diagnoses")
        return 0
    counted = "SELECT code, count(*) FROM coded_diagnoses WHERE drop_reason IS NULL AND is_code(code) GROUP BY code"
    n_rows = dict(build.db.execute(counted).fetchall())
    _expect_unspoilt(build, n_rows)
    # For each delivered code, the codes that it has become, each with its origin and any reason to drop it.
    fates: dict[str, set[tuple[str, str | None, str | None]]] = {code: {(code, None, None)} for code in n_rows}
    names: dict[str, str] = {}
    # ICD-10 last, so that it can be a step on the way.
    for system, settings in sorted(build.cohort.code_maps.items(), key=lambda item: item[0] == ICD10):
        own = read_map(settings.path, system, settings.to, settings.columns)
        names |= own.names
        fault = f"a code that the map of {system} lacks" if settings.unmapped == "drop" else None
        n_all = n_unmapped = 0
        for delivered, codes in fates.items():
            for fate in [fate for fate in codes if system_of(fate[0]) == system and not fate[2]]:
                code, origin, _ = fate
                targets = own.targets_of(code)
                codes.remove(fate)
                codes.update([(target, code, None) for target in targets] or [(code, origin, fault)])
                n_all += n_rows[delivered]
                n_unmapped += n_rows[delivered] * (not targets)
        _account_for_map(build, system, n_unmapped, n_all, own.n_unreadable)
    rows = [dict(zip(_TARGETS.names, (code, *fate), strict=True)) for code, codes in fates.items() for fate in codes]
    build.db.register("code_targets", pa.Table.from_pylist(rows, _TARGETS))
    build.db.register("names_of_targets", pa.table([list(names), list(names.values())], schema=_NAMES))
    build.view("mapped_diagnoses", query("extract/mapped_diagnoses"))
    if n_added := sum(n_rows[code] * (len(codes) - 1) for code, codes in fates.items()):
        build.note("diagnoses", f"Codes that a map takes to several others add {n_added:,} diagnoses.")
    return n_added


def _account_for_map(build: Build, system: str, n_unmapped: int, n_all: int, n_unreadable: int) -> None:
    settings = build.cohort.code_maps[system]
    build.expect("diagnoses", Measure(f"{UNMAPPED} of {system}", n_unmapped, n_all, n_all))
    if n_unreadable:
        build.note("diagnoses", f"{settings.path.name}: {n_unreadable:,} rows have no ICD-10 code, and are not used.")
    if n_unmapped:
        fate = "left out" if settings.unmapped == "drop" else "outcomes of their own"
        text = (
            f"{n_unmapped:,} of the {n_all:,} diagnoses in {system} ({n_unmapped / n_all:.1%}) have a code that "
            f"{settings.path.name} lacks. They are {fate}."
        )
        build.note("diagnoses", Caution.CODES_UNMAPPED.saying(text) if 20 * n_unmapped > n_all else text)


def check_maps_are_used(build: Build) -> None:
    """Not for a prediction, whose few people may have none of a map's codes."""
    measures = build.accounts["diagnoses"].measures
    for system, settings in build.cohort.code_maps.items():
        unmapped = next(measure for measure in measures if measure.name == f"{UNMAPPED} of {system}")
        cause = (
            f"{settings.path.name} has none of the extract's codes. Check its columns, and the codes' letter case."
            if unmapped.out_of
            else f"No diagnosis is of {system}. Name the map after the system as the extract spells it, or remove it."
        )
        is_unused = unmapped.count == unmapped.out_of
        build.expect("diagnoses", Measure(f"maps of {system} that map nothing", int(is_unused), remedy=cause))


def write_code_names(build: Build) -> None:
    """Once `diagnoses` is written. A source may have left its own names in `source_code_names`."""
    n_rows = dict(
        build.db.execute("SELECT code, count(*) FROM diagnoses WHERE contains(code, ':') GROUP BY 1").fetchall()
    )
    given: dict[str, str] = {}
    for system, file in build.cohort.code_names.items():
        given |= read_names(file.path, system, file.columns)
    named = {code: given[lookup_key(code)] for code in n_rows if lookup_key(code) in given}
    build.db.register("given_names", pa.table([list(named), list(named.values())], schema=_NAMES))
    build.db.execute("CREATE VIEW IF NOT EXISTS source_code_names AS FROM given_names LIMIT 0")
    build.set(longest_name=LONGEST_NAME)
    build.write("code_names", query("extract/code_names"))
    for system, file in build.cohort.code_names.items():
        if not any(system_of(code) == system for code in named):
            build.note("diagnoses", f"{file.path.name} names no code that a diagnosis of {system} has.")
    if not build.cohort.code_maps:
        _expect_unspoilt(build, n_rows)
    for system, n_codes in sorted(Counter(str(system_of(code)) for code in n_rows).items()):
        bound = f" Models take the {MOST_OTHER_CODES:,} commonest in train." * (len(n_rows) > MOST_OTHER_CODES)
        build.note("diagnoses", f"{n_codes:,} codes of {system} are outcomes of their own.{bound}")
        _expect_not_icd10(build, system, [code.partition(":")[2] for code in n_rows if system_of(code) == system])


def _expect_unspoilt(build: Build, n_rows: dict[str, int]) -> None:
    if spoilt := sum(count for code, count in n_rows.items() if is_spoilt(code)):
        build.expect("diagnoses", Measure("diagnoses with a spoilt code", spoilt, remedy=f"Such a code {SPOILT}."))


def _expect_not_icd10(build: Build, system: str, codes: list[str]) -> None:
    """A column named `system` may hold something else, such as the kind of contact."""
    alike = [code for code in codes if re.fullmatch(r"[A-Z]\d\d\.?\d+", code)]
    if len(alike) < max(_CODES_TO_JUDGE, len(codes) // 2):
        return
    import simple_icd_10 as who

    remedy = "If they are ICD-10, call their system that, or list the column that names it under ignore_columns."
    n_valid = sum(who.is_valid_item(code.replace(".", "")[:4]) for code in alike)
    name = f"codes of {system} that are ICD-10 codes"
    build.expect("diagnoses", Measure(name, n_valid, len(alike) * 9 // 10, len(alike), remedy))
