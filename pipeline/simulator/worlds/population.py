"""The people of a world: their lives, what is recorded of them, and their true rates and risks."""

import zlib
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lifecourse.simulator.columns import NEVER, dates, day, pick
from lifecourse.simulator.hazards import DAYS_PER_YEAR
from lifecourse.simulator.outcomes import DEATH
from lifecourse.simulator.worlds.rates import GP_ENDS, SHARE_WITHOUT_GP, Rate, deaths_after, rate_of
from lifecourse.simulator.worlds.settings import FATAL_STAY, World

# One date for everybody, or a date for each row of `people`.
When = date | pl.Series


class Population:
    """`people` and `events` have the columns of an `events` extract. Arrays follow the rows of `people`."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._end = day(world.end.isoformat())
        self._draw_lives()
        self._keep_survivors()
        self._backdate()
        self._exit = np.minimum(self._death, self._end)
        self.people = self._people()
        self.events = pl.concat([self._diagnoses(), self._fatal_stays()]).sort("person_id", "date", "code")

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.people.write_csv(folder / "people.csv")
        self.events.write_csv(folder / "events.csv")

    def at_age(self, age_days: NDArray | int) -> pl.Series:
        return dates(self._birth + age_days)

    def rate_per_day(self, outcome: str, at: When) -> NDArray[np.float64]:
        """The true rate on the day after `at`, given all that has happened by then; 0 for whoever is not at risk."""
        now = self._days(at)
        rate = self._rate(outcome).between(now, now + 1)
        if outcome == DEATH:
            for code, died in deaths_after(self.world).items():
                since = now - self._onsets[code]
                with np.errstate(divide="ignore"):
                    rate -= np.log(_spared(died, since, since + 1))
        return np.where(self._at_risk(outcome, now), rate, 0)

    def risk(self, outcome: str, at: When, days: int) -> NDArray[np.float64]:
        """The true chance of the outcome in the days after `at`, with death competing; 0 for whoever is not at risk."""
        now = self._days(at)
        steps = np.unique(np.r_[np.arange(min(days, 45)), np.linspace(0, days, 61).round()]).astype(np.int64)
        later = now + steps[:, None]
        alive = np.exp(-self._rate(DEATH).between(now, later))
        for code, died in deaths_after(self.world).items():
            if code != outcome:
                since = now - self._onsets[code]
                falls_ill = -np.diff(np.exp(-self._rate(code).between(now, later)), axis=0)
                waited = steps[:, None] - (steps[:-1] + steps[1:] + 1) / 2
                spared_if_well = 1 - np.interp(waited, np.arange(len(died)), died) @ falls_ill
                alive *= np.where(since >= 0, _spared(died, since, since + steps[:, None]), spared_if_well)
        if outcome == DEATH:
            risk = 1 - alive[-1]
        else:
            falls_ill = -np.diff(np.exp(-self._rate(outcome).between(now, later)), axis=0)
            risk = (falls_ill * (alive[:-1] + alive[1:]) / 2).sum(axis=0)
        return np.where(self._at_risk(outcome, now), risk, 0)

    def _at_risk(self, outcome: str, now: NDArray[np.int64]) -> NDArray[np.bool_]:
        return (now >= self._entry) & (now <= self._end) & (now < np.minimum(self._death, self._onsets[outcome]))

    def _days(self, at: When) -> NDArray[np.int64]:
        """Dates past the end, and missing ones, become the day after it, when nobody is at risk."""
        days = day(at.isoformat()) if isinstance(at, date) else at.cast(pl.Int64).fill_null(NEVER).to_numpy()
        return np.broadcast_to(np.minimum(days, self._end + 1), len(self._birth))

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self.world.seed, zlib.crc32(purpose.encode())])

    def _rate(self, outcome: str) -> Rate:
        return rate_of(self.world, outcome, self._birth, self._male, self._gp_group)

    def _days_in(self, purpose: str, years: tuple[int, int]) -> NDArray[np.int64]:
        return self._rng(purpose).integers(day(f"{years[0]}-01-01"), day(f"{years[1] + 1}-01-01"), self.world.people)

    def _draw_lives(self) -> None:
        world = self.world
        self._birth = self._days_in("birth", world.born)
        self._male = self._rng("sex").random(world.people) < 0.5
        shares = [1 - world.gp_share, world.gp_share * 0.7, world.gp_share * 0.3]
        self._gp_group = self._rng("gp").choice(len(GP_ENDS), world.people, p=shares)
        self._onsets = {code: self._rate(code).draw(self._rng(code), self._birth) for code in (*world.codes, DEATH)}
        self._death = self._onsets[DEATH]
        for code, died in deaths_after(world).items():
            delay = np.searchsorted(died, self._rng(f"dying of {code}").random(world.people), side="right")
            self._death = np.minimum(self._death, np.where(delay < len(died), self._onsets[code] + delay, NEVER))

    def _keep_survivors(self) -> None:
        world, entry = self.world, self._birth
        self._first_contact = self._birth
        if world.pile_up_days is not None:
            entry = self._first_contact = np.maximum(entry, self._days_in("first contact", (2000, 2012)))
        if world.recruited:
            entry = np.maximum(entry, self._days_in("entry", world.recruited))
        if world.register_opens:
            entry = np.maximum(entry, day(world.register_opens.isoformat()))
        kept = (self._death > entry) & (entry < self._end)
        self._entry, self._first_contact = entry[kept], self._first_contact[kept]
        self._birth, self._death = self._birth[kept], self._death[kept]
        self._male, self._gp_group = self._male[kept], self._gp_group[kept]
        self._onsets = {code: onset[kept] for code, onset in self._onsets.items()}

    def _backdate(self) -> None:
        """People are chosen blind to their later lives, so that a back-dated row foretells nothing."""
        if not self.world.register_opens:
            return
        rng, opens = self._rng("backdating"), day(self.world.register_opens.isoformat())
        for code in (*self.world.common, *self.world.rare):
            share_ill = np.mean(self._onsets[code] <= np.minimum(self._death, self._end))
            earlier = opens - rng.integers(1, int(15 * DAYS_PER_YEAR), len(self._birth))
            chosen = (rng.random(len(earlier)) < share_ill * self.world.backdated_share) & (earlier > self._birth)
            self._onsets[code] = np.where(chosen, earlier, self._onsets[code])

    def _people(self) -> pl.DataFrame:
        death = np.where(self._death <= self._end, self._death, NEVER)
        columns = {
            "person_id": pl.Series(7_100_000 + np.arange(len(death))).cast(pl.String),
            "sex": pick(("female", "male"), self._male),
            "birth_date": dates(self._birth),
            "death_date": dates(death),
        }
        if self.world.pile_up_days is not None:
            columns["records_start_date"] = dates(self._first_contact)
        if self.world.recruited:
            columns["entry_date"] = dates(self._entry)
        if self.world.struck_off:
            columns["exit_date"] = dates(np.where(death < NEVER, death - 1, self._end))
        return pl.DataFrame(columns)

    def _diagnoses(self) -> pl.DataFrame:
        world, rng = self.world, self._rng("recording")
        onsets = np.stack([self._onsets[code] for code in world.codes])
        disease, person = np.nonzero(onsets <= self._exit)
        on = onsets[disease, person]
        if world.pile_up_days is not None:
            revealed = self._first_contact[person] + rng.integers(0, world.pile_up_days + 1, len(on))
            on = np.where(on < self._first_contact[person], np.minimum(revealed, self._exit[person]), on)
        by_gp = np.isin(world.codes, world.gp_found)[disease] & (on <= np.array(GP_ENDS)[self._gp_group[person]])
        by_gp &= rng.random(len(on)) >= SHARE_WITHOUT_GP
        is_cancer = np.char.startswith(world.codes, "C")[disease]
        sources = pick(("hospital", "gp", "cancer"), by_gp + 2 * is_cancer)
        return self._rows(person, pick(world.codes, disease), on, on, sources)

    def _fatal_stays(self) -> pl.DataFrame:
        rng, size = self._rng("fatal stays"), len(self._death)
        person = np.flatnonzero((self._death <= self._end) & (rng.random(size) < self.world.fatal_stay_share))
        admitted = np.maximum(self._death[person] - rng.integers(1, 31, len(person)), self._entry[person])
        only = np.zeros_like(person)
        return self._rows(person, pick([FATAL_STAY], only), admitted, self._death[person], pick(["hospital"], only))

    def _rows(self, person: NDArray, code: pl.Series, on: NDArray, known: NDArray, source: pl.Series) -> pl.DataFrame:
        person_id = self.people["person_id"].gather(person)
        return pl.DataFrame(
            {"person_id": person_id, "code": code, "date": dates(on), "known_date": dates(known), "source": source}
        )


def _spared(died: NDArray[np.float64], since: NDArray[np.int64], until: NDArray[np.int64]) -> NDArray[np.float64]:
    """The chance that a disease which has spared a person for `since` days still has after `until` days."""
    before, after = (1 - died.take(days, mode="clip") for days in (since, until))
    return after / np.maximum(before, 1e-12)
