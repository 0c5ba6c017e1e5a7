"""Each person's answers and measurements, merged over the rows and files that hold them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from lifecourse.assets.build import Build
from lifecourse.assets.extract.files.headers import Found
from lifecourse.assets.extract.ukb.codings import REFUSALS
from lifecourse.assets.extract.ukb.entries import count_unread
from lifecourse.assets.extract.ukb.fields import BIRTH_MONTH, BIRTH_YEAR, FIELDS, SEX
from lifecourse.assets.extract.ukb.main_tables import ANSWERS, UNREADABLE_CHOICE
from lifecourse.assets.store.database import scan_parquet
from lifecourse.expectations.suite import Measure
from lifecourse.sql import literal

_DECLINED = (*REFUSALS, -11, -13, -21, -23)
_IDENTITY = (SEX, BIRTH_YEAR, BIRTH_MONTH)


def merge_answers(build: Build, files: Sequence[Found], typed: Sequence[Mapping[str, int]]) -> None:
    """Make the view `answers`: a row per id, with every column of ANSWERS and `is_disputed`.

    Equal and empty values merge, and choices add up. A number that differs is missing; if it is the sex or the birth,
    the id is disputed. Rows with no id stay, to be counted.
    """
    fates: Counter[str] = Counter()
    for number, (found, places) in enumerate(zip(files, typed, strict=True)):
        fates += _count_values(build, number, found, places)
    n_values = fates.total()
    n_kept = fates.pop("kept", 0)
    build.count("raw_covariates", "answers", "values", n_values, n_kept, fates)

    present = [name for name in ANSWERS if any(name in places for places in typed)]
    numbers = [name for name in present if _is_number(name)]
    readable = ", ".join(f"nullif({name}, 'NaN'::DOUBLE) AS {name}" if name in numbers else name for name in present)
    rows = f"SELECT person_id, {readable}, false AS is_disputed FROM main_rows"
    n_rows, n_people = build.db.execute(
        "SELECT count(*), count(DISTINCT person_id) + count(*) FILTER (person_id IS NULL) FROM main_rows"
    ).fetchall()[0]
    merged = {"merged with another row of the same id": n_rows - n_people} if n_rows > n_people else {}
    build.count("raw_covariates", "main_tables", "rows", n_rows, n_people, merged)
    if merged:
        rows = _merged(build, rows, present, numbers)
    absent = [
        f"NULL::{'DOUBLE' if _is_number(name) else 'INTEGER[]'} AS {name}" for name in ANSWERS if name not in present
    ]
    build.view("answers", f"SELECT {', '.join(['*', *absent])} FROM ({rows})")


def _is_number(name: str) -> bool:
    return FIELDS[ANSWERS[name]].kind == "number"


def _count_values(build: Build, file: int, found: Found, places: Mapping[str, int]) -> Counter[str]:
    counts = []
    for name in places:
        if not _is_number(name):
            tests = (f"len({name}) > 0", f"{UNREADABLE_CHOICE} IN {name}", f"list_has_any({name}, {list(_DECLINED)})")
        else:
            # A deprivation index or a polygenic score of -1 is a number like any other.
            is_declined = f"{name} IN {tuple(REFUSALS)}" if FIELDS[ANSWERS[name]].coding else "false"
            tests = (f"{name} IS NOT NULL", f"isnan({name})", is_declined)
        counts.append(f"[count_if({tests[0]}), count_if({tests[1]}), count_if({tests[2]} AND NOT {tests[1]})]")
    fates: Counter[str] = Counter()
    if not counts:
        return fates
    tallies = build.value(f"SELECT [{', '.join(counts)}] FROM main_rows WHERE file = {file}")
    for (name, place), tally in zip(places.items(), tallies, strict=True):
        filled, unread, declined = (count or 0 for count in tally)
        fates.update({"kept": filled - unread - declined, "unreadable": unread, "not known or not told": declined})
        if unread:
            remedy = (
                f"Field {ANSWERS[name]} must hold UK Biobank's own codes, labels or plain numbers. Export it again."
            )
            table = "raw_people" if ANSWERS[name] in _IDENTITY else "raw_covariates"
            count_unread(build, table, found, found.header.names[place], Measure("", unread, 0, filled, remedy))
    return fates


def _merged(build: Build, rows: str, present: Sequence[str], numbers: Sequence[str]) -> str:
    columns = [
        f"if(min({name}) < max({name}), 'NaN'::DOUBLE, min({name})) AS {name}"
        if name in numbers
        else f"string_agg(array_to_string({name}, ','), ',') AS {name}"
        for name in present
    ]
    path = build.scratch / "answers.parquet"
    grouped = f"SELECT person_id, {', '.join(columns)} FROM ({rows}) WHERE person_id IS NOT NULL GROUP BY person_id"
    build.db.execute(f"COPY ({grouped}) TO {literal(path)} (FORMAT parquet)")

    conflicts = build.value(f"SELECT [{', '.join(f'count_if(isnan({n}))' for n in numbers)}] FROM {scan_parquet(path)}")
    for name, count in zip(numbers, conflicts, strict=True):
        if count and ANSWERS[name] not in _IDENTITY:
            text = (
                f"Field {ANSWERS[name]} differs between the rows of {count:,} people, and counts as missing for them."
            )
            build.note("raw_covariates", text)
    settled = [
        f"nullif({name}, 'NaN'::DOUBLE) AS {name}"
        if name in numbers
        else f"[code::INTEGER FOR code IN string_split({name}, ',') IF code <> ''] AS {name}"
        for name in present
    ]
    disputed = " OR ".join(f"isnan(merged.{name})" for name in numbers if ANSWERS[name] in _IDENTITY)
    return (
        f"SELECT person_id, {', '.join(settled)}, coalesce({disputed}, false) AS is_disputed "
        f"FROM {scan_parquet(path)} AS merged UNION ALL FROM ({rows}) WHERE person_id IS NULL"
    )
