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
