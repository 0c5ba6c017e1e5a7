"""From recognised files to one typed view, with every value that cannot be read counted."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.dates import MOST_SPELLINGS, DateReader, Period, hours_to_midnight
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import Field, ReadOptions
from lifecourse.assets.files.results import read_results
from lifecourse.assets.files.sample import WHOLE_BYTES, can_spread, evenly_spaced
from lifecourse.assets.files.scan import Scan, Scanner
from lifecourse.assets.files.similar_columns import columns_setting
from lifecourse.assets.files.typed_copy import write_typed_copy
from lifecourse.sql import identifier, literal, scan_parquet

T = TypeVar("T")

_SQL_TYPES = {"date": "DATE", "timestamp": "TIMESTAMP", "number": "DOUBLE", "integer": "BIGINT", "result": "DOUBLE"}
_PERIOD = "STRUCT(first DATE, last DATE)"
_FILES_SAMPLED = 60


@dataclass(frozen=True)
class Unread:
    """The values of one column that are there and cannot be read."""

    found: Found
    column: str
    count: int
    out_of: int
    remedy: str
    hides_events: bool = False  # without them, a diagnosis, death or exit seems not to have happened
    leaves_out_people: bool = False


@dataclass
class Loaded:
    rows: int = 0
    unread: list[Unread] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Reader:
    """For all the files of one extract, on a connection that has the macros of cells.sql.

    Its table `people_in_doubt` gathers the ids of those whose follow-up rests on a value that cannot be read.
    """

    def __init__(
        self,
        db: duckdb.DuckDBPyConnection,
        scratch: Path,
        options: ReadOptions,
        progress: Callable[[str], object] = str,
        *,
        is_sampling: bool = False,
    ) -> None:
        self.db, self.options = db, options
        self.dates = DateReader(options)
        # Whether a sample has had all the rows so far, or at least some from all over each file.
        self.has_seen_all = self.has_seen_spread = True
        self.scratch, self.progress, self._is_sampling = scratch, progress, is_sampling
        self._scanner = Scanner(db, scratch, options.encoding)
        db.execute("CREATE TABLE people_in_doubt (person_id VARCHAR)")

    def scan(self, found: Found, consume: Callable[[Scan], T]) -> T:
        """Let `consume` query the file's columns as they are stored. It may be called twice."""
        if not self._is_sampling or found.file.path.stat().st_size <= WHOLE_BYTES:
            return self._scanner.whole(found, consume)
        self.has_seen_all = False
        self.has_seen_spread &= can_spread(found.file, self.options.encoding)
        return self._scanner.sample(found, consume)

    def load(self, view: str, files: Sequence[Found], fields: Sequence[Field]) -> Loaded:
        """Make a view of the files' rows, with a column for each field and `file`, its place in `files`.

        Values that cannot be read are null, empty rows are passed over, and each of several codes gets a row. Where a
        date is known only to its month or year, NAME_period has the first and the last day that it may be. A level
        that is given as a number is in NAME_number, and NAME_is_garbled marks a result whose number cannot be read.
        """
        types = {each.name: _SQL_TYPES.get(each.type, "VARCHAR") for each in fields}
        types |= {f"{each.name}_period": _PERIOD for each in fields if each.type == "date"}
        types |= {f"{each.name}_number": "DOUBLE" for each in fields if each.numbers}
        types |= {f"{each.name}_is_garbled": "BOOLEAN" for each in fields if each.type == "result"}
        nothing = ", ".join(f"NULL::{kind} AS {identifier(name)}" for name, kind in types.items())
        parts, loaded = [f"SELECT {nothing}, 0 AS file WHERE false"], Loaded()
        numbered = list(enumerate(files))
        if self._is_sampling and len(files) > _FILES_SAMPLED:
            numbered, self.has_seen_all = evenly_spaced(numbered, _FILES_SAMPLED), False
        for number, found in numbered:
            self.progress(f"reading {found.file.name}")
            path = self.scratch / f"{view}-{number}.parquet"
            copy = partial(write_typed_copy, self.db, found, self.options, path)
            rows = self.scan(found, copy)
            if not rows and not found.kind.may_be_empty and self.has_seen_all:
                raise InputError(
                    f"{found.file}: this file of {found.kind.name} has a header and no rows. "
                    "Export it again, or list it under the setting ignore."
                )
            self._refuse_similar_columns(found, scan_parquet(path))
            query, rows = self._one_code_a_row(found, path, self._settled(found, path, loaded), rows)
            loaded.rows += rows
            parts.append(f"SELECT *, {number} AS file FROM ({query})")
        united = " UNION ALL BY NAME ".join(f"({part})" for part in parts)
        names = ", ".join(map(identifier, types))
        self.db.execute(f"CREATE OR REPLACE VIEW {identifier(view)} AS SELECT {names}, file FROM ({united})")
        return loaded

    def local_day(self, found: Found, column: str, rows: str, moment: str, is_utc: str) -> str:
        """An expression for the day of `moment` in `rows`. It is the day as written, unless that is UTC's."""
        # A time that names another zone is local already.
        times = f"SELECT ({moment})::TIME, bool_or({is_utc}), count(*) FROM {rows} WHERE ({is_utc}) IS NOT false"
        seen = [row for row in self.db.execute(f"{times} GROUP BY 1 LIMIT 4").fetchall() if row[0] is not None]
        hours = hours_to_midnight(
            [row[0] for row in seen], is_utc=any(row[1] for row in seen), n_values=sum(row[2] for row in seen)
        )
        is_moved = f"coalesce({is_utc}, {bool(hours)})"
        if self.options.time_zone or not hours:
            return f"({self._local_time(moment, is_moved)})::DATE"
        if len(hours) == 2 and hours[-1] <= 3:
            return f"({moment} + to_hours(if({is_moved}, {int(hours[-1])}, 0)))::DATE"
        raise InputError(
            f"{found.file}: all the times in {column} are at the same late hour, as local midnight is in UTC, so each "
            'date may be a day early. Give the setting time_zone, such as "Europe/Copenhagen", or "UTC" to take the '
            "days as written."
        )

    def _local_time(self, moment: str, is_utc: str) -> str:
        if not self.options.time_zone:
            return moment
        return f"if({is_utc}, timezone({literal(self.options.time_zone)}, timezone('UTC', {moment})), {moment})"

    def _row(self, query: str) -> tuple[Any, ...]:
        return self.db.execute(query).fetchall()[0]

    def _refuse_similar_columns(self, found: Found, source: str) -> None:
        for number, similar in enumerate(found.similar):
            alike, unlike = self._row(f"SELECT count_if(differs{number}), count_if(NOT differs{number}) FROM {source}")
            if not alike or (alike < unlike and not similar.field.telltale):
                continue
            name, wanted = found.header.names[similar.place], similar.field
            present = [found.header.names[at] for at, each in found.columns.items() if each == wanted]
            cause = f"differs from {present[0]} in {alike:,} rows" if present else f"may hold {wanted.name}"
            chosen = [*present, name] if wanted.type == "codes" else [name]
            remedy = f"give the setting {columns_setting([{wanted.name: chosen}])}" if found.kind.can_rename else ""
            remedy = remedy or (f"merge it into {present[0]}" if present else f"name it {wanted.columns[0]}")
            other = present[0] if present and wanted.type != "codes" and found.kind.can_rename else None
            raise InputError(
                f"{found.file}: the column {name} {cause}, and is not read. To have it read, {remedy}"
                f"{f', and list {other} under ignore_columns' if other else ''}. "
                f'If it is not needed, give the setting ignore_columns = ["{name}"].'
            )

    def _settled(self, found: Found, path: Path, loaded: Loaded) -> str:
        """A query of the typed copy, with dates in other spellings read, and the rest of the odd values counted."""
        source = scan_parquet(path)
        copied = self.db.sql(f"FROM {source}").columns
        typed = [place for place in found.columns if f"odd{place}" in copied]
        counts = self._row(
            f"SELECT {', '.join([*(f'[count(v{p}), count(odd{p})]' for p in typed), 'count(*)'])} FROM {source}"
        )
        tally = dict.fromkeys(found.columns, (0, 0)) | dict(zip(typed, counts, strict=False))
        spellings = {p: self._spellings(source, p) for p, each in found.columns.items() if each.is_date and tally[p][1]}
        periods = self.dates.read(found, spellings)
        for place, of_text in periods.items():
            table = self._table_of_days(f"days {place} of {path.stem}", of_text, found.columns[place])
            source += f" LEFT JOIN {table} AS d{place} ON d{place}.text = day_text(odd{place})"

        values: dict[Field, list[str]] = {}
        columns = []
        for place, wanted in found.columns.items():
            (quick, unread), name, value = tally[place], found.header.names[place], f"v{place}"
            out_of, remedy = quick + unread, wanted.remedy or "Write plain numbers, with no units or thousands marks."
            if wanted.type in ("id", "key"):
                self._refuse_lost_digits(found, place, scan_parquet(path))
            if place in periods:
                unread -= sum(count for text, count in spellings[place].items() if periods[place][text])
                remedy = self.dates.remedy_for([text for text, period in periods[place].items() if not period])
                value = f"coalesce({value}, d{place}.day + time_of(odd{place}))"
                if n_partial := sum(spellings[place][t] for t, p in periods[place].items() if p and p.first < p.last):
                    loaded.notes.append(
                        f"{found.file.name}: {n_partial:,} values of {name} are only a month or a year."
                    )
                    columns.append(f"d{place}.period AS {identifier(f'{wanted.name}_period')}")
            if unread and wanted.numbers:
                number = f"try_cast(replace(odd{place}, ',', '.') AS DOUBLE)"
                number = f"CASE WHEN {number} BETWEEN {wanted.numbers[0]} AND {wanted.numbers[1]} THEN {number} END"
                unread -= self._row(f"SELECT count({number}) FROM {scan_parquet(path)}")[0]
                columns.append(f"{number} AS {identifier(f'{wanted.name}_number')}")
            if unread and wanted.type == "result":
                table, remarks = read_results(self.db, path, place)
                loaded.notes += [f"{found.file.name}: {count:,} values of {name} {text}." for count, text in remarks]
                source += f" LEFT JOIN {table} AS r{place} ON r{place}.text = odd{place}"
                value, unread = f"coalesce({value}, r{place}.number)", 0
                columns.append(f"r{place}.is_garbled AS {identifier(f'{wanted.name}_is_garbled')}")
            if unread:
                is_dated_event = wanted.is_date and wanted.if_partial != "birth"
                hides_events = is_dated_event or wanted.bounds_follow_up
                loaded.unread.append(Unread(found, name, unread, out_of, remedy, hides_events, wanted.bounds_follow_up))
            if unread and wanted.bounds_follow_up:
                person = next(at for at, each in found.columns.items() if each.type == "id")
                doubted = f"SELECT v{person} FROM {source} WHERE odd{place} IS NOT NULL AND {value} IS NULL"
                self.db.execute(f"INSERT INTO people_in_doubt {doubted}")
            if f"utc{place}" in copied and wanted.type == "date":
                value = self.local_day(found, name, source, value, f"utc{place}")
            elif wanted.type == "timestamp":
                value = self._local_time(f"{value}::TIMESTAMP", f"utc{place}" if f"utc{place}" in copied else "false")
            values.setdefault(wanted, []).append(f"nullif({value}, '')" if wanted.type == "level" else value)
        for wanted, cells in values.items():
            value = cells[0] if len(cells) == 1 else f"nullif(concat_ws(chr(31), {', '.join(cells)}), '')"
            columns.append(f"{value} AS {identifier(wanted.name)}")
        return f"SELECT {', '.join(columns)} FROM {source}"

    def _spellings(self, source: str, place: int) -> Counter[str]:
        odd = f"SELECT day_text(odd{place}), count(*) FROM {source} WHERE odd{place} IS NOT NULL GROUP BY ALL"
        return Counter(dict(self.db.execute(f"{odd} LIMIT {MOST_SPELLINGS}").fetchall()))

    def _table_of_days(self, name: str, periods: Mapping[str, Period | None], wanted: Field) -> str:
        rows = [
            {"text": text, "day": p.day(wanted.if_partial), "period": p._asdict() if p.first < p.last else None}
            for text, p in periods.items()
            if p
        ]
        period = pa.struct({"first": pa.date32(), "last": pa.date32()})
        schema = pa.schema({"text": pa.string(), "day": pa.date32(), "period": period})
        self.db.from_arrow(pa.Table.from_pylist(rows, schema)).to_table(identifier(name))
        return identifier(name)

    def _refuse_lost_digits(self, found: Found, place: int, source: str) -> None:
        if self._row(f"SELECT count(*) FROM {source} WHERE v{place} = ''")[0]:
            raise InputError(
                f"{found.file}: the column {found.header.names[place]} holds numbers that have lost digits, such as a "
                "spreadsheet writes as 1.2E+11. Export the file again with that column as text."
            )

    def _one_code_a_row(self, found: Found, path: Path, query: str, n_rows: int) -> tuple[str, int]:
        """The query and its number of rows. Each distinct cell is taken apart once, and most files have none to."""
        name = next((identifier(each.name) for each in found.columns.values() if each.type == "codes"), None)
        if not name:
            return query, n_rows
        lists = identifier(f"lists of {path.stem}")
        self.db.execute(
            f"CREATE TABLE {lists} AS SELECT cell, codes_in(cell) AS codes, n FROM ("
            f"SELECT if(is_one_code(cell), NULL, cell) AS cell, n "
            f"FROM (SELECT {name} AS cell, count(*) AS n FROM ({query}) GROUP BY 1)) WHERE cell IS NOT NULL"
        )
        n_lists, n_more = self._row(f"SELECT count(*), sum(n * (len(codes) - 1))::BIGINT FROM {lists}")
        if not n_lists:
            return query, n_rows
        codes = f"unnest(coalesce(lists.codes, [rows.{name}]))"
        joined = f"({query}) AS rows LEFT JOIN {lists} AS lists ON lists.cell = rows.{name}"
        return f"SELECT rows.* REPLACE ({codes} AS {name}) FROM {joined}", n_rows + n_more
