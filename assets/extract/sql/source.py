"""The results of two queries, read as the two files of the source `events`."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import cast

from lifecourse.assets.engine.build import Build
from lifecourse.assets.errors import InputError, listed
from lifecourse.assets.extract.events.source import SOURCE as EVENTS
from lifecourse.assets.extract.sql.queries import Query, read_query
from lifecourse.assets.extract.sql.sandbox import result_columns, write_results
from lifecourse.assets.extract.sql.views import Views, as_table, columns_of, view_name, views_of
from lifecourse.assets.files.delivery import Delivery, survey
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.kinds import FileKind
from lifecourse.assets.files.reader import Reader
from lifecourse.assets.files.table_file import Format, TableFile
from lifecourse.assets.files.text import Header
from lifecourse.assets.files.typed_copy import QUICK_PARQUET
from lifecourse.assets.settings.sources import SqlCohort
from lifecourse.sql import identifier, literal, query, scan_parquet

_REASON = "drop_reason"
_OF_DROPPED_PERSON = "person not in the cohort"


@dataclass(frozen=True)
class _Result(TableFile):
    """A query's rows, which messages call by the name of the query."""

    query_path: Path = Path()

    def __str__(self) -> str:
        return str(self.query_path)

    @property
    def format(self) -> Format:
        return "parquet"


def _queries(cohort: SqlCohort) -> list[Query]:
    return [read_query(cohort.people), read_query(cohort.events)]


def _survey(cohort: SqlCohort, skip: Collection[Path]) -> Delivery:
    """The tables that the queries read. If these are at fault, all tables: `_review` then says why."""
    delivery = survey(cohort.path, (), cohort.read_options, skip, as_table)
    views: Views = {}
    for found in delivery.found:
        views.setdefault(view_name(found.file), []).append(found)
    with suppress(InputError):
        views = views_of(_queries(cohort), delivery.found)
    names = {found.file: name for name, parts in views.items() for found in parts}
    read = [replace(f, kind=FileKind(f"the view {names[f.file]}", ())) for f in delivery.found if f.file in names]
    unread = {
        found.file.name: f"no query reads it; it has {listed(columns_of([found]), 14)}"
        for found in delivery.found
        if found.file not in names
    }
    return replace(delivery, found=tuple(read), ignored=delivery.ignored | unread)


def _review(cohort: SqlCohort, delivery: Delivery) -> list[str]:
    return EVENTS.review(cohort, _results(cohort, delivery, [cohort.people, cohort.events]))


def _results(cohort: SqlCohort, delivery: Delivery, paths: Sequence[Path]) -> Delivery:
    """As if the two queries' rows had been delivered, in these files."""
    queries = _queries(cohort)
    try:
        views = views_of(queries, delivery.found)
    except InputError as error:
        raise InputError(f"{error}{delivery.passed_over()}") from None
    columns = tuple((name, tuple(columns_of(parts))) for name, parts in views.items())
    found = (
        _as_file(own, kind, result_columns(own, columns), path)
        for own, kind, path in zip(queries, EVENTS.kinds(cohort), paths, strict=True)
    )
    return replace(delivery, found=tuple(found))


def _as_file(own: Query, kind: FileKind, names: Sequence[str], path: Path) -> Found:
    """Whoever writes a query names its columns, so any that would not be read is a slip."""
    lenient = replace(kind, fields=tuple(replace(field, required=False) for field in kind.fields), unless=())
    match = lenient.match(names)
    columns = {place: kind.fields[lenient.fields.index(f)] for place, f in match.columns.items()} if match else {}
    known = [*(field.name for field in kind.fields), _REASON]
    for place, name in enumerate(names):
        if place not in columns and name != _REASON:
            nearest = get_close_matches(name.lower(), known, n=1)
            remedy = (
                f"Did you mean {nearest[0]}?" if nearest else f"Leave it out, or call it one of {', '.join(known)}."
            )
            if nearest and nearest[0] in names:
                remedy = f"It has {nearest[0]} already: keep one."
            raise own.refusal(f"its column {name} is none of those of {kind.name}. {remedy}")
    if absent := [field.name for field in kind.fields if field.required and field not in columns.values()]:
        raise own.refusal(f"it gives no column {absent[0]}. Add one, with AS {absent[0]}.")
    return Found(_Result(own.path.name, path, query_path=own.path), Header(tuple(names)), kind, columns)


