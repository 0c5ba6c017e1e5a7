"""What is stored for each cell of the grid: its models' measures on the test people, and their training curves."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.behrt.people import People
from lifecourse.assets.engine.store import flush_to_disk
from lifecourse.models.behrt import measures


@dataclass(frozen=True)
class Result:
    by_person: NDArray[np.float64]  # (measures, test people)
    by_group: NDArray[np.float64]  # (measures, groups)
    at_own_centre: NDArray[np.float64]  # local training: each person's average precision by their centre's model
    n_train: int
    n_not_finite: int = 0
    course: dict[str, Any] = field(default_factory=dict)  # of central and federated training

    def save(self, path: Path) -> None:
        """Whole or not at all. People are told apart by their places alone."""
        aside = path.with_suffix(".aside")
        facts = json.dumps([self.n_train, self.n_not_finite, self.course])
        with aside.open("wb") as file:
            np.savez(file, self.by_person, self.by_group, self.at_own_centre, facts)
        flush_to_disk(aside)
        aside.replace(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path, allow_pickle=False) as stored:
            by_person, by_group, at_own_centre, facts = stored.values()
        return cls(by_person, by_group, at_own_centre, *json.loads(str(facts)))


class Evaluator:
    """The test people of one threshold of visits. Nothing that trains or chooses is given them."""

    def __init__(self, people: People, min_visits: int, n_groups: int) -> None:
        self.people, self.centre = people.test_people(min_visits)
        self.labels = self.people.next_groups(n_groups)
        self.had = measures.earlier_groups(self.people, n_groups)

    def measure(self, scores: NDArray, n_train: int, centre: str | None = None) -> Result:
        by_person = measures.by_person(scores, self.labels, self.had)
        own = np.zeros(0) if centre is None else np.where(self.centre == centre, by_person[0], np.nan)
        by_group = measures.by_group(scores, self.labels, self.had)
        return Result(by_person, by_group, own, n_train, int(scores.size - np.isfinite(scores).sum()))


def weighted_by_centre(results: Sequence[Result], chances: Sequence[float], n_train: int) -> Result:
    """As in the paper: each centre's model is judged on all test people, and counts by the centre's training people.

    A centre that was drawn by chance also stands for those that were not.
    """
    weights = [result.n_train / chance for result, chance in zip(results, chances, strict=True)]
    return Result(
        np.average([result.by_person for result in results], axis=0, weights=weights),
        np.average([result.by_group for result in results], axis=0, weights=weights),
        np.fmax.reduce([result.at_own_centre for result in results]),
        n_train,
        sum(result.n_not_finite for result in results),
    )
