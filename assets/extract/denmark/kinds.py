"""The Danish registers' tables, under the names of Statistics Denmark and of the Health Data Authority."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from lifecourse.assets.files.kinds import Field, FileKind

_IDS = ("pnr", "cpr", "v_cpr", "v_pnr", "k_cpr")
PERSON_ID = Field("person_id", "id", (*_IDS, *(f"{name}_encrypted" for name in _IDS), "cpr_enc", "pnr12"))


def _optional(name: str, *columns: str) -> Field:
    return Field(name, aliases=columns, required=False, labelled=True)


def _event_date(name: str, *columns: str, required: bool = True) -> Field:
    """Of a death or a move."""
    return Field(name, "date", columns, required, bounds_follow_up=True)


@dataclass(frozen=True)
class Generation:
    """One form of the patient register. `joined` is a file in which somebody has joined the other two."""

    name: str
    contacts: FileKind
    diagnoses: FileKind
    joined: FileKind


def _generation(
    name: str, first_year: int, keys: tuple[str, ...], contact: tuple[Field, ...], diagnosis: tuple[Field, ...]
) -> Generation:
    key, starts, codes = Field("contact_id", "key", keys), contact[0].columns, diagnosis[0].columns
    contacts, dates = (PERSON_ID, key, *contact), ("start_date", "end_date")
    dated = partial(FileKind, may_come_by_year=True, years=(first_year, 9999))
    return Generation(
        name,
        dated(f"{name} contacts", contacts, unless=(*codes, *_NOT_CONTACTS), may_be_empty=True, marks=dates),
        FileKind(f"{name} diagnoses", (key, *diagnosis), unless=starts, may_be_empty=True, marks=("code", "type")),
        dated(f"{name} contacts with diagnoses", (PERSON_ID, *contact, *diagnosis), marks=("code",)),
    )


def _dates(starts: tuple[str, ...], ends: tuple[str, ...]) -> tuple[Field, Field]:
    return Field("start_date", "date", starts), Field("end_date", "date", ends, required=False, if_partial="last")


_REFUTED = _optional("refuted", "senere_afkraeftet", "senere_afkræftet")
# Procedures, courses of illness and the places within a contact have the dates of contacts.
_NOT_CONTACTS = ("procedurekode", "proc_kode", "forloeb_label", "forloebslabel", "c_opr", "fravaer")

LPR2 = _generation(
    "LPR2",
    1976,
    ("recnum", "k_recnum", "v_recnum"),
    (*_dates(("d_inddto", "inddto"), ("d_uddto", "uddto")), _optional("patient_type", "c_pattype", "pattype")),
    (
        Field("code", "codes", ("c_diag", "diag"), labelled=True, digits=5),
        _optional("type", "c_diagtype", "diagtype"),
        _optional("modifier", "c_diagmod", "diagmod"),
        _optional("added_code", "c_tildiag", "tildiag"),
    ),
)
LPR3_F = _generation(
    "LPR3_F",
    2017,
    ("dw_ek_kontakt",),
    _dates(("dato_start",), ("dato_slut",)),
    (
        Field("code", "codes", ("diagnosekode",), labelled=True),
        _optional("type", "diagnosetype"),
        _optional("parent_code", "diagnosekode_parent"),
        _REFUTED,
    ),
)
LPR_A = _generation(
    "LPR_A",
    2017,
    ("dw_ek_kontakt",),
    (*_dates(("kont_starttidspunkt",), ("kont_sluttidspunkt",)), _optional("system", "lprindberetningssystem")),
    (
        Field("code", "codes", ("diag_kode",), labelled=True),
        _optional("type", "diag_kode_type", "diag_type"),
        _optional("parent_code", "diag_parent_kode"),
        _REFUTED,
    ),
)
GENERATIONS = (LPR2, LPR3_F, LPR_A)

BEF = FileKind(
    "people (BEF)",
    (
        PERSON_ID,
        Field("sex", aliases=("koen", "køn"), labelled=True),
        Field("birth_date", "date", ("foed_dag", "foed_dato"), if_partial="birth"),
    ),
    marks=("birth_date",),
)
_CPR_SEX = Field("sex", aliases=("c_kon",), labelled=True)
_CPR_CODES = (1, 3, 5, 7, 20, 30, 50, 60, 70, 80, 90)
_CPR_STATUS = (
    Field(
        "status",
        "level",
        ("c_status",),
        required=False,
        levels=tuple((text, f"{code:02}") for code in _CPR_CODES for text in (str(code), f"{code:02}")),
        remedy=f"It must hold CPR's codes: {', '.join(f'{code:02}' for code in _CPR_CODES)}.",
        bounds_follow_up=True,
    ),
    _event_date("status_date", "d_status_hen_start", required=False),
)
CPR = FileKind(
    "people (CPR)",
    (PERSON_ID, _CPR_SEX, Field("birth_date", "date", ("d_foddato",), if_partial="birth"), *_CPR_STATUS),
    unless=("d_inddto",),
    marks=("birth_date",),
)
CPR_BY_MONTH = FileKind(
    "people (CPR, with no day of birth)",
    (
        PERSON_ID,
        _CPR_SEX,
        Field("birth_year", "integer", ("d_fodaar",)),
        Field("birth_month", "integer", ("d_fodmaaned",), required=False),
        *_CPR_STATUS,
    ),
    unless=("d_inddto", "d_foddato"),
    marks=("birth_year",),
)
CPR_KINDS = (CPR, CPR_BY_MONTH)
STAYS_ABROAD = FileKind(
    "stays abroad (CPR)",
    (
        PERSON_ID,
        _event_date("out_date", "d_udrejse_dato"),
        _event_date("in_date", "d_indrejse_dato", required=False),
        _optional("correction", "c_annkor"),
    ),
    may_be_empty=True,
    marks=("out_date", "in_date"),
)
RESIDENCE = FileKind(
    "periods of residence (CPR)",
    (PERSON_ID, _event_date("in_date", "dk_adresse_start"), _event_date("out_date", "dk_adresse_slut")),
    marks=("in_date", "out_date"),
)
VNDS = FileKind(
    "migrations (VNDS)",
    (PERSON_ID, _event_date("date", "haend_dato"), _optional("direction", "indud_kode")),
    may_be_empty=True,
    marks=("date", "direction"),
)
DOD = FileKind("deaths (DOD)", (PERSON_ID, _event_date("date", "doddato")), may_be_empty=True, marks=("date",))


def _certificates(name: str, years: tuple[int, int], dates: tuple[Field, ...], causes: Sequence[str]) -> FileKind:
    fields = (PERSON_ID, *dates, *(_optional(f"cause_{n}", column) for n, column in enumerate(causes)))
    return FileKind(f"causes of death ({name})", fields, may_be_empty=True, marks=("date", "cause_0"), years=years)


DODSAARS = _certificates(
    "DODSAARS", (1970, 2001), (_event_date("date", "d_dodsdto"),), [f"c_dod{n}" for n in range(1, 5)]
)
DODSAASG = _certificates(
    "DODSAASG",
    (2002, 2022),
    (
        _event_date("date", "d_dodsdato", "d_statdato"),
        Field("status_date", "date", ("d_statdato",), required=False),
    ),
    ["c_dodtilgrundl_acme", *(f"c_dod_1{part}" for part in "abcd"), *(f"c_dod_2{n}" for n in range(1, 9))],
)
DODSAARSAGER = _certificates(
    "DODSAARSAGER", (2022, 9999), (_event_date("date", "doedsdato"),), ["doedsaarsag_tilgrundliggende"]
)
CERTIFICATES = (DODSAARS, DODSAASG, DODSAARSAGER)

PRESCRIPTIONS = FileKind(
    "prescriptions (LMDB)",
    (
        PERSON_ID,
        Field("date", "date", ("eksd",)),
        Field("code", aliases=("atc",), labelled=True),
        Field("packs", "number", ("apk",), required=False),
    ),
    may_be_empty=True,
    may_come_by_year=True,
    years=(1994, 9999),
    marks=("date",),
    other_columns=("atc1", "atc2", "atc3", "atc4", "eksn", "eksp", "ekst"),
)
LABORATORY_RESULTS = FileKind(
    "laboratory results",
    (
        Field("person_id", "id", ("patient_cpr", "patient_cpr_encrypted", "cprnummer", *PERSON_ID.aliases)),
        Field("date", "date", ("samplingdate",)),
        Field("code", aliases=("analysiscode",), labelled=True),
        Field("value", "result", ("value", "samplevalue")),
        _optional("unit", "unit"),
    ),
    may_be_empty=True,
    may_come_by_year=True,
    years=(1990, 9999),
    marks=("date", "code"),
    other_columns=("samplingtime",),
)

KINDS = (
    *(kind for each in GENERATIONS for kind in (each.contacts, each.diagnoses, each.joined)),
    *(BEF, *CPR_KINDS, VNDS, STAYS_ABROAD, RESIDENCE, DOD, *CERTIFICATES, PRESCRIPTIONS, LABORATORY_RESULTS),
)


def fields_of(*kinds: FileKind) -> list[Field]:
    """The columns of a view that unites files of these kinds."""
    return list({field.name: field for kind in kinds for field in kind.fields}.values())
