"""From `sequences` and `follow_up` to the arrays that models read."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from lifecourse.models.histories import Histories
from lifecourse.models.records import Records
from lifecourse.models.tokens import OUTCOME_GROUPS
from lifecourse.sql import query


def history_batches(
    db: DuckDBPyConnection,
    where: str = "true",
    batch_people: int = 50_000,
    sequences: str = "sequences",
    with_records: bool = True,
) -> Iterator[tuple[pa.Array, Histories]]:
    """The ids and histories of the people of `follow_up` who meet `where`, in order of id.

    `db` has the views `sequences` and `follow_up`, and stays free for other queries between batches. If it also has
    `input_records`, the histories have those. Every batch has the same names: the sorted tokens of these people,
    and of everybody's records, which tell a model what the register has.
    """
    chosen = f"(FROM follow_up WHERE {where})"
    has_records = with_records and sequences == "sequences" and _has_records(db)
    with db.cursor() as cursor, db.cursor() as records_cursor:
        # Not `execute`: its Arrow results lose their ORDER BY when insertion order is not preserved.
        people = cursor.sql(query("split/history_people").format(chosen=chosen, sequences=sequences)).to_arrow_table()
        in_order = query("split/history_tokens").format(chosen=chosen, sequences=sequences)
        tokens = _Stream(cursor, f"{sequences} SEMI JOIN {chosen} USING (person_id)", in_order)
        if has_records:
            n_records = records_cursor.sql(query("split/record_counts").format(chosen=chosen)).to_arrow_table()[0]
            records = _Stream(records_cursor, "input_records", query("split/history_records").format(chosen=chosen))
        for start in range(0, len(people), batch_people):
            batch = people.slice(start, batch_people)
            offsets = _offsets(batch["n_tokens"])
            own = tokens.next_rows(offsets[-1])
            absences = pa.Table.from_struct_array(batch["absences"].combine_chunks().flatten())
            histories = Histories(
                names=tokens.names,
                offsets=offsets,
                token=own["token"].to_numpy(),
                age_days=own["age_days"].to_numpy().astype(np.float32),
                known_age_days=_ages(own, "known"),
                records_start_age_days=_ages(batch, "records_start"),
                washout_end_age_days=_ages(batch, "washout_end"),
                entry_age_days=_ages(batch, "entry"),
                end_age_days=np.stack([_ages(batch, f"{group}_end") for group in OUTCOME_GROUPS], axis=1),
                absence_offsets=_offsets(pc.list_value_length(batch["absences"])),
                absence_age_days=np.stack([_ages(absences, day) for day in ("leave", "return", "washout_end")], axis=1),
                birth_day=batch["birth_day"].to_numpy().astype(np.float32),
                draw_key=batch["draw_key"].to_numpy(),
                records=_records(records, n_records.slice(start, batch_people)) if has_records else None,
            )
            if not np.array_equal(own["draw_key"].to_numpy(), histories.draw_key[histories.person]):
                raise RuntimeError("the tokens and the people came in different orders")
            yield batch["person_id"].combine_chunks(), histories


def read_histories(db: DuckDBPyConnection, where: str = "true", with_records: bool = True) -> Histories | None:
    """All the people who meet `where` as one batch, or None if there are none."""
    batches = [histories for _, histories in history_batches(db, where, 2**40, with_records=with_records)]
    return batches[0] if batches else None


class _Stream:
    """The rows of an ordered query, with its first column, `token`, as an index into `names`."""

    def __init__(self, db: DuckDBPyConnection, named_in: str, in_order: str) -> None:
        tokens = f"SELECT DISTINCT token FROM {named_in} ORDER BY token"
        self.names = tuple(token for (token,) in db.execute(tokens).fetchall())
        self._index = pa.array(self.names, pa.string())
        self._reader = db.sql(in_order).to_arrow_reader(200_000)
        self._schema = self._reader.schema.set(0, pa.field("token", pa.int32()))
        self._held: list[pa.RecordBatch] = []

    def next_rows(self, count: int) -> pa.Table:
        while sum(map(len, self._held)) < count:
            more = self._reader.read_next_batch()
            self._held.append(more.set_column(0, "token", pc.index_in(more["token"], self._index)))
        waiting = pa.Table.from_batches(self._held, self._schema)
        self._held = waiting.slice(count).to_batches()
        return waiting.slice(0, count)


def _has_records(db: DuckDBPyConnection) -> bool:
    is_there = db.execute("FROM information_schema.tables WHERE table_name = 'input_records'").fetchall()
    return bool(is_there and db.execute("FROM input_records LIMIT 1").fetchall())


def _records(stream: _Stream, counts: pa.ChunkedArray) -> Records:
    offsets = _offsets(counts)
    own = stream.next_rows(offsets[-1])
    value = np.asarray(own["value"].to_numpy(), dtype=np.float32)
    return Records(stream.names, offsets, own["token"].to_numpy(), _ages(own, "known"), value)


def _ages(people: pa.Table, name: str) -> np.ndarray:
    return np.asarray(people[f"{name}_age_days"].to_numpy(), dtype=np.float32)


def _offsets(lengths: pa.ChunkedArray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths.to_numpy())]).astype(np.int64)
