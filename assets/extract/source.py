"""What a source must provide for its extracts to end in `people` and `diagnoses`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.step import Step
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import FileKind
from lifecourse.assets.files.reader import Reader
from lifecourse.assets.study import Study
from lifecourse.expectations.extract import RAW_DIAGNOSES, RAW_PEOPLE
from lifecourse.expectations.suite import Suite


@dataclass(frozen=True)
class Source:
    """The callables take the source's own kind of `Cohort`."""

    kinds: Callable[[Any], tuple[FileKind, ...]]
    # From headers alone: raises InputError if the extract cannot be used, else says which results its gaps rule out.
    review: Callable[[Any, Delivery], list[str]]
    # Writes every raw table with `Build.sift`, which leaves out people who have withdrawn. It may leave a view
    # `coded_diagnoses` with one row for each of raw_diagnoses: person_id, code (tidy ICD-10 or system:CODE), source,
    # date, known_date, drop_reason and maybe is_main. Without one, the raw codes are taken as ICD-10.
    # It may leave the names of codes outside ICD-10 in `source_code_names`, with the columns of code_names.
    # It may write raw_records, of which shared code makes drugs, procedures and measurements.
    read: Callable[[Build, Delivery], None]
    # Each has a `person_id`, by which withdrawals find its rows. The first two may have more columns than these.
    raw: tuple[Suite, ...] = (RAW_PEOPLE, RAW_DIAGNOSES)
    # Reasons of `coded_diagnoses` that mean a fault in the extract, with their remedies.
    unusable: Mapping[str, str] = field(default_factory=dict)
    # Files that are read though not recognised by their columns, by a name that survives a move.
    other_files: Callable[[Any], Mapping[str, Path]] = lambda cohort: {}
    # Finds the extract's files, but for the given paths, where `kinds` alone do not.
    survey: Callable[[Any, Collection[Path]], Delivery] | None = None
    # For `check`: the files of these kinds, where the reader first has to make them of those that were delivered.
    derived: Callable[[Any, Delivery, Reader], Delivery] = lambda cohort, delivery, reader: delivery
    # Where registers differ by nation: that of a row of `people`, in SQL.
    nation: str = "NULL"
    # For `check`: the files of which it reads a sample, and in SQL the day on which a row of theirs records care.
    sampled: Callable[[Delivery], Sequence[Found]] = lambda delivery: delivery.found
    record_date: str = "NULL"
    # Steps after `people` and `diagnoses`.
    more_steps: Callable[[Study, str], list[Step]] = lambda study, cohort: []
