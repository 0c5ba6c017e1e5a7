"""Default settings on worlds whose way of recording could mislead, against their truth; and on the real NAFLD cohort.

    python benchmarks/validity.py FOLDER [--people 30000] [--nafld DATA] [--only NAME ...]

DATA holds nafld1, nafld2 and nafld3 of R's package survival. The status is 1 if a figure misses its target.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from delphi_calibration import build, read
from scipy.stats import chi2

from lifecourse.commands.init import write_recipe
from lifecourse.prediction.files import write_predictions
from lifecourse.prediction.question import Question
from lifecourse.simulator.worlds import Population, World

CUTOFF = date(2020, 6, 30)
_YEAR = 365.25
_HORIZON_DAYS = (30, 365, 1826)
_NAFLD_INDEX = date(2000, 1, 1)


class Figure(NamedTuple):
    name: str
    value: float
    low: float
    high: float

    @property
    def is_met(self) -> bool:
        return self.low <= self.value <= self.high


def run(folder: Path, settings: str, *tables: str) -> Path:
    """`settings` starts within the cohort's section."""
    text = f"[cohorts.c]\n{settings}\n"
    (folder / "study.toml").write_text(f"{text}[comparators]\nlearned = []\nclinical_scores = []\n", encoding="utf-8")
    build(folder / "study.toml", *tables)
    return folder / "out" / "c"


def run_world(folder: Path, population: Population, settings: str, *tables: str) -> Path:
    """`settings` starts within the section [explain]."""
    world = population.world
    opens = f"records_start = {world.register_opens}\n" * bool(world.register_opens)
    pairs = [list(pair) for pair in permutations(world.common[:8], 2)]
    _write(folder / "extract", population.people, population.events)
    cohort = f"source = 'events'\npath = 'extract'\ncutoffs = [{CUTOFF}]\nfollow_up_end = {world.end}\n{opens}"
    return run(folder, f"{cohort}[explain]\npairs = {pairs}\n{settings}", *tables)


def _write(folder: Path, people: pl.DataFrame, events: pl.DataFrame) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    people.write_csv(folder / "people.csv")
    events.write_csv(folder / "events.csv")


def chance_aucs(out: Path, population: Population, *outcomes: str) -> Iterator[Figure]:
    """Each within three standard errors of the true hazards', which know only the age within a five-year band."""
    rows = read(out, "auc_delphi").filter(sex="both", gap_months=0)
    at_60, at_61 = (population.at_age(round(years * _YEAR)) for years in (60, 61))
    # Who has GP records is part of the true hazard of the diseases that GPs find.
    by_age_alone = [code for code in population.world.common if code not in population.world.gp_found]
    for name, codes in (*((code, [code]) for code in outcomes), ("the mean disease", by_age_alone)):
        own, truths = rows.filter(pl.col("code").is_in(codes)), []
        for code in codes:
            younger, older = (population.rate_per_day(code, day) for day in (at_60, at_61))
            both = (younger > 0) & (older > 0)
            truths.append(0.5 + np.median(np.log(older[both] / younger[both])) * 5 / 12)
        error = ((own["ci_high"] - own["ci_low"]) / 3.92).pow(2).sum() ** 0.5 / len(own)
        truth = float(np.mean(truths))
        yield Figure(
            f"AUC of {name} (true hazards {truth:.3f})", own["auc"].mean(), truth - 3 * error, truth + 3 * error
        )


def window_auc(out: Path, population: Population, outcome: str) -> Figure:
    """Within three standard errors of the true hazards', among those who can have the outcome."""
    is_tested = population.people["person_id"].is_in(read(out, "windows")["person_id"].implode()).to_numpy()
    rates = population.rate_per_day(outcome, CUTOFF)[is_tested]
    rates = np.sort(rates[rates > 0])
    truth = float(np.average(np.linspace(0, 1, len(rates)), weights=rates))
    row = read(out, "longitudinal").filter(model="delphi", population="all", outcome=outcome).row(0, named=True)
    error = (row["ci_high"] - row["ci_low"]) / 3.92
    name = f"AUC of {outcome} in the longitudinal test (true hazards {truth:.3f})"
    return Figure(name, row["auc"], truth - 3 * error, truth + 3 * error)


