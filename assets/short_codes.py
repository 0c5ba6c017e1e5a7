"""Diagnoses of three characters that a list of longer codes can neither take nor rule out."""

from collections.abc import Mapping, Sequence

from lifecourse.assets.build import Build
from lifecourse.assets.cautions import Caution
from lifecourse.assets.code_lists import CodeRange, ranges_table
from lifecourse.sql import query


def note_short_codes(build: Build, table: str, lists: Mapping[str, Sequence[CodeRange]], diagnoses: str) -> None:
    """`diagnoses` is a table or a subquery with the column `code`."""
    if all(len(edge) <= 3 for ranges in lists.values() for span in ranges for edge in (span.low, span.high)):
        return
    build.db.register("listed_ranges", ranges_table(lists))
    for name, count in build.db.execute(query("short_codes").format(diagnoses=diagnoses)).fetchall():
        build.caution(
            table,
            Caution.OUTCOME_MISSES_SHORT_CODES,
            f'"{name}" has codes of four or more characters, so {count:,} diagnoses with only their first three do '
            'not count for it. List whole categories, or in UK Biobank add "hospital" to the setting diagnoses.',
        )
