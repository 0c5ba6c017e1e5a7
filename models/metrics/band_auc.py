"""Delphi's AUC (Shmatko et al., Nature 2025): cases against controls of the same sex and five-year age band.

Every token is a target, scored at the person's last token more than the gap before it, and falls in that token's band.
A disease's cases are its own targets. Its controls are the people who never get it, one random target each per band.
Only targets at ages when the disease's register could see the person count, for cases and controls alike.
Subgroups are measured at the first gap, from the same scores.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BufferedRandom
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import DAYS_PER_YEAR, OUTCOME_GROUPS, SEXES, Histories, outcome_group
from lifecourse.models.knots import uniform_draws, with_random_knots
from lifecourse.models.metrics.groupings import Grouping
from lifecourse.models.metrics.ranking import Ranking, auc_interval, refuse_nan
from lifecourse.models.metrics.subgroup_tests import SUBGROUPS_SCHEMA, TESTS_SCHEMA, SubgroupBands, subgroup_tests
from lifecourse.models.risk_sets import at_risk_spans
from lifecourse.models.scoring import RateModel

BAND_YEARS = 5
# "No gap" still keeps a token from being scored at another of the same day.
SHORTEST_GAP_DAYS = 0.1
# Bounds the (positions, outcomes) scores held at once.
PEOPLE_PER_PART = 1024
# Scores wait for the second reading in memory, then on disk, up to these sizes. The model is run again for the rest.
HELD_BYTES = 2**29
SAVED_BYTES = 2**32
# Scores are turned from rows of people to rows of outcomes this many people at a time.
ROWS_IN_CACHE = 128

AUC_SCHEMA = pa.schema(
    {
        "code": pa.string(),
        "sex": pa.string(),
        "gap_months": pa.int32(),
        "n_cases": pa.int64(),
        "auc": pa.float64(),
        "ci_low": pa.float64(),
        "ci_high": pa.float64(),
        "n_cases_scored": pa.int64(),
        "n_bands": pa.int32(),
    }
)
BANDS_SCHEMA = pa.schema(
    {
        "code": pa.string(),
        "sex": pa.string(),
        "gap_months": pa.int32(),
        "band_start_years": pa.int32(),
        "n_cases": pa.int64(),
        "n_controls": pa.int64(),
        "auc": pa.float64(),
        "auc_variance": pa.float64(),
    }
)

# Places in the views, the sexes, the bands and the outcome groups. The views are the gaps, then all the subgroups.
Cell = tuple[int, int, int, int]


@dataclass(frozen=True)
class BandDesign:
    ages: tuple[int, int]
    gap_months: Sequence[int]
    min_band_cases: int
    seed: int
    min_subgroup_band_cases: int = 6

    @property
    def edges_years(self) -> NDArray[np.int64]:
        return np.array([*range(*self.ages, BAND_YEARS), self.ages[1]])


class BandAuc(NamedTuple):
    means: pa.Table  # AUC_SCHEMA; n_cases counts cases at any age, so that it picks the same diseases at every gap
    bands: pa.Table  # BANDS_SCHEMA
    subgroups: pa.Table  # SUBGROUPS_SCHEMA
    subgroup_tests: pa.Table  # TESTS_SCHEMA


def band_auc(
    model: RateModel,
    batches: Callable[[], Iterable[Histories]],
    design: BandDesign,
    scratch: Path | None = None,
    groupings: Sequence[Grouping] = (),
) -> BandAuc:
    """Bands without a control or with too few cases are left out. Reads the batches twice: cases, then controls."""
    if model.outcomes:
        with tempfile.TemporaryFile(dir=scratch) as file:
            scores = _Scores(model, file)
            rankings, n_cases = _rank_cases(scores, _parts(model, batches(), design, groupings), design)
            if rankings:
                file.seek(0)
                for part in _parts(model, batches(), design, groupings):
                    _add_controls(scores.again(part), part, rankings)
                n_gaps = len(design.gap_months)
                n_views = n_gaps + sum(len(grouping.levels) for grouping in groupings)
                cells = _measures(rankings, (len(model.outcomes), len(SEXES), n_views, len(design.edges_years) - 1))
                return BandAuc(
                    *_tables(model.outcomes, cells[:, :, :, :n_gaps], n_cases, design),
                    *_subgroup_tables(model.outcomes, cells[:, :, :, n_gaps:], groupings),
                )
    return BandAuc(*(schema.empty_table() for schema in (AUC_SCHEMA, BANDS_SCHEMA, SUBGROUPS_SCHEMA, TESTS_SCHEMA)))


class _Part:
    """People of one sex with their `no_event` tokens, and for each gap where every position is scored as a target."""

    def __init__(
        self, histories: Histories, outcomes: Sequence[str], design: BandDesign, groupings: Sequence[Grouping]
    ) -> None:
        self.histories = histories = with_random_knots(histories, design.seed)
        self.design, self.groupings = design, groupings
        self.sex = int(histories.sex[0])
        self.person = histories.person
        self.outcome = histories.indices_in(outcomes)
        self.group_of_outcome = np.array([outcome_group(outcome) for outcome in outcomes])
        self.n_bands = len(design.edges_years) - 1

        age = histories.age_days.astype(np.float64)
        starts, ends = (ages[self.person] for ages in at_risk_spans(histories))
        self.observed = (starts < age[:, None]) & (age[:, None] <= ends)  # (positions, groups)
        self.is_case = (self.outcome >= 0) & self.observed[np.arange(len(age)), self.group_of_outcome[self.outcome]]

        timeline = self.person * (np.ceil(age.max()) + 1) + age
        gap_days = np.maximum(np.array(design.gap_months) * DAYS_PER_YEAR / 12, SHORTEST_GAP_DAYS)
        self.scored_at = np.searchsorted(timeline, timeline - gap_days[:, None]) - 1  # (gaps, positions)
        band = (np.searchsorted(design.edges_years * DAYS_PER_YEAR, age, side="right") - 1)[self.scored_at]
        has_band = (self.scored_at >= histories.offsets[self.person]) & (band < self.n_bands)
        self.band = np.where(has_band, band, -1)

        self.controls = dict(self._control_targets())
        for_controls, for_cases = np.zeros((2, len(age)), dtype=bool)
        for_cases[self.scored_at[self.is_case & (self.band >= 0)]] = True
        for cell, targets in self.controls.items():
            for_controls[self.scored_at[cell[0], targets]] = True
        # The controls' positions come first, as the second reading needs no others.
        self.scored_controls = np.flatnonzero(for_controls)
        self.scored = np.concatenate([self.scored_controls, np.flatnonzero(for_cases & ~for_controls)])
        row = np.zeros(len(age), dtype=np.int64)
        row[self.scored] = np.arange(len(self.scored))
        self.score_row = row[self.scored_at]  # (gaps, positions), among the scored positions

    def cases(self) -> Iterator[tuple[int, int, NDArray[np.int64]]]:
        """Each view, with its gap and its cases' targets."""
        by_gap = [np.flatnonzero(self.is_case & (band >= 0)) for band in self.band]
        for gap, targets in enumerate(by_gap):
            yield gap, gap, targets
        for grouping, views in self._views():
            level = grouping.level_at(self.histories)
            level = level[by_gap[0] if grouping.of_cases_only else self.scored_at[0, by_gap[0]]]
            for place, view in enumerate(views):
                yield view, 0, by_gap[0][level == place]

    def subgroups_of_controls(self) -> Iterator[tuple[int, NDArray[np.bool_]]]:
        """Each subgroup's view, and which targets of the first gap may be its controls."""
        for grouping, views in self._views():
            level = None if grouping.of_cases_only else grouping.level_at(self.histories)[self.scored_at[0]]
            for place, view in enumerate(views):
                yield view, np.ones(len(self.person), dtype=bool) if level is None else level == place

    def _views(self) -> Iterator[tuple[Grouping, range]]:
        first = len(self.design.gap_months)
        for grouping in self.groupings:
            yield grouping, range(first, first + len(grouping.levels))
            first += len(grouping.levels)

    def _control_targets(self) -> Iterator[tuple[Cell, NDArray[np.int64]]]:
        """Each cell's targets: one at random per person, among those at which the group's register saw them."""
        histories = self.histories
        place = np.arange(len(self.person)) - histories.offsets[self.person]
        shuffled = np.argsort(self.person + uniform_draws(self.design.seed, place, histories.draw_key[self.person]))
        for gap, band_of in enumerate(self.band):
            for band in range(self.n_bands):
                in_band = shuffled[band_of[shuffled] == band]
                for group in range(len(OUTCOME_GROUPS)):
                    targets = in_band[self.observed[in_band, group]]
                    yield (gap, self.sex, band, group), targets[np.diff(self.person[targets], prepend=-1) > 0]


