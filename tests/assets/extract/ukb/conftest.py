from datetime import date

import pytest
from studies import build, write_csv, write_study


@pytest.fixture
def extract(tmp_path):
    """Write files, as rows or as text, and read them as a cohort. Rows of `main` get a sex, birth and recruitment."""

    def read(main=(), files=None, *, select=("attrition",), quality=None, **settings):
        usual = {"31-0.0": 0, "34-0.0": 1950, "52-0.0": 3, "53-0.0": "2008-05-06"}
        rows = [{"eid": 7_100_001 + number, **usual, **row} for number, row in enumerate(main)]
        (tmp_path / "extract").mkdir(exist_ok=True)
        for name, content in {**({"main.csv": rows} if rows else {}), **(files or {})}.items():
            if isinstance(content, str):
                (tmp_path / "extract" / name).write_text(content, encoding="utf-8")
            else:
                write_csv(tmp_path / "extract" / name, content)
        cohort = {"source": "ukb", "path": "extract", "follow_up_end": date(2022, 12, 31), **settings}
        cohort = {key: value for key, value in cohort.items() if value is not None}
        study = write_study(tmp_path, {"ukb": cohort}, quality=quality or {})
        build(study, select=select)
        return study

    return read
