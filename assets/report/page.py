"""Writing the report: the page, and each cohort's model card and methods text."""

import base64
import hashlib
import json
import re
from dataclasses import asdict, fields
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from lifecourse.assets.report.documents import as_html, documents
from lifecourse.assets.report.everyday_names import everyday_names
from lifecourse.assets.report.outline import CohortPart, outline
from lifecourse.assets.report.parts import Diseases, Figure
from lifecourse.assets.report.results import Results
from lifecourse.assets.report.view import View
from lifecourse.expectations.suite import Measure

PAGE_NAME = "index.html"
SIGNIFICANT_DIGITS = 5  # of the figures' rows
_WEB = Path(__file__).parent / "web"
_SCRIPTS = (
    *("rows.js", "text.js", "marks.js", "axes.js", "plots.js", "flow.js", "saving.js", "figures.js"),
    *("choices.js", "diseases.js", "printing.js", "page.js"),
)


def write_report(results: Results, folder: Path) -> None:
    """Write index.html, and each cohort's model-card.md and methods.md in a folder of its name."""
    cohorts = outline(results)
    texts = {cohort.slug: documents(results, cohort) for cohort in cohorts}
    for slug, files in texts.items():
        (folder / slug).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (folder / slug / name).write_text(text, encoding="utf-8", newline="\n")

    own_script = "\n".join(['"use strict";', *((_WEB / name).read_text(encoding="utf-8") for name in _SCRIPTS)])
    scripts, names = [_plotly(), own_script], _disease_names(results, cohorts)
    page = _template_of_page().render(
        cohorts=cohorts,
        texts=texts,
        is_release=results.is_release,
        release_rules=_release_rules(cohorts),
        versions=sorted({facts.versions.get("lifecourse", "") for facts in results.cohorts.values()}),
        names=names,
        everyday_names={code: found for code, name in names.items() if (found := everyday_names(name))},
        scripts=map(Markup, scripts),
        script_hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
    )
    (folder / PAGE_NAME).write_text(page, encoding="utf-8", newline="\n")


def outside_references(page: str) -> Measure:
    markup = re.sub(r"(<script[^>]*>).*?</script>", r"\1", page, flags=re.DOTALL)
    found = re.findall(r'<[^<>]*\b(?:src|href)="(?!#|data:|[\w-]+/[\w-]+\.md")', markup)
    return Measure("references to anything outside the report", len(found))


@cache
def _template_of_page() -> Template:
    templates = Environment(
        loader=FileSystemLoader(_WEB), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters |= {"embedded": _embedded, "as_html": as_html, "kind": lambda block: type(block).__name__}
    return templates.get_template("page.html")


def _plotly() -> str:
    """Plotly's JavaScript, read from its Python package without importing that."""
    package = find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("plotly")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text(encoding="utf-8")


def _release_rules(cohorts: list[CohortPart]) -> dict[str, list[str]]:
    """The cohorts that each rule was applied to."""
    rules: dict[str, list[str]] = {}
    for cohort in cohorts:
        if cohort.facts.release_rule:
            rules.setdefault(cohort.facts.release_rule, []).append(cohort.name)
    return rules


def _disease_names(results: Results, cohorts: list[CohortPart]) -> dict[str, str]:
    """Of a code that two cohorts name differently, the first one's name is kept."""
    names: dict[str, str] = {}
    for cohort in cohorts:
        view = View(results, cohort.name, None)
        blocks = (block for part in cohort.cutoffs for section in part.sections for block in section.blocks)
        tables = (block.rows for block in blocks if isinstance(block, Figure | Diseases) and "code" in block.rows)
        for code in sorted({code for rows in tables for code in rows["code"].unique().drop_nulls()}):
            if names.get(code, code) == code:
                names[code] = view.name(code)
    return names


def _embedded(value: object) -> Markup:
    """JSON that cannot end its <script> element."""
    if isinstance(value, Figure):
        plain = {field.name: getattr(value, field.name) for field in fields(value) if field.name != "caption"}
        value = plain | {"rows": _columns(value.rows), "panels": [asdict(panel) for panel in value.panels]}
    elif isinstance(value, Diseases):
        value = {"rows": _columns(value.rows), "columns": value.columns, "definitions": value.definitions}
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return Markup(text.replace("<", "\\u003c").replace(">", "\\u003e"))


def _columns(rows: pl.DataFrame) -> dict[str, object]:
    """Rows as columns. Text columns are dictionary-encoded, since their values repeat."""
    columns: dict[str, object] = {}
    for column in rows:
        if column.dtype == pl.String:
            texts = column.drop_nulls().unique(maintain_order=True).to_list()
            places = column.cast(pl.Enum(texts)).to_physical()
            columns[column.name] = {"texts": texts, "places": places.to_list()}
        elif column.dtype.is_float():
            finite = pl.select(pl.when(column.is_finite()).then(column)).to_series()
            # Through text, since a rounded float can still print with 17 digits.
            spelled = (None if value is None else float(f"{value:.{SIGNIFICANT_DIGITS}g}") for value in finite)
            columns[column.name] = list(spelled)
        else:
            columns[column.name] = column.to_list()
    return columns
