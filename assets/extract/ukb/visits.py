"""The biomarkers and polygenic scores of the main tables, as measurements on the day of their visit."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import make_enums
from lifecourse.assets.extract.raw_records import name_measurements
from lifecourse.assets.extract.ukb.biomarkers import BIOMARKERS, MANUAL_READINGS, PRESSURES
from lifecourse.assets.extract.ukb.fields import FIELDS, VISITS, answer_name
from lifecourse.assets.extract.ukb.records import Rows
from lifecourse.expectations.ukb import POLYGENIC_SCORES
from lifecourse.sql import query

_COLUMNS = pa.schema(
    {"name": pa.string(), "code": pa.string(), "visit": pa.int32(), "title": pa.string(), "unit": pa.string()}
)


def read_visit_measurements(build: Build, delivered: Collection[str]) -> list[Rows]:
    """From these columns of `answers`."""
    if not (measured := list(_measured(delivered))):
        return []
    rows = [
        (f"m{place}", str(field), visit, FIELDS[field].title, BIOMARKERS[field][1] if field in BIOMARKERS else None)
        for place, (field, visit, _) in enumerate(measured)
    ]
    build.db.register("visit_columns", pa.table(list(zip(*rows, strict=True)), schema=_COLUMNS))
    build.db.execute(
        "CREATE TABLE measured_columns AS SELECT *, 'measurement' AS kind, 'ukb' AS system FROM visit_columns"
    )
    make_enums(build.db, "measured_columns", "kind", "system", "code", "unit")
    name_measurements(build, "ukb", "SELECT code, split_part(title, ', automated', 1) AS name FROM visit_columns")
    values = ", ".join(f"{value} AS m{place}" for place, (_, _, value) in enumerate(measured))
    build.view("measured", f"SELECT person_id, {values} FROM answers")
    build.view("visit_measurements", query("extract/ukb/visit_measurements"))
    counts = build.db.execute("SELECT count(COLUMNS(* EXCLUDE (person_id))) FROM measured").fetchall()[0]
    return [Rows("raw_records", "visit_measurements", sum(counts))]


def _measured(delivered: Collection[str]) -> Iterator[tuple[int, int, str]]:
    """Each field and visit, with its value in SQL. A negative amount is an answer such as "do not know"."""
    for field in POLYGENIC_SCORES:
        if (name := answer_name(field)) in delivered:
            yield field, 0, name
    for visit in VISITS:
        for field in BIOMARKERS:
            if field not in PRESSURES and (name := answer_name(field, visit)) in delivered:
                yield field, visit, f"CASE WHEN {name} >= 0 THEN {name} END"
        for both in MANUAL_READINGS.items():
            readings = [[answer_name(field, visit, slot) for field in both] for slot in (0, 1)]
            if any(name in delivered for names in readings for name in names):
                first, second = (f"coalesce(amount({automated}), amount({manual}))" for automated, manual in readings)
                yield both[0], visit, f"coalesce(({first} + {second}) / 2, {first}, {second})"