def null_intervals(out: Path) -> Figure:
    pairs = read(out, "effect_checks").drop_nulls("cox_ratio")
    share = ((pairs["cox_ci_low"] > 1) | (pairs["cox_ci_high"] < 1)).mean()
    return Figure(f"Share of {len(pairs)} null Cox intervals that exclude 1", share, 0, 0.1)


def calibration(out: Path, name: str, codes: tuple[str, ...], margin: float) -> Iterator[Figure]:
    rows = read(out, "longitudinal").filter(pl.col("outcome").is_in(codes), population="all")
    for model in ("delphi", "age_sex"):
        own = rows.filter(model=model)
        ratio = own["expected_cases"].sum() / own["n_cases"].sum()
        yield Figure(f"E/O of {name}, {model} ({own['n_cases'].sum():,} cases)", ratio, 1 - margin, 1 + margin)


def predicted(
    out: Path, people: pl.DataFrame, events: pl.DataFrame, years: list[float], *outcomes: str
) -> pl.DataFrame:
    """By `lifecourse predict`, from each person's `exit_date`."""
    folder = out.parent / "asked"
    events = events.join(people.select("person_id", "exit_date"), on="person_id")
    _write(folder, people, events.filter(pl.col("date") <= pl.col("exit_date")).drop("exit_date"))
    path = out.parent / "risks.parquet"
    write_predictions(out / "delphi", Question(folder, years, outcomes=outcomes), path)
    return pl.read_parquet(path).sort("person_id", "outcome")


def survivors(folder: Path, base: World, settings: str = "") -> Iterator[Figure]:
    """As UK Biobank: late entry, a cancer that kills in months, one of men, and GP records that end."""
    world = replace(base, seed=1, recruited=(2006, 2010), lethal_cancer=True, men_only=True, gp_share=0.45)
    population = Population(world)
    # An answer given at recruitment shows a model who has lived to enter.
    population.people = population.people.with_columns(bmi=pl.lit("mid"))
    out = run_world(folder, population, settings, "auc_delphi", "longitudinal")
    yield from chance_aucs(out, population, "C25", "C61")
    yield window_auc(out, population, "C61")
    yield from calibration(out, "diseases that GPs found", world.gp_found, 0.15)


def late_register(folder: Path, base: World, settings: str = "") -> Iterator[Figure]:
    """A register that opens in 2005, with some back-dated rows, and fatal stays that are coded at discharge."""
    world = replace(base, seed=2, register_opens=date(2005, 1, 1), backdated_share=0.02, fatal_stay_share=0.6)
    population = Population(world)
    out = run_world(folder, population, settings, "auc_delphi", "effect_checks")
    yield from chance_aucs(out, population, "death")
    yield null_intervals(out)


def drift(folder: Path, base: World, settings: str = "") -> Iterator[Figure]:
    population = Population(replace(base, seed=3, drift=0.05))
    out = run_world(folder, population, settings, "longitudinal", "effect_checks")
    yield from calibration(out, "diseases that rise 5% a year", population.world.rising, 0.1)
    yield from calibration(out, "diseases that fall 5% a year", population.world.falling, 0.1)
    yield null_intervals(out)


