"""Each person's answers and measurements, decoded, and merged over the rows and files that hold them."""

from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.database import scan_parquet
from lifecourse.assets.extract.load import count_unread
from lifecourse.assets.extract.ukb.codings import REFUSALS
from lifecourse.assets.extract.ukb.fields import (
    ANSWERS,
    BIRTH_MONTH,
    BIRTH_YEAR,
    FIELDS,
    SEX,
    allowed_or_nan,
    is_number,
)
from lifecourse.assets.extract.ukb.main_tables import MainCopy
from lifecourse.assets.files.reader import Unread
from lifecourse.sql import literal, query

_DECLINED = (*REFUSALS, -11, -13, -21, -23)
_IDENTITY = (SEX, BIRTH_YEAR, BIRTH_MONTH)
# A number that cannot be read is NaN until it is counted, and such a choice is this.
_UNREADABLE_CHOICE = -99
_NAN = "'NaN'::DOUBLE"


def merge_answers(build: Build, copies: Sequence[MainCopy]) -> None:
    """Make the view `answers`: a row per id, with every column of ANSWERS and `is_disputed`.

    Equal and empty values merge, and choices add up. A number that differs is missing; if it is the sex or the birth,
    the id is disputed. Rows with no id stay, to be counted.
    """
    labels = [
        {"name": name, "label": label, "code": code, "is_open": FIELDS[number].span is not None}
        for name, number in ANSWERS.items()
        for code, label in FIELDS[number].coding.items()
    ]
    build.db.register("labels", pa.Table.from_pylist(labels))
    parts = [_decoded(build, copy) for copy in copies]
    fates, with_nan = Counter[str](), set[str]()
    for copy, part in zip(copies, parts, strict=True):
        with_nan.update(filter(is_number, _count_values(build, copy, part, fates)))
    n_values = fates.total()
    n_kept = fates.pop("kept", 0)
    build.count("raw_covariates", "answers", "values", n_values, n_kept, +fates)

    present = [name for name in ANSWERS if any(name in copy.answers for copy in copies)]
    readable = ", ".join(f"nullif({name}, {_NAN}) AS {name}" if name in with_nan else name for name in present)
    rows = f"SELECT person_id, {readable}, false AS is_disputed FROM ({' UNION ALL BY NAME '.join(parts)})"
    people = "count(DISTINCT person_id) + count(*) FILTER (person_id IS NULL)"
    n_rows, n_people = build.db.execute(f"SELECT count(*), {people} FROM main_rows").fetchall()[0]
    merged = {"merged with another row of the same id": n_rows - n_people} if n_rows > n_people else {}
    build.count("raw_covariates", "main_tables", "rows", n_rows, n_people, merged)
    if merged:
        rows = _merged(build, rows, present)
    absent = [f"NULL::{'DOUBLE' if is_number(n) else 'INTEGER[]'} AS {n}" for n in ANSWERS if n not in present]
    build.view("answers", f"SELECT {', '.join(['*', *absent])} FROM ({rows})")


def _decoded(build: Build, copy: MainCopy) -> str:
    """A query of one file's answers as codes and numbers. Each distinct text of a column is read once."""
    table, spelt = f'"spellings of {copy.path.stem}"', set()
    if copy.answers:
        build.view("answer_texts", f"SELECT COLUMNS('^text_(.*)') AS '\\1' FROM ({copy.rows})")
        build.set(commas_may_be_thousands=copy.found.header.separator == ",")
        build.set(choices=[name for name in ANSWERS if not is_number(name)], unreadable_choice=_UNREADABLE_CHOICE)
        build.db.execute(f"CREATE TABLE {table} AS {query('extract/ukb/spellings')}")
        spelt = {name for (name,) in build.db.execute(f"SELECT DISTINCT name FROM {table}").fetchall()}
    columns, joins = ["person_id"], []
    for name in copy.answers:
        if name in spelt:
            # Grouped, so that DuckDB leaves the join out of a query that does not read the column.
            own = f"SELECT text, first(COLUMNS('number|codes')) FROM {table} WHERE name = '{name}' GROUP BY text"
            joins.append(f"LEFT JOIN ({own}) AS s_{name} ON s_{name}.text = text_{name}")
        if not is_number(name):
            columns.append(f"s_{name}.codes AS {name}")
        elif name in spelt:
            spelling = allowed_or_nan(f"s_{name}.number", name)
            columns.append(f"if(text_{name} IS NULL, number_{name}, {spelling}) AS {name}")
        else:
            columns.append(f"number_{name} AS {name}")
    return f"(SELECT {', '.join(columns)} FROM ({copy.rows}) {' '.join(joins)})"


