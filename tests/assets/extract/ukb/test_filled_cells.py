"""The quick reader against a plain split of each line."""

import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

from lifecourse.assets.extract.ukb import filled_cells
from lifecourse.assets.extract.ukb.filled_cells import NotPlainError, marked, narrow_batches
from lifecourse.assets.extract.ukb.kinds import MAIN
from lifecourse.assets.files.headers import Found
from lifecourse.assets.files.table_file import TableFile
from lifecourse.assets.files.text import Header

CELLS = st.sampled_from(["", "NA", "NA", "N", "A", "NAN", "ANA", " NA", "7", "2020-01-01", "é", '"', "x" * 70])


def read(path, body, separator="\t"):
    path.write_bytes(separator.join("abcde").encode() + b"\n" + body)
    found = Found(TableFile(path.name, path), Header(tuple("abcde"), 0, separator), MAIN, {})
    return [row for batch in narrow_batches(found, [4, 0], {"strung": {1: 7, 3: 8}}) for row in batch.to_pylist()]


@hypothesis_settings(max_examples=150)
@given(st.lists(st.tuples(*[CELLS] * 5), max_size=30), st.sampled_from(["\n", "\r\n"]), st.integers(1, 500))
def test_it_finds_what_splitting_finds(tmp_path_factory, rows, line_end, block_bytes):
    expected = [
        {
            **{f"c{place}": None if row[place] in ("", "NA") else row[place] for place in (4, 0)},
            "strung": "".join(marked(n) + row[place] for place, n in ((1, 7), (3, 8)) if row[place] not in ("", "NA")),
        }
        for row in rows
    ]
    body = "".join("\t".join(row) + line_end for row in rows).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(filled_cells, "_BLOCK_BYTES", block_bytes)
        assert read(tmp_path_factory.getbasetemp() / "cells.tab", body) == expected


@pytest.mark.parametrize(
    "body",
    [b"1,2,3,4,5", b"1,2,3,4\n1,2,3,4,5,6\n", b"1,2,3,4,5\n\n", b'1,"2,3",4,5\n', b"1,2,3\r,4,5\n", b"\xff,2,3,4,5\n"],
)
def test_anything_else_is_left_to_the_general_reader(tmp_path, body):
    with pytest.raises(NotPlainError):
        read(tmp_path / "cells.csv", body, ",")
