"""The table behrt_examples as arrays: the training people by centre, and the test people apart from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from lifecourse.assets.engine.database import set_variables
from lifecourse.models.behrt.plan import Stage
from lifecourse.models.behrt.visits import UNKNOWN_GROUP, Client, Visits
from lifecourse.sql import query

NO_CENTRE = ""
_PEOPLE_A_BATCH = 100_000


@dataclass(frozen=True)
class People:
    """Someone with no visit to predict has 0 visits given."""

    centres: tuple[Client, ...]  # by name; those with no centre are a client named NO_CENTRE
    test: Visits
    test_centre: NDArray[np.str_]

    @property
    def named_centres(self) -> tuple[Client, ...]:
        """None at all if no training example has a centre."""
        centres = tuple(centre for centre in self.centres if centre.name != NO_CENTRE)
        return centres if any(centre.fitting.given.any() for centre in centres) else ()

    def clients(self, stage: Stage, min_visits: int, preset: str) -> list[Client]:
        """The centres that have someone to fit, each with those of its people who take part."""
        if stage == "masked":
            parts = [[v.take(v.n_visits >= min_visits) for v in (c.fitting, c.tuning)] for c in self.centres]
        else:
            fitting = _long_enough if preset == "auto" else _with_example
            parts = [[fitting(c.fitting, min_visits), _with_example(c.tuning, min_visits)] for c in self.centres]
        return [Client(centre.name, *part) for centre, part in zip(self.centres, parts, strict=True) if len(part[0])]

    def test_people(self, min_visits: int) -> tuple[Visits, NDArray[np.str_]]:
        """With the centre of each."""
        chosen = self.test.given >= min_visits
        return self.test.take(chosen), self.test_centre[chosen]


def read_people(db: DuckDBPyConnection, groups: Sequence[str], site: str | None = None) -> People:
    """From the view behrt_examples. At a `site`, everyone belongs to one centre of that name."""
    set_variables(db, {"site": site})
    with db.sql(query("behrt/people")).to_arrow_reader(_PEOPLE_A_BATCH) as reader:
        known = pa.array(groups, pa.string())
        parts = [(visits_in(b, known), b.select(["centre", "is_test", "tuning"])) for b in reader]
    if not parts:
        return People((), Visits.from_counts([], [], [], [], [], []), np.array([], np.str_))
    everyone, facts = Visits.joined([visits for visits, _ in parts]), pa.Table.from_batches([b for _, b in parts])
    del parts
    centres = facts["centre"].fill_null(NO_CENTRE).combine_chunks().dictionary_encode()
    names, place = np.array(centres.dictionary.to_pylist(), np.str_), centres.indices.to_numpy()
    is_test, is_tuning = facts["is_test"].to_numpy(), facts["tuning"].to_numpy()
    clients = []
    for number in np.unique(place[~is_test]):
        members = np.flatnonzero((place == number) & ~is_test)
        fitting, tuning = (everyone.take(members[is_tuning[members] == flag]) for flag in (False, True))
        clients.append(Client(str(names[number]), fitting, tuning))
    return People(tuple(sorted(clients, key=lambda c: c.name)), everyone.take(is_test), names[place[is_test]])


def visits_in(batch: pa.RecordBatch, groups: pa.Array) -> Visits:
    visits = batch["groups"].flatten()
    return Visits.from_counts(
        pc.list_value_length(batch["groups"]),
        batch["age_years"].flatten(),
        batch["years"].flatten(),
        pc.list_value_length(visits),
        pc.index_in(visits.flatten(), value_set=groups).fill_null(UNKNOWN_GROUP),
        batch["input_visits"],
    )


def _with_example(people: Visits, min_visits: int) -> Visits:
    return people.take(people.given >= min_visits)


def _long_enough(people: Visits, min_visits: int) -> Visits:
    """Under auto each epoch draws a new visit to predict, so the visit drawn for the table rules nobody out."""
    chosen = people.take((people.given > 0) & (people.n_visits > min_visits))
    np.maximum(chosen.given, min_visits, out=chosen.given)
    return chosen
