"""How many people are drawn at most, where the study does not say. docs/generate.md has the errors at these sizes."""

from lifecourse.assets.study import Study

# The paper's cohort is as large as its training set, and it gives a life to each of 100,000 validation people.
_SYNTHETIC_PEOPLE = {"auto": 25_000, "paper": 400_000}
_TRAJECTORIES = {"auto": 50_000, "paper": 200_000}


def synthetic_people(study: Study, n_train: int) -> int:
    return study.generate.people or min(n_train, most_synthetic_people(study))


def most_synthetic_people(study: Study) -> int:
    return study.generate.people or _SYNTHETIC_PEOPLE[study.delphi.preset]


def most_trajectories(study: Study) -> int:
    return study.generate.trajectories or _TRAJECTORIES[study.delphi.preset]
