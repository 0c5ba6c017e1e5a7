"""Extracts of any size with the vocabulary of the Delphi authors' public synthetic cohort.

Up to its 14,000 lives, an extract holds those. Repeating them would put one life in both splits, and reward a model for
learning it by heart. So a larger one is simulated, with their rates by code, sex and age and with made-up effects.
"""

from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

END = date(2022, 12, 31)
STUDY = f"""
[cohorts.lives]
source = "events"
path = "extract"
cutoffs = [2019-12-31]
follow_up_end = {END}
"""
_SEXES, _DEATH = ["Female", "Male"], "Death"
_OLDEST_YEARS, _BAND_YEARS, _DAYS_PER_YEAR = 80, 5, 365.25
_TRAITS, _HIDDEN_TRAITS = 12, 3


def write_extract(public: Path, folder: Path, n_people: int) -> None:
    """Lives stop at 80, so nobody is born before 1943."""
    lives = _public_lives(public)
    if n_people > lives["life"].n_unique():
        lives = pl.concat(_simulated_lives(lives, n_people))
    sexes = lives.filter(pl.col("code").is_in(_SEXES)).unique("life", maintain_order=True).head(n_people)
    born = np.random.default_rng(0).integers(0, 20 * 365, n_people)
    people = sexes.select(
        "life",
        person_id=pl.Series(1_000_000 + np.arange(n_people)),
        sex="code",
        birth_date=pl.Series(np.datetime64("1943-01-01") + born),
    )
    events = people.join(lives, on="life").with_columns(date=pl.col("birth_date") + pl.duration(days="age_days"))
    events = events.filter(pl.col("date") <= END)
    deaths = events.filter(code=_DEATH).group_by("person_id").agg(death_date=pl.min("date"))
    folder.mkdir()
    people.drop("life").join(deaths, on="person_id", how="left").write_parquet(folder / "people.parquet")
    diagnoses = events.filter(~pl.col("code").is_in([*_SEXES, _DEATH]))
    diagnoses.select("person_id", "code", "date").write_parquet(folder / "events.parquet")


def _public_lives(public: Path) -> pl.DataFrame:
    rows = np.concatenate([np.fromfile(public / name, np.uint32).reshape(-1, 3) for name in ("train.bin", "val.bin")])
    labels = pl.Series([line.split()[0] for line in (public / "labels.csv").read_text(encoding="utf-8").splitlines()])
    lives = pl.DataFrame({"life": rows[:, 0], "age_days": rows[:, 1], "code": labels.gather(rows[:, 2] + 1)})
    return lives.filter(pl.col("code").is_in([*_SEXES, _DEATH]) | pl.col("code").str.contains(r"^[A-Z]\d\d$"))


def _yearly_rates(lives: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The codes, with death last, and their rates as (sexes, age bands, codes)."""
    lives = lives.with_columns(
        sex=(pl.col("code") == _SEXES[1]).any().over("life").cast(pl.Int64),
        band=(pl.col("age_days") / _DAYS_PER_YEAR // _BAND_YEARS).cast(pl.Int64),
    )
    events = lives.filter(~pl.col("code").is_in(_SEXES), pl.col("age_days") < _OLDEST_YEARS * _DAYS_PER_YEAR)
    codes = np.array([*sorted(set(events["code"]) - {_DEATH}), _DEATH])
    cases = np.zeros((len(_SEXES), _OLDEST_YEARS // _BAND_YEARS, len(codes)))
    np.add.at(cases, (events["sex"], events["band"], events["code"].cast(pl.Enum(codes)).to_physical()), 1)
    deaths = cases[..., -1]
    alive = np.bincount(lives.unique("life")["sex"])[:, None] - deaths.cumsum(1) + deaths / 2
    return codes, cases / (alive[..., None] * _BAND_YEARS)


def _simulated_lives(public: pl.DataFrame, n_people: int) -> Iterator[pl.DataFrame]:
    """Year by year. Each code adds to a person's traits, which move the rates of half a chapter, or of death.

    Little of that is additive: lasting traits level off and act in pairs too, fading ones weaken with age, and some
    traits show only through the diseases that they bring.
    """
    random, (codes, rates) = np.random.default_rng(1), _yearly_rates(public)
    halves = [code[0] + str(int(code[1]) // 5) for code in codes[:-1]]
    _, firsts, group = np.unique([*halves, _DEATH.lower()], return_index=True, return_inverse=True)
    group_rates = np.add.reduceat(rates, firsts, axis=2).astype(np.float32)
    # Every cell's rates end to end, so that one search finds the code of an event from its cell and group.
    edges = np.append(0, rates.cumsum())

    def normal(sd: float, *shape: int) -> np.ndarray:
        return sd * random.standard_normal(shape, np.float32)

    traits = normal(0.3, len(firsts), _TRAITS)[group] + normal(0.3, len(codes), _TRAITS)
    sds = np.repeat(np.float32([0.25, 0.3, 0.25, 0.2]), [_TRAITS] * 3 + [_HIDDEN_TRAITS])
    effects = normal(1, len(sds), len(firsts)) * sds[:, None]
    life, sex, hidden = np.arange(n_people), random.integers(0, 2, n_people), normal(1, n_people, _HIDDEN_TRAITS)
    lasting, fading = np.zeros((2, n_people, _TRAITS), np.float32)
    is_alive = np.ones(n_people, dtype=bool)
    yield pl.DataFrame({"life": life, "age_days": 0 * life, "code": pl.Series(_SEXES).gather(sex)})
    for year in range(_OLDEST_YEARS):
        level, band = np.tanh(lasting), year // _BAND_YEARS
        pairs, recent = level * np.roll(level, 1, axis=1), np.tanh(fading) * np.float32(2 - year / 50)
        ratios = np.exp(np.hstack([level, pairs, recent, hidden]) @ effects) * is_alive[:, None]
        expected = ratios * (group_rates[:, band] * np.float32(is_alive.mean()) / ratios.mean(0))[sex]
        who = np.repeat(life, random.poisson(expected.sum(1)))
        totals = expected[who].cumsum(1)
        which = (totals < random.random((len(who), 1)) * totals[:, -1:]).sum(1)
        cell = np.ravel_multi_index((sex[who], band, 0), rates.shape)
        place = edges[cell + firsts[which]] + random.random(len(who)) * group_rates[sex[who], band, which]
        code = (np.searchsorted(edges, place) - 1 - cell).clip(0, len(codes) - 1)
        age_days = ((year + random.random(len(who))) * _DAYS_PER_YEAR).astype(np.int64) + 1
        dies, last_day = code == len(codes) - 1, np.full(n_people, np.inf)
        np.minimum.at(last_day, who[dies], age_days[dies])
        events = pl.DataFrame({"life": who, "age_days": age_days, "code": pl.Series(codes).gather(code)})
        yield events.filter(age_days <= last_day[who])
        is_alive[who[dies]] = False
        fading *= 0.6
        for kept in (lasting, fading):
            np.add.at(kept, who, traits[code])
