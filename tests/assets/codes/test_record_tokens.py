import pytest

from lifecourse.assets.codes.quantities import reading_of, tidy_unit
from lifecourse.assets.codes.record_tokens import is_named_by, record_token, tidy_record_code, tidy_system


@pytest.mark.parametrize(
    ("kind", "system", "code", "token"),
    [
        ("drug", "WHO-ATC", "a10ba02", "atc:A10BA"),
        ("drug", "atc", "C10", "atc:C10"),
        ("drug", "atc", "Simvastatin", "atc:SIMVASTATIN"),
        ("drug", "BNF", "0212000B0AAABAB", "bnf:021200"),
        ("drug", "ndc", "00071015523", "ndc:000710155"),
        ("drug", "Read v2", "bxD1.", "read2:bxD"),
        ("drug", "RxNorm", "617310", "rxnorm:617310"),
        ("drug", None, "Aspirin  EC 0.5", "local:aspirin ec 0.5"),
        ("procedure", "ICD-9", "36.15", "icd9proc:361"),
        ("procedure", "sks", "KFNG05", "sks:KFNG"),
        ("procedure", "ctv3", "XaBLq", "ctv3:XaBLq"),
        ("procedure", "Our list", "Ab.1", "our_list:Ab.1"),
        ("measurement", "read2", "44P5.", "read2:44P5."),
    ],
)
def test_a_code_becomes_its_group(kind, system, code, token):
    system = tidy_system(kind, system, code)
    assert record_token(kind, system, tidy_record_code(system, code)) == f"{kind}:{token}"


@pytest.mark.parametrize(
    "spellings",
    [
        ("umol/L", "µmol/l", "μmol/L", "micromole per liter", "UMOL/L"),
        ("ug/L", "ng/mL", "mcg/l"),
        ("10^9/L", "x10^9/l", "10*9/L", "10E9/L", "K/uL", "10*3/uL", "10⁹/L"),
        ("mmHg", "mm[Hg]", "mm Hg"),
        ("kg/m2", "kg/m²", "kg/m^2"),
        ("U/L", "IU/L", "[IU]/L"),
        (None, " ", "UNK", "N/A"),
    ],
)
def test_spellings_of_a_unit_are_one(spellings):
    assert {tidy_unit(text) for text in spellings} == {spellings[0]}


# Pairs as clinical guidelines give them.
@pytest.mark.parametrize(
    ("system", "code", "value", "unit", "converted"),
    [
        ("loinc", "4548-4", 6.5, "%", (48, "mmol/mol")),
        ("local", "Glucose", 126, "mg/dl", (7.0, "mmol/L")),
        ("local", "LDL-C", 100, "mg/dL", (2.6, "mmol/L")),
        ("loinc", "2571-8", 150, "mg/dL", (1.7, "mmol/L")),
        ("omop", "3016723", 1.5, "mg/dL", (133, "umol/L")),
        ("local", "hemoglobin", 130, "g/L", (13, "g/dL")),
        ("local", "temperature", 100.4, "°F", (38, "°C")),
        ("mine", "3016723", 1.5, "mg/dL", (1.5, "mg/dL")),
        ("local", "sbp", -1.5, "SD", (-1.5, "sd")),
    ],
)
def test_known_quantities_are_converted(system, code, value, unit, converted):
    reading = reading_of(system, code, unit)
    assert (reading.conversion.of(value), reading.unit) == (pytest.approx(converted[0], rel=0.012), converted[1])
    assert reading.low <= value <= reading.high


@pytest.mark.parametrize("system", ["read2", "ctv3"])
def test_both_versions_of_read_have_limits_for_body_size_and_blood_pressure(system):
    for code, usual, slip in (("22K..", 27, 270_000), ("22A..", 80, 1e6), ("2469.", 140, 14_080), ("246A.", 80, 800)):
        reading = reading_of(system, code, None)
        assert reading.low < usual < reading.high < slip


def test_only_a_hierarchy_names_the_codes_below_it():
    assert is_named_by("ATC:c10", "drug", "atc", "C10AA05") and is_named_by("bxd..", "drug", "read2", "bxd1.")
    assert not is_named_by("8367", "drug", "rxnorm", "83671")
    assert not is_named_by("bnf:C10", "drug", "atc", "C10AA05")
    assert not is_named_by("hdl", "measurement", "local", "hdl ratio")
