"""What the model has learned: the map of diseases, and the effects of earlier events."""

import polars as pl

from lifecourse.assets.report.labels import chapter_label, in_order_of_chapters
from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import count, decimal, with_interval

MIN_PEOPLE = 10  # behind an effect that is drawn
COMMONEST = 30
NOT_CAUSAL = "These are associations, and not causal effects."
_WAYS = {"shap": "SHAP", "cox": "Cox model", "nelson_aalen": "Matched Nelson-Aalen"}
_RATIO = Axis("Rate ratio", "log", guide=1)


def disease_map(view: View) -> Section:
    section = Section("map", "The disease map", notes=view.notes("disease_map"))
    places = view.table("disease_map").drop_nulls(["x", "y"])
    rows = in_order_of_chapters(places.select("code", chapter_label("code"), "n_cases", "x", "y"))
    caption = (
        "A UMAP of the model's embeddings: diseases that it treats alike lie close, and larger points have more cases. "
        "Axes and long distances mean nothing."
    )
    if view.model and view.model.recipe.get("preset") == "auto":
        caption += " Codes of one letter share a part of their embedding by design, which draws chapters together."
    panel = Panel(Axis(scale="hidden"), Axis(scale="hidden"), [Layer("points", "x", "y", "chapter", value="n_cases")])
    section.add(Figure("disease-map", "Diseases as the model sees them", caption, rows, [panel], height=560))
    if not section.blocks:
        section.notes = view.why_empty("disease_map", section="explain")
    return section


def effects(view: View) -> Section:
    section = Section(
        "effects",
        "Effects of earlier events",
        "SHAP says by how much the model multiplies a rate because of an earlier event. A Cox model and a matched "
        f"Nelson-Aalen estimate check that against the data themselves. {NOT_CAUSAL}",
        view.notes("shap_effects", "effect_checks"),
    )
    checks = view.table("effect_checks").sort("shap_rank", "token", "outcome", nulls_last=True)
    pair = pl.format("{} \N{RIGHTWARDS ARROW} {}", view.named("token"), view.named("outcome"))
    checks = checks.with_columns(pair=pair)
    section.add(_matrix(view), _checks(checks), _by_time(view, checks), _checks_table(view, checks))
    if not section.blocks:
        section.method, section.notes = "", view.why_empty("shap_effects", "effect_checks", section="explain")
    return section


def shown_effects(view: View) -> pl.DataFrame:
    return view.table("shap_effects").filter(pl.col("n_people") >= MIN_PEOPLE).drop_nulls("rate_ratio")


def _matrix(view: View) -> Figure:
    diseases = view.table("disease_map").drop_nulls("n_cases").sort("n_cases", "code", descending=[True, False])
    codes = diseases["code"].head(COMMONEST).to_list()
    rows = shown_effects(view).filter(pl.col("token").is_in(codes), pl.col("outcome").is_in(codes))
    rows = rows.sort("token", "outcome").select(
        earlier=view.named("token"), code="outcome", n_people="n_people", rate_ratio="rate_ratio"
    )
    panel = Panel(
        Axis(scale="category"),
        Axis(scale="category"),
        [Layer("heat", "code", "earlier", value="rate_ratio")],
        "From an earlier diagnosis (rows) to a later outcome",
    )
    caption = (
        f"The mean SHAP effect of each earlier diagnosis (rows) on each later outcome (columns). Grey cells rest on "
        f"under {MIN_PEOPLE} people. {NOT_CAUSAL}"
    )
    return Figure("effects", "Rate ratios between the commonest diseases", caption, rows, [panel])


def _three_ways(checks: pl.DataFrame, *kept: str) -> pl.DataFrame:
    def end(way: str, name: str) -> pl.Expr:
        return pl.lit(None, pl.Float64) if way == "shap" else pl.col(f"{way}_{name}")

    return pl.concat(
        checks.select(
            "pair",
            *kept,
            method=pl.lit(label),
            rate_ratio=f"{way}_ratio",
            ci_low=end(way, "ci_low"),
            ci_high=end(way, "ci_high"),
        )
        for way, label in _WAYS.items()
    )


def _checks(checks: pl.DataFrame) -> Figure:
    layer = Layer("points", "rate_ratio", "pair", "method", interval=("ci_low", "ci_high"))
    caption = f"The strongest pairs by SHAP, and those that the study names, with 95% intervals. {NOT_CAUSAL}"
    panel = Panel(_RATIO, Axis(scale="category"), [layer])
    return Figure("effect-checks", "Three estimates of each effect", caption, _three_ways(checks), [panel])


def _by_time(view: View, checks: pl.DataFrame) -> Figure:
    def in_order(table: str, time: str) -> pl.DataFrame:
        rows = view.table(table).sort(time)
        return checks.select("token", "outcome", "pair").join(rows, ["token", "outcome"], maintain_order="left_right")

    low, high = (pl.col(f"years_since_{end}").cast(pl.String).str.strip_suffix(".0") for end in ("low", "high"))
    band = pl.when(high.is_null()).then(pl.format("{} or more", low)).otherwise(pl.format("{} to {}", low, high))
    bands = in_order("effect_checks_by_time", "years_since_low").with_columns(years=band)
    curves = in_order("effect_curves", "years_since").select(
        "pair", "years_since", "rate_per_year", "control_rate_per_year"
    )
    hazards = {"rate_per_year": "After the event", "control_rate_per_year": "Matched controls"}
    panels = [
        Panel(
            Axis("Years since the event", "category"),
            _RATIO,
            [Layer("points", "years", "rate_ratio", "method", interval=("ci_low", "ci_high"))],
            "Rate ratio",
        ),
        Panel(
            Axis("Years since the event"),
            Axis("Rate a year", from_zero=True),
            [Layer("line", "years_since", column, name=name) for column, name in hazards.items()],
            "Smoothed hazards",
        ),
    ]
    rows = pl.concat([_three_ways(bands, "years"), curves], how="diagonal")
    caption = f"Whether an effect lasts or fades. {NOT_CAUSAL}"
    return Figure("effect-by-time", "An effect by the time since the event", caption, rows, panels, {"pair": "Pair"})


def _checks_table(view: View, checks: pl.DataFrame) -> Table:
    rows = [
        [
            *(view.name(row["token"]), view.name(row["outcome"]), count(row["n_exposed_cases"])),
            decimal(row["shap_ratio"], 2),
            *(
                with_interval(row[f"{way}_ratio"], row[f"{way}_ci_low"], row[f"{way}_ci_high"], 2)
                for way in ("cox", "nelson_aalen")
            ),
        ]
        for row in checks.to_dicts()
    ]
    header = ["Earlier event", "Outcome", "Cases after it", *_WAYS.values()]
    return Table("The three estimates, with 95% intervals", header, rows, 2, folded=True)
