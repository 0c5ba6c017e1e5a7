import pytest

from lifecourse.assets.engine.withdrawn import read_withdrawals
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.cohort import Cohort

IDS = ["0071002", "7100500"]


def read(folder, content, **settings):
    path = folder / "w.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_withdrawals(Cohort(source="events", path=folder, withdrawals=[path], **settings))


@pytest.mark.parametrize(
    "content",
    [
        "0071002\n7100500",
        '\ufeff"0071002"\r\n\r\n 7100500.0 ,\r\n',
        "0071002\r7100500\r",
        '="0071002"\n\u200b7100500\N{NO-BREAK SPACE}\n',
        "Withdrawn by 2024-03-01\n\n0071002\n7100500\n",
        "Withdrawals, 2024\nsep=;\nid;Person ID;why\n1;0071002;\n2;7100500;moved\n",
        'why,eid\n"wrote to us,\ntwice",0071002\n,7100500\n',
        '"0071002","2021-03-04"\n7100500;moved away\n',
        '"eid" "why"\n"1" "0071002" "moved away"\n"2" "7100500" NA\n',
        '"eid"\n"1" "0071002"\n"2" "7100500"\n',
        "eid,why\n1,0071002,moved\n2,7100500,\n",
        "0071002\neid\n7100500\neid\n",
        "pnr,navn\n0071002,Søren\n7100500,Åse\n".encode("cp1252"),
    ],
)
def test_lists_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == IDS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_the_encoding_of_the_extract_does_not_spoil_the_list(tmp_path, encoding):
    assert read(tmp_path, "\ufeff0071002\n7100500\n", encoding=encoding) == IDS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1,P71\n2,P72\n", "line 1 is not one id"),
        ("2021-03-04,moved\n", "line 1 is not one id"),
        ("71 72\n", "line 1 is not one id"),
        ("Withdrawn: 71, 72\n", "line 1 is not one id"),
        ("eid\n7100500,7100600\n", "one cell more than its header"),
        ("eid\n7100400\n7100500,7100600\n", "line 3 is not one id"),
        ("eid,why\n7100500,\n,7100600 moved\n", "line 3 is not one id"),
        ('eid,why\n7100500,"moved\n7100600,\n', "quote that opens on line 2"),
        ('eid,why\n7100500,"moved\n7100600,left"\n', "quote that opens on line 2"),
        ("eid,person_id\n7100500,7100600\n", "both fit"),
        ("7.1005E+11\n", "lost digits"),
        ("7100500\n".encode("utf-16"), "Save it as CSV in UTF-8"),
    ],
)
def test_a_list_that_could_let_someone_through_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"w.csv: .*{cause}") as refusal:
        read(tmp_path, content)
    assert "71" not in str(refusal.value).replace(str(tmp_path), "")