def heart_attacks(folder: Path, base: World, settings: str = "", asked: int = 100) -> Iterator[Figure]:
    """8% die within 30 days of I21, and later risk is ordinary."""
    population = Population(replace(base, seed=4, deaths_after_i21="uniform"))
    out, everyone = run_world(folder, population, settings, "shap_effects_by_time"), population.people
    onsets = population.events.filter(code="I21")
    onset = everyone.join(onsets, on="person_id", how="left", maintain_order="left")["date"]
    is_asked = onset.is_between(date(2005, 1, 1), CUTOFF - timedelta(365)).fill_null(False)
    chosen, truths = [], {}
    for days_after in (0, 1, 122, 365):
        day = onset + timedelta(days_after)
        rows = (is_asked & (everyone["death_date"].fill_null(date.max) > day)).arg_true()[:asked]
        chosen.append(everyone.with_columns(exit_date=day, days_after=days_after)[rows].drop("death_date"))
        truths |= {(days_after, days): population.risk("death", day, days)[rows] for days in _HORIZON_DAYS}

    # Each person and day gets an id of its own, so that one prediction serves for all.
    people, own_id = pl.concat(chosen), pl.format("{}_{}", "days_after", "person_id").alias("person_id")
    events = population.events.join(people.select("person_id", "days_after"), on="person_id")
    people, events = (rows.with_columns(own_id).drop("days_after") for rows in (people, events))
    risks = predicted(out, people, events, [days / _YEAR for days in _HORIZON_DAYS], "death")
    for (days_after, days), truth in truths.items():
        is_own = pl.col("person_id").str.starts_with(f"{days_after}_")
        risk = risks.filter(is_own, horizon_years=days / _YEAR)["risk"].to_numpy()
        ratio = np.nanmean(risk) / truth[~np.isnan(risk)].mean()
        yield Figure(f"Risk of death in {days} days over the true one, {days_after} days after", ratio, 0.75, 1.25)

    later = read(out, "shap_effects_by_time").filter(pl.col("years_since_low") >= 1, token="I21", outcome="death")
    ratio = np.exp(np.average(later["rate_ratio"].log(), weights=later["n_people"]))
    yield Figure("SHAP's rate ratio of death, from a year after I21", ratio, 0.9, 1.1)


def nafld(folder: Path, data: Path, settings: str = "", asked: int = 400) -> Iterator[Figure]:
    """By the queries of `lifecourse init --recipe nafld`, in which everybody enters on one nominal day."""
    if not (folder / "people.sql").exists():
        write_recipe(folder, "nafld")
    out = run(folder, f"source = 'sql'\npath = '{data.resolve()}'\ncalendar = false\n{settings}", "calibration_totals")
    people = read(out, "people").select("person_id", "sex", "birth_date", "entry_date", "death_date").sort("person_id")
    events = read(out, "diagnoses").select("person_id", "code", "date")
    deaths = read(out, "calibration_totals").filter(model="delphi", outcomes="death").row(0, named=True)
    name = f"Expected over observed deaths in `calibration_totals` ({deaths['n_cases']} deaths)"
    ratio = deaths["expected_over_observed"]
    # The table's own interval would widen with the model's errors.
    low, high = chi2.ppf([0.025, 0.975], [2 * deaths["n_cases"], 2 * deaths["n_cases"] + 2]) / 2 / deaths["n_cases"]
    yield Figure(name, ratio, low, high)

    patients = people.join(events.filter(code="K760", date=_NAFLD_INDEX), on="person_id", how="semi").head(asked)
    known = events.filter(pl.col("date") <= _NAFLD_INDEX)
    today, tomorrow = (
        predicted(out, patients.drop("death_date").with_columns(exit_date=day), known, [5], "death", "I50", "E11")
        for day in (_NAFLD_INDEX, _NAFLD_INDEX + timedelta(1))
    )
    moves = today.with_columns(move=(tomorrow["risk"] / today["risk"] - 1).abs()).drop_nulls("move")
    for (outcome,), own in moves.sort("outcome").group_by("outcome", maintain_order=True):
        name = f"Largest change of a five-year risk of {outcome} from the day of NAFLD to the next ({len(own)} people)"
        yield Figure(name, own["move"].max(), 0, 0.05)


WORLDS: dict[str, Callable[[Path, World], Iterator[Figure]]] = {
    world.__name__: world for world in (survivors, late_register, drift, heart_attacks)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--people", type=int, default=30_000)
    parser.add_argument("--nafld", type=Path)
    parser.add_argument("--only", nargs="+", choices=[*WORLDS, "nafld"])
    arguments = parser.parse_args()
    worlds = WORLDS | ({"nafld": lambda folder, _: nafld(folder, arguments.nafld)} if arguments.nafld else {})
    print("| World | Figure | Value | Target |\n|---|---|---|---|")
    are_met = []
    for name in arguments.only or worlds:
        for figure in worlds[name](arguments.folder.resolve() / name, World(arguments.people)):
            are_met.append(figure.is_met)
            target = f"{figure.low:.3f} to {figure.high:.3f}" + ("" if figure.is_met else ": missed")
            print(f"| {name} | {figure.name} | {figure.value:.3f} | {target} |", flush=True)
    sys.exit(not all(are_met))


if __name__ == "__main__":
    main()
