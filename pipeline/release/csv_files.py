"""A released table as a CSV file, which a checker may open in a spreadsheet, strike rows from and save again."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

import polars as pl

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.kinds import column_key
from lifecourse.assets.files.small_tables import read_small_table
from lifecourse.assets.files.text import NOT_PLAIN_TEXT
from lifecourse.release.rules import Sheet

MAX_BYTES = 500_000_000

_TYPES = {"VARCHAR": pl.String, "INTEGER": pl.Int32, "BIGINT": pl.Int64, "DOUBLE": pl.Float64, "BOOLEAN": pl.Boolean}
_STRUCK_OUT_TEXT = r"(?i)^(?:|\*+|\[?(?:redacted|suppressed)\]?)$"
_COULD_BE_THOUSANDS = r"^-?[1-9]\d{0,2}[%s]\d{3}$"
_OF_WHOLE_EXTRACT = ("attrition", "quality_profile", "code_names")
_SPREADSHEETS_DAY_ZERO = date(1899, 12, 30)
_STRUCK_OUT = r"(?i)^(?:|[-*x.]+|n/?a|nan|null|none|#n/a|<=? ?\d+|\[?(?:redacted|suppressed|removed|c)\]?)$"
_TRUTHS = {
    **dict.fromkeys(("true", "sand", "wahr", "vrai", "yes", "1"), True),
    **dict.fromkeys(("false", "falsk", "falsch", "faux", "no", "0"), False),
}
_DAY_SPELLINGS = (
    *("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y"),
    *("%d %b %Y", "%d %b %y", "%d %B %Y", "%b %d %Y", "%B %d %Y"),
)


def schema_of(sheet: Sheet) -> pl.Schema:
    types = {column.name: _TYPES[column.type] for column in sheet.suite.columns}
    return pl.Schema({"cohort": pl.String, "cutoff": pl.String, **{name: types[name] for name in sheet.columns}})


def write_csv(rows: pl.DataFrame, path: Path) -> None:
    texts = pl.selectors.string() - pl.selectors.by_name("cutoff", require_all=False)
    with path.open("wb") as file:
        rows.with_columns(texts.str.replace(f"^({NOT_PLAIN_TEXT})", "'${1}")).write_csv(file, float_scientific=False)


def read_sheet(path: Path, sheet: Sheet, cutoffs: Mapping[str, Collection[str]]) -> pl.DataFrame:
    """`cutoffs` are each cohort's. A column or cell that was struck out is null; a row without its labels is gone."""
    schema = schema_of(sheet)
    cells, separator = read_cells(path, schema.names())
    if lost := [name for name in ("cohort", "cutoff", *_labels(sheet)) if name not in cells.columns]:
        raise InputError(f"{path}: the column {lost[0]} is gone, and tells its rows apart. Restore it, or the file.")
    cells = cells.with_columns(pl.lit("").alias(name) for name in schema if name not in cells.columns)
    for name in _needed_labels(sheet):
        struck_out = _STRUCK_OUT_TEXT if schema[name] == pl.String else _STRUCK_OUT
        cells = cells.filter(~pl.col(name).str.strip_chars().str.contains(struck_out))
    _refuse_thousands(path, cells, sheet, separator)
    rows = pl.DataFrame([_column(path, cells, name, kind) for name, kind in schema.items()])
    for name, treatment in sheet.columns.items():
        if treatment.is_share:
            _refuse(path, cells, name, rows[name].abs() > 1, "is outside -1 to 1; its decimal point may be lost")
    for column in sheet.suite.columns:
        if column.values and column.name in schema:
            rows = rows.with_columns(pl.col(column.name).str.strip_chars().str.to_lowercase())
            _refuse(path, cells, column.name, ~rows[column.name].is_in(column.values), "is not a value of that column")
    if "variant" in schema:
        rows = rows.with_columns(pl.col("variant").fill_null(""))
    _refuse(path, cells, "cohort", ~rows["cohort"].is_in(list(cutoffs)), "is no cohort of this release")
    rows = rows.with_columns(_cutoffs(path, cells, rows, cutoffs))
    if _labels(sheet):
        is_repeat = ~rows.select(pl.struct("cohort", "cutoff", *_labels(sheet)).is_first_distinct()).to_series()
        _refuse(path, cells, "cohort", is_repeat, "has an earlier row with the same labels")
    return rows.sort(pl.all())


def read_cells(path: Path, names: list[str]) -> tuple[pl.DataFrame, str]:
    """The file's cells in these columns, as text and with their `line`; and its separator."""
    wanted = {column_key(name): name for name in names}

    def named(cells: Sequence[str]) -> list[str | None]:
        return [wanted.get(column_key(cell)) for cell in cells]

    table = read_small_table(path, MAX_BYTES, lambda cells: len(cells) > 1 and names[0] in named(cells))
    if not table.header:
        raise InputError(f"{path}: no line of column names starts it. Restore the file, or remove it from the release.")
    header = named(table.header.names)
    places = {name: place for place, name in enumerate(header) if name}
    if len(places) < sum(map(bool, header)):
        raise InputError(f"{path}: a column is there twice. Keep one.")
    rows = []
    for line, cells in table.rows(table.header):
        if sum(bool(cell.strip(" \x1a")) for cell in cells) < 2:  # a remark of the checker's
            continue
        if len(cells) <= max(places.values()) or any(cells[len(header) :]):
            raise InputError(f"{path}: line {line:,} has {len(cells)} cells under {len(header)} names. Mend it.")
        kept = [cells[place] for place in places.values()]
        if re.search("[\udc80-\udcff]", "".join(kept)):
            raise InputError(f"{path}: line {line:,} is not UTF-8. Save it as CSV UTF-8.")
        rows.append([line, *kept])
    schema = {"line": pl.Int64} | dict.fromkeys(places, pl.String)
    return pl.DataFrame(rows, schema, orient="row"), table.header.separator


