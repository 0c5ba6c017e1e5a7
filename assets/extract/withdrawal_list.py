"""The list of people who have withdrawn: one id a line, with or without a header."""

import csv
import re
from pathlib import Path

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.files.headers import SEPARATORS, TITLE_LINES, text_lines
from lifecourse.assets.extract.files.kinds import column_key
from lifecourse.assets.extract.files.table_file import TableFile
from lifecourse.assets.extract.settings import Cohort

MAX_BYTES = 200_000_000

_ID_COLUMNS = {
    "id",
    "personid",
    "eid",
    "feid",
    "participantid",
    "participanteid",
    "subjectid",
    "patientid",
    "pnr",
    "cpr",
}
_PADDING = " \t\r\n\"'\ufeff\x1a\N{NO-BREAK SPACE}"


def read_withdrawals(cohort: Cohort) -> list[str]:
    return sorted({each for path in cohort.withdrawals for each in _ids(path, cohort.encoding)})


def _ids(path: Path, encoding: str) -> list[str]:
    if not path.is_file():
        raise InputError(f"{path}: there is no such list of withdrawals. Mend the setting withdrawals.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than a list of withdrawals can be ({MAX_BYTES // 10**6} MB). Check the path.")
    file = TableFile(path.name, path)
    lines = list(text_lines(file, encoding))
    if any("\0" in line for line in lines):
        raise file.wrong_encoding()

    cells, first_line = lines, 1
    for number, separator in ((n, s) for n in range(min(len(lines), TITLE_LINES)) for s in SEPARATORS):
        names = [column_key(name) for name in lines[number].split(separator)]
        if places := [place for place, name in enumerate(names) if name in _ID_COLUMNS]:
            place = next((place for place in places if names[place] != "id"), places[0])
            rows = csv.reader(lines[number + 1 :], delimiter=separator, skipinitialspace=True)
            cells = ["".join(row[place : place + 1]) for row in rows] if len(names) > 1 else lines[number + 1 :]
            first_line = number + 2
            break

    ids = []
    for number, cell in enumerate(cells, first_line):
        text = cell.strip(_PADDING + SEPARATORS).removeprefix('="')
        if re.fullmatch(r"\d+([.,]\d+)?[eE]\+\d+", text):
            raise InputError(
                f"{path}: the id on line {number:,} has lost digits in a spreadsheet. Save the ids as text."
            )
        if match := re.fullmatch(r"(\d+)[.,]0{1,2}|([^\s,;|\"\udc80-\udcff]+)", text):
            ids.append(match[1] or match[2])
        # A title or header is passed over. It has no long number, which could be somebody's id.
        elif text and (ids or re.search(r"\d{5}", text)):
            raise InputError(
                f'{path}: line {number:,} is not one id. Give one id a line, or head their column "person_id".'
            )
    return ids