def _count_values(build: Build, copy: MainCopy, decoded: str, fates: Counter[str]) -> list[str]:
    """Add to `fates`, and return the answers that have unreadable values."""
    counts, with_unread = [], []
    for name in copy.answers:
        if is_number(name):
            # A deprivation index or a polygenic score of -1 is a number like any other.
            declined = [f"{name} = {code}" for code in REFUSALS] if FIELDS[ANSWERS[name]].coding else ["false"]
            counts.append(f"[count({name}), count_if(isnan({name})), count_if({' OR '.join(declined)})]")
        else:
            is_unread, declined = f"{_UNREADABLE_CHOICE} IN {name}", [f"{code} IN {name}" for code in _DECLINED]
            tests = (f"len({name}) > 0", is_unread, f"({' OR '.join(declined)}) AND NOT {is_unread}")
            counts.append(f"[{', '.join(f'count_if({test})' for test in tests)}]")
    tallies = build.value(f"SELECT [{', '.join(counts)}] FROM {decoded}") if counts else []
    for (name, places), tally in zip(copy.answers.items(), tallies, strict=True):
        filled, unread, untold = (count or 0 for count in tally)
        fates.update({"kept": filled - unread - untold, "unreadable": unread, "not known or not told": untold})
        if unread:
            with_unread.append(name)
            remedy = f"Field {ANSWERS[name]} must hold UK Biobank's own codes, labels or plain numbers."
            table = "raw_people" if ANSWERS[name] in _IDENTITY else "raw_covariates"
            column = copy.found.header.names[places[0]]
            count_unread(build, table, Unread(copy.found, column, unread, filled, remedy))
    return with_unread


def _merged(build: Build, rows: str, present: Sequence[str]) -> str:
    numbers, choices = [name for name in present if is_number(name)], [name for name in present if not is_number(name)]
    columns = [f"if(min({name}) < max({name}), {_NAN}, min({name})) AS {name}" for name in numbers]
    columns += [f"if(count({n}) > 0, flatten(list({n}) FILTER ({n} IS NOT NULL)), NULL) AS {n}" for n in choices]
    path = build.scratch / "answers.parquet"
    grouped = f"SELECT person_id, {', '.join(columns)} FROM ({rows}) WHERE person_id IS NOT NULL GROUP BY person_id"
    build.db.execute(f"COPY ({grouped}) TO {literal(path)} (FORMAT parquet)")

    conflicts = build.value(f"SELECT [{', '.join(f'count_if(isnan({n}))' for n in numbers)}] FROM {scan_parquet(path)}")
    for name, count in zip(numbers, conflicts, strict=True):
        if count and ANSWERS[name] not in _IDENTITY:
            text = f"People whose rows differ in field {ANSWERS[name]}, which counts as missing for them: {count:,}."
            build.note("raw_covariates", text)
    n_merged = build.value(f"SELECT {' + '.join(f'count({name})' for name in numbers)} FROM {scan_parquet(path)}")
    n_differing = sum(count or 0 for count in conflicts)
    differing = {"differs between the rows of one id": n_differing}
    build.count("raw_covariates", "merged_answers", "values", n_merged, n_merged - n_differing, differing)

    settled = [f"nullif({name}, {_NAN}) AS {name}" if name in numbers else name for name in present]
    disputed = " OR ".join(f"isnan(merged.{name})" for name in numbers if ANSWERS[name] in _IDENTITY)
    return (
        f"SELECT person_id, {', '.join(settled)}, coalesce({disputed}, false) AS is_disputed "
        f"FROM {scan_parquet(path)} AS merged UNION ALL FROM ({rows}) WHERE person_id IS NULL"
    )
