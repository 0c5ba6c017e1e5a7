"""What the output checker gets: each file with its checksum and rule, and each column with its meaning and rule."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from lifecourse.assets.engine.checksums import sha256
from lifecourse.assets.engine.dictionary import DICTIONARY, PLACE_COLUMNS
from lifecourse.assets.engine.store import files_in
from lifecourse.release.allowed import SHEETS
from lifecourse.release.csv_files import write_csv
from lifecourse.release.load import DESCRIPTION
from lifecourse.release.rules import LABEL, Rounding, Sheet, Treatment

CHECKLIST = "checklist.csv"
MODEL_WARNING = (
    "Trained models are in this release, and no rule on small counts protects their weights, which can hold traces of "
    "single people. Ask the data holder before they leave."
)

_OTHER_FILES = {
    DESCRIPTION: (
        "The cohorts, their settings and models, and the versions of the software.",
        "No count of people, path or hash of data. Names and settings are as typed in the study file: read them.",
    ),
    DICTIONARY: ("The meaning of each column, and the rule applied to it.", "The same for any data."),
}
_DRAWN = (
    "The report, a model card or a methods text.",
    f"Drawn from the CSV files and {DESCRIPTION} alone. After striking anything from those, strike this too; "
    "`lifecourse report` draws it again. The page holds the library plotly.js, whose long numbers are no ids.",
)


def write_checklist(folder: Path, rounding: Rounding) -> None:
    """The number of suppressed rows is left out, since it would count the rare diseases."""
    rows = [
        (name, *_about(name, rounding), path.stat().st_size, sha256(path)) for name, path in files_in(folder).items()
    ]
    write_csv(pl.DataFrame(rows, ["file", "holds", "rule", "bytes", "sha256"], orient="row"), folder / CHECKLIST)


def write_release_dictionary(tables: Sequence[str], path: Path) -> None:
    rows = [
        (table, column.name, column.type, column.description, _column_rule(treatment))
        for table in tables
        for column in (*PLACE_COLUMNS, *SHEETS[table].suite.columns)
        if (treatment := LABEL if column in PLACE_COLUMNS else SHEETS[table].columns.get(column.name))
    ]
    write_csv(pl.DataFrame(rows, ["table", "column", "type", "description", "rule"], orient="row"), path)


def _about(name: str, rounding: Rounding) -> tuple[str, str]:
    if name.startswith("models/"):
        return "Part of a trained model.", f"NOT PROTECTED. {MODEL_WARNING}"
    if sheet := SHEETS.get(name.removesuffix(".csv")):
        return sheet.suite.description, _table_rule(sheet, rounding)
    return _OTHER_FILES.get(name, _DRAWN)


def _table_rule(sheet: Sheet, rounding: Rounding) -> str:
    needs = f"A row leaves only if none of these is small: {', '.join(sheet.needs)}." if sheet.needs else ""
    withheld = f"Withheld: {', '.join(sheet.withheld)}." if sheet.withheld else ""
    parts = (str(rounding), needs, sheet.shaping, withheld, f"{DICTIONARY} has the rule of each column.")
    return " ".join(filter(None, parts))


def _column_rule(treatment: Treatment) -> str:
    return treatment.rule + (f"; blank if {' or '.join(treatment.needs)} is small" if treatment.needs else "")