def _labels(sheet: Sheet) -> list[str]:
    return [name for name in sheet.suite.key if name in sheet.columns]


def _needed_labels(sheet: Sheet) -> list[str]:
    required = [column.name for column in sheet.suite.columns if not column.nullable and column.name != "variant"]
    place = ["cohort"] if sheet.suite.table in _OF_WHOLE_EXTRACT else ["cohort", "cutoff"]
    return [*place, *(name for name in _labels(sheet) if name in required)]


def _refuse_thousands(path: Path, cells: pl.DataFrame, sheet: Sheet, separator: str) -> None:
    """1,250 and 1.250 are a thousand in one country and a fraction in the next. The other numbers tell which."""
    kinds = {name: kind for name, kind in schema_of(sheet).items() if kind.is_numeric()}
    numbers = {name: cells[name].str.strip_chars() for name in kinds}
    seen = {
        mark
        for mark in ".,"
        for text in numbers.values()
        if (text.str.contains(rf"\d[{mark}]\d") & ~text.str.contains(_COULD_BE_THOUSANDS % mark)).any()
    }
    is_decimal = seen or {"," if separator == ";" else "."}
    doubtful = ".," if len(is_decimal) > 1 else ".,".replace(is_decimal.pop(), "")
    for name, text in numbers.items():
        marks = ".," if kinds[name].is_integer() or sheet.columns[name].is_count else doubtful
        fault = "may have a separator of thousands; save it without"
        _refuse(path, cells, name, text.str.contains(_COULD_BE_THOUSANDS % marks), fault)


def _column(path: Path, cells: pl.DataFrame, name: str, kind: pl.DataType) -> pl.Series:
    if kind == pl.String:
        cell = pl.col(name).str.strip_chars_start()
        is_marked = cell.str.contains(f"^'{NOT_PLAIN_TEXT}")
        plain = pl.when(is_marked).then(cell.str.slice(1)).otherwise(cell.str.strip_chars_end())
        return cells.select(plain.replace("", None)).to_series()
    text = cells[name].str.strip_chars().str.replace("\N{MINUS SIGN}", "-")
    if kind == pl.Boolean:
        values = text.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    else:
        values = text.str.replace(",", ".").cast(pl.Float64, strict=False)
        is_usable = values.is_finite() & (values == values.round() if kind.is_integer() else True)
        values = values.set(~is_usable.fill_null(True), None).cast(kind, strict=False)
    fault = f"is not {'true or false' if kind == pl.Boolean else 'a plain number'}; to strike out a cell, empty it"
    _refuse(path, cells, name, values.is_null() & ~text.str.contains(_STRUCK_OUT), fault)
    return values


def _cutoffs(path: Path, cells: pl.DataFrame, rows: pl.DataFrame, known: Mapping[str, Collection[str]]) -> pl.Series:
    """A spreadsheet rewrites dates. The release's own cut-offs tell whether the day or the month is first."""
    places = rows.select("cohort", "cutoff")
    meant = {(cohort, text): _readings(text) & {None, *known[cohort]} for cohort, text in places.unique().rows()}
    found = [meant[place] for place in places.rows()]
    fault = "is not one cut-off of this cohort; write it as YYYY-MM-DD"
    _refuse(path, cells, "cutoff", pl.Series([len(days) != 1 for days in found], dtype=pl.Boolean), fault)
    return pl.Series("cutoff", [next(iter(days)) for days in found], pl.String)


def _readings(text: str | None) -> set[str | None]:
    if text is None or re.fullmatch(r"none|\d{4}-\d\d-\d\d", text):
        return {text}
    if re.fullmatch(r"\d{5}", text):
        return {(_SPREADSHEETS_DAY_ZERO + timedelta(int(text))).isoformat()}
    words = re.sub(r"[\s,./-]+", " ", re.sub(r"[ T]0?0:00(:00)?Z?$", "", text.strip()))
    readings: set[str | None] = set()
    for spelling in _DAY_SPELLINGS:
        with suppress(ValueError):
            readings.add(datetime.strptime(words, spelling).date().isoformat())
    return readings


def _refuse(path: Path, cells: pl.DataFrame, name: str, is_wrong: pl.Series, fault: str) -> None:
    if is_wrong.any():
        line, text = cells.filter(is_wrong).select("line", name).row(0)
        raise InputError(f'{path}: on line {line:,}, {name} "{text[:40]}" {fault}.')
