"""What a token is, by hand, and that Python and SQL agree on it."""

import pytest

from lifecourse.assets.codes.systems import is_spoilt, other_code, system_name
from lifecourse.assets.engine.database import connect
from lifecourse.models import tokens

TOKENS = {
    "I21": ("disease", "hospital", None, ("I", "I2")),
    "C61": ("disease", "cancer", "male", ("C", "C6")),
    "snomed:C61": ("disease", "hospital", None, ("snomed:", "snomed:C61")),
    "read2:G30z.": ("disease", "hospital", None, ("read2:G", "read2:G3")),
    "phecode:CV_404.1": ("disease", "hospital", None, ("phecode:CV_", "phecode:CV_404")),
    "local:O80 [cancer]": ("disease", "hospital", None, ("local:O", "local:O8")),
    "outcome:C61": ("outcome", "hospital", None, ("outcome:C61",) * 2),
    "outcome:a b [cancer, female]": ("outcome", "cancer", "female", ("outcome:a b [cancer, female]",) * 2),
    "death:x [male]": ("cause", "death", "male", ("death", "death:x [male]")),
    "death": ("death", "death", None, ("death", "death")),
    "bmi_low": ("lifestyle", "hospital", None, ("bmi_low", "bmi_low")),
    "drug:atc:C10AA": ("drug", "hospital", None, ("drug:atc:C", "drug:atc:C10")),
}


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    return connect(tmp_path_factory.mktemp("spill"), 1, 0.5)


@pytest.mark.parametrize(("token", "expected"), TOKENS.items())
def test_kind_register_sex_and_families(db, token, expected):
    register = tokens.OUTCOME_GROUPS[tokens.outcome_group(token)]
    assert (tokens.kind_of(token), register, tokens.only_sex(token), tokens.families(token)) == expected
    in_sql = db.execute("SELECT is_disease($1), is_named($1), is_outcome($1), register_of($1)", [token]).fetchone()
    assert in_sql == (tokens.is_disease(token), tokens.is_named(token), tokens.is_outcome(token), register)


def test_python_and_sql_spell_a_code_alike(db):
    spelt = {
        ("SNOMED CT", "22298006.0"): "snomed:22298006",
        ("http://snomed.info/sct", "10"): "snomed:10",
        ("Read V2", "g30.."): "readv2:g30..",
        ("phecode", "250.10"): "phecode:250.10",
        ("8", "410.0"): "icd8:410.0",
        ("Local", " heart  failure "): "local:heart failure",
    }
    for (system, code), expected in spelt.items():
        assert other_code(system_name(system), code) == expected
        assert db.execute("SELECT other_code(?::TEXT, ?::TEXT)", [system, code]).fetchone() == (expected,)


def test_a_union_gives_back_its_members():
    members = ["C50", "I21", "death", "local:A+B12", "local:HER2+", "outcome:x+y [cancer]"]
    assert tokens.members_of(tokens.union_name(reversed(members))) == members
    assert tokens.members_of("local:A+B12") == ["local:A+B12"]


def test_only_the_commonest_codes_of_other_systems_are_modelled():
    counts = {f"snomed:{number}": number for number in range(30_000)} | {"I21": 1, "death": 1, "female": 9}
    assert set(tokens.modelled_tokens(counts)) == {"I21", "death", *(f"snomed:{n}" for n in range(28_000, 30_000))}


def test_an_id_that_truly_ends_in_a_zero_is_not_taken_for_spoilt():
    # Of ten ids that differ in one digit, exactly one has the right check digit.
    assert sum(not is_spoilt(f"snomed:1{digit}8231100000010" + "0") for digit in range(10)) == 1
    assert not is_spoilt("snomed:999000011000000103")
    assert is_spoilt("snomed:999000011000000000")
