"""The study's own outcomes: how well their risks rank and how right they are, against a Cox model."""

import polars as pl

from lifecourse.assets.report.parts import Headline, Section, Table, Topic
from lifecourse.assets.report.sections.outcome_figures import calibration_curves, forest, risk_group_blocks
from lifecourse.assets.report.sections.precision import precision_finding, precision_table
from lifecourse.assets.report.summaries import (
    INTERVAL,
    IS_CODE,
    IS_SUBGROUP,
    LEVEL,
    RATIO,
    SLOPE,
    first_row,
    window_results,
    with_pairs,
)
from lifecourse.assets.report.view import COMPARATOR, MAIN, View
from lifecourse.assets.report.wording import (
    BASELINE,
    COX,
    count,
    counted,
    decimal,
    estimate,
    listed,
    people_label,
    ratio_of_cases,
    with_interval,
)
from lifecourse.models.metrics.expected_cases import WELL_CALIBRATED

MOST_HEADLINES = 4
MOST_LEADING_ROWS = 16  # with more, the findings leave the subgroups to the section
NAMED_AT_MOST = 3
FEWEST_RANKED = 10  # with fewer cases, the interval of an AUC can be narrow by luck
_NEEDS = f"An AUC needs {FEWEST_RANKED} cases, and a slope 25."
_RIVALS = {COX: "Cox", BASELINE: "age and sex"}
_MEASURES = {RATIO[0]: ("expected / observed", RATIO), SLOPE[0]: ("a slope of", SLOPE)}
_FAULTS = {
    (RATIO[0], "too_high"): "too high",
    (RATIO[0], "too_low"): "too low",
    (SLOPE[0], "too_high"): "too close together",
    (SLOPE[0], "too_low"): "too extreme",
}


def outcome_results(view: View) -> pl.DataFrame:
    """Every Delphi, Cox and the baseline, for the named outcomes. Those that lead the report come first."""
    leading = view.leading_outcomes
    rows = window_results(view).filter(
        ~IS_CODE | pl.col("code").is_in(leading), (pl.col("role") != COMPARATOR) | (pl.col("model") == COX)
    )
    place = pl.col("code").replace_strict({name: i for i, name in enumerate(leading)}, default=len(leading))
    rows = with_pairs(view, rows).with_columns(is_leading=pl.col("code").is_in(leading))
    ranks = pl.col("auc", *INTERVAL, "auc_difference", "difference_low", "difference_high")
    rows = rows.with_columns(pl.when(pl.col("n_cases").fill_null(FEWEST_RANKED) >= FEWEST_RANKED).then(ranks))
    return rows.sort(place, "code", "horizon_years", IS_SUBGROUP, "population", "role", "label")


def outcomes(view: View) -> Section:
    section = Section("outcomes", "The study's outcomes", notes=view.notes("calibration_tests"))
    results = outcome_results(view)
    if results.is_empty():
        section.notes = view.why_empty("longitudinal")
        return section
    section.method = (
        f"Risks are predicted {view.on_start_day}, for {view.people_tested}. Measures are weighted for censoring, "
        "death is a competing risk, and brackets hold 95% intervals. Right risks have expected over observed cases, "
        "and a slope, of 1; a slope under 1 means risks that are too extreme."
    )
    leading = results.filter("is_leading")
    whole, delphi = leading.filter(population=view.population), leading.filter(role=MAIN)
    has_subgroups = results.select(IS_SUBGROUP.any()).item()
    section.add(
        whole_table(view, results),
        forest(view, whole, "outcomes", "Discrimination and calibration", "model"),
        *calibration_curves(view, whole),
        *risk_group_blocks(view, whole),
        subgroup_table(view, results),
        *[forest(view, delphi, "outcomes-by-subgroup", "Delphi by subgroup", "people")] * has_subgroups,
        precision_table(view, reported(view, delphi)),
    )
    rival = COX if COX in whole["model"] else BASELINE
    section.opening = _opening(view, leading, rival)
    section.headlines = _headlines(view, whole, rival)
    _against_rival(section, view, whole, rival)
    _calibration(section, view, delphi)
    if finding := precision_finding(whole.filter(role=MAIN)):
        section.find(*finding)
    if lacking := [view.name(name) for name in view.facts.own_outcomes if name not in whole.drop_nulls("auc")["code"]]:
        section.find(Topic.CAUTION, f"There are too few cases to judge {listed(lacking)}.")
    return section


def reported(view: View, results: pl.DataFrame) -> pl.DataFrame:
    return results.filter(IS_SUBGROUP | (pl.col("population") == view.population))


def _measures(row: dict) -> list[str]:
    return [ratio_of_cases(row), estimate(row, SLOPE[0], 2)]


def _auc(row: dict) -> str:
    return with_interval(row["auc"], row["ci_low"], row["ci_high"])


def _lead(row: dict) -> str:
    return with_interval(row.get("auc_difference"), row.get("difference_low"), row.get("difference_high"))


def whole_table(view: View, results: pl.DataFrame) -> Table:
    return _table(view, f"Each outcome and model, in {view.people_tested}", results.filter(population=view.population))


def subgroup_table(view: View, results: pl.DataFrame) -> Table:
    rows = results.filter("is_leading", IS_SUBGROUP)
    return _table(view, "Each outcome and model, in the validation people of each subgroup", rows, by_subgroup=True)


