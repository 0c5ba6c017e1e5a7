"""Whether the model ranks as well in every subgroup."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.summaries import has_prefix
from lifecourse.assets.report.view import MAIN, View
from lifecourse.assets.report.wording import count, counted, decimal, listed, p_value, with_interval

GROUPINGS = {
    "sex": "Sex",
    "ethnicity": "Ethnicity",
    "deprivation": "Deprivation",
    "earlier_diagnoses": "Earlier diagnoses",
    "source": "Source",
}


def subgroup_rows(view: View) -> pl.DataFrame:
    """The first Delphi's rows in display order, with a `group` such as "Sex: female"."""
    rows = view.by_model("auc_subgroups").filter(role=MAIN).drop_nulls("auc")
    number = pl.col("subgroup").str.extract(r"^(\d+)").cast(pl.Int64, strict=False)
    place = pl.col("grouping_name").replace_strict({name: i for i, name in enumerate(GROUPINGS)}, default=None)
    group = pl.format(
        "{}: {}", pl.col("grouping_name").replace(GROUPINGS), pl.col("subgroup").str.replace_all("_", " ")
    )
    return rows.sort(place, number, "subgroup", "code").with_columns(group=group)


def subgroups(view: View) -> Section:
    section = Section(
        "subgroups",
        "AUC by subgroup",
        "A subgroup's AUC is taken among its own cases and controls. Subgroups differ in age, so the tests compare "
        "them within the bands of sex and age that they share, at 5% after Bonferroni's correction. Passing does not "
        "show fairness: small subgroups have little power.",
        view.notes("auc_subgroups"),
    )
    rows = subgroup_rows(view)
    if rows.is_empty():
        section.method, section.notes = "", view.why_empty("auc_subgroups")
        if view.settings("evaluation").get("subgroups") == []:
            section.notes = ["This part did not run, because the study has subgroups = [] under [evaluation]."]
        others = " other than the study's own" if view.settings("subgroups") else ""
        section.find(Topic.CAUTION, f"There are no results by subgroup{others}, so fairness is unknown.")
        return section
    tests = view.by_model("subgroup_tests").filter(~has_prefix("code"), role=MAIN).drop_nulls("subgroups_differ")
    flagged = rows.filter("is_outlier")
    diseases = rows.filter(~has_prefix("code"))
    if view.is_detailed:
        section.add(_boxes(diseases))
    section.add(_summary(diseases), _flagged(view, flagged))
    if differing := tests.filter("subgroups_differ")["code"].n_unique():
        by = [
            GROUPINGS[name].lower() for name in GROUPINGS if name in tests.filter("subgroups_differ")["grouping_name"]
        ]
        section.find(
            Topic.CAUTION,
            f"For {differing:,} of {counted(tests['code'].n_unique(), 'disease')} tested, the AUC differs between "
            f"subgroups of {listed(by)}.",
        )
    untested = [name for name in ("ethnicity", "deprivation") if name not in rows["grouping_name"]]
    if untested:
        section.find(Topic.CAUTION, f"There are no results by {' or '.join(untested)}, so fairness there is unknown.")
    return section


def _boxes(rows: pl.DataFrame) -> Figure:
    groups = Axis(scale="category")
    panels = [
        Panel(Axis("AUC", guide=0.5), groups, [Layer("box", "auc", "group", name="Delphi")]),
        Panel(
            Axis("Difference from the others, within bands", guide=0),
            groups,
            [Layer("box", "auc_difference", "group", name="Delphi")],
        ),
    ]
    caption = (
        "Boxes sum up the diseases. Subgroups have enough cases of different diseases, so compare them in the "
        "right-hand panel, where each disease is set against itself."
    )
    shown = rows.select("group", "code", "n_cases", "auc", "auc_difference")
    return Figure("auc-by-subgroup", "Delphi's AUC by subgroup", caption, shown, panels)


def _summary(rows: pl.DataFrame) -> Table:
    flags = pl.when(pl.col("is_outlier").is_not_null().any()).then(pl.col("is_outlier").sum())
    groups = rows.group_by("group", maintain_order=True).agg(pl.len(), pl.col("auc", "auc_difference").median(), flags)
    return Table(
        "Each subgroup, over its diseases",
        ["Subgroup", "Diseases", "Median AUC", "Median difference", "Flagged"],
        [[name, count(n), decimal(auc), decimal(gap), count(odd)] for name, n, auc, gap, odd in groups.rows()],
        folded=True,
    )


def _flagged(view: View, flagged: pl.DataFrame) -> Table:
    rows = [
        [
            *(view.name(row["code"]), row["group"], count(row["n_cases"])),
            with_interval(row["auc"], row["ci_low"], row["ci_high"]),
            *(decimal(row["auc_difference"]), p_value(row["p_bonferroni"])),
        ]
        for row in flagged.to_dicts()
    ]
    header = ["Disease", "Subgroup", "Cases", "AUC (95% CI)", "Difference", "Corrected p"]
    return Table("Subgroups that stand out", header, rows, 2, folded=len(rows) > 10)
