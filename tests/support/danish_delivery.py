"""Small Danish deliveries, typed as text."""

from datetime import date

from studies import build, table, write_study

FILES = {
    "bef.csv": "pnr,koen,foed_dag 007100001,1,1940-01-01 007100002,2,1950-01-01",
    "lpr_adm.csv": "pnr,recnum,d_inddto 007100001,1,2001-01-01 007100002,2,2002-02-02",
    "lpr_diag.csv": "recnum,c_diag,c_diagtype 1,DI219,A 2,DE119,A",
}
MAP = "ICD8_CODE,ICD10_CODE,START_DATE,END_DATE 00929,A090,19710401,19931231 41009,I219,19710401,19931231"


def write_delivery(folder, files=None, quality=None, **settings):
    """`files` add to or replace `FILES`, or with None remove one. Blanks part the rows."""
    for name, rows in {**FILES, **(files or {})}.items():
        if rows is not None:
            (folder / "extract" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "extract" / name).write_text("\n".join(rows.split()) + "\n", encoding="utf-8")
    cohort = {"source": "denmark", "path": "extract", "follow_up_end": date(2022, 12, 31), **settings}
    return write_study(folder, {"dk": cohort}, quality=quality or {})


def extract(folder, files=None, quality=None, **settings):
    study = write_delivery(folder, files, quality, **settings)
    build(study, select=["attrition"])
    return study


def rows(study, name, *columns):
    """A table's rows as sorted text, with the ids cut to their last digit."""
    found = table(study, name).select("person_id", *columns).iter_rows()
    return sorted(" ".join([person[-1], *map(str, rest)]) for person, *rest in found)
