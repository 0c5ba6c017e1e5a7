"""A list of people who have withdrawn. What cannot be understood is refused, so that nobody slips through."""

import re
import unicodedata
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.small_tables import read_list

MAX_BYTES = 200_000_000

_ID_COLUMNS = re.compile(r"(f|participant)?eid|(person|participant|subject|patient)id|pnr|cpr")
_ONE_ID = re.compile(r"(\d+)(?:[.,]0{1,2}|\.)|([^\s,;|\"\udc80-\udcff]+)")
_DAY = r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:T?\s*\d\d?:\d\d(?::\d\d)?)?"
_DAY_OR_YEAR = re.compile(rf"\b({_DAY}|(19|20)\d\d)\b")
# With no header, a date or a reason may follow the id. Another number might be the id.
_ID_AND_REMARKS = re.compile(rf'([\w-]*\d[\w-]*)"?\s*[,;|\t](?:\D|\b{_DAY}\b)*')
_RULE_LINE = re.compile(r"[-=_*`\s,;|]+|```\w+")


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
