import re

import pytest
import simple_icd_10 as icd

from lifecourse.assets.codes.names import disease_name
from lifecourse.assets.report.everyday_names import everyday_names, phrases_by_name

NAMES = [disease_name(code) for code in (*icd.get_all_codes(), "death", "cvd") if re.fullmatch(r".\d\d|[a-z]+", code)]


def test_every_everyday_name_finds_something():
    assert {found for name in NAMES for found in everyday_names(name)} == set(phrases_by_name())


@pytest.mark.parametrize(
    ("typed", "codes"), [("breast cancer", ["C50"]), ("heart attack", ["I21", "I22", "I23"]), ("COPD", ["J43", "J44"])]
)
def test_an_everyday_name_finds_its_diseases_and_no_other(typed, codes):
    assert [name[:3] for name in NAMES if typed in everyday_names(name)] == codes


def test_it_finds_a_name_of_another_coding_system():
    assert "heart attack" in everyday_names("Acute myocardial infarction (SNOMED 57054005)")
