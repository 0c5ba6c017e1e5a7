"""By Delphi: the risk of each disease and named outcome within some years, and what explains it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray
from tqdm import tqdm

from lifecourse.assets.explain.people import HIGHEST_RATES, explained_batches
from lifecourse.assets.split.histories import history_batches
from lifecourse.assets.split.outcomes import BUILT_IN
from lifecourse.assets.study import Study
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.risks import steady_risks
from lifecourse.models.histories import DAYS_PER_YEAR, Histories
from lifecourse.models.tokens import OUTCOME_GROUPS, SEXES, is_named, kind_of, only_sex
from lifecourse.prediction.limits import REASONS, YEARS_PAST_TRAINING, age_limits_days, reasons_for_none, trained_ages
from lifecourse.prediction.outcomes import earlier_outcomes, with_own_outcomes
from lifecourse.prediction.people import ASKED, Sections
from lifecourse.prediction.question import USUAL_YEARS, Question
from lifecourse.prediction.record_kinds import recorded_kinds
from lifecourse.prediction.remarks import find_remarks, refuse_other_scales

_ROWS_AT_ONCE = 1_000_000


class Risks:
    schema = pa.schema(
        {
            "person_id": pa.string(),
            "age_days": pa.int32(),
            "horizon_years": pa.float64(),
            "outcome": pa.string(),
            "risk": pa.float32(),
            "reason": pa.string(),
            "unknown_codes": pa.string(),
            "doubtful_measurements": pa.string(),
        },
        metadata={"lifecourse_format_version": "2"},
    )

    def __init__(self, model: Delphi, question: Question) -> None:
        self.model, own = with_own_outcomes(model.at_latest_level())
        self.question, self.years = question, sorted(set(question.years or [USUAL_YEARS]))
        self.ages_years, known = trained_ages(model), set(self.model.outcomes)
        self.settings: Sections = {}
        built_in = {each.name: each for each in BUILT_IN if each.name in "".join(question.outcomes).lower()}
        named = {
            name: outcome
            for name, outcome in (built_in | own).items()
            if outcome.has_risk(known) and known.intersection(outcome.tokens(known))
        }
        plain = [token for token in self.model.outcomes if not is_named(token)]
        remedy = ", ".join(["codes of its vocabulary", *named]) + " or death"
        self.outcomes = question.chosen([*plain, *named], remedy)
        self.named = {name: outcome for name, outcome in named.items() if name in self.outcomes}
        self.targets = [self.named[name].tokens(known) if name in self.named else [name] for name in self.outcomes]
        self._unpredicted = [] if question.outcomes else [name for name in own if name not in named]
        self._earlier: pa.Table | None = None

    def prepare(self, db: DuckDBPyConnection, study: Study) -> list[str]:
        notes = [f"{name} is {outcome.in_words()}." for name, outcome in self.named.items()]
        notes += [f"The model has no rate for {name}, as it is defined now." for name in self._unpredicted]
        if self.named:
            self._earlier = earlier_outcomes(study, self.named)
        notes += [*find_remarks(self.model, db), *self._ages_note(db), *self._settle_kinds(db, study)]
        if self.model.is_published:
            notes.append(
                "This model has the published recipe, with no censoring or late entry: its risks are not calibrated."
            )
        return notes

    def rows(self, db: DuckDBPyConnection) -> Iterator[pa.Table]:
        remarks, done = db.sql("FROM remarks ORDER BY person_id").to_arrow_table(), 0
        batches = history_batches(db, ASKED, batch_people=max(1, min(1024, _ROWS_AT_ONCE // len(self.outcomes))))
        with tqdm(total=len(remarks), unit=" people", delay=5) as bar:
            for ids, histories in batches:
                people, has_had = remarks.slice(done, len(ids)), self._has_had(ids, histories)
                yield from (self._risks(people, histories, has_had, years) for years in self.years)
                done += len(ids)
                bar.update(len(ids))

    def explanations(self, db: DuckDBPyConnection) -> Iterator[pa.Table]:
        asked, known = f"{ASKED} AND {self._is_of_trained_age()}", set(self.model.outcomes)
        parts = dict.fromkeys(token for target in self.targets for token in target if token in known)
        (n_people,) = db.execute(f"SELECT count(*) FROM follow_up WHERE {asked}").fetchall()[0]
        with tqdm(total=n_people, unit=" people", delay=5) as bar:
            for people, rows in explained_batches(db, self.model, asked, list(parts) if self.question.outcomes else ()):
                yield rows
                bar.update(len(people))

    @property
    def explanations_note(self) -> str:
        which = "the parts of the outcomes asked for" if self.named else "the outcomes asked for"
        which = which if self.question.outcomes else f"each person's {HIGHEST_RATES} highest"
        return f"SHAP explains the rates on the day, for {which}. It shows what the model uses, not causes."

    def _settle_kinds(self, db: DuckDBPyConnection, study: Study) -> list[str]:
        if not (effects := self.model.record_effects):
            return []
        kinds = recorded_kinds(effects, self.question, study, db)
        if "measurement" in kinds:
            refuse_other_scales(self.question, db)
        self.model = replace(self.model, record_effects=effects.for_kinds(kinds))
        return [
            f"Someone with no {kind} in the histories counts as having had none."
            if kind in kinds
            else f"The histories are taken to hold no {kind}s, so those count as unknown for everybody."
            for kind in sorted(set(map(kind_of, effects.record_names)))
        ]

    def _ages_note(self, db: DuckDBPyConnection) -> list[str]:
        if not (ages := self.ages_years):
            return ["This model does not say at which ages it was trained. Use no risk for an age outside those."]
        too_far = f"exit_age_days / {DAYS_PER_YEAR} + {self.years[-1]} > {ages[1] + YEARS_PAST_TRAINING}"
        beyond = f"SELECT count(*) FROM remarks WHERE NOT {self._is_of_trained_age()} OR {too_far}"
        if not (n_people := db.execute(beyond).fetchall()[0][0]):
            return []
        return [
            f"{n_people:,} people have null risks: the model was trained at ages {ages[0]:g} to {ages[1]:g}, and a "
            f"horizon may end {YEARS_PAST_TRAINING} years past those at most. The column reason says which applies."
        ]

    def _is_of_trained_age(self) -> str:
        return "(exit_age_days BETWEEN {} AND {})".format(*age_limits_days(self.ages_years))

    def _has_had(self, ids: pa.Array, histories: Histories) -> NDArray[np.bool_]:
        """(2, people, outcomes): surely, and perhaps."""
        has_had, column = np.zeros((2, len(ids), len(self.outcomes)), dtype=bool), histories.indices_in(self.outcomes)
        has_had[0, histories.person[column >= 0], column[column >= 0]] = True
        if self._earlier is not None:
            own = self._earlier.filter(pc.is_in(self._earlier["person_id"], ids))
            places = (pc.index_in(own["person_id"], ids), pc.index_in(own["outcome"], pa.array(self.outcomes)))
            has_had[(1 - own["is_sure"].to_numpy(), *(place.to_numpy() for place in places))] = True
        return has_had

    def _risks(self, people: pa.Table, histories: Histories, has_had: NDArray[np.bool_], years: float) -> pa.Table:
        age_days = people["exit_age_days"].to_numpy()
        sexes = [self.named[name].only_sex if name in self.named else only_sex(name) for name in self.outcomes]
        is_other_sex = np.array([[only not in (None, sex) for only in sexes] for sex in SEXES])[histories.sex]
        reasons = reasons_for_none(has_had, is_other_sex, age_days, years, self.ages_years)
        window = np.zeros((len(people), len(OUTCOME_GROUPS)), dtype=np.float32)
        window[(reasons < 0).any(axis=1)] = years * DAYS_PER_YEAR
        futures = self.question.futures
        risks = steady_risks(self.model, histories, age_days.astype(np.float32), window, self.targets, futures)
        if not np.isfinite(risks).all():
            raise FloatingPointError("a risk is not a number")
        person, outcome = np.divmod(np.arange(risks.size), len(self.outcomes))
        rows, has_risk = people.take(person), reasons.ravel() < 0
        columns = [
            *(rows["person_id"], rows["exit_age_days"], np.full(risks.size, float(years))),
            pa.array(self.outcomes).take(outcome),
            pa.array(risks.ravel(), mask=~has_risk),
            pa.array(REASONS).take(pa.array(reasons.ravel(), mask=has_risk)),
            *(rows["unknown_codes"], rows["doubtful_measurements"]),
        ]
        return pa.table(columns, schema=self.schema)
