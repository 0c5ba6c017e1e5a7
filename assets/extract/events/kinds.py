"""The columns of the two files, and the other names that registers give them."""

from dataclasses import replace

from lifecourse.assets.codes.quantities import QUANTITIES
from lifecourse.assets.files.kinds import Field, FileKind
from lifecourse.assets.settings.sources import EventsCohort

_UNKNOWN = ("unknown", "not known", "missing", "not stated", "prefer not to answer", "u", "?")
_SEXES = {"female": ("female", "f", "woman"), "male": ("male", "m", "man"), "": (*_UNKNOWN, "other", "x", "o")}
_DEAD = {
    "yes": ("1", "true", "t", "yes", "y", "dead", "died", "deceased"),
    "": ("0", "false", "f", "no", "n", "alive", "living", *_UNKNOWN),
}
_SPLITS = {
    "train": ("train", "training", "development", "derivation", "tuning"),
    "validation": ("validation", "valid", "val", "test", "held_out", "held out", "held-out", "holdout"),
}
_MAIN = {
    "yes": ("1", "true", "t", "yes", "y", "main", "primary", "principal", "underlying"),
    "no": ("0", "false", "f", "no", "n", "secondary", "other", "contributing"),
    "": _UNKNOWN,
}
DOUBTED = r".*(suspect|ruled.?out|refuted|excluded|error|deleted|cancel|negat|provisional|differential|family).*"


def _spelt(levels: dict[str, tuple[str, ...]]) -> tuple[tuple[str, str], ...]:
    return tuple((text, level) for level, texts in levels.items() for text in texts)


def _day(name: str, hint: str = "", *aliases: str) -> Field:
    names = (f"{name}_date", f"date_of_{name}", *aliases)
    return Field(names[0], "date", names, required=False, bounds_follow_up=name != "lifestyle", hint=hint)


def _habit(name: str) -> Field:
    levels = _spelt({**{level: (level,) for level in ("low", "mid", "high")}, "": _UNKNOWN})
    is_bmi = name == "bmi"
    remedy = (
        f"{name} must be {'a number in kg/m2, or ' * is_bmi}low, mid or high. Name other values as in "
        f'values.{name} = {{ low = 1, mid = 2, high = [3, 4], missing = 9 }}, or give ignore_columns = ["{name}"].'
    )
    level = Field(name, "level", required=False, labelled=True, levels=levels, remedy=remedy, telltale="low|mid|high")
    return replace(level, numbers=(QUANTITIES[name].low, QUANTITIES[name].high)) if is_bmi else level


_PERSON_ID = Field(
    "person_id",
    "id",
    hint="^((pat(ient)?|subj(ect)?|person|participant|member|study|pseudo)(id|no|nr|number|key)?|[pe]?id|pnr|cpr|lopnr|mrn|nhs(no|number))[xy]?$",
)
PEOPLE_FILE = FileKind(
    "people",
    (
        _PERSON_ID,
        Field(
            "sex",
            "level",
            labelled=True,
            levels=_spelt(_SEXES),
            hint="sex|gender|^(kon|koen|køn|kön|geschlecht)$",
            remedy="Registers differ in which number or letter is which sex. Look it up, and give the cohort a line "
            "such as values.sex = { female = 2, male = 1 }.",
        ),
        Field("birth_date", "date", ("birth_date", "date_of_birth"), if_partial="birth", hint="birth|born|^[dy]ob"),
        _day("death", "death|dead|died|deceas|^dod|mortal|dth"),
        _day(
            "exit",
            "exit|emigr|censor|lost|loss|ltfu|(end|last).*(follow|fu$|seen|contact)|(follow|fu|obs|reg|study).*end|^(end|stop)|leave|left|dereg|transferout",
        ),
        _day("entry", "entry|enrol|recruit"),
        *map(_day, ("records_start", "hospital_end", "cancer_end", "death_end", "lifestyle")),
        Field(
            "died",
            "level",
            ("died", "dead", "death", "deceased", "is_dead", "death_flag", "vital_status"),
            required=False,
            labelled=True,
            levels=_spelt(_DEAD),
            remedy="It must be 1 or 0. If it holds dates, name it under the setting columns as death_date.",
            bounds_follow_up=True,
            hint="status|outcome",
            telltale="dead|died|deceased|death",
        ),
        Field(
            "centre",
            aliases=("centre", "center"),
            required=False,
            labelled=True,
            is_descriptive=True,
            hint="^(cent(re|er)|site)",
        ),
        Field(
            "split",
            "level",
            required=False,
            labelled=True,
            levels=_spelt(_SPLITS),
            remedy='It must be train or validation. To split by the ids instead, give ignore_columns = ["split"].',
        ),
        *map(_habit, ("bmi", "smoking", "alcohol")),
    ),
    can_rename=True,
)
EVENTS_FILE = FileKind(
    "events",
    (
        _PERSON_ID,
        Field(
            "code",
            "codes",
            labelled=True,
            hint=r"^(icd(10)?(cm)?|diag(nosis|noses)?|dx|condition|primary)?_?(cod(es?)?)?\d*[xy]?$",
        ),
        Field("date", "date", hint="date|dato|datum|time|^day$|dt$"),
        Field("known_date", "date", required=False, if_partial="last", hint="known|disch"),
        Field("source", required=False, labelled=True, is_descriptive=True),
        Field(
            "system",
            aliases=("system", "icd_version", "coding_system", "code_system", "vocabulary", "vocabulary_id"),
            required=False,
            labelled=True,
            hint="version|revision|^icd|system|vocab|terminology|type|scheme|coding",
            telltale=r"0?[89](\.0)?|.*(icd\W?[89]|icd\W?11|icpc|snomed|ctv3|opcs|atc|pcs).*|read.{0,3}",
        ),
        Field(
            "kind", required=False, labelled=True, hint="type|domain|category", telltale="drug|procedure|measurement"
        ),
        Field(
            "value",
            "result",
            ("value", "numeric_value", "value_as_number", "valuenum", "result"),
            required=False,
            is_descriptive=True,
        ),
        Field(
            "unit",
            aliases=("unit", "units", "valueuom"),
            required=False,
            labelled=True,
            hint="unit|uom|enhe[dt]|einheit",
            telltale=r"\S?(mol|g|eq|i?u)/(\S?l|mol|m2)|mm ?\[?hg\]?",
        ),
        Field(
            "is_main",
            "level",
            ("is_main", "is_primary", "is_principal"),
            required=False,
            labelled=True,
            levels=_spelt(_MAIN),
            remedy="It must be 1 or 0. If it means something else, list it under ignore_columns.",
        ),
        Field(
            "refuted",
            aliases=("refuted", "ruled_out", "suspected", "negated", "deleted", "is_deleted"),
            required=False,
            labelled=True,
            hint="status|certainty|verif|qualifier|assertion",
            telltale=DOUBTED,
        ),
    ),
    can_rename=True,
    may_come_by_year=True,
)


def kinds_of(cohort: EventsCohort) -> tuple[FileKind, ...]:
    """With the names and the values that the cohort gives."""

    def as_given(field: Field) -> Field:
        given = getattr(cohort.values, field.name, ())
        levels = _spelt({"" if level == "missing" else level: texts for level, texts in given})
        return replace(field, renamed=getattr(cohort.columns, field.name), levels=(*levels, *field.levels))

    return tuple(replace(kind, fields=tuple(map(as_given, kind.fields))) for kind in (PEOPLE_FILE, EVENTS_FILE))
