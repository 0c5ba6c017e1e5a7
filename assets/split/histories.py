"""From `sequences` and `follow_up` to the arrays that models read."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection

from lifecourse.models.histories import OUTCOME_GROUPS, Histories
from lifecourse.sql import query


def history_batches(
    db: DuckDBPyConnection, where: str = "true", batch_people: int = 50_000, sequences: str = "sequences"
) -> Iterator[tuple[pa.Array, Histories]]:
    """The ids and histories of the people of `follow_up` who meet `where`, in order of id.

    `db` has the views `sequences` and `follow_up`, and stays free for other queries between batches.
    Every batch has the same names: the sorted tokens of these people.
    """
    chosen = f"(FROM follow_up WHERE {where})"
    tokens = f"SELECT DISTINCT token FROM {sequences} SEMI JOIN {chosen} USING (person_id) ORDER BY token"
    names = tuple(token for (token,) in db.execute(tokens).fetchall())
    index = pa.array(names, pa.string())
    with db.cursor() as cursor:
        # Not `execute`: its Arrow results lose their ORDER BY when insertion order is not preserved.
        people = cursor.sql(query("split/history_people").format(chosen=chosen, sequences=sequences)).to_arrow_table()
        in_order = query("split/history_tokens").format(chosen=chosen, sequences=sequences)
        rows = iter(cursor.sql(in_order).to_arrow_reader(200_000))
        held: list[pa.RecordBatch] = []
        for start in range(0, len(people), batch_people):
            batch = people.slice(start, batch_people)
            offsets = _offsets(batch["n_tokens"])
            while sum(map(len, held)) < offsets[-1]:
                more = next(rows)
                held.append(more.set_column(0, "token", pc.index_in(more["token"], index)))
            waiting = pa.Table.from_batches(held)
            own, held = waiting.slice(0, offsets[-1]), waiting.slice(offsets[-1]).to_batches()
            absences = pa.Table.from_struct_array(batch["absences"].combine_chunks().flatten())
            histories = Histories(
                names=names,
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
            )
            if not np.array_equal(own["draw_key"].to_numpy(), histories.draw_key[histories.person]):
                raise RuntimeError("the tokens and the people came in different orders")
            yield batch["person_id"].combine_chunks(), histories


def read_histories(db: DuckDBPyConnection, where: str = "true") -> Histories | None:
    """All the people who meet `where` as one batch, or None if there are none."""
    batches = [histories for _, histories in history_batches(db, where, batch_people=2**40)]
    return batches[0] if batches else None


def _ages(people: pa.Table, name: str) -> np.ndarray:
    return np.asarray(people[f"{name}_age_days"].to_numpy(), dtype=np.float32)


def _offsets(lengths: pa.ChunkedArray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths.to_numpy())]).astype(np.int64)
