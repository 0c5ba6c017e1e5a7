"""`auc` for all diseases and five gaps, apart from the forward passes, against a per-disease scikit-learn loop.

    python benchmarks/evaluation_auc.py [--people 7144 100000]

The histories and scores are made up: 1,256 diseases and death, with about 25 diagnoses a person. The loop is given
each band's cases and controls for nothing, gives no intervals, and is timed on some diseases and scaled to all bands.
"""

import argparse
import time
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.metrics.band_auc import band_auc
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.groupings import Grouping, by_earlier_diagnoses, by_sex
from lifecourse.models.tokens import DEATH, SEXES

DESIGN = BandDesign(ages=(50, 80), gap_months=(0, 6, 12, 60, 120), min_band_cases=3, seed=0)
OUTCOMES = (*(f"{chr(65 + number // 100)}{number % 100:02}" for number in range(1256)), DEATH)
BATCH_PEOPLE = 50_000
LOOP_DISEASES = 20


class RandomScores:
    """Stands in for a model, and keeps the time that it takes."""

    outcomes = OUTCOMES

    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.seconds = self.cpu_seconds = 0.0

    def log_hazards(self, histories: Histories, person: NDArray[np.int64], *ages: NDArray) -> NDArray[np.float32]:
        return self._drawn(len(person), len(OUTCOMES))

    def log_hazard_of(self, outcome: NDArray[np.int64], *moments: object) -> NDArray[np.float32]:
        return self._drawn(len(outcome))

    def _drawn(self, *shape: int) -> NDArray[np.float32]:
        start, cpu_start = time.perf_counter(), time.process_time()
        scores = self.rng.random(shape, dtype=np.float32)
        self.seconds += time.perf_counter() - start
        self.cpu_seconds += time.process_time() - cpu_start
        return scores


def made_up_histories(n_people: int) -> Histories:
    rng = np.random.default_rng(n_people)
    exit_days = rng.uniform(60, 85, n_people) * DAYS_PER_YEAR
    frequency = rng.permutation(1 / (np.arange(len(OUTCOMES) - 1) + 15) ** 1.3)
    person = np.repeat(np.arange(n_people), rng.poisson(rng.gamma(4, 6.5, n_people)))
    disease = rng.choice(len(frequency), len(person), p=frequency / frequency.sum())
    person, disease = np.divmod(np.unique(person * len(OUTCOMES) + disease), len(OUTCOMES))
    dead = np.flatnonzero(rng.random(n_people) < 0.15)
    onset = 1 + (exit_days[person] - 2) * rng.random(len(person)) ** 0.25
    age_days = np.floor(np.concatenate([np.zeros(n_people), onset, exit_days[dead]]))
    token = np.concatenate([rng.integers(2, size=n_people), 2 + disease, np.full(len(dead), 1 + len(OUTCOMES))])
    person = np.concatenate([np.arange(n_people), person, dead])
    order = np.lexsort((age_days, person))
    return Histories.of(
        names=(*SEXES, *OUTCOMES),
        offsets=np.concatenate([[0], np.bincount(person).cumsum()]),
        token=token[order].astype(np.int32),
        age_days=age_days[order].astype(np.float32),
        records_start_age_days=np.zeros(n_people, np.float32),
        entry_age_days=np.zeros(n_people, np.float32),
        end_age_days=np.repeat(exit_days[:, None], 3, axis=1).astype(np.float32),
        draw_key=np.arange(n_people, dtype=np.uint64),
    )


def five_groupings() -> list[Grouping]:
    def at_random(name: str, n_levels: int, of_cases_only: bool = False) -> Grouping:
        levels = tuple(map(str, range(n_levels)))
        return Grouping(name, levels, lambda _, scored: scored.person % n_levels, of_cases_only)

    others = at_random("ethnicity", 6), at_random("deprivation", 5), at_random("source", 4, of_cases_only=True)
    return [by_sex(), by_earlier_diagnoses(), *others]


def timed_auc(histories: Histories, groupings: Sequence[Grouping]) -> tuple[float, float, pl.DataFrame]:
    people = np.arange(len(histories))
    batches = [histories.take(people[start : start + BATCH_PEOPLE]) for start in people[::BATCH_PEOPLE]]
    model, start, cpu_start = RandomScores(), time.perf_counter(), time.process_time()
    result = band_auc(model, lambda: batches, DESIGN, groupings=groupings)
    seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
    return seconds - model.seconds, cpu_seconds - model.cpu_seconds, pl.DataFrame(result.bands)


def loop_seconds(bands: pl.DataFrame) -> float:
    rng, seconds = np.random.default_rng(0), 0.0
    chosen = bands["code"].unique().sort().sample(LOOP_DISEASES, seed=0)
    part = bands.filter(pl.col("code").is_in(chosen.to_list()))
    for n_cases, n_controls in part.select("n_cases", "n_controls").rows():
        is_case, scores = np.arange(n_cases + n_controls) < n_cases, rng.random(n_cases + n_controls, np.float32)
        start = time.perf_counter()
        roc_auc_score(is_case, scores)
        seconds += time.perf_counter() - start
    return seconds * len(bands) / len(part)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[7144, 100_000])
    print("| People | Bands | Seconds | CPU seconds | With five groupings | scikit-learn loop | Loop over `auc` |")
    print("|---|---|---|---|---|---|---|")
    for n_people in parser.parse_args().people:
        histories = made_up_histories(n_people)
        seconds, cpu_seconds, bands = timed_auc(histories, ())
        grouped, loop = timed_auc(histories, five_groupings())[0], loop_seconds(bands)
        times = f"{seconds:.1f} | {cpu_seconds:.1f} | {grouped:.1f} | {loop:.0f} | {loop / seconds:.0f}"
        print(f"| {n_people:,} | {len(bands):,} | {times} |", flush=True)


if __name__ == "__main__":
    main()
