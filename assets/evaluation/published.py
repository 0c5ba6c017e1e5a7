"""Tables of published AUCs: Delphi's, MILTON's, or any with a column of ICD-10 codes and columns of AUCs."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lifecourse.assets.errors import InputError
from lifecourse.assets.files.kinds import column_key
from lifecourse.assets.files.small_tables import read_small_table, tidy_cell

MAX_BYTES = 50 * 10**6
# The first of these that a file has holds its codes.
_CODE_COLUMNS = ("code", "icd10code", "icd10", "icdcode", "icd", "phenotype", "outcome", "name", "disease")
_VARIANT_COLUMNS = ("model", "timemodel", "modeltype", "variant", "ancestry", "features", "featureset", "seed")
_SEXES = {"female": "female", "f": "female", "male": "male", "m": "male", "both": "both", "all": "both", "": "both"}
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", ".")

_AUC = re.compile(r"\b(roc ?auc|auc ?roc|auroc|auc)\b")
_NO_AUC = re.compile(r"\b(sd|std|stdev|se|ci|var|variance|low|lower|high|upper|min|max|pr|p|diff|difference|delta)\b")
_SEX = re.compile(r"\b(female|male)s?\b")
_GAP = re.compile(r"\b(?:no|(\d{1,3}) (year|month)s?) gap\b")
# I10, "I10 Essential hypertension" or "Union#I10#I10 Essential hypertension"; not I10.0, I100 or I10-I15.
_FURTHER_CODE = r"\s*(?:[-\u2013\u2014,+/;&|:]|\.\.+|TO|AND|OR)\s*(?:[A-Z]\d\d|\d\d\b)"
_CATEGORY = re.compile(rf"(?:[^#]*#)?([A-Z]\d[0-9A-Z]|CXX)(?![0-9A-Z]|\.\d|{_FURTHER_CODE})")


class AucKey(NamedTuple):
    variant: str
    code: str
    sex: str
    gap_months: int


class Published(NamedTuple):
    aucs: dict[AucKey, float]
    n_other_rows: int  # with an AUC, but for a subcode, a block or no code


class _AucColumn(NamedTuple):
    """What the name of a column of AUCs says about them."""

    variant: str
    sex: str | None
    gap_months: int | None


def read_published(path: Path, default_gap_months: int) -> Published:
    table = read_small_table(path, MAX_BYTES, _is_header)
    if not table.header:
        raise InputError(f"{path}: no header names both a column of codes and one of AUCs. Name them `code` and `auc`.")
    names = _plain(table.header.names)
    keys = list(map(column_key, names))
    code_key = next(key for key in _CODE_COLUMNS if key in keys)
    columns = {place: _auc_column(name) for place, name in enumerate(names) if _is_auc(name)}
    for place in (keys.index(code_key), *columns):
        if keys.count(keys[place]) > 1:
            raise InputError(f"{path}: the column {names[place]} is there twice. Keep one, or name each for its model.")
    width = max(place for place, key in enumerate(keys) if key) + 1

    aucs: dict[AucKey, float] = {}
    n_other_rows = 0
    for number, written in table.tidy_rows(table.header):
        cells = _plain(written)
        row, where = dict(zip(keys, cells, strict=False)), f"{path}: line {number:,}"
        code = _code(row.get(code_key, ""))
        if column_key(row.get(code_key, "")) == code_key or (not code and sum(map(bool, cells)) == 1):
            continue  # the header again, or a footnote
        if len(cells) <= max(columns) or any(cells[width:]):
            raise InputError(
                f"{where} has {len(cells)} cells, and the header has {width}. Quote cells that hold the separator, "
                "or mend that line."
            )
        given = [place for place in columns if cells[place].lower() not in _MISSING]
        if not code:
            n_other_rows += bool(given)
            continue
        for place in given:
            key, auc = _key(where, code, row, columns[place], default_gap_months), _auc(where, cells[place])
            if aucs.setdefault(key, auc) != auc:
                raise InputError(
                    f"{where} gives {code} a second AUC. Keep one, or tell them apart in a column named model, "
                    "time_model, ancestry, sex or gap_months."
                )
    if not aucs:
        raise InputError(
            f"{path}: no row has both an AUC and, in the column {names[keys.index(code_key)]}, a three-character "
            "ICD-10 code such as I10. Name the column of codes `code`."
        )
    return Published(aucs, n_other_rows)


def _plain(cells: Sequence[str]) -> list[str]:
    return [tidy_cell(unicodedata.normalize("NFKC", cell)) for cell in cells]


def _is_header(cells: Sequence[str]) -> bool:
    names = _plain(cells)
    return any(column_key(name) in _CODE_COLUMNS for name in names) and any(map(_is_auc, names))


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=AUC)(?=[A-Z][a-z])", " ", name).lower()))


def _is_auc(name: str) -> bool:
    return bool(_AUC.search(_words(name))) and not _NO_AUC.search(_words(name))


def _auc_column(name: str) -> _AucColumn:
    words = _words(name)
    sex, gap = _SEX.search(words), _GAP.search(words)
    variant = " ".join(_AUC.sub("", _SEX.sub("", _GAP.sub("", words))).split())
    months = int(gap[1] or 0) * (12 if gap[2] == "year" else 1) if gap else None
    return _AucColumn(variant, sex[1] if sex else None, months)


def _code(cell: str) -> str | None:
    if cell.lower() == "death":
        return "death"
    found = _CATEGORY.match(cell.upper())
    return found[1] if found else None


def _key(where: str, code: str, row: dict[str, str], column: _AucColumn, default_gap_months: int) -> AucKey:
    sex = column.sex or _SEXES.get(row.get("sex", "").lower())
    if not sex:
        raise InputError(f'{where} has the sex "{row["sex"]}". Write female, male or both.')
    gap = re.fullmatch(r"(\d{1,4})([.,]0*)?", row.get("gapmonths") or str(default_gap_months))
    if not gap:
        raise InputError(f'{where} has the gap "{row["gapmonths"]}". Write a whole number of months.')
    parts = (column.variant, *(" ".join(row.get(key, "").lower().rstrip(".").split()) for key in _VARIANT_COLUMNS))
    variant = ", ".join(filter(None, parts)).encode(errors="replace").decode()
    return AucKey(variant, code, sex, int(gap[1]) if column.gap_months is None else column.gap_months)


def _auc(where: str, cell: str) -> float:
    try:
        auc = float(cell.replace(",", "."))
    except ValueError:
        auc = -1
    if not 0 <= auc <= 1:
        raise InputError(f'{where} has the AUC "{cell[:40]}". Write one number from 0 to 1, or leave the cell empty.')
    return auc
