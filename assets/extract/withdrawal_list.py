"""The list of people who have withdrawn. What cannot be understood is refused, so that nobody slips through."""

import re
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from lifecourse.assets.cautions import Caution
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.small_tables import read_list
from lifecourse.assets.extract.settings import Cohort
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.build import Build

MAX_BYTES = 200_000_000

_ID_COLUMNS = re.compile(r"(f|participant)?eid|(person|participant|subject|patient)id|pnr|cpr")
_ONE_ID = re.compile(r"(\d+)(?:[.,]0{1,2}|\.)|([^\s,;|\"\udc80-\udcff]+)")
_DAY = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:T?\s*\d\d?:\d\d(?::\d\d)?)?"
_DAY_OR_YEAR = re.compile(rf"\b({_DAY}|(19|20)\d\d)\b")
# With no header, a date or a reason may follow the id. Another number might be the id.
_ID_AND_REMARKS = re.compile(rf'([\w-]*\d[\w-]*)"?\s*[,;|\t](?:\D|\b{_DAY}\b)*')
_RULE_LINE = re.compile(r"[-=_*`\s,;|]+|```\w+")


def read_withdrawals(cohort: Cohort) -> list[str]:
    return sorted({each for path in cohort.withdrawals for each in read_ids(path)})


def check_withdrawals(build: "Build", listed: list[str], n_earlier: int) -> None:
    """Once raw_people is written. A new extract may already lack those who withdrew, so matching nobody is no fault.

    But an id with a prefix or a hyphen that the extract's ids lack, or the other way round, can never match.
    """
    if n_earlier:
        build.note(
            "people",
            f"People who withdrew earlier and are on no list now stay out: {n_earlier:,}. "
            "`lifecourse reinstate` brings them back.",
        )
    same_extract = (cohort for cohort in build.study.cohorts.values() if cohort.path == build.cohort.path)
    paths = list(dict.fromkeys(path for cohort in same_extract for path in cohort.withdrawals))
    if not paths:
        return
    names = ", ".join(path.name for path in paths)
    # A word with no digit may be a header that was not known as one.
    ids = [each for each in listed if re.search(r"\d", each)] or listed
    removed = sum(f.dropped.get("withdrawn", 0) for f in build.accounts["raw_people"].flows if f.step == "raw_people")
    if not ids:
        build.caution("people", Caution.WITHDRAWALS_UNMATCHED, f"The list of withdrawals ({names}) holds no id.")
        return
    build.db.register("listed_ids", pa.table({"id": ids}))
    unlike, misspelt = build.db.execute(query("extract/unlike_withdrawals")).fetchall()[0]
    if misspelt or (unlike == len(ids) and removed <= n_earlier and any(map(str.isdigit, ids[0]))):
        raise InputError(
            f"{', '.join(map(str, paths))}: {unlike:,} of the {len(ids):,} ids in the setting "
            "withdrawals differ from all ids of the extract in their letters or punctuation, so those people would "
            "stay in. Write the ids as the extract has them."
        )
    if removed < (n_all := len(ids) + n_earlier):
        build.caution(
            "people",
            Caution.WITHDRAWALS_UNMATCHED,
            f"{n_all - removed:,} of the {n_all:,} withdrawn ids ({names}) are not in the extract. That is right "
            "if the data holder has taken them out; if not, check that the list has this extract's ids.",
        )


def _id_columns(keys: list[str]) -> list[int]:
    named = [place for place, key in enumerate(keys) if _ID_COLUMNS.fullmatch(key)]
    return named or [place for place, key in enumerate(keys) if key == "id"]


def read_ids(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such list of withdrawals. Mend the setting withdrawals.")
    entries = list(read_list(path, MAX_BYTES, _id_columns))
    ids: list[str] = []
    unread = None
    for entry in entries:
        text = unicodedata.normalize("NFKC", entry.text)
        if _RULE_LINE.fullmatch(text) and not any(map(str.isalnum, "".join(entry.row.values()))):
            continue
        if re.fullmatch(r"\d(\.\d)?e\+0[5-9]", text):  # as R writes a round number
            text = str(int(float(text)))
        if re.fullmatch(r"\d+([.,]\d+)?[eE]\+\d+|\d+[.,]\d+[eE]\d+", text):
            raise InputError(
                f"{path}: the id on line {entry.line:,} has lost digits in a spreadsheet. Save the ids as text."
            )
        if not entry.row and (match := _ID_AND_REMARKS.fullmatch(text)) and not re.fullmatch(_DAY, match[1]):
            text = match[1]
        if not entry.row and _is_title(text):
            unread = unread or entry
        elif match := _ONE_ID.fullmatch(text):
            ids.append(match[1] or match[2])
        else:
            raise _not_one_id(path, entry.line)
    if unread and len(entries) > 3 and not ids:  # so many lines are no title
        raise _not_one_id(path, unread.line)
    return ids


def _is_title(text: str) -> bool:
    """Several words, and no number that could be somebody's id."""
    is_phrase = not _ONE_ID.fullmatch(text) and not text[:1].isdigit() and re.search(r"[^\W\d]{3}", text)
    return bool(is_phrase) and not re.search(r"\d", _DAY_OR_YEAR.sub("", text))


def _not_one_id(path: Path, line: int) -> InputError:
    return InputError(f'{path}: line {line:,} is not one id. Give one id a line, or head their column "person_id".')