class _Scores:
    """The (scored positions, outcomes) log rates of each part, for two readings in the same order."""

    def __init__(self, model: RateModel, file: BufferedRandom) -> None:
        self.model, self._file, self._n_saved = model, file, 0
        self._held: list[NDArray[np.float32]] = []

    def first(self, part: _Part) -> NDArray[np.float32]:
        scores = self._run(part, part.scored)
        if sum(held.nbytes for held in self._held) < HELD_BYTES:
            self._held.append(scores)
        elif self._file.tell() < SAVED_BYTES:
            self._file.write(scores[: len(part.scored_controls)].ravel().data)
            self._n_saved += 1
        return scores

    def again(self, part: _Part) -> NDArray[np.float32]:
        """At least the rows of the controls."""
        if self._held:
            return self._held.pop(0)
        self._n_saved -= 1
        if self._n_saved < 0:
            return self._run(part, part.scored_controls)
        scores = np.empty((len(part.scored_controls), len(self.model.outcomes)), dtype=np.float32)
        self._file.readinto(scores.ravel().data)
        return scores

    def _run(self, part: _Part, positions: NDArray[np.int64]) -> NDArray[np.float32]:
        if not len(positions):
            return np.empty((0, len(self.model.outcomes)), dtype=np.float32)
        return refuse_nan(np.asarray(self.model.log_rates(part.histories, positions), dtype=np.float32))


