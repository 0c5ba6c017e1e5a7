"""Who has withdrawn from a cohort: those on today's lists for its extract, and those on any earlier list.

The output folder stores them as keyed hashes. There are so few possible ids that plain hashes could be reversed by
brute force. So the key lies beside the study file, and never in the output folder.
"""

import json
import secrets
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import duckdb
import pyarrow as pa
from pydantic import BaseModel, ValidationError

from lifecourse.assets.engine.manifest import digest
from lifecourse.assets.engine.store import Store, flush_to_disk
from lifecourse.assets.errors import InputError
from lifecourse.assets.files.id_lists import read_ids
from lifecourse.assets.settings.cohort import Cohort
from lifecourse.assets.study import Study
from lifecourse.sql import literal, query

KEY_NAME = "withdrawals.key"
_START_AGAIN = "`lifecourse reinstate STUDY --cohort {} --all` forgets everyone who is on none of today's lists."


class Record(BaseModel):
    """What the output folder remembers of one cohort."""

    format_version: Literal[1] = 1
    extract: str = ""  # its path from the output folder, by which a renamed cohort finds this record
    key_check: str = ""
    hashes: list[str] = []
    is_applied: bool = True  # they have been taken out of everything stored


@dataclass(frozen=True)
class Withdrawn:
    listed: list[str]  # the ids on today's lists
    key: str  # empty until a run has made one
    listed_hashes: frozenset[str]
    earlier_hashes: frozenset[str]  # of those who are on no list any more

    @property
    def hashes(self) -> frozenset[str]:
        return self.listed_hashes | self.earlier_hashes

    def define_in(self, db: duckdb.DuckDBPyConnection) -> None:
        """Give queries `is_withdrawn(id)`, and the listed ids as the view `withdrawn`."""
        db.register("listed", pa.table({"person_id": pa.array(self.listed, pa.string())}))
        db.execute("CREATE TABLE withdrawn AS SELECT person_id, bare_id(person_id) AS bare FROM listed")
        test = "bare_id(id) IN (SELECT bare FROM withdrawn)"
        # Hashing every row is slow, and needless while the lists are cumulative.
        if self.earlier_hashes:
            db.execute("CREATE TABLE withdrawn_earlier AS SELECT unnest(?)", [sorted(self.earlier_hashes)])
            test += f" OR keyed_hash({literal(self.key)}, id) IN (FROM withdrawn_earlier)"
        db.execute(f"CREATE MACRO is_withdrawn(id) AS coalesce({test}, false)")


def withdrawn_from(study: Study, cohort: str) -> Withdrawn:
    listed, key, earlier = listed_ids(study, cohort), read_key(study), set[str]()
    for name in cohorts_of_extract(study, cohort):
        record = read_record(Store(study.output), name)
        if record.hashes and record.key_check != digest(key):
            raise InputError(
                f"{key_path(study)}: this is missing, or is not the key by which {study.output} remembers who has "
                f"withdrawn. Copy it from beside the study file that made that folder. If it is lost, "
                + _START_AGAIN.format(cohort)
            )
        earlier.update(record.hashes)
    last_list, n_before = first_format_list(Store(study.output), cohort)
    if n_before and last_list != digest(listed) and len(listed) <= n_before:
        raise InputError(
            f"{study.file}: the withdrawals of {cohort} leave off someone who was on the last list, and the earlier "
            "Lifecourse that applied it kept no record of who. Name that list too under withdrawals, for one run. Or "
            + _START_AGAIN.format(cohort)
        )
    hashes = hashes_of(tuple(listed), key)
    return Withdrawn(listed, key, hashes, frozenset(earlier - hashes))


def withdrawals_version(study: Study, cohort: str) -> str:
    """A hash for a recipe. It is keyed, since a plain checksum of a short list would give its ids away."""
    withdrawn = withdrawn_from(study, cohort)
    if not withdrawn.hashes and not study.cohorts[cohort].withdrawals:
        return ""
    if withdrawn.listed and not withdrawn.key:
        return "not applied"
    return digest([sorted(withdrawn.listed_hashes), sorted(withdrawn.earlier_hashes)])


