"""The rules that every source shares, from `raw_records` to `drugs`, `procedures` and `measurements`.

Codes and units are worked on once each. The rows are only joined to them, and never sorted or held.
"""

import pyarrow as pa

from lifecourse.assets.codes.quantities import Conversion, Reading, reading_of
from lifecourse.assets.codes.record_tokens import RECORD_TABLES, record_token, tidy_record_code, tidy_system
from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.database import make_enums
from lifecourse.expectations.suite import Measure
from lifecourse.sql import literal, query

_CODES = pa.schema(
    [("code_id", pa.int32())]
    + [(name, pa.string()) for name in ("kind", "raw_system", "raw_code", "raw_unit", "system", "code", "unit")]
    + [(name, pa.string()) for name in ("token", "quantity")]
    + [(name, pa.float64()) for name in ("value_factor", "value_offset", "low", "high")]
)
# With fewer values than this, a measurement is not named in a message, and its unit is not doubted.
_FEW_VALUES = 20
_MOST_NAMED = 5
# Up to this many impossible values are dropped with a caution, since large extracts all have a rare test like that.
_NEVER_REFUSED = 100


def write_records(build: Build) -> None:
    """Call it once `people` is written."""
    given = build.db.execute("SELECT kind, system, code, unit, count(*) FROM raw_records GROUP BY ALL").fetchall()
    rows = [(number, *row[:4], *_described(*row[:4])) for number, row in enumerate(given)]
    codes = pa.Table.from_pylist([dict(zip(_CODES.names, row, strict=True)) for row in rows], _CODES)
    build.db.from_arrow(codes).to_table("given_records")
    make_enums(build.db, "given_records", "system", "code", "unit")
    build.view("judged_records", query("extract/records/judged"))
    build.db.execute(f"CREATE TABLE record_fates AS {query('extract/records/fates')}")

    for kind, table in RECORD_TABLES.items():
        n_in, of_kind = sum(row[4] for row in given if row[0] == kind), f"kind = {literal(kind)}"
        build.accounts[table].origins = build.accounts["raw_records"].origins
        build.write(table, f"FROM judged_records WHERE {of_kind} AND drop_reason IS NULL" + " LIMIT 0" * (not n_in))
        if n_in:
            reasons = f"SELECT drop_reason, sum(n) FROM record_fates WHERE {of_kind} AND drop_reason <> '' GROUP BY 1"
            build.count(table, table, "rows", n_in, build.rows(table), dict(build.db.execute(reasons).fetchall()))
    build.write("record_codes", query("extract/records/codes"))
    _check_values(build)
    _note_units(build)


def _described(kind: str, raw_system: str | None, raw_code: str | None, raw_unit: str | None) -> tuple[object, ...]:
    """The columns of `_CODES` from `system` on."""
    system = tidy_system(kind, raw_system, raw_code or "")
    code = tidy_record_code(system, raw_code or "")
    unit = ((raw_unit or "").strip() or None) if kind == "measurement" else None
    reading = reading_of(system, code, unit) if kind == "measurement" else Reading(None, Conversion())
    token = record_token(kind, system, code, reading.unit)
    return system, code or None, unit, token, reading.quantity, *reading.conversion, reading.low, reading.high


def _check_values(build: Build) -> None:
    """Where most values of a known quantity are impossible, it is the unit that is wrong."""
    remedy = (
        "Their unit is wrong or missing: give it in the column unit. "
        "To go on without them, raise max_unusable_share under [quality]."
    )
    for quantity, n_impossible, n_values in build.db.execute(query("extract/records/impossible")).fetchall():
        allowed = max(_NEVER_REFUSED, n_values // 2, build.study.quality.allowed_unusable(n_values))
        name = f"impossible values of {quantity}"
        build.expect("measurements", Measure(name, n_impossible, allowed, n_values, remedy))
        text = f"{n_impossible:,} of {n_values:,} values of {quantity} are impossible in their unit, and are left out."
        if n_impossible > max(_FEW_VALUES, n_values // 20):
            build.caution("measurements", Caution.VALUES_IMPOSSIBLE, f"{text} Check the unit of those rows.")
        else:
            build.note("measurements", text)


def _note_units(build: Build) -> None:
    mixed = build.db.execute(query("extract/records/mixed_units")).fetchall()
    for is_apart, fate in ((False, "are converted to one"), (True, "stay apart, as one input for each")):
        if found := [(name, n_rows) for name, apart, n_rows in mixed if apart == is_apart]:
            names = "".join(f"{name}; " for name, n_rows in found[:_MOST_NAMED] if n_rows >= _FEW_VALUES)
            text = f"Measurements whose units differ, or are missing in some rows, and {fate}: {len(found):,}"
            build.note("measurements", f"{text} ({names}see record_codes).")
