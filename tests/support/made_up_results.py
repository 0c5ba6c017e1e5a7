"""`Results` with every table filled with random numbers, for any number of diseases and cut-offs."""

import numpy as np
import polars as pl
import simple_icd_10 as icd

from lifecourse.assets.report.results import CohortFacts, CutoffFacts, ModelFacts, Results
from lifecourse.assets.report.tables import NOT_DRAWN, SUITES, schema_of

MODELS = {"model": ["delphi", "age_sex"], "seed": [0]}
SEXES = ["female", "male"]
GAPS = [0, 6, 12, 60, 120]
WINDOW = {"population": ["all", "validation"], "horizon_years": [1]}
HDL, STATIN, OTHER_CODE = "measurement:loinc:2085-9 [mmol/L]", "drug:atc:C10AA", "snomed:57054005"
EXTRACT = {
    "code_names": {"code": [OTHER_CODE], "name": ["Acute myocardial infarction"]},
    "attrition": {"step": ["people"], "unit": ["people"], "reason": ["no sex", "no birth date"]},
    "coverage": {
        **{"register": ["hospital", "death"], "source": ["all"], "nation": ["england", "wales"]},
        **{"month": ["2019-11", "2019-12", "2020-01"], "expected_records": [500.0]},
    },
    "quality_profile": {
        "section": ["rows", "missing"],
        "step": ["diagnoses"],
        "source": ["hospital", "cancer"],
        "year": range(2000, 2005),
    },
}


def _keys(codes, named):
    """For each table, the values of which it has every combination."""
    outcomes, compared = [*codes, named], ["death", named]
    by_band = {**MODELS, "code": codes, "sex": ["both", *SEXES], "gap_months": GAPS}
    pairs = {"token": codes[:3], "outcome": codes[3:5]}
    subgroups = {**MODELS, "code": codes, "grouping_name": ["deprivation"]}
    cells = {"pretraining": ["none", "central"], "pretraining_min_visits": [1], "min_visits": [1, 3]}
    cells = {"training": ["central", "federated", "local", "repeat_last"], **cells}
    starts = {"start": ["birth", "history"], "code": codes}
    of_delphi = {"model": ["delphi"], "seed": [0], "population": ["all"], "horizon_years": [1], "outcome": compared}
    kinds = {"diagnosis": codes[:-1], "drug": [STATIN], "measurement": [HDL]}
    described = {"person": ["age_years", "female"], **kinds, "diagnosis": codes[:2]}
    return {
        "characteristics": [
            {"split": ["train", "validation"], "kind": [kind], "name": names, "n_yes": [None]}
            for kind, names in described.items()
        ],
        "predictors": [{"kind": [kind], "token": tokens, "status": ["used"]} for kind, tokens in kinds.items()],
        "record_effects": {"token": [STATIN, HDL], "outcome": codes, "contrast": ["recorded"], "years_ahead": [0]},
        "cox_hazard_ratios": {"outcome": compared, "predictor": ["age", HDL], "term": ["value"]},
        "cumulative_incidence": {**of_delphi, "risk_group": range(1, 5), "years": [0.5, 1.0]},
        "calibration_tests": {**of_delphi, "measure": ["calibration_slope"], "verdict": ["unproven"]},
        "population": {"split": ["all", "train", "validation"]},
        "cutoff_attrition": {"step": ["splits"], "unit": ["people"], "reason": ["entered later"]},
        "training_curve": {"step": range(0, 100, 10)},
        "auc": by_band,
        "auc_external": by_band,
        "auc_published": {**by_band, "gap_months": [0], "publication": ["milton"]},
        "auc_subgroups": {**subgroups, "subgroup": [str(number) for number in range(15)], "is_outlier": [False]},
        "subgroup_tests": subgroups,
        "incidence": {**MODELS, "code": codes, "sex": SEXES, "age_years": range(50, 80)},
        "incidence_cross_entropy": {**MODELS, "sex": SEXES, "age_years": range(50, 80)},
        "calibration_bands": {
            **{**MODELS, "code": codes, "sex": SEXES, "band_start_years": range(50, 80, 5)},
            "bin_low_per_year": [1e-6 * 5**power for power in range(5)],
        },
        "calibration_bins": {**MODELS, "bin_low_per_year": [1e-6 * 5**power for power in range(5)]},
        "calibration_totals": {**MODELS, "outcomes": ["diseases", "death"], "calibration": ["good"]},
        "longitudinal": [
            {**MODELS, **WINDOW, "outcome": outcomes},
            {"model": ["qrisk3", "cox"], "seed": [0], **WINDOW, "outcome": compared},
        ],
        "longitudinal_totals": {**MODELS, **WINDOW, "calibration": ["good"]},
        "calibration_deciles": {**MODELS, **WINDOW, "outcome": outcomes, "decile": range(1, 11)},
        "net_benefit": {**MODELS, **WINDOW, "outcome": outcomes, "threshold": np.geomspace(0.001, 0.3, 10)},
        "paired_auc": {**MODELS, **WINDOW, "outcome": compared, "other_model": ["qrisk3", "cox"], "other_seed": [0]},
        "comparator_coverage": {"model": ["qrisk3"], "status": ["not_scored"], **WINDOW, "outcome": compared},
        "recruitment_auc": {"model": ["delphi", "hba1c"], "outcome": compared, "sex": ["both"]},
        "disease_map": {"code": codes},
        "disease_neighbours": {"code": codes, "rank": range(1, 11), "neighbour": codes[:1]},
        "shap_effects": {"token": codes[:30], "outcome": codes},
        "effect_checks": pairs,
        "effect_checks_by_time": {**pairs, "years_since_low": [0.0, 0.1, 1.0, 2.0]},
        "effect_curves": {**pairs, "years_since": [0.5, 1.5, 2.5]},
        "generated_incidence": {**starts, "sex": SEXES, "band_start_years": range(60, 80, 5)},
        "generated_rate_ratios": starts,
        "generated_hits": {"model": MODELS["model"], "years_ahead": range(1, 21)},
        "generated_burden": {"grouping_name": ["smoking"], "level": ["low", "high"], "outcome": ["all_diseases"]},
        "synthetic_rate_ratios": {"code": codes},
        "synthetic_privacy": {"measure": ["copies", "loss_auc"]},
        "synthetic_auc": {"code": codes, "sex": ["both"], "gap_months": [0]},
        "next_visit_summary": cells,
        "next_visit_differences": {**cells, "against": ["local"]},
        "next_visit_centres": {"min_visits": [1], "centre": ["north", "south"]},
        "behrt_curve": {**cells, "stage": ["next_visit"], "seed": [0], "round": [1, 2, 3]},
        "behrt_traffic": {**cells, "training": ["federated"], "stage": ["next_visit"], "seed": [0]},
    }


