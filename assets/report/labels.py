"""Short names of chapters and tokens, for axes and legends."""

from functools import cache

import polars as pl

from lifecourse.assets.codes.names import chapter_name, disease_name

_CHAPTERS = {
    "I": "Infections",
    "II": "Neoplasms",
    "III": "Blood and immune",
    "IV": "Endocrine and metabolic",
    "V": "Mental",
    "VI": "Nervous system",
    "VII": "Eye",
    "VIII": "Ear",
    "IX": "Circulatory",
    "X": "Respiratory",
    "XI": "Digestive",
    "XII": "Skin",
    "XIII": "Musculoskeletal",
    "XIV": "Genitourinary",
    "XV": "Pregnancy and childbirth",
    "XVI": "Perinatal",
    "XVII": "Congenital",
    "XVIII": "Symptoms and signs",
    "XIX": "Injury and poisoning",
    "XX": "External causes",
    "XXI": "Contact with services",
    "XXII": "Special purposes",
}
CHAPTER_ORDER = (*(f"{number}. {name}" for number, name in _CHAPTERS.items()), "Other codes", "Death")
_OWN = {
    "E10-E14": "E10-E14 Diabetes",
    "D60-D64": "D60-D64 Anaemias",
    "K70-K77": "K70-K77 Diseases of the liver",
    "female": "Female",
    "male": "Male",
    **{
        f"{habit}_{level}": f"{name}, {words}"
        for habit, name in {"bmi": "BMI", "smoking": "Smoking", "alcohol": "Alcohol"}.items()
        for level, words in {"low": "low", "mid": "middle", "high": "high"}.items()
    },
}


@cache
def full_name(token: str) -> str:
    return _OWN.get(token) or disease_name(token)


@cache
def short_chapter(code: str) -> str:
    name = chapter_name(code)
    number = name.partition(".")[0]
    return f"{number}. {_CHAPTERS[number]}" if number in _CHAPTERS else name


def named(column: str) -> pl.Expr:
    return pl.col(column).map_elements(full_name, pl.String)


def chapter_label(column: str) -> pl.Expr:
    return pl.col(column).map_elements(short_chapter, pl.String).alias("chapter")


def in_order_of_chapters(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.sort(pl.col("chapter").cast(pl.Enum(CHAPTER_ORDER)), maintain_order=True)
