"""Our SHAP values against the `shap` package's PartitionExplainer, one person at a time: speed and agreement.

    python benchmarks/explain_speed.py OUT/COHORT [--model PATH] [--people 200] [--device cpu]

OUT/COHORT is a cohort's folder, built up to its model. The package gets the same function, with all the masks of a
call in one batch, and builds the same tree with its text masker.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import shap
import torch
from shap.maskers._text import partition_tree

from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.split.histories import read_histories
from lifecourse.models.delphi import load_model
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.vocabulary import FEMALE, KNOT, MALE
from lifecourse.models.explain.effects import EffectSums
from lifecourse.models.explain.moments import draw_moments
from lifecourse.models.explain.partition import all_orders, masks_of
from lifecourse.models.explain.shap import asked_at, before_death, explain
from lifecourse.models.histories import Histories

DEFAULT_EVALUATIONS = 500
PEOPLE_FOR_MEANS, FEWEST_PEOPLE = 1000, 20
BASELINES = {
    "`shap` with its defaults": {},
    "`shap` with its largest batches": {"batch_size": DEFAULT_EVALUATIONS},
    "`shap` with no limit on evaluations, so exact": {"max_evals": 10**6},
}


class Masker(shap.maskers.Masker):
    """Hands the mask itself to the function."""

    immutable_outputs = True

    def __init__(self, n_tokens: int) -> None:
        self.shape = (1, n_tokens)
        self.clustering = partition_tree(["0"] * n_tokens, [])
        self.clustering[:, 2] = self.clustering[:, 3] / n_tokens

    def __call__(self, mask: np.ndarray, _: np.ndarray) -> tuple[np.ndarray]:
        return (mask[None].astype(bool),)


def log_rates_of_masks(model: Delphi, token: np.ndarray, age_days: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    events = np.flatnonzero(token > KNOT)
    hidden = np.array([FEMALE + MALE - token[0], *[KNOT] * (len(events) - 1)])

    @torch.inference_mode()
    def log_rates(is_shown: np.ndarray) -> np.ndarray:
        copies = np.tile(token, (len(is_shown), 1))
        copies[:, events] = np.where(is_shown, token[events], hidden)
        tokens = torch.tensor(copies, device=model.device)
        ages = torch.tensor(age_days, device=model.device).expand(len(copies), -1)
        sex, at_days = (tokens[:, 0] == MALE).long(), ages[:, -1]
        logits = model.network(tokens, ages)[:, -1] @ model.head.T
        if model.base:
            logits += model.base(sex, at_days, at_days * torch.nan).log()
        return logits[:, model.outcome_indices].cpu().numpy().astype(np.float64)

    return log_rates


def package_values(model: Delphi, histories: Histories, age_days: np.ndarray, **options: int) -> list[np.ndarray]:
    """Each person's (tokens, outcomes). The package needs two tokens or more."""
    flat, values = asked_at(model, histories, age_days), []
    for first, stop in zip(flat.offsets[:-1], flat.offsets[1:], strict=True):
        token = flat.token[first:stop]
        n_tokens = int((token > KNOT).sum())
        function = log_rates_of_masks(model, token, flat.age_days[first:stop])
        explainer = shap.PartitionExplainer(function, Masker(n_tokens))
        values.append(explainer(np.ones((1, n_tokens)), silent=True, **options).values[0])
    return values


def n_masks(n_tokens: int) -> int:
    return len(masks_of(all_orders(n_tokens)[None], np.ones((1, n_tokens), dtype=bool)).person)


