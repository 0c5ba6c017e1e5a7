"""The steps' notes in the terminal: a run ends with the cautions, and `status` lists them all."""

from collections.abc import Iterable
from typing import NamedTuple

from lifecourse.assets.engine.cautions import cautions_named
from lifecourse.assets.engine.step import Step
from lifecourse.assets.engine.store import Store

MOST_CAUTIONS = 8


class Note(NamedTuple):
    cohort: str | None
    text: str
    caution: str | None  # the name of its `Caution`

    def __str__(self) -> str:
        return f"{'Caution' if self.caution else 'Note'}{f' on {self.cohort}' if self.cohort else ''}: {self.text}"


def stored_notes(store: Store, steps: Iterable[Step]) -> list[Note]:
    """Each once, though several tables and cut-offs repeat it."""
    notes: dict[tuple[str | None, str], str | None] = {}
    for key in (key for step in steps for key in step.keys):
        if manifest := store.manifest(key):
            for text in manifest.notes:
                notes[key.cohort, text] = manifest.cautions.get(text) or notes.get((key.cohort, text))
    return [Note(*note, caution) for note, caution in notes.items()]


def print_cautions(notes: list[Note]) -> None:
    """A line for each of the gravest kinds, and a count of what is left."""
    cautions = cautions_named(note.caution for note in notes if note.caution)
    for caution in cautions[:MOST_CAUTIONS]:
        first, *others = (note for note in notes if note.caution == caution.name)
        likewise = dict.fromkeys(note.cohort for note in others if note.cohort and note.cohort != first.cohort)
        print(f"{first} Likewise in {', '.join(likewise)}." if likewise else first)
    if n_left := len(notes) - len(cautions[:MOST_CAUTIONS]):
        among = f", with {n:,} more cautions" if (n := len(cautions[MOST_CAUTIONS:])) else ""
        print(f"Further notes: {n_left:,}{among}. `lifecourse status` lists them.")