def _run(
    cohort: SqlCohort, delivery: Delivery, reader: Reader, *, may_be_empty: bool = False
) -> tuple[Delivery, list[dict[str, int]]]:
    """The rows that the queries keep, and for each query how many it drops for which reason."""
    queries = _queries(cohort)
    paths = write_results(reader, views_of(queries, delivery.found), queries, may_be_empty=may_be_empty)
    results = _results(cohort, delivery, paths)
    dropped = list(_drop_rows(reader, queries, results.found))
    for own, path, may_lack_rows in zip(queries, paths, (False, may_be_empty), strict=True):
        has_rows = reader.db.execute(f"SELECT 1 FROM {scan_parquet(path)} LIMIT 1").fetchall()
        if not has_rows and reader.has_seen_all and not may_lack_rows:
            raise own.refusal("it keeps no row. Check its joins and conditions: the views' columns are all text.")
    return results, dropped


def _drop_rows(reader: Reader, queries: Sequence[Query], results: Sequence[Found]) -> Iterator[dict[str, int]]:
    """Rewrite each result without the rows that have a `drop_reason`, or belong to a person who has one."""
    db = reader.db
    db.execute("CREATE TABLE dropped_people (person_id VARCHAR)")
    for is_people, own, found in zip((True, False), queries, results, strict=True):
        path, has_reason = found.file.path, _REASON in found.header.names
        if not has_reason and not db.execute("FROM dropped_people LIMIT 1").fetchall():
            yield {}
            continue
        whole = path.rename(path.with_suffix(".whole"))
        person = next(found.header.names[place] for place, field in found.columns.items() if field.type == "id")
        judged = query("extract/sql/judged").format(
            rows=scan_parquet(whole),
            person=identifier(person),
            reason=_REASON if has_reason else "NULL",
            of_dropped_person=literal(_OF_DROPPED_PERSON),
        )
        db.execute(f"CREATE OR REPLACE VIEW judged AS {judged}")
        counts = dict(db.execute("SELECT why, count(*) FROM judged WHERE why IS NOT NULL GROUP BY why").fetchall())
        # A reason goes into the attrition, and from there into a release.
        if counts.keys() - {*own.texts, _OF_DROPPED_PERSON}:
            raise own.refusal(f"each {_REASON} must be a text that stands in the query, and not one made of a record.")
        db.execute(f"COPY (SELECT given.* FROM judged WHERE why IS NULL) TO {literal(path)} ({QUICK_PARQUET})")
        if is_people:
            db.execute(
                "INSERT INTO dropped_people SELECT id FROM judged WHERE id IS NOT NULL "
                "GROUP BY id HAVING count(why) = count(*)"
            )
        whole.unlink()
        yield counts


def _read(build: Build, delivery: Delivery) -> None:
    may_be_empty = bool(build.step.settings.get("may_be_empty"))
    results, (people, events) = _run(cast(SqlCohort, build.cohort), delivery, build.reader, may_be_empty=may_be_empty)
    if events:
        n_kept = build.value(f"SELECT count(*) FROM {scan_parquet(results.found[1].file.path)}")
        build.count("raw_diagnoses", "query of events", "rows", n_kept + sum(events.values()), n_kept, events, {})
    EVENTS.read(build, results)
    # The diagram of people starts at raw_people, so those whom the query drops are counted there.
    flows = build.accounts["raw_people"].flows
    dropped = Counter(flows[-1].dropped)
    dropped.update(people)
    flows[-1] = replace(flows[-1], n_in=flows[-1].n_in + sum(people.values()), dropped=dict(sorted(dropped.items())))


SOURCE = replace(
    EVENTS,
    survey=_survey,
    review=_review,
    read=_read,
    other_files=lambda cohort: {"query (people)": cohort.people, "query (events)": cohort.events},
    derived=lambda cohort, delivery, reader: _run(cohort, delivery, reader)[0],
)
