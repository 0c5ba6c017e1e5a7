"""By BEHRT: the chance that a person's next visit holds each disease group."""

from collections.abc import Iterator
from datetime import date
from typing import cast, get_args

import numpy as np
import pyarrow as pa
import torch
from duckdb import DuckDBPyConnection

from lifecourse.assets.behrt.examples import group_diagnoses
from lifecourse.assets.behrt.people import visits_in
from lifecourse.assets.codes.disease_groups import Grouping, groups_of
from lifecourse.assets.engine.database import set_variables
from lifecourse.assets.engine.step import cutoff_date
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.steps import extract_steps
from lifecourse.assets.study import Study
from lifecourse.models.behrt.model import Behrt
from lifecourse.prediction.people import COHORT, COHORT_SECTION, Sections, cohort_type, read_step
from lifecourse.prediction.question import Question, toml_text
from lifecourse.sql import query

TOO_FEW_VISITS = "fewer visits than in training"
_PEOPLE_AT_ONCE = 2048
# MIMIC-IV moves each patient to a random year from 2100 to 2200.
_SHIFTED_YEAR = 2150


class NextVisit:
    schema = pa.schema(
        {
            "person_id": pa.string(),
            "age_days": pa.int32(),
            "n_visits": pa.int32(),
            "outcome": pa.string(),
            "name": pa.string(),
            "risk": pa.float32(),
            "reason": pa.string(),
            "unknown_codes": pa.string(),
        },
        metadata={"lifecourse_format_version": "1"},
    )

    def __init__(self, model: Behrt, question: Question) -> None:
        if model.stage != "next_visit":
            raise InputError(
                "This BEHRT is only pre-trained. Give one that predicts the next visit, such as central_1."
            )
        if question.years:
            raise InputError(f"BEHRT predicts the next visit, whenever that is. Leave out {question.option('years')}.")
        self.model, self.provenance = model, model.description.get("provenance", {})
        self.outcomes = question.chosen(model.groups, f"the model's disease groups, such as {model.groups[0]}")
        self.grouping = self._grouping()
        self.has_admissions = cohort_type(question.source).has_admissions and self.grouping != "icd10_blocks"
        self.settings: Sections = {COHORT_SECTION: {"groups": toml_text(self.grouping)}} if self.has_admissions else {}

    def prepare(self, db: DuckDBPyConnection, study: Study) -> list[str]:
        notes = ["Each risk is that of the next visit, if there is one, whenever it comes."]
        set_variables(
            db, {"groups": list(self.model.groups), "last_year": self._last_year(study), "part": 0, "parts": 1}
        )
        if self.has_admissions:
            (step,) = (step for step in extract_steps(study, COHORT) if step.key("visits") in step.keys)
            notes += read_step(study, step, db)
            db.execute("CREATE VIEW given_visits AS FROM visits")
        else:
            group_diagnoses(db, self.grouping)
            known = "known_date <= least(exit_date, getvariable('day'))"
            visits = f"({query('behrt/visits')}\n) JOIN (SELECT person_id, exit_date FROM people) USING (person_id)"
            db.execute(f"CREATE VIEW given_visits AS FROM {visits} WHERE {known}")
        return notes

    def rows(self, db: DuckDBPyConnection) -> Iterator[pa.Table]:
        groups, n_outcomes = self.model.groups, len(self.outcomes)
        columns, titles = list(map(groups.index, self.outcomes)), groups_of(self.grouping)
        fewest = max(1, self.model.description.get("experiment", {}).get("min_visits", 1))
        for batch in db.sql(query("prediction/visits")).to_arrow_reader(_PEOPLE_AT_ONCE):
            has_enough = batch["input_visits"].to_numpy() >= fewest
            logits = np.zeros((len(batch), n_outcomes), dtype=np.float32)
            visits = visits_in(batch.filter(has_enough), pa.array(groups))
            logits[has_enough] = self.model.logits(visits, torch.get_num_threads())[:, columns]
            person, outcome = np.divmod(np.arange(logits.size), n_outcomes)
            yield pa.table(
                [
                    *(batch[name].take(person) for name in ("person_id", "exit_age_days", "input_visits")),
                    pa.array(self.outcomes).take(outcome),
                    pa.array([titles.get(group) for group in self.outcomes], pa.string()).take(outcome),
                    pa.array(torch.from_numpy(logits).sigmoid().numpy().ravel(), mask=~has_enough[person]),
                    pa.array([TOO_FEW_VISITS, None]).take(has_enough[person].astype(np.int8)),
                    batch["unknown_codes"].take(person),
                ],
                schema=self.schema,
            )

    def _grouping(self) -> Grouping:
        """A federation's bundle has only the groups themselves."""
        named = self.provenance.get("grouping")
        for grouping in get_args(Grouping):
            if grouping == named or (not named and {*self.model.groups} <= {*groups_of(grouping)}):
                return cast(Grouping, grouping)
        raise InputError("This BEHRT has disease groups of no list that Lifecourse knows. Copy the bundle again.")

    def _last_year(self, study: Study) -> int | None:
        """Where only the model or only the people have shifted dates, each last visit is moved to this year."""
        source = self.provenance.get("source")
        as_usual = cohort_type(source).model_fields["calendar"].default if source else self.grouping == "icd10_blocks"
        has_calendar = self.provenance.get("has_calendar", as_usual)
        if has_calendar == study.cohorts[COHORT].has_calendar:
            return None
        return (cutoff_date(self.provenance.get("cutoff")) or date.today()).year if has_calendar else _SHIFTED_YEAR