def people_of(folder: Path, n_people: int) -> tuple[Histories, np.ndarray]:
    with duckdb.connect() as db:
        for table in ("sequences", "follow_up"):
            db.execute(f"CREATE VIEW {table} AS FROM {scan_parquet(max((folder / table).rglob('data.parquet')))}")
        several = "SELECT person_id FROM sequences GROUP BY ALL HAVING count(*) > 2"
        chosen = f"FROM follow_up WHERE split = 'validation' AND person_id IN ({several}) ORDER BY md5(person_id)"
        where = f"person_id IN (SELECT person_id FROM ({chosen} LIMIT {n_people}))"
        ages = db.sql(f"SELECT exit_age_days FROM follow_up WHERE {where} ORDER BY person_id").fetchnumpy()
        return before_death(read_histories(db, where)), ages["exit_age_days"].astype(np.float32)


def print_noise_of_drawn_orders(model: Delphi, people: Histories) -> None:
    drawn, exact = EffectSums(model), EffectSums(model)
    drawn.add_people(people, 0)
    moments = next(draw_moments(people, model.outcomes, 0))
    exact.add(explain(model, moments.known, moments.age_days), moments)
    ours, truth = (
        pl.DataFrame(sums.rows(by_time=False).read_all()).filter(pl.col("n_people") >= FEWEST_PEOPLE)
        for sums in (drawn, exact)
    )
    errors = (ours["rate_ratio"] / truth["rate_ratio"]).log().abs() * truth["n_people"].sqrt() / truth["shap_sd"]
    print(f"\nDrawn orders against all, in {len(truth):,} effects that {FEWEST_PEOPLE} of {len(people):,} people have:")
    for title, gaps in (
        ("Standard errors", errors),
        ("Share of shap_sd", (ours["shap_sd"] / truth["shap_sd"] - 1).abs()),
    ):
        print(f"{title}: median {gaps.median():.3f}, 99th percentile {gaps.quantile(0.99):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cohort", type=Path)
    parser.add_argument("--model", type=Path, help="by default the cohort's own")
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    model = load_model(arguments.model or max((arguments.cohort / "delphi").iterdir()), arguments.device)
    histories, ages = people_of(arguments.cohort, arguments.people)
    # On one thread, CPU time is the fairer clock.
    clock = time.process_time if torch.get_num_threads() == 1 and arguments.device == "cpu" else time.perf_counter

    first = histories.take(np.arange(2)), ages[:2]
    package_values(model, *first), explain(model, *first)  # the package compiles on its first call
    start = clock()
    ours = explain(model, histories, ages)
    our_seconds, counts = clock() - start, np.diff(ours.offsets)
    print(f"{len(histories)} people with {counts.mean():.1f} tokens on average, and at most {counts.max()}.")
    print(f"{model.network.shape}, {len(model.outcomes):,} outcomes, {torch.get_num_threads()} threads.\n")
    print("| | ms a person | Over Lifecourse | Largest difference in a SHAP value |\n|---|---|---|---|")
    print(f"| Lifecourse | {1000 * our_seconds / len(histories):.1f} | 1 | |", flush=True)
    # Past its limit, the package shares out what is left evenly among tokens.
    is_exact = np.repeat([n_masks(count) <= DEFAULT_EVALUATIONS for count in counts.tolist()], counts)
    for title, options in BASELINES.items():
        start = clock()
        theirs = np.concatenate(package_values(model, histories, ages, **options))
        seconds, difference = clock() - start, np.abs(theirs - ours.values)[is_exact].max()
        print(f"| {title} | {1000 * seconds / len(histories):.1f} | {seconds / our_seconds:.1f} | {difference:.1e} |")
    change = model.log_hazards(histories, np.arange(len(ages)), ages, ages) - ours.masked_log_rates
    error = np.abs(np.add.reduceat(ours.values, ours.offsets[:-1]) - change)[ours.is_at_risk].max()
    print(f"\nDifferences are over the {is_exact[ours.offsets[:-1]].sum()} people for whom the package is exact.")
    print(f"Our values sum to the change in the logit within {error:.1e}.")
    print_noise_of_drawn_orders(model, people_of(arguments.cohort, PEOPLE_FOR_MEANS)[0])


if __name__ == "__main__":
    main()
