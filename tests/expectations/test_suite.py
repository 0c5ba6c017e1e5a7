import duckdb
import pytest

from lifecourse.expectations import suite
from lifecourse.expectations.suite import Column, Suite

PAIRS = Suite("pairs", "", (Column("a", "BIGINT", ""), Column("b", "BIGINT", "", nullable=True)), key=("a", "b"))


@pytest.mark.parametrize("repeated", [[], [0], [5], [41], [7, 7, 98]])
def test_repeats_of_a_key_are_counted_in_a_table_too_large_to_sort_at_once(monkeypatch, repeated):
    monkeypatch.setattr(suite, "_HASHES_AT_ONCE", 30)
    with duckdb.connect() as db:
        numbers = [*range(100), *repeated]
        db.execute(
            "CREATE TABLE pairs AS SELECT n // 10 AS a, nullif(n % 10, 0) AS b FROM unnest(?::BIGINT[]) AS t(n)",
            [numbers],
        )
        assert {m.name: m.count for m in PAIRS.profile(db)}["repeats of the key (a, b)"] == len(repeated)
