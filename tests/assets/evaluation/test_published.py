import pytest

from lifecourse.assets.errors import InputError
from lifecourse.assets.evaluation.published import read_published


def read(tmp_path, text):
    (tmp_path / "auc.csv").write_text(text, encoding="utf-8")
    return read_published(tmp_path / "auc.csv", 0)


def test_the_authors_table_gives_each_sex_and_gap(shared_data):
    aucs = read_published(shared_data / "delphi-demo" / "published_auc.csv", 6).aucs
    death = [aucs["", "death", sex, gap] for gap in (0, 12) for sex in ("female", "male")]
    assert death == pytest.approx([0.960, 0.949, 0.864, 0.842], abs=1e-3)
    assert ("", "A00", "female", 0) not in aucs
    assert aucs["", "A00", "male", 0] == pytest.approx(0.7836, abs=1e-4)


@pytest.mark.parametrize(
    "text",
    [
        "code,auc\nI10,0.7\nE11,0.8\nJ45,NA\n",
        "\ufeffAUC by code\n\nICD-10 Code;ROC AUC;AUC (sd);\r\n i10 ;0,7;0,1;\r\n;;;\r\nE11;0,8;0,1;\r\nNote\r\n",
        "Phenotype\tAUC\tPR AUC\nUnion#I10#I10 Essential hypertension\t0.7\t0.1\nE11 - Diabetes\t.8\t0.2\n",
    ],
)
def test_a_plain_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == ({("", "I10", "both", 0): 0.7, ("", "E11", "both", 0): 0.8}, 0)


@pytest.mark.parametrize(
    "text",
    [
        "ICD10,Time model,AUC\nI10,Prognostic,0.7\nI10,Time agnostic,0.8\n",
        "ICD10,AUC (prognostic),time_agnostic_auc\nI10,0.7,0.8\n",
    ],
)
def test_several_models_in_rows_or_in_columns(tmp_path, text):
    assert {key.variant: auc for key, auc in read(tmp_path, text).aucs.items()} == {
        "prognostic": 0.7,
        "time agnostic": 0.8,
    }


def test_subcodes_and_blocks_are_counted_and_never_taken_for_their_category(tmp_path):
    rows = "".join(f"{code},0.9\n" for code in ("I50.0", "I500", "I50-I52", "I50 - I52 Heart", "Block I50-I52"))
    rows += "I50-52,0.9\nI50 to I52,0.9\nI50 & I51,0.9\n"
    assert read(tmp_path, f"code,auc\nI50,0.6\n{rows}") == ({("", "I50", "both", 0): 0.6}, 8)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header names both"),
        ("code,auc\n", "no row has both"),
        ("code,auc,AUC\nI10,0.7,0.8\n", "is there twice"),
        ("code,auc\nI10,0.7\nI10,0.8\n", "line 3 gives I10 a second AUC"),
        ("code,auc\nI10,71\n", 'line 2 has the AUC "71"'),
        ("code,auc\nI10,0,7\n", "line 2 has 3 cells"),
        ("code,auc,sex\nI10,0.7,1\n", 'the sex "1"'),
        ("code,auc,gap_months\nI10,0.7,0.5\n", 'the gap "0.5"'),
    ],
)
def test_bad_tables_are_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"auc.csv: .*{cause}"):
        read(tmp_path, text)
