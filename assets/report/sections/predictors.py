"""What Delphi and the Cox model really used."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table
from lifecourse.assets.report.sections.explanation import NOT_CAUSAL
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import KINDS, count, with_interval

PAIRS_DRAWN = 15
NAMED_UP_TO = 40  # more diagnoses than this are listed by their codes
RECORD_EFFECTS_CAPTION = (
    "For a record today against never, or a value one standard deviation higher, given all else that the model reads. "
    f"{NOT_CAUSAL}"
)
_STATUSES = {"used": "Used by Delphi", "tried": "Tried, with no effect found", "unread": "Not read by Delphi"}
_OF_COX = {"age": "Age", "male": "Male sex", "year": "Calendar year", "bmi": "BMI"}
_OF_COX |= {name: name.capitalize() for name in ("smoking", "alcohol", "diagnoses", "drugs", "procedures")}
_TERMS = {
    "present": "ever recorded",
    "last_year": "recorded in the last year",
    "value_squared": "square of the value",
    "unknown": "unknown",
    "count": "number",
    "count_last_year": "number in the last year",
}


def predictors(view: View) -> Section:
    section = Section("predictors", "Predictors")
    section.add(predictor_counts(view), _listed(view), _strongest_records(view), _hazard_ratios(view))
    if section.blocks:
        section.method = "Every model reads sex and age. These are the other inputs that the training people have."
        section.notes = view.notes("cox_hazard_ratios")
    else:
        section.notes = view.why_empty("predictors")
    return section


def used_by_delphi(view: View, kind: str) -> list[str]:
    return view.table("predictors").filter(kind=kind, status="used")["token"].sort().to_list()


def predictor_counts(view: View) -> Table:
    tokens, of_cox = view.table("predictors"), view.table("cox_hazard_ratios")["predictor"]
    columns = {words: pl.col("status") == status for status, words in _STATUSES.items()}
    columns |= {"Used by Cox": pl.col("token").is_in(of_cox.implode())} if len(of_cox) else {}
    rows = [
        [words, count(of_kind.height), *(count(of_kind.filter(is_counted).height) for is_counted in columns.values())]
        for kind, words in KINDS.items()
        if (of_kind := tokens.filter(kind=kind)).height
    ]
    footnotes = ["Only those that enough training people have are counted."] * bool(view.facts.release_rule)
    return Table("Predictors by kind", ["Kind", "In the cohort", *columns], rows, footnotes=footnotes)


def _listed(view: View) -> Table:
    rows = []
    for kind, of_kind in KINDS.items():
        for status, words in _STATUSES.items():
            if tokens := view.table("predictors").filter(kind=kind, status=status)["token"].sort().to_list():
                is_named = kind != "diagnosis" or len(tokens) <= NAMED_UP_TO
                rows.append([of_kind, words, "; ".join(map(view.name, tokens)) if is_named else ", ".join(tokens)])
    is_long = sum(len(row[-1]) for row in rows) > 1500
    return Table("Each predictor", ["Kind", "Use", "Predictors"], rows, 3, folded=is_long, grouping_columns=1)


def record_effects(view: View) -> pl.DataFrame:
    """On the day of the record, strongest first."""
    effects = view.table("record_effects").drop_nulls("rate_ratio")
    effects = effects.filter(pl.col("years_ahead") == pl.col("years_ahead").min())
    words = pl.when(contrast="recorded").then(pl.lit("recorded")).otherwise(pl.lit("1 SD higher"))
    return effects.sort(-pl.col("rate_ratio").log().abs(), "token", "outcome", "contrast").select(
        pl.col("outcome").alias("code"),
        pl.format("{}: {}", view.named("token"), words).alias("record"),
        "n_people",
        "rate_ratio",
    )


def _strongest_records(view: View) -> Figure:
    pair = pl.format("{} \N{RIGHTWARDS ARROW} {}", "record", view.named("code")).alias("pair")
    rows = record_effects(view).head(PAIRS_DRAWN).sort("rate_ratio", descending=True, maintain_order=True)
    layer = Layer("points", "rate_ratio", "pair", name="Delphi")
    panel = Panel(Axis("Rate ratio", "log", guide=1), Axis(scale="category"), [layer])
    title = "The strongest effects of drugs, procedures and measurements"
    return Figure("record-effects", title, RECORD_EFFECTS_CAPTION, rows.with_columns(pair).drop("record"), [panel])


def _hazard_ratios(view: View) -> Table:
    ratios = view.table("cox_hazard_ratios").filter(pl.col("outcome").is_in(view.leading_outcomes))
    rows = [
        [
            *(view.name(row["outcome"]), _OF_COX.get(row["predictor"]) or view.name(row["predictor"]), _term(row)),
            *(count(row["n_people"]), with_interval(row["hazard_ratio"], row["ci_low"], row["ci_high"], 2)),
        ]
        for row in ratios.sort("outcome", ~pl.col("predictor").is_in(["age", "male"]), "predictor", "term").to_dicts()
    ]
    header = ["Outcome", "Predictor", "Term", "People", "Hazard ratio"]
    footnotes = [f"Penalised, and each given all the others. {NOT_CAUSAL}"]
    return Table("The Cox model's hazard ratios", header, rows, 3, True, footnotes, grouping_columns=2)


def _term(row: dict) -> str:
    if row["term"] != "value" or row["per"] is None:
        return _TERMS.get(row["term"], row["term"])
    return f"per {row['per']:.3g}-fold rise" if row["is_log"] else f"per {row['per']:.3g} more"
