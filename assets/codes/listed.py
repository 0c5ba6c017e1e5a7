"""The diagnoses that belong to code lists, by their own code or by the one that a map took it from."""

from collections.abc import Mapping, Sequence

from duckdb import DuckDBPyConnection

from lifecourse.assets.codes.lists import CodeRange, one_sex_ranges, ranges_table
from lifecourse.sql import query


def define_listed(
    db: DuckDBPyConnection, view: str, lists: Mapping[str, Sequence[CodeRange]], diagnoses: str = "diagnoses"
) -> None:
    """Make a view of `diagnoses`, a table or a subquery, with a row for each list that a diagnosis is in.

    It adds the list's `name`, `listed_code` (`code` or `mapped_from`) and the `only_sex` that can have the code.
    """
    db.register("listed_ranges", ranges_table(lists))
    db.register("one_sex_ranges", one_sex_ranges())
    rows = diagnoses if any(lists.values()) else f"(FROM {diagnoses} LIMIT 0)"
    db.execute(f"CREATE OR REPLACE TABLE {view}_codes AS {query('listed_codes').format(diagnoses=rows)}")
    db.execute(
        f"CREATE OR REPLACE VIEW {view} AS SELECT own.*, name, listed_code, only_sex FROM {rows} AS own "
        f"JOIN {view}_codes AS listed "
        "ON own.code = listed.code AND own.mapped_from IS NOT DISTINCT FROM listed.mapped_from"
    )


def define_one_sex_codes(db: DuckDBPyConnection, table: str) -> None:
    """Make `one_sex_codes`: the codes in a table that only one sex can have, and that `only_sex`.

    It is a table since DuckDB takes a join on ranges to be huge, and would hold the other side of the next in memory.
    """
    db.register("one_sex_ranges", one_sex_ranges())
    db.execute(
        "CREATE OR REPLACE TABLE one_sex_codes AS SELECT code, name AS only_sex "
        f"FROM (SELECT DISTINCT code FROM {table}) JOIN one_sex_ranges ON in_code_range(code, low, high)"
    )
