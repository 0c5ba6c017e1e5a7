"""The quick reader against a plain split of each line."""

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from lifecourse.assets.extract.ukb import filled_cells
from lifecourse.assets.extract.ukb.filled_cells import NotPlainError, narrow_batches
from lifecourse.assets.extract.ukb.kinds import MAIN
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import Header

CELLS = st.sampled_from(["", "NA", "NA", "N", "A", "NAN", "ANA", " NA", "7", "2020-01-01", "é", '"', "x" * 70])


def filled(cell):
    return None if cell in ("", "NA") else cell


def read(path, body, separator="\t"):
    path.write_bytes(separator.join("abcde").encode() + b"\n" + body)
    found = Found(TableFile(path.name, path), Header(tuple("abcde"), 0, separator), MAIN, {})
    return [row for batch in narrow_batches(found, [4, 0], {1: 7, 3: 8}, {3: 2}) for row in batch.to_pylist()]


def as_text(row):
    """Whichever lists its cells are in."""
    numbers, contents, sources = (
        row[a] + row[b] for a, b in (("numbers", "date_numbers"), ("texts", "dates"), ("sources", "reports"))
    )
    items = zip(numbers, map(str, contents), (source and str(source) for source in sources), strict=True)
    return row["c4"], row["c0"], list(items)


@hypothesis_settings(max_examples=150)
@given(st.lists(st.tuples(*[CELLS] * 5), max_size=30), st.sampled_from(["\n", "\r\n"]), st.integers(1, 500))
def test_it_finds_what_splitting_finds(tmp_path_factory, rows, line_end, block_bytes):
    expected = [
        (filled(e), filled(a), [item for item in ((7, b, None), (8, d, filled(c))) if filled(item[1])])
        for a, b, c, d, e in rows
    ]
    body = "".join("\t".join(row) + line_end for row in rows).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filled_cells, "_BLOCK_BYTES", block_bytes)
        assert list(map(as_text, read(tmp_path_factory.getbasetemp() / "cells.tab", body))) == expected


@pytest.mark.parametrize("text", ["2020-02-29", "2021-02-29", "2020-2-3", "20200229", "2020-02-29 23:00:00"])
def test_only_whole_iso_dates_are_typed_at_once(tmp_path, text):
    [row] = read(tmp_path / "cells.tab", f"1\tNA\t40\t{text}\tNA\n".encode())
    assert as_text(row) == (None, "1", [(8, text, "40")])
    assert row["reports"] == ([40] if text == "2020-02-29" else [])


@pytest.mark.parametrize(
    "body",
    [b"1,2,3,4,5", b"1,2,3,4\n1,2,3,4,5,6\n", b"1,2,3,4,5\n\n", b'1,"2,3",4,5\n', b"1,2,3\r,4,5\n", b"\xff,2,3,4,5\n"],
)
def test_anything_else_is_left_to_the_general_reader(tmp_path, body):
    with pytest.raises(NotPlainError):
        read(tmp_path / "cells.csv", body, ",")
