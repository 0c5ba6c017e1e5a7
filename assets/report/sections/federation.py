"""BEHRT's prediction of the next visit: central against federated and local training."""

import polars as pl

from lifecourse.assets.report.parts import Axis, Figure, Headline, Layer, Panel, Section, Table, Topic
from lifecourse.assets.report.summaries import INTERVAL, first_row
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import count, counted, decimal, listed, with_interval

WAYS = {
    "central": "Central",
    "federated": "Federated",
    "local": "Local",
    "repeat_last": "Repeat the last visit",
    "frequency": "Commonest groups",
}
_AGAINST = {**WAYS, "no_pretraining": "No pre-training"}
_IN_WORDS = {"central": "on pooled records", "federated": "federated", "local": "when each centre trains alone"}
_ORDER = pl.col("training").replace_strict({way: place for place, way in enumerate(WAYS)}, default=None)
_WAY = pl.col("training").replace(WAYS)
_PRETRAINING = (
    pl.when(pl.col("pretraining") == "none")
    .then(pl.lit("None"))
    .otherwise(pl.format("{}, from {} visits", pl.col("pretraining").replace(WAYS), "pretraining_min_visits"))
    .str.replace(" 1 visits", " 1 visit", literal=True)
)
_VISITS = Axis("Fewest earlier visits", "category")
_PRECISION = Axis("Average precision", from_zero=True)


def federation(view: View) -> Section:
    section = Section(
        "federation",
        "Central, federated and local",
        "BEHRT reads a person's visits and ranks the disease groups of the next. It is trained on pooled records, by "
        "federated averaging across centres, and by each centre alone. Average precision is taken for each test "
        "person, and then averaged.",
        view.notes("next_visit.*", "behrt.*"),
    )
    summary = view.table("next_visit_summary").drop_nulls("average_precision").sort("min_visits", _ORDER)
    main = summary.filter("is_main")
    if main.is_empty():
        section.method, section.notes = "", _why_none(view)
        return section
    differences = view.table("next_visit_differences").drop_nulls("difference")
    cells = ["training", "pretraining", "pretraining_min_visits", "min_visits"]
    _findings(section, main, differences.join(main, on=cells, how="semi"))
    section.add(
        _ways(main),
        _summary_table(main),
        _pretraining(summary.filter(training="federated")),
        _centres(view.table("next_visit_centres")),
        _curves(view.table("behrt_curve").join(main.drop("n_train"), on=cells, how="semi")),
        _differences_table(differences.sort("min_visits", _ORDER, maintain_order=True)),
        _traffic_table(view.table("behrt_traffic")),
    )
    return section


def _why_none(view: View) -> list[str]:
    is_off = view.settings("behrt").get("enabled") is False
    if is_off or view.results.is_preliminary or view.notes("next_visit.*", "behrt.*"):
        return view.why_empty("next_visit.*", "behrt.*", section="behrt")
    return ["BEHRT was not trained on this cohort. To train it, name the cohort in cohorts under [behrt]."]


def _findings(section: Section, main: pl.DataFrame, differences: pl.DataFrame) -> None:
    fewest = main["min_visits"][0]
    scores = dict(main.filter(min_visits=fewest)["training", "average_precision"].rows())
    ways = [f"{scores[way]:.3f} {words}" for way, words in _IN_WORDS.items() if way in scores]
    if not ways:
        return
    after = f" after {fewest} or more" if fewest > 1 else ""
    text = f"For the diagnoses of the next visit{after}, BEHRT's average precision is {listed(ways)}"
    text += f"; repeating the last visit gives {scores['repeat_last']:.3f}." if "repeat_last" in scores else "."
    gain = first_row(differences, training="federated", against="local", min_visits=fewest)
    if gain:
        interval = with_interval(gain["difference"], gain["ci_low"], gain["ci_high"])
        kind = "" if gain["ci_low"] is None else ", with its 95% interval,"
        text += f" Federated less local{kind} is {interval}."
    section.find(Topic.HOW_GOOD, text)
    if "federated" in scores:
        beside = ", ".join(f"{way}: {scores[way]:.3f}" for way in ("central", "local") if way in scores)
        section.headlines.append(Headline(f"{scores['federated']:.3f}", "federated average precision", beside))
        if scores["federated"] <= scores.get("repeat_last", 0):
            section.find(Topic.CAUTION, "Federated BEHRT does no better than repeating the last visit.")


