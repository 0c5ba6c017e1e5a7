"""Fair comparisons between the models of a result table."""

from collections.abc import Sequence

import polars as pl

from lifecourse.assets.evaluation.baseline import BASELINE
from lifecourse.assets.report.parts import model_label


def with_labels(results: pl.DataFrame, first_seed: int) -> pl.DataFrame:
    """Add `label`, and sort by model: the study's first Delphi, the others, and the baseline last."""
    models = results.select("model", "seed").unique().rows()
    labels = pl.DataFrame(
        [(model, seed, model_label(model, seed)) for model, seed in models], ["model", "seed", "label"], orient="row"
    )
    order = (pl.col("model") == BASELINE, "model", pl.col("seed") != first_seed, "seed")
    return results.join(labels, on=["model", "seed"], maintain_order="left").sort(order, maintain_order=True)


def shown_models(results: pl.DataFrame) -> list[tuple[str, str]]:
    """The model and label of the first Delphi and of the baseline, as far as they have rows."""
    models = results.select("model", "label").unique(maintain_order=True).rows()
    return [pair for place, pair in enumerate(models) if place == 0 or pair[0] == BASELINE]


def shared(results: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    """The rows that every model has, so that means are over the same diseases."""
    return results.filter(pl.len().over(by) == results["label"].n_unique())


def case_floor(results: pl.DataFrame, floors: Sequence[int]) -> int:
    """The first of the falling floors that some disease reaches, or 1."""
    return next((floor for floor in floors if (results["n_cases"] >= floor).any()), 1)


def having_cases(floor: int) -> str:
    return f"with {floor} cases or more" if floor > 1 else "with a case"


def side_by_side(results: pl.DataFrame, key: str) -> list[tuple[dict, list[dict | None]]]:
    """For each disease, commonest first: a row that holds its counts, and the row of each shown model."""
    rows = [{r[key]: r for r in results.filter(label=label).to_dicts()} for _, label in shown_models(results)]
    any_row = {name: row for of_model in reversed(rows) for name, row in of_model.items()}
    names = sorted(any_row, key=lambda name: (-any_row[name]["n_cases"], name))
    return [(any_row[name], [of_model.get(name) for of_model in rows]) for name in names]
