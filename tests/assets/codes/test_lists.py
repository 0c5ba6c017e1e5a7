import pytest
from studies import write_study

from lifecourse.assets.errors import InputError
from lifecourse.assets.study import load_study

HEART = [("E11", "E11"), ("I20", "I25"), ("I219", "I219")]


def ranges(folder, codes, file=None):
    study = write_study(folder, {"c": {"source": "events", "path": "x"}}, outcomes={"heart": codes})
    if file is not None:
        (folder / codes).write_bytes(file if isinstance(file, bytes) else file.encode())
    return [(each.low, each.high) for each in load_study(study).outcomes["heart"].codes]


@pytest.mark.parametrize(
    "codes",
    [
        ["I21.9", "I20-I25", "E11"],
        "i219; i20 \N{EN DASH} i25, e11.-",
        "I21.9 I20-25 E11.x",
        ["I21.9\N{DAGGER}", "I20 to I25", "E11*", "E11X", "E11%", "E11."],
        ["I21.9", "I20.x-I25.x", "E11"],
    ],
)
def test_codes_as_people_type_them(tmp_path, codes):
    assert ranges(tmp_path, codes) == HEART


def test_codes_of_other_systems_keep_their_case_and_dots(tmp_path):
    found = ranges(tmp_path, ["SNOMED CT:22298006, phecode:CV_404*", "read:G30z.", "ICD-10:i21"])
    assert [low for low, _ in found] == ["I21", "phecode:CV_404*", "read:G30z.*", "snomed:22298006"]
    mixed = "code,coding_system\nI21,ICD10\nG30,Read\n"
    assert [low for low, _ in ranges(tmp_path, "heart.csv", mixed)] == ["I21", "read:G30"]
    (tmp_path / "own.csv").write_text("term,snomed_code\nInfarction,22298006\n")
    assert ranges(tmp_path, "snomed:own.csv") == [("snomed:22298006", "snomed:22298006")]


@pytest.mark.parametrize(
    "codes", ["snomed:1.00E+17", "snomed:999000011000000000", "read:G30.., G31", "drug:C10", "read:"]
)
def test_a_code_of_another_system_that_is_spoilt_or_unclear_is_refused(tmp_path, codes):
    with pytest.raises(InputError, match=r"outcomes\.heart"):
        ranges(tmp_path, codes)


def test_american_categories_and_short_prefixes(tmp_path):
    assert ranges(tmp_path, ["C4A", "F", "I2x", "T81.4XXA"]) == [(c, c) for c in ("C4A", "F", "I2", "T814XXA")]


@pytest.mark.parametrize("codes", ["I2O", "I21 MI", "410", "I25-I20", "I21.0-49", "G30..", "DI21", ""])
def test_what_would_match_nothing_or_the_wrong_codes_is_refused(tmp_path, codes):
    with pytest.raises(InputError, match=r"outcomes\.heart"):
        ranges(tmp_path, codes)


@pytest.mark.parametrize(
    "file",
    [
        "I21.9\nI20-I25\nE11\n",
        'Heart disease, 2024\n\nI21.9,"Infarction, acute"\nI20-I25,Ischaemic\nE11,\n',
        '\ufeffTerm;ICD-10 code\r\n"Acute\r\ninfarction";I21.9\r\nA heading;\r\nx;I20-I25\r\ny; e11\r\n',
        "code,coding_system,term\nI21.9,ICD-10,Ménière\nI20-I25,ICD-10,\nE11,icd10,\n".encode("cp1252"),
    ],
)
def test_files_as_people_save_them(tmp_path, file):
    assert ranges(tmp_path, "heart.csv", file) == HEART


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        ("I20,I25\n", "line 1"),
        ("410\nI21\n", "line 1"),
        ("I21\nstroke\n", "line 2"),
        ("code,coding_system\nI21,ICD10\n410,ICD9\n", "line 3 .* is ICD-9"),
        ('code,term\nI21,"acute\nI22,later\n', "quote that opens on line 2"),
        ("code\n", "holds no ICD-10 code"),
        (None, "no such file"),
    ],
)
def test_a_file_that_is_not_clear_is_refused(tmp_path, file, cause):
    with pytest.raises(InputError, match=cause):
        ranges(tmp_path, "heart.csv", file)
