"""The model card and the methods text of a cohort's leading cut-off, as Markdown."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from lifecourse.assets.explain.shap_tables import DEFAULT_PEOPLE, DEFAULT_PEOPLE_IF_PUBLISHED
from lifecourse.assets.report import wording
from lifecourse.assets.report.cautions import kind_of_training_data
from lifecourse.assets.report.outline import CohortPart
from lifecourse.assets.report.parts import Table, Topic
from lifecourse.assets.report.results import Results
from lifecourse.assets.report.sections.adaptation import adaptation_table
from lifecourse.assets.report.sections.characteristics import characteristics_table
from lifecourse.assets.report.sections.outcomes import outcome_results, reported, subgroup_table, whole_table
from lifecourse.assets.report.sections.precision import precision_table
from lifecourse.assets.report.sections.predictors import predictor_counts, used_by_delphi
from lifecourse.assets.report.sections.quality import quality_profile
from lifecourse.assets.report.sections.subgroups import GROUPINGS
from lifecourse.assets.report.summaries import first_row, window_results
from lifecourse.assets.report.view import COMPARATOR, MAIN, View
from lifecourse.assets.report.wording import KINDS, code_list, counted, listed, outcome_words
from lifecourse.models.tokens import RECORD_KINDS

DOCUMENTS = ("model-card.md", "methods.md")
_STARTS = {"birth": "from birth", "history": "from people's own histories"}
_NAMED_AT_MOST = 15
_MARKDOWN = re.compile(r"[\\`*\[\]<>|#&~$]|(?<![^\W_])_|_(?![^\W_])")


def documents(results: Results, cohort: CohortPart) -> dict[str, str]:
    part = cohort.cutoffs[0]
    view, extract = View(results, cohort.name, part.cutoff), View(results, cohort.name, None)
    window, recruitment = window_results(view), view.by_model("recruitment_auc")
    groupings = view.table("auc_subgroups")["grouping_name"]
    outcomes = outcome_results(view)
    records = view.table("predictors").filter(pl.col("kind").is_in(RECORD_KINDS), pl.col("status") != "unread")
    context = {
        "cohort": cohort,
        "facts": cohort.facts,
        "view": view,
        "model": view.model,
        "stamp": part.stamp,
        "training_kind": kind_of_training_data(view),
        "findings": {topic.name: part.findings.get(topic, []) for topic in Topic},
        "ran": {section.name for section in part.sections if section.blocks},
        "notices": [notice for section in part.sections for notice in section.notices],
        "people": {split: first_row(view.table("population"), split=split) for split in ("all", "train", "validation")},
        "dropped": [
            row
            for table in (extract.table("attrition"), view.table("cutoff_attrition"))
            for row in table.sort("step_number", "reason").filter(pl.col("count").ne_missing(0)).to_dicts()
        ],
        "missing": quality_profile(extract).filter(pl.col("count") > 0, section="missing").to_dicts(),
        "named_outcomes": {
            view.name(name): outcome_words(definition)
            for name, definition in view.settings("outcomes").items()
            if name in outcomes["code"] or name in view.facts.own_outcomes
        },
        "subgroups": {name: listed(list(_eligibility(rules))) for name, rules in view.settings("subgroups").items()},
        "has_other_systems": view.table("predictors").filter(kind="diagnosis")["token"].str.contains(":").any(),
        "used": list(_used(view)),
        "records_read": [KINDS[kind].lower() for kind in RECORD_KINDS if kind in records["kind"]],
        "eligibility": list(_eligibility(view.settings("cohort").get("eligibility", {}))),
        "horizons": window["horizon_years"].unique().sort().to_list(),
        "tables": {
            "characteristics": characteristics_table(view),
            "predictors": predictor_counts(view),
            "outcomes": whole_table(view, outcomes),
            "subgroups": subgroup_table(view, outcomes),
            "adaptation": adaptation_table(view),
            "precision": precision_table(view, reported(view, outcomes.filter("is_leading", role=MAIN))),
        },
        "comparators": window.filter(role=COMPARATOR)["label"].unique(maintain_order=True).to_list(),
        "has_learned_comparators": window["model"].str.contains("^(boosting|encoder|linear_.*)$").any(),
        "at_recruitment": recruitment.filter(pl.col("model") != "delphi")
        .drop_nulls("horizon_years")
        .group_by("horizon_years")
        .agg(pl.col("label").unique().sort())
        .sort("horizon_years")
        .rows(),
        "most_explained": _most_explained(view),
        "starts": [words for start, words in _STARTS.items() if start in view.table("generated_rate_ratios")["start"]],
        "groupings": [words.lower() for name, words in GROUPINGS.items() if name in groupings],
        "student": first_row(view.table("synthetic_auc")),
        "next_visit": first_row(view.table("next_visit_summary"), training="federated", is_main=True),
        "traffic": first_row(view.table("behrt_traffic"), stage="next_visit"),
        "settings": list(_flat(cohort.facts.settings)),
    }
    texts = {name: _templates().get_template(name).render(context) for name in DOCUMENTS}
    return {name: _tidy(text) for name, text in texts.items()}


def as_html(text: str) -> Markup:
    """With no raw HTML, links or images, whatever the text holds."""
    html = MarkdownIt("zero").enable(["heading", "list", "table", "emphasis", "backticks", "escape"]).render(text)
    return Markup(re.sub(r"<strong>(\[AUTHORS:.*?\])</strong>", r"<mark>\1</mark>", html))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "texts"),
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    names = ("count", "counted", "decimal", "share", "listed", "index_words", "SOURCES", "ADAPTATIONS")
    templates.globals |= {name: getattr(wording, name) for name in names}
    templates.globals["authors"] = lambda what: Markup(f"**[AUTHORS: {what}]**")
    templates.globals["table"] = _as_markdown
    return templates


def _as_text(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return _MARKDOWN.sub(
        lambda found: f"\\{found[0]}", " ".join(str(wording.MISSING if value is None else value).split())
    )


def _as_markdown(table: Table) -> Markup:
    if table.is_empty:
        return Markup()
    header, *rows = (f"| {' | '.join(map(_as_text, row))} |" for row in (table.header, *table.rows))
    grid = "\n".join([header, "|---" * len(table.header) + "|", *rows])
    return Markup("\n\n".join(["", f"**{_as_text(table.caption)}**", grid, *map(_as_text, table.footnotes), ""]))


def _tidy(text: str) -> str:
    """Join each paragraph into one line, ready to paste. The templates have a sentence a line."""
    text = re.sub(r"(?<=\S) *\n(?![\n#|]|- )", " ", text.strip())
    return re.sub(r"\n{3,}", "\n\n", text) + "\n"


def _most_explained(view: View) -> int:
    # An authors' checkpoint records no recipe.
    is_published = not view.model or view.model.recipe.get("preset") != "auto"
    return view.settings("explain").get("people") or (DEFAULT_PEOPLE_IF_PUBLISHED if is_published else DEFAULT_PEOPLE)


def _used(view: View) -> Iterator[str]:
    """Delphi's predictors in words, by kind."""
    for kind, words in KINDS.items():
        if tokens := used_by_delphi(view, kind):
            names = "; ".join(map(view.name, tokens)) if len(tokens) <= _NAMED_AT_MOST else counted(len(tokens), "code")
            yield f"{words}: {names}."


def _eligibility(rules: Mapping[str, Any]) -> Iterator[str]:
    if rules.get("ages"):
        yield "were aged {} to {}".format(*rules["ages"])
    if rules.get("sex"):
        yield f"were {rules['sex']}"
    if rules.get("min_history_years"):
        yield f"had records for {rules['min_history_years']:g} years or more"
    if rules.get("having"):
        yield f"had a diagnosis among {code_list(rules['having'])}"
    if rules.get("without"):
        yield f"had no diagnosis among {code_list(rules['without'])}"


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in settings.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            is_codes = all(isinstance(item, dict) and "low" in item for item in value)
            yield f"{prefix}{name}", (code_list(value) if is_codes else ", ".join(map(str, value))) or "none"
        elif value is not None:
            yield f"{prefix}{name}", str(value).lower() if isinstance(value, bool) else str(value)
