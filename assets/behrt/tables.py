"""The rows of the result tables, from the measures of each cell."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import t as student

from lifecourse.assets.behrt.grid import NO_PRETRAINING, Cell
from lifecourse.assets.behrt.measures import Evaluator, Result
from lifecourse.expectations.behrt import BASELINES, WAYS
from lifecourse.models.behrt.measures import MEASURES
from lifecourse.models.behrt.visits import Client

Row = dict[str, Any]
Results = Mapping[Cell, Result]


def next_visit(results: Results) -> Iterator[Row]:
    for cell, result in results.items():
        yield {**_overall(cell, result), **interval(result.by_person[0])}


def summary(results: Results) -> Iterator[Row]:
    for cell, of_seeds in _by_seed(results).items():
        over_seeds = interval(np.array([_mean(result.by_person[0]) for result in of_seeds]))
        yield {**_overall(cell, _mean_result(of_seeds)), "seeds": len(of_seeds), **over_seeds}


def differences(results: Results) -> Iterator[Row]:
    """Each way against those after it and the baselines, and each pre-training against none."""
    precision = {cell: result.by_person[0] for cell, result in _over_seeds(results).items()}
    main = {(cell.training, cell.min_visits): cell for cell in precision if cell.is_main}
    order = (*WAYS, *BASELINES)
    for cell, values in precision.items():
        later = order[order.index(cell.training) + 1 :] if cell.is_main and cell.training in WAYS else ()
        others = {name: main.get((name, cell.min_visits)) for name in later}
        if cell.start != NO_PRETRAINING:
            others["no_pretraining"] = Cell(cell.training, *NO_PRETRAINING, cell.min_visits, cell.seed)
        for against, other in others.items():
            if other in precision:
                gap = values - precision[other]
                row = {"against": against, "difference": _mean(gap), "n_people": _count(gap)}
                yield {**cell._asdict(), **row, **interval(gap, lowest=-1)}


def groups(results: Results, judges: Mapping[int, Evaluator], names: Mapping[str, str]) -> Iterator[Row]:
    counts = {
        min_visits: {
            "n_people": np.full(len(names), len(judge.labels)),
            "n_cases": judge.labels.sum(axis=0),
            "n_people_new": (~judge.had).sum(axis=0),
            "n_cases_new": (judge.labels & ~judge.had).sum(axis=0),
        }
        for min_visits, judge in judges.items()
    }
    for cell, result in _over_seeds({cell: result for cell, result in results.items() if cell.is_main}).items():
        for place, (group, name) in enumerate(names.items()):
            if not np.isnan(result.by_group[0, place]):
                yield {
                    **cell._asdict(),
                    "disease_group": group,
                    "name": name,
                    **{column: int(values[place]) for column, values in counts[cell.min_visits].items()},
                    **_named(result.by_group[:, [place]]),
                }


def centres(results: Results, judges: Mapping[int, Evaluator], clients: Mapping[int, list[Client]]) -> Iterator[Row]:
    main = {(c.training, c.min_visits): result for c, result in _over_seeds(results).items() if c.is_main}
    for min_visits, judge in judges.items():
        if ("local", min_visits) not in main:
            continue
        precision = {way: main[way, min_visits].by_person[0] for way in WAYS}
        precision["local"] = main["local", min_visits].at_own_centre
        gains = precision["federated"] - precision["local"]
        for client in clients[min_visits]:
            own = judge.centre == client.name
            if n_people := _count(gains[own]):
                yield {
                    "min_visits": min_visits,
                    "centre": client.name,
                    "n_train": len(client.fitting),
                    "n_people": n_people,
                    **{f"{way}_average_precision": _mean(values[own]) for way, values in precision.items()},
                    "gain": _mean(gains[own]),
                    **interval(gains[own], lowest=-1),
                }


def curve(courses: Mapping[Cell, Row]) -> Iterator[Row]:
    for cell, course in courses.items():
        for point in course["curve"]:
            yield {**_run(cell), **course, **point}


def traffic(courses: Mapping[Cell, Row]) -> Iterator[Row]:
    for cell, course in courses.items():
        if cell.training == "federated":
            last = course["curve"][-1]
            yield {**_run(cell), **course, "rounds": last["round"], "bytes_sent": last["bytes_sent"]}


def _run(cell: Cell) -> Row:
    return {"stage": "next_visit" if cell.min_visits else "pretraining", **cell._asdict()}


def _overall(cell: Cell, result: Result) -> Row:
    counts = {"n_people": _count(result.by_person[0]), "n_people_new": _count(result.by_person[2])}
    return {**cell._asdict(), "is_main": cell.is_main, "n_train": result.n_train, **counts, **_named(result.by_person)}


def _by_seed(results: Results) -> dict[Cell, list[Result]]:
    by_seed = defaultdict(list)
    for cell, result in results.items():
        by_seed[cell._replace(seed=0)].append(result)
    return by_seed


def _over_seeds(results: Results) -> dict[Cell, Result]:
    return {cell: _mean_result(of_seeds) for cell, of_seeds in _by_seed(results).items()}


def _mean_result(results: Sequence[Result]) -> Result:
    arrays = zip(*((result.by_person, result.by_group, result.at_own_centre) for result in results), strict=True)
    by_person, by_group, at_own_centre = (np.mean(of_seeds, axis=0) for of_seeds in arrays)
    return Result(by_person, by_group, at_own_centre, results[0].n_train)


def _named(measures: NDArray) -> Row:
    # A weighted mean of ones can pass 1 by a rounding error.
    return {name: _mean(np.minimum(values, 1)) for name, values in zip(MEASURES, measures, strict=True)}


def _count(values: NDArray) -> int:
    return int((~np.isnan(values)).sum())


def _mean(values: NDArray) -> float | None:
    return float(np.nanmean(values)) if _count(values) else None


def interval(values: NDArray, lowest: float = 0) -> Row:
    """Student's 95% interval of the mean."""
    n = _count(values)
    if n < 2:
        return {"ci_low": None, "ci_high": None}
    mean, margin = np.nanmean(values), student.ppf(0.975, n - 1) * np.nanstd(values, ddof=1) / np.sqrt(n)
    return {"ci_low": max(float(mean - margin), lowest), "ci_high": min(float(mean + margin), 1)}