def _ways(main: pl.DataFrame) -> Figure:
    rows = main.select("min_visits", _WAY, "n_people", "average_precision", *INTERVAL, "new_average_precision")
    every = Layer("bars", "min_visits", "average_precision", "training", interval=INTERVAL)
    new = Layer("bars", "min_visits", "new_average_precision", "training")
    panels = [
        Panel(_VISITS, _PRECISION, [every], "All disease groups"),
        Panel(_VISITS, _PRECISION, [new], "Groups that are new to the person"),
    ]
    caption = "Means over seeds, with 95% intervals over seeds. Much of a next visit repeats earlier ones."
    return Figure("next-visit", "Predicting the next visit", caption, rows, panels, shares_y=True)


def _summary_table(main: pl.DataFrame) -> Table:
    rows = [
        [
            *(WAYS[row["training"]], str(row["min_visits"]), count(row["n_people"]), count(row["seeds"])),
            with_interval(row["average_precision"], row["ci_low"], row["ci_high"]),
            *(decimal(row["auc"]), decimal(row["new_average_precision"])),
        ]
        for row in main.to_dicts()
    ]
    header = ["Training", "Fewest visits", "Test people", "Seeds", "Average precision (95% CI)", "AUC", "New groups"]
    return Table("Each way of training", header, rows, folded=True)


def _pretraining(federated: pl.DataFrame) -> Figure:
    compared = federated.filter(pl.len().over("min_visits") > 1).sort(
        "min_visits", "pretraining", "pretraining_min_visits"
    )
    rows = compared.select("min_visits", _PRETRAINING.alias("pretraining"), "n_people", "average_precision", *INTERVAL)
    layer = Layer("points", "min_visits", "average_precision", "pretraining", interval=INTERVAL)
    caption = "Federated training after each kind of masked pre-training, with 95% intervals over seeds."
    panel = Panel(_VISITS, Axis("Average precision"), [layer])
    return Figure("pretraining", "What pre-training adds", caption, rows, [panel], height=340)


def _centres(centres: pl.DataFrame) -> Figure:
    rows = centres.sort("min_visits", "centre").select("min_visits", "centre", "n_train", "n_people", "gain", *INTERVAL)
    layer = Layer("points", "n_train", "gain", name="Federated", interval=INTERVAL)
    panel = Panel(Axis("The centre's training people", "log"), Axis("Federated less local", guide=0), [layer])
    caption = "Each point is a centre: the gain in average precision on its own test people, with a 95% interval."
    title = "What each centre gains from federation"
    return Figure("centres", title, caption, rows, [panel], {"min_visits": _VISITS.title}, height=340)


def _curves(curve: pl.DataFrame) -> Figure:
    curve = curve.filter(pl.col("seed") == pl.col("seed").min(), stage="next_visit").sort("min_visits", _ORDER, "round")
    rows = curve.select("min_visits", _WAY, "round", "tuning_score").drop_nulls("tuning_score")
    layer = Layer("line+points", "round", "tuning_score", "training")
    panels = [
        Panel(Axis(unit), Axis("Average precision"), [layer], way, where={"training": way})
        for way, unit in (("Central", "Epoch"), ("Federated", "Round"))
    ]
    caption = "On the tuning people, for one seed. The best weights are kept."
    title = "The course of training"
    return Figure(
        "behrt-training", title, caption, rows, panels, {"min_visits": _VISITS.title}, height=280, shares_y=True
    )


def _differences_table(differences: pl.DataFrame) -> Table:
    rows = [
        [
            *(WAYS[row["training"]], row["pretrained"], _AGAINST[row["against"]], str(row["min_visits"])),
            *(count(row["n_people"]), with_interval(row["difference"], row["ci_low"], row["ci_high"])),
        ]
        for row in differences.with_columns(pretrained=_PRETRAINING).to_dicts()
    ]
    header = ["Training", "Pre-training", "Against", "Fewest visits", "Test people", "Difference (95% CI)"]
    return Table("Differences in average precision, paired by test person", header, rows, 3, folded=True)


def _traffic_table(traffic: pl.DataFrame) -> Table:
    traffic = traffic.filter(pl.col("seed") == pl.col("seed").min().over("stage")).drop_nulls("bytes_sent")
    rows = [
        [
            "Pre-training"
            if row["stage"] == "pretraining"
            else f"Next visit, from {counted(row['min_visits'], 'visit')}",
            *(row["pretrained"], count(row["rounds"]), count(row["centres_per_round"]), count(row["centres"])),
            decimal(row["bytes_sent"] / 1e6, 1),
        ]
        for row in traffic.with_columns(pretrained=_PRETRAINING).sort("min_visits", maintain_order=True).to_dicts()
    ]
    header = ["Stage", "Pre-training", "Rounds", "Centres a round", "Centres", "Megabytes"]
    return Table("What one federated training would send over the network", header, rows, 2, folded=True)