def _parts(
    model: RateModel, batches: Iterable[Histories], design: BandDesign, groupings: Sequence[Grouping]
) -> Iterator[_Part]:
    for histories in batches:
        for sex in range(len(SEXES)):
            people = np.flatnonzero(histories.sex == sex)
            for start in range(0, len(people), PEOPLE_PER_PART):
                yield _Part(histories.take(people[start : start + PEOPLE_PER_PART]), model.outcomes, design, groupings)


Rankings = dict[Cell, tuple[NDArray[np.integer], Ranking]]  # with the outcomes that have enough cases in the cell


def _rank_cases(scores: _Scores, parts: Iterable[_Part], design: BandDesign) -> tuple[Rankings, NDArray[np.int64]]:
    n_cases_total = np.zeros((len(SEXES), len(scores.model.outcomes)), dtype=np.int64)
    found = defaultdict(list)
    for part in parts:
        n_cases_total[part.sex] += np.bincount(part.outcome[part.is_case], minlength=n_cases_total.shape[1])
        part_scores = scores.first(part)
        for view, gap, targets in part.cases():
            outcome = part.outcome[targets].astype(np.uint16)
            score = part_scores[part.score_row[gap, targets], outcome]
            place = part.band[gap, targets] * len(OUTCOME_GROUPS) + part.group_of_outcome[outcome]
            for number in np.flatnonzero(np.bincount(place)).tolist():
                here = np.flatnonzero(place == number)
                found[view, part.sex, *divmod(number, len(OUTCOME_GROUPS))].append((outcome[here], score[here]))

    rankings: Rankings = {}
    for cell in sorted(found):
        outcome, score = (np.concatenate(arrays) for arrays in zip(*found.pop(cell), strict=True))
        fewest = design.min_band_cases if cell[0] < len(design.gap_months) else design.min_subgroup_band_cases
        enough = np.bincount(outcome) >= max(fewest, 1)
        if enough.any():
            kept, columns = enough[outcome], np.flatnonzero(enough)
            rankings[cell] = columns, Ranking(np.searchsorted(columns, outcome[kept]), score[kept], len(columns))
    return rankings, n_cases_total