def _filled(table, keys, draw):
    if isinstance(keys, list):
        return pl.concat(_filled(table, part, draw) for part in keys)
    rows = pl.DataFrame({"one": [1]})
    for name, values in keys.items():
        rows = rows.join(pl.DataFrame({name: list(values)}), how="cross", maintain_order="left_right")
    makers = {
        pl.Float64: lambda: draw.uniform(0.1, 0.9, rows.height),
        pl.Int64: lambda: draw.integers(100, 1000, rows.height),
        pl.Boolean: lambda: np.ones(rows.height, bool),
        pl.String: lambda: pl.repeat("text", rows.height, eager=True),
    }
    schema = schema_of(table)
    rows = rows.with_columns(pl.Series(name, makers[type(kind)]()) for name, kind in schema.items() if name not in keys)
    return rows.select(schema.names()).cast(dict(schema))


def made_up_results(n_diseases=6, cutoffs=("2019-01-01", "2020-01-01"), cohort="c", named="cvd", more_codes=()):
    """`named` is an outcome's name. The last cut-off is the study's own, and borrows its model."""
    categories = [code for code in icd.get_all_codes() if len(code) == 3 and code[1].isdigit()]
    keys, draw = _keys([*categories[: n_diseases - 1], *more_codes, "death"], named), np.random.default_rng(0)
    assert {*keys, *EXTRACT, *NOT_DRAWN, "notes", "checks"} == set(SUITES)

    def table(name, of_keys, days):
        parts = (_filled(name, of_keys, draw).with_columns(cutoff=pl.lit(day, pl.String)) for day in days)
        return pl.concat(parts).with_columns(cohort=pl.lit(cohort))

    tables = {name: table(name, of_keys, cutoffs) for name, of_keys in keys.items()}
    tables |= {name: table(name, of_keys, [None]) for name, of_keys in EXTRACT.items()}
    facts = {
        day: CutoffFacts(
            is_backfilled=day != cutoffs[-1], models=[ModelFacts(name="delphi", is_borrowed=day == cutoffs[-1])]
        )
        for day in cutoffs
    }
    settings = {"outcomes": {named: [{"low": "I20", "high": "I25"}]}}
    about = CohortFacts(source="ukb", data_kind="simulated", own_outcomes=[named], settings=settings, cutoffs=facts)
    return Results(tables, {cohort: about})
