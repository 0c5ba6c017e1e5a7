"""Small Markdown tables for the Dagster UI."""

from typing import TYPE_CHECKING

from lifecourse.sql import identifier, query

if TYPE_CHECKING:
    from lifecourse.assets.build import Build


def show_query(build: "Build", table: str, query_name: str) -> None:
    """Show the rows of a query over `{table}`, if there are any."""
    summary = build.db.sql(query(query_name).format(table=identifier(table)))
    if rows := summary.fetchall():
        lines = [summary.columns, ["---"] * len(summary.columns), *([_cell(value) for value in row] for row in rows)]
        build.show(table, "\n".join(f"| {' | '.join(line)} |" for line in lines))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.3f}"
    return "" if value is None else str(value)
