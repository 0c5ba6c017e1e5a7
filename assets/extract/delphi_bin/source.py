"""train.bin, val.bin and labels.csv: triples of person, age in days and token, with no dates."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.engine.checksums import checksum
from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery, extract_paths
from lifecourse.assets.files.small_tables import read_small_table, tidy_cell
from lifecourse.assets.settings.sources import DelphiBinCohort
from lifecourse.models.histories import DAYS_PER_YEAR
from lifecourse.sql import query

_SPLITS = {"train.bin": "train", "val.bin": "validation"}
_ROW_BYTES = 12
_MAX_LABEL_BYTES = 20_000_000
# The authors' public cohort, whose people are followed to death or to the age of 80.
_PUBLIC_SHA256 = {
    "43950976b5809187ce64bedc7ff6e562d05c454cff45083684aadaebb3fa7d4a",
    "f57f6a63e339f0c3643709f80443a75ecb05850986a24b91fb2d1910c1d11484",
}


def _files(cohort: DelphiBinCohort) -> dict[str, Path]:
    present = {name.lower(): path for name, path in extract_paths(cohort.path).items()}
    for name in (*_SPLITS, "labels.csv"):
        if name not in present:
            raise InputError(f"{cohort.path}: there is no {name}. The folder needs train.bin, val.bin and labels.csv.")
    return {name: present[name] for name in (*_SPLITS, "labels.csv")}


def _review(cohort: DelphiBinCohort, delivery: Delivery) -> list[str]:
    files = _files(cohort)
    for name in _SPLITS:
        size = files[name].stat().st_size
        if not size or size % _ROW_BYTES:
            raise InputError(f"{files[name]}: it is empty or cut off, as a row has 12 bytes. Copy it again, whole.")
    _tokens(files["labels.csv"])
    return []


def _tokens(path: Path) -> list[str | None]:
    """The token of each row from `Padding` on, or None for a label that is none of ours."""
    tokens: list[str | None] = []
    for label in _labels(path):
        code = re.match(r"([a-z][0-9][0-9a-z]|cxx)(?![a-z0-9])", label)
        name = re.sub(r"[\s_]+", "_", label)
        is_known = re.fullmatch(r"padding|no_event|female|male|death|(bmi|smoking|alcohol)_(low|mid|high)", name)
        tokens.append(code[1].upper() if code else name if is_known else None)
    for needed in ("female", "male", "death"):
        if needed not in tokens:
            raise InputError(f"{path}: no line is `{needed.title()}`. Mend that label, or copy the file again, whole.")
    return tokens


def _labels(path: Path) -> list[str]:
    def places(cells: Sequence[str]) -> list[int]:
        return [place for place, cell in enumerate(cells) if tidy_cell(cell).lower() == "padding"]

    table = read_small_table(path, _MAX_LABEL_BYTES, places)
    if not table.header:
        raise InputError(f"{path}: no line is `Padding`. It must list one token a line, in the model's order.")
    place = places(table.header.names)[0] - table.header.has_row_names
    rows = table.tidy_rows(replace(table.header, height=0, has_row_names=False))
    return ["".join(row[place : place + 1]).lower() for _, row in rows]


def _read(build: Build, delivery: Delivery) -> None:
    cohort = cast(DelphiBinCohort, build.cohort)
    files = _files(cohort)
    tokens = _tokens(files["labels.csv"])
    build.db.register(
        "labels", pa.table({"token_index": np.arange(len(tokens)), "token": pa.array(tokens, pa.string())})
    )
    parts = []
    for name, split in _SPLITS.items():
        person, age_days, stored = np.memmap(files[name], dtype="<u4", mode="r").reshape(-1, 3).T
        # The files hold each token's index less one.
        if int(stored.max()) + 1 >= len(tokens) or age_days.max() > 150 * DAYS_PER_YEAR:
            raise InputError(
                f"{files[name]}: it holds tokens past the end of labels.csv, or ages over 150 years. "
                "Use the labels.csv that it was made with, and write each row as three 32-bit numbers."
            )
        build.db.register(split, pa.table({"person": person, "age_days": age_days, "token_index": stored + 1}))
        parts.append(f"SELECT *, '{split}' AS split FROM {split}")
        for table in ("raw_people", "raw_diagnoses"):
            build.accounts[table].origins.append(str(files[name]))
    build.view("triples", " UNION ALL ".join(parts))
    build.view("tokens", query("extract/delphi_bin/tokens"))

    is_public = all(checksum(build.store, files[name]) in _PUBLIC_SHA256 for name in _SPLITS)
    end_age_years = cohort.end_age_years or (80 if is_public else None)
    if end_age_years is None:
        build.caution(
            "people",
            Caution.ENDS_AT_LAST_TOKEN,
            "The files do not say when follow-up ends, and rates need the healthy time after the last token. Set "
            "end_age_years, or give each person's exit_date in an extract of the source events.",
        )
    build.set(end_age_days=end_age_years and int(end_age_years * DAYS_PER_YEAR))
    n_people = build.value("SELECT count(DISTINCT person) FROM triples")
    build.sift("raw_people", query("extract/delphi_bin/raw_people"), n_in=n_people, unit="people")
    build.sift("raw_diagnoses", query("extract/delphi_bin/raw_diagnoses"), n_in=build.rows("triples"))


SOURCE = Source(lambda cohort: (), _review, _read, other_files=_files)