def _add_controls(scores: NDArray[np.float32], part: _Part, rankings: Rankings) -> None:
    # Someone who ever has an outcome is no control for it.
    known = part.outcome >= 0
    n_rows = np.bincount(part.person[part.scored_controls], minlength=len(part.histories))
    first_row, n_rows = (values[part.person[known]] for values in (n_rows.cumsum() - n_rows, n_rows))
    rows = np.repeat(first_row - (n_rows.cumsum() - n_rows), n_rows) + np.arange(n_rows.sum())
    scores[rows, np.repeat(part.outcome[known], n_rows)] = np.nan

    def add(cell: Cell, gap: int, targets: NDArray[np.int64]) -> None:
        if cell in rankings and len(targets):
            columns, ranking = rankings[cell]
            rows = part.score_row[gap, targets]
            block = np.empty((len(columns), len(rows)), dtype=np.float32)
            for start in range(0, len(rows), ROWS_IN_CACHE):
                some = slice(start, start + ROWS_IN_CACHE)
                block[:, some] = scores[rows[some], columns[0] : columns[-1] + 1].T[columns - columns[0]]
            ranking.add_marked_controls(block)

    subgroups = list(part.subgroups_of_controls())
    for (gap, sex, band, group), targets in part.controls.items():
        add((gap, sex, band, group), gap, targets)
        for view, is_member in subgroups if gap == 0 else ():
            add((view, sex, band, group), gap, targets[is_member[targets]])


def _measures(rankings: Rankings, shape: tuple[int, int, int, int]) -> NDArray[np.float64]:
    """Cases, controls, AUC and its variance, each (outcomes, sexes, views, bands); 0 where a band is left out."""
    cells = np.zeros((4, *shape))
    while rankings:
        (view, sex, band, _), (columns, ranking) = rankings.popitem()
        cell = ranking.result()
        values = np.stack([cell.n_cases, cell.n_controls, cell.auc, cell.auc_variance])
        cells[:, columns, sex, view, band] = np.where(cell.n_controls > 0, values, 0)
    return cells


def _subgroup_tables(
    outcomes: Sequence[str], cells: NDArray[np.float64], groupings: Sequence[Grouping]
) -> tuple[pa.Table, pa.Table]:
    tables = [(SUBGROUPS_SCHEMA.empty_table(), TESTS_SCHEMA.empty_table())]
    for grouping in groupings:
        own, cells = np.split(cells, [len(grouping.levels)], axis=3)
        if grouping.levels == SEXES:  # the sexes meet within bands of age alone
            own = own.sum(axis=2, keepdims=True)
        tables.append(subgroup_tests(grouping.name, grouping.levels, outcomes, SubgroupBands(*own)))
    subgroups, tests = map(pa.concat_tables, zip(*tables, strict=True))
    return subgroups, tests


def _tables(
    outcomes: Sequence[str], cells: NDArray[np.float64], n_cases_total: NDArray[np.int64], design: BandDesign
) -> tuple[pa.Table, pa.Table]:
    codes, sexes, gaps = np.array(outcomes), np.array([*SEXES, "both"]), np.array(design.gap_months)
    used = cells[0] > 0
    outcome, sex_of, gap_of, band_of = np.nonzero(used)
    bands = [codes[outcome], sexes[sex_of], gaps[gap_of], design.edges_years[band_of], *cells[:, used]]

    def with_both_sexes(values: NDArray) -> NDArray:
        return np.concatenate([values, values.sum(axis=1, keepdims=True)], axis=1)

    sums = np.stack([with_both_sexes(values.sum(axis=-1)) for values in (used, cells[0], cells[2], cells[3])])
    outcome, sex_of, gap_of = np.nonzero(sums[0])
    n_bands, n_scored, auc_sum, variance_sum = sums[:, outcome, sex_of, gap_of]
    auc = auc_sum / n_bands
    means = [
        *(codes[outcome], sexes[sex_of], gaps[gap_of], with_both_sexes(n_cases_total.T)[outcome, sex_of]),
        *(auc, *auc_interval(auc, variance_sum / n_bands**2), n_scored, n_bands),
    ]
    return pa.table(means, schema=AUC_SCHEMA), pa.table(bands, schema=BANDS_SCHEMA)
