import io
import struct
from datetime import date, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from small_files import loaded, study_of

from lifecourse.assets.errors import InputError
from lifecourse.assets.extract.denmark.kinds import LPR2
from lifecourse.assets.extract.events.kinds import EVENTS_FILE
from lifecourse.assets.files import binary

ROWS = [("7100500", "I21", date(2010, 4, 17)), ("7100600", "E11", date(2005, 2, 3))]
IDS, CODES, DAYS = map(list, zip(*ROWS, strict=True))
MIDNIGHTS = [datetime(day.year, day.month, day.day) for day in DAYS]


def read(folder, name, content):
    return loaded(study_of(folder, {name: content}), EVENTS_FILE, "person_id", "code", "date")


def parquet(**columns):
    pq.write_table(pa.table({"person_id": IDS, "code": CODES, "date": DAYS, **columns}), written := io.BytesIO())
    return written.getvalue()


def stata(**columns):
    frame = pd.DataFrame({"person_id": IDS, "code": CODES, "date": MIDNIGHTS, **columns})
    frame.to_stata(written := io.BytesIO(), write_index=False, convert_dates={"date": "td"}, version=118)
    return written.getvalue()


@pytest.mark.parametrize(
    "columns",
    [
        {"person_id": list(map(int, IDS))},
        {"person_id": list(map(float, IDS))},
        {"person_id": pa.array(map(Decimal, IDS), pa.decimal128(38, 9))},
        {"code": pa.array(CODES).dictionary_encode()},
        {"code": [code.encode() + b"  " for code in CODES]},
        {"date": [int(f"{day:%Y%m%d}") for day in DAYS]},
        {"date": pa.array(MIDNIGHTS, pa.timestamp("ns"))},
        {"date": [midnight.replace(tzinfo=ZoneInfo("Europe/Copenhagen")) for midnight in MIDNIGHTS]},
    ],
)
def test_parquet_of_any_types(tmp_path, columns):
    assert read(tmp_path, "events.parquet", parquet(**columns)) == ROWS


@pytest.mark.parametrize(
    "columns",
    [
        {"person_id": list(map(float, IDS))},
        {"person_id": pd.Categorical(IDS), "code": pd.Categorical(CODES)},
    ],
)
def test_stata_with_numeric_ids_or_value_labels(tmp_path, monkeypatch, columns):
    monkeypatch.setattr(binary, "_CELLS_A_BATCH", 3)
    assert read(tmp_path, "events.dta", stata(**columns)) == ROWS


def test_stata_with_a_far_date_in_a_later_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(binary, "_CELLS_A_BATCH", 3)
    content = stata(date=pd.Series([MIDNIGHTS[0], datetime(9999, 12, 31)], dtype=object))
    assert [row[2] for row in read(tmp_path, "events.dta", content)] == [DAYS[0], date.max]


def test_rows_that_sas_has_marked_as_deleted_are_not_read(tmp_path, shared_data):
    content = bytearray((shared_data / "denmark-dummy/heaven_lpr.sas7bdat").read_bytes())
    # As SAS deletes: the count beside that of all rows, a flag on the page, and a bit for each row after the last.
    n_rows, row_bytes, page = 3967, 56, 2 * 65536
    counts = content.index(struct.pack("<qq", row_bytes, n_rows))
    struct.pack_into("<q", content, counts + 16, 2)
    gap, _, on_page = struct.unpack_from("<qhh", content, page + 24)
    content[page + 32] |= 0x80
    bitmap = page + 40 + on_page * row_bytes + gap
    content[bitmap : bitmap + on_page // 8 + 1] = b"\xa0".ljust(on_page // 8 + 1, b"\0")

    everything = pd.read_sas(shared_data / "denmark-dummy/heaven_lpr.sas7bdat", encoding="latin-1")
    left = everything.drop(index=[1118, 1120])  # the first page has 1,118 rows
    expected = sorted(zip(left["pnr"].map("{:.0f}".format), left["inddto"].dt.date, strict=True))
    study = study_of(tmp_path, {"lpr.sas7bdat": bytes(content)}, "denmark")
    assert loaded(study, LPR2.joined, "person_id", "start_date") == expected


def test_ids_too_long_for_their_floats_are_refused(tmp_path):
    with pytest.raises(InputError, match="lost digits"):
        read(tmp_path, "events.parquet", parquet(person_id=pa.array([71005001.0, 71006001.0], pa.float32())))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("events.parquet", parquet()[:-20]),
        ("events.parquet", parquet()[:4] + b"\xff" * 60 + parquet()[64:]),
        ("events.dta", stata()[:-60]),
        ("events.dta", stata()[:300]),
        ("events.dta", b"person_id,code,date\n"),
        ("events.sas7bdat", b"person_id,code,date\n" * 100),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_refused(tmp_path, name, content):
    with pytest.raises(InputError, match=f"{name}: the file is damaged"):
        read(tmp_path, name, content)
