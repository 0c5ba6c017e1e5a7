from datetime import date

import pytest

from lifecourse.assets.errors import InputError
from lifecourse.assets.study import load_study

COHORT = '[cohorts.c]\nsource = "events"\npath = "x"\n'


def load(folder, text):
    (folder / "study.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_study(folder)


def test_a_study_as_people_type_it(tmp_path):
    text = (
        "\ufeff[Cohorts.c]\r\nSource = ' Events'\r\npath = 'raw\\x'\r\n"
        "Follow-Up-End = '31 Dec 2022'\r\ncutoffs = '30/06/2020'\r\ndate_order = 'Day_First'\r\n"
    )
    cohort = load(tmp_path, text).cohorts["c"]
    assert (cohort.source, cohort.path, cohort.date_order) == ("events", tmp_path / "raw" / "x", "day-first")
    assert (cohort.follow_up_end, cohort.cutoffs) == (date(2022, 12, 31), (date(2020, 6, 30),))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (COHORT + "cutofs = []", 'did you mean "cutoffs"'),
        (COHORT + 'output = "out"', "top of the file"),
        (COHORT + 'cutoffs = "01/02/2020"', "day or the month first"),
        (COHORT + "cutoffs = 30/06/2020", "line 4.*YYYY-MM-DD"),
        (COHORT + "withdrawals = \u201cw.csv\u201d", "curly quotes"),
        (COHORT + 'withdrawals =\u00a0"w.csv"', "no-break"),
        (COHORT + 'withdrawals = "C:\\Users\\w.csv"', "Use / in paths"),
        (COHORT + 'withdrawals = "lists\\new.csv"', "use / in paths"),
        (COHORT + "export_meds = True", "small letters"),
        (COHORT + 'path = "y"', "each key and each section once"),
        (COHORT + '[evaluation]\nages = "50-80"', "evaluation.ages: write a list"),
        (COHORT + "[evaluation]\nages = [50]", "evaluation.ages: the list is too short"),
        (COHORT + "[split]\nvalidation_share = 0,2", "decimal point"),
        (COHORT + "[split]\nseed = true", "must be a number"),
        (COHORT + "x = " + "[" * 5000, "not valid TOML"),
        (COHORT.encode("utf-16"), "Save it as UTF-8"),
        ("", r"add a section such as \[cohorts.ukb\]"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_slip_is_told_with_its_remedy(tmp_path, text, cause):
    with pytest.raises(InputError, match=f"study.toml: .*{cause}"):
        load(tmp_path, text)