def _table(view: View, caption: str, results: pl.DataFrame, by_subgroup: bool = False) -> Table:
    rows = [
        [
            *(view.name(row["code"]), str(row["horizon_years"]), *[row["population"]] * by_subgroup, row["label"]),
            *(count(row["n_people"]), count(row["n_cases"]), _auc(row), "" if row["role"] == MAIN else _lead(row)),
            *_measures(row),
        ]
        for row in results.to_dicts()
    ]
    header = ["Outcome", "Years", *["Subgroup"] * by_subgroup, "Model", "People", "Cases", "AUC", "Delphi's lead"]
    footnote = f"Delphi's lead is its AUC less this model's, on the same people. {_NEEDS}"
    header += ["Expected / observed", "Slope"]
    return Table(caption, header, rows, 3 + by_subgroup, footnotes=[footnote], grouping_columns=2 + by_subgroup)


def _opening(view: View, leading: pl.DataFrame, rival: str) -> Table:
    delphi = reported(view, leading.filter(role=MAIN))
    if delphi.height > MOST_LEADING_ROWS:
        delphi = delphi.filter(~IS_SUBGROUP)
    has_subgroups, rows = delphi.select(IS_SUBGROUP.any()).item(), []
    for row in delphi.to_dicts():
        other = first_row(leading, model=rival, **{key: row[key] for key in ("code", "horizon_years", "population")})
        labels = view.name(row["code"]), str(row["horizon_years"]), *[people_label(row["population"])] * has_subgroups
        rows.append([*labels, count(row["n_cases"]), _auc(row), _lead(other), *_measures(row)])
    header = ["Outcome", "Years", *["People"] * has_subgroups, "Cases", "AUC", f"Lead over {_RIVALS[rival]}"]
    caption = f"Delphi's risks {view.on_start_day}, in {view.people_tested}, with 95% intervals"
    footnotes = [_NEEDS + " A subgroup holds only its validation people." * (has_subgroups and not view.has_index)]
    header += ["Expected / observed", "Slope"]
    return Table(caption, header, rows, 2 + has_subgroups, footnotes=footnotes, grouping_columns=2)


def _headlines(view: View, whole: pl.DataFrame, rival: str) -> list[Headline]:
    """Each outcome's AUC at its longest horizon, if the study has named any."""
    delphi = whole.filter(role=MAIN).drop_nulls("auc").unique("code", keep="last", maintain_order=True)
    headlines = []
    for row in delphi.head(MOST_HEADLINES * bool(view.facts.own_outcomes)).to_dicts():
        other = first_row(whole, model=rival, code=row["code"], horizon_years=row["horizon_years"]).get("auc")
        label = f"{row['horizon_years']}-year AUC: {view.name(row['code'])}"
        ends = {"auc_low": row["ci_low"], "auc_high": row["ci_high"]}
        headlines.append(Headline.of(row | ends, "auc", label, f"{_RIVALS[rival]}: {other:.3f}" if other else ""))
    return headlines


def _where(view: View, row: dict) -> str:
    among = "" if row["population"] == view.population else f" among {_group(row['population'])}"
    return f"{view.name(row['code'])} within {counted(row['horizon_years'], 'year')}{among}"


def _group(population: str) -> str:
    return "the validation people" if population == "validation" else f"the subgroup {population}"


def _some(texts: list[str]) -> str:
    more = len(texts) - NAMED_AT_MOST
    return "; ".join(texts[:NAMED_AT_MOST]) + f"; and {more} more" * (more > 0)


def _against_rival(section: Section, view: View, whole: pl.DataFrame, rival: str) -> None:
    tests = whole.filter(model=rival).drop_nulls(["p_holm", "auc_difference"])
    if tests.is_empty():
        return
    clear = tests.filter(pl.col("p_holm") < LEVEL)
    sides = {"ahead": clear.filter(pl.col("auc_difference") > 0), "behind": clear.filter(pl.col("auc_difference") < 0)}
    verdicts = [
        f"{side} in {rows.height} ({_some([_where(view, row) for row in rows.to_dicts()])})"
        for side, rows in sides.items()
        if rows.height
    ]
    unclear = tests.height - clear.height
    verdicts += [f"not clearly different in {unclear if verdicts else 'any'}"] * bool(unclear)
    section.find(
        Topic.OUTCOMES,
        f"In {counted(tests.height, 'comparison')} with {'a Cox model' if rival == COX else 'age and sex alone'} on "
        f"the same people, Delphi's AUC is {listed(verdicts)}, after Holm's correction.",
    )


def _calibration(section: Section, view: View, delphi: pl.DataFrame) -> None:
    keys = ["code", "horizon_years", "population"]
    tests = window_results(view, "calibration_tests").filter(role=MAIN).select(*keys, "measure", "verdict")
    rows = delphi.join(tests, on=keys, maintain_order="left_right").to_dicts()
    if not rows:
        return
    (least, most), suspects = WELL_CALIBRATED, []
    for row in rows:
        words, columns = _MEASURES[row["measure"]]
        value, low, high = (row[name] for name in columns)
        shown = f"no case, where {decimal(row['expected_cases'], 1)} were expected" if row["n_cases"] == 0 else ""
        shown = shown or f"{words} {with_interval(value, low, high, 2)}"
        if fault := _FAULTS.get((row["measure"], row["verdict"])):
            section.find(Topic.CAUTION, f"Delphi's risks of {_where(view, row)} are {fault}: {shown}.")
        elif None not in (value, low, high) and ((value > most and low > 1) or (value < least and high < 1)):
            suspects.append(f"{_where(view, row)}, with {shown}")
    n_faults = sum((row["measure"], row["verdict"]) in _FAULTS for row in rows)
    text = (
        f"Of {len(rows):,} ratios and slopes, {n_faults or 'none'} {'are' if n_faults > 1 else 'is'} both outside "
        f"{least} to {most} and clearly not 1, after Holm's correction for so many looks."
    )
    if suspects:
        text += f" Without the correction, these would be faults: {_some(suspects)}."
    section.find(Topic.OUTCOMES, text)