def listed_ids(study: Study, cohort: str) -> list[str]:
    cohorts = (study.cohorts[name] for name in cohorts_of_extract(study, cohort) if name in study.cohorts)
    return sorted({each for settings in cohorts for each in read_withdrawals(settings)})


def cohorts_of_extract(study: Study, cohort: str) -> list[str]:
    """The cohorts that read the same extract as this one, including any that were renamed or removed."""
    store, path = Store(study.output), study.cohorts[cohort].path
    gone = sorted({record.stem for record in store.withdrawals.glob("*.json")} - study.cohorts.keys())
    return [
        *(name for name, other in study.cohorts.items() if other.path == path),
        *(name for name in gone if read_record(store, name).extract == _extract(study, cohort)),
    ]


@lru_cache(maxsize=16)
def hashes_of(ids: tuple[str, ...], key: str) -> frozenset[str]:
    if not ids:
        return frozenset()
    with closing(duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})) as db:
        db.execute(query("macros"))
        # As text, since a parameter or an Arrow table would make `status` load pandas.
        rows = f"unnest(string_split({literal(' '.join(ids))}, ' ')) AS ids(id)"
        return frozenset(db.execute(f"SELECT list(keyed_hash({literal(key)}, id)) FROM {rows}").fetchall()[0][0])


def read_record(store: Store, cohort: str) -> Record:
    path = store.withdrawals / f"{cohort}.json"
    try:
        return Record.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return Record()
    except ValidationError:
        raise InputError(
            f"{path}: this record of who has withdrawn is damaged, or from a newer Lifecourse. Restore it. If you "
            "delete it, everyone who is on none of today's lists comes back."
        ) from None


def first_format_path(store: Store, cohort: str) -> Path:
    return store.state / "withdrawals" / cohort


def first_format_list(store: Store, cohort: str) -> tuple[str, int]:
    """Release 0.1.0 kept only a hash and the length of the last list that it applied."""
    with suppress(OSError, ValueError):
        last_list, length = json.loads(first_format_path(store, cohort).read_bytes())
        return last_list, length
    return "", 0


def write_record(study: Study, cohort: str, hashes: frozenset[str], *, is_applied: bool) -> None:
    store, key_check = Store(study.output), digest(read_key(study))
    record = Record(extract=_extract(study, cohort), key_check=key_check, hashes=sorted(hashes), is_applied=is_applied)
    store.write_text(store.withdrawals / f"{cohort}.json", record.model_dump_json(indent=1))


def is_recorded(study: Study, cohort: str, withdrawn: Withdrawn) -> bool:
    record = read_record(Store(study.output), cohort)
    is_in_place = not record.hashes or record.extract == _extract(study, cohort)
    return record.is_applied and set(record.hashes) == withdrawn.hashes and is_in_place


def work_prefix(store: Store, cohort: str) -> str:
    """The prefix of checkpoints' names. It changes with each withdrawal, so an old run's checkpoint is recognised."""
    return digest(read_record(store, cohort).hashes)[:16]


def key_path(study: Study) -> Path:
    return study.file.with_name(KEY_NAME)


def read_key(study: Study) -> str:
    return key_path(study).read_bytes().strip().decode("ascii", "replace") if key_path(study).exists() else ""


def make_key(study: Study) -> None:
    if not read_key(study):
        aside = key_path(study).with_name(f".{KEY_NAME}")
        aside.write_bytes(secrets.token_hex(32).encode())
        flush_to_disk(aside)
        aside.replace(key_path(study))


def _extract(study: Study, cohort: str) -> str:
    return Store(study.output).way_to(study.cohorts[cohort].path)


def read_withdrawals(cohort: Cohort) -> list[str]:
    return sorted({each for path in cohort.withdrawals for each in read_ids(path)})
