"""The data dictionary, made from the suites.

`python -m lifecourse.assets.engine.dictionary docs/dictionary.md` writes its page.
"""

import csv
import io
import pkgutil
import sys
from functools import cache
from importlib import import_module
from pathlib import Path

from lifecourse import expectations
from lifecourse.expectations.comparators import POINTS, predictions_of
from lifecourse.expectations.suite import Column, Suite

DICTIONARY = "dictionary.csv"
PLACE_COLUMNS = (
    Column("cohort", "VARCHAR", "The cohort's name in the study file"),
    Column("cutoff", "VARCHAR", "YYYY-MM-DD; none in a cohort without one; blank in a table of the whole extract"),
)

# A module of expectations/ that is not named here comes last, under its own name.
_TOPICS = {
    "extract": "Every source",
    "records": "Drugs, procedures and measurements",
    "ukb": "UK Biobank",
    "denmark": "Danish registers",
    "mimic": "MIMIC-IV",
    "omop": "OMOP",
    "split": "Cut-offs",
    "delphi": "Training",
    "evaluation": "Evaluation",
    "bands": "Chapters, subgroups and incidence",
    "comparators": "Predictions",
    "learned": "Learned comparators",
    "explain": "Explanations",
    "generate": "Generated lives",
    "behrt": "BEHRT",
    "summaries": "Summaries of a study",
    "report": "Made for the report, and not stored",
}

_INTRODUCTION = """# Data dictionary

Every table and column, generated from the suites in `expectations/`. Each output folder has the same as
`dictionary.csv`, and each [release](release.md) has that of its own columns.
[Tables](tables.md) says where the files lie.

- Types are DuckDB's. A column marked *optional* may be null. A table has one row for each value of its key.
- A table named after a model, such as `auc_delphi` or `training_curve_seed1`, has the columns of the table without that
  ending. A source's `raw_people` and `raw_diagnoses` can have more columns than the common ones.
- In `warehouse.duckdb`, a table that depends on the cut-off also has `cutoff`, a date.
"""


@cache
def suites_by_topic() -> dict[str, list[Suite]]:
    modules = sorted(module.name for module in pkgutil.iter_modules(expectations.__path__))
    seen, topics = list[Suite](), {}
    for name in dict.fromkeys([*(name for name in _TOPICS if name in modules), *modules]):
        declared = vars(import_module(f"{expectations.__name__}.{name}")).values()
        found = [value for value in declared if isinstance(value, Suite) and value not in seen]
        if name == "comparators":
            found.append(predictions_of("MODEL", "One model's score for each person in the longitudinal test.", POINTS))
        if found:
            topics[_TOPICS.get(name, name.capitalize())] = found
        seen += found
    return topics


@cache
def as_csv() -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["topic", "table", "column", "type", "is_key", "is_optional", "description", "table_description"])
    for topic, suites in suites_by_topic().items():
        for suite in suites:
            for column in suite.columns:
                marks = (str(mark).lower() for mark in (column.name in suite.key, column.nullable))
                writer.writerow(
                    [topic, suite.table, column.name, column.type, *marks, _told(column), suite.description]
                )
    return text.getvalue()


def as_markdown() -> str:
    lines = [_INTRODUCTION]
    for topic, suites in suites_by_topic().items():
        lines += [f"## {topic}", ""]
        for suite in suites:
            key = f" Key: {', '.join(f'`{name}`' for name in suite.key)}." if suite.key else ""
            lines += [
                f"### `{suite.table}`",
                "",
                suite.description + key,
                "",
                "| Column | Type | Meaning |",
                "|---|---|---|",
            ]
            for column in suite.columns:
                kind = column.type + (", optional" if column.nullable else "")
                lines.append(f"| `{column.name}` | {kind} | {_told(column).replace('|', '&#124;')} |")
            lines.append("")
    return "\n".join(lines)


def _told(column: Column) -> str:
    is_listed = all(value in column.description for value in column.values)
    return column.description if is_listed else f"{column.description.rstrip('.')}. One of: {', '.join(column.values)}"


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(as_markdown(), encoding="utf-8", newline="\n")
