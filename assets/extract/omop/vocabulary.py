"""What the extract's vocabulary tables say of the concepts in use. A full vocabulary has over 100 million rows."""

from collections.abc import Sequence
from functools import partial

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.extract.omop.kinds import ANCESTOR, CONCEPT, RELATIONSHIP
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import FileKind
from lifecourse.assets.files.scan import Scan
from lifecourse.assets.files.typed_copy import as_text
from lifecourse.sql import query

# Concept ids are the same in every database. These stand in where the extract has no table of concepts.
_USUAL_UNITS = {
    8482: "pH", 8541: "/min", 8554: "%", 8564: "pg", 8582: "cm", 8583: "fL", 8636: "g/L", 8713: "g/dL", 8723: "mg/g",
    8748: "ug/L", 8753: "mmol/L", 8815: "10*6/uL", 8837: "ug/dL", 8840: "mg/dL", 8845: "pg/mL", 8848: "10*3/uL",
    8876: "mm[Hg]", 9529: "kg", 9531: "kg/m2", 586323: "Cel",
}  # fmt: skip


def read_vocabulary(build: Build, delivery: Delivery) -> None:
    """Make `concepts`, `icd10_of_concepts`, `ingredients` and `usual_units`, for the codes in the table `given`."""
    build.db.register("usual_units", pa.table({"id": list(_USUAL_UNITS), "unit": list(_USUAL_UNITS.values())}))
    _read_rows(build, "concepts", CONCEPT, delivery.of(CONCEPT), query("extract/omop/concepts"))
    build.db.execute("CREATE OR REPLACE TABLE concepts AS SELECT DISTINCT ON (id) * FROM concepts ORDER BY id, code")

    has_icd10 = build.value("SELECT EXISTS (FROM concepts WHERE icd_version = 10)")
    files = delivery.of(RELATIONSHIP) if has_icd10 else []
    _read_rows(build, "icd10_maps", RELATIONSHIP, files, query("extract/omop/icd10_maps"))
    build.view("icd10_of_concepts", query("extract/omop/icd10_of_concepts"))

    has_ingredients = build.value("SELECT EXISTS (FROM concepts WHERE is_ingredient)")
    files = delivery.of(ANCESTOR) if has_ingredients else []
    _read_rows(build, "ingredients", ANCESTOR, files, query("extract/omop/ingredients"))


def _read_rows(build: Build, table: str, kind: FileKind, files: Sequence[Found], wanted: str) -> None:
    """Fill a table with the rows of the query `wanted`, which reads `{rows}`."""

    def insert(found: Found, file: Scan) -> None:
        cells = {field.name: "NULL::VARCHAR" for field in kind.fields}
        for place, field in found.columns.items():
            is_id = "concept_id" in field.name
            cells[field.name] = f"c{place}" if is_id else as_text(f"c{place}", file.types[place], field)
        rows = f"(SELECT {', '.join(f'{cell} AS {name}' for name, cell in cells.items())} FROM {file.relation})"
        build.db.execute(f"INSERT INTO {table} {wanted.format(rows=rows)}")

    nothing = f"(SELECT {', '.join(f'NULL::VARCHAR AS {field.name}' for field in kind.fields)} WHERE false)"
    build.db.execute(f"CREATE TABLE {table} AS {wanted.format(rows=nothing)}")
    for found in files:
        build.progress(f"reading {found.file.name}")
        build.reader.scan(found, partial(insert, found))
