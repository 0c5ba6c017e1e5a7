"""A synthetic cohort as an `events` extract, written a batch at a time. It depends on the model and the seed alone."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.cohort import SYNTHETIC_MARK
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.generate.enrolment import HABITS, LEVELS, PAPER_UNTIL_YEARS, Enrolment, Recruits, lifestyle_of
from lifecourse.models.generate.history_edits import death_ages, occurrences
from lifecourse.models.generate.lives import in_batches, synthetic_lives
from lifecourse.models.histories import Histories
from lifecourse.models.tokens import SEXES, is_disease

FORMAT_VERSION = 1
PEOPLE_FILE, EVENTS_FILE = "people.parquet", "events.parquet"
# Synthetic people have the latest calendar level throughout. Their follow-up ends on the cut-off, or else on this day.
_NOMINAL_END = date(2020, 12, 31)
_DATES = ("birth", "records_start", "washout_end", "entry", "exit", "death", "lifestyle")
_PEOPLE = pa.schema(
    dict.fromkeys(("person_id", "sex"), pa.string())
    | {f"{name}_date": pa.date32() for name in _DATES}
    | dict.fromkeys(HABITS, pa.string())
)
_EVENTS = pa.schema({"person_id": pa.string(), "code": pa.string(), "date": pa.date32()})
# A Parquet writer holds some memory for each row group.
_PEOPLE_PER_GROUP = 8192


@dataclass(frozen=True)
class SyntheticCohort:
    model: Delphi
    n_people: int
    seed: int
    until_years: int | None = None

    @property
    def _provenance(self) -> dict[str, Any]:
        return self.model.description.get("provenance", {})

    @property
    def end_date(self) -> date:
        with suppress(ValueError):
            if (cutoff := date.fromisoformat(str(self._provenance.get("cutoff")))) <= _NOMINAL_END:
                return cutoff
        return _NOMINAL_END

    def notes(self) -> list[str]:
        notes = []
        if not self._provenance.get("enrolment"):
            notes.append(
                "The model does not say how its people were enrolled, so these are of either sex by chance, have no "
                f"lifestyle, and are followed from birth to {self.until_years or PAPER_UNTIL_YEARS} years."
            )
        if self._provenance.get("is_simulated"):
            notes.append("The model was trained on simulated people, so these say nothing about real ones.")
        return notes

    def write(self, folder: Path, threads: int) -> Iterator[Histories]:
        """Yields each batch. The files are whole once the last has been taken."""
        enrolment = self._enrolment()

        def generate(numbers: NDArray[np.int64]) -> tuple[Histories, pa.Table, pa.Table]:
            recruits = enrolment.draw(numbers, self.seed, self.until_years)
            lives = synthetic_lives(self.model, recruits, numbers, self.seed)
            return lives, *self._tables(lives, recruits, numbers)

        self._write_mark(folder / SYNTHETIC_MARK)
        with (
            (folder / PEOPLE_FILE).open("wb") as people_file,
            (folder / EVENTS_FILE).open("wb") as events_file,
            pq.ParquetWriter(people_file, _PEOPLE) as people_writer,
            pq.ParquetWriter(events_file, _EVENTS) as events_writer,
        ):
            held, done = [], 0
            for lives, *tables in in_batches(self.model, self.n_people, threads, generate):
                held.append(tables)
                done += len(lives)
                if done % _PEOPLE_PER_GROUP == 0 or done == self.n_people:
                    for writer, parts in zip((people_writer, events_writer), zip(*held, strict=True), strict=True):
                        writer.write_table(pa.concat_tables(parts))
                    held = []
                yield lives

    def _enrolment(self) -> Enrolment:
        try:
            return Enrolment.from_json(self._provenance.get("enrolment") or {})
        except (ValueError, TypeError, AttributeError):
            raise InputError("The enrolment in the bundle's model.json is damaged. Copy the bundle again.") from None

    def _write_mark(self, path: Path) -> None:
        mark = {
            "format_version": FORMAT_VERSION,
            "notice": "These people were drawn from a model, and the dates are nominal. That does not by itself make "
            "them anonymous.",
            "lifecourse": version("lifecourse"),
            "people": self.n_people,
            "seed": self.seed,
            "until_age": self.until_years,
            "weights_sha256": self.model.description.get("weights_sha256"),
            "is_simulated": bool(self._provenance.get("is_simulated")),
        }
        path.write_bytes(json.dumps(mark, indent=1).encode() + b"\n")

    def _tables(self, lives: Histories, recruits: Recruits, numbers: NDArray[np.int64]) -> tuple[pa.Table, pa.Table]:
        birth = (self.end_date - date(1970, 1, 1)).days - recruits.end

        def dates(days: NDArray[np.float32], is_known: NDArray[np.bool_] | bool = True) -> pa.Array:
            is_null = ~np.broadcast_to(is_known, days.shape)
            return pa.array(np.where(is_null, 0, days).astype(np.int32), pa.date32(), mask=is_null)

        digits = pc.utf8_lpad(pa.array(numbers + 1).cast(pa.string()), 9, "0")
        ids = pc.binary_join_element_wise(f"synthetic-{self.seed}", digits, "-")
        death, (levels, lifestyle_age) = death_ages(lives), lifestyle_of(lives)
        people = [
            ids,
            pa.array(SEXES).take(lives.sex),
            *(dates(birth + age) for age in (0, recruits.records_start, recruits.washout_end, recruits.entry)),
            dates(birth + lives.end_age_days[:, 0]),
            dates(birth + death, np.isfinite(death)),
            dates(birth + lifestyle_age, lifestyle_age >= 0),
            *(pa.array(LEVELS).take(pa.array(level, mask=level < 0)) for level in levels.T),
        ]
        diseases = list(filter(is_disease, self.model.outcomes))
        person, code, age_days = occurrences(lives, diseases)
        events = [ids.take(person), pa.array(diseases, pa.string()).take(code), dates(birth[person] + age_days)]
        return pa.table(people, schema=_PEOPLE), pa.table(events, schema=_EVENTS)
