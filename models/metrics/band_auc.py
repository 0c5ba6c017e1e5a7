"""The AUC of each disease within bands of sex and five years of age, and its mean over them.

`band_samples` chooses the cases and controls. Subgroups are measured at the first gap, from the same scores.
"""

import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from io import BufferedRandom
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import Histories
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.band_samples import band_sample
from lifecourse.models.metrics.groupings import Grouping, ScoredPeople
from lifecourse.models.metrics.ranking import Ranking, auc_interval, refuse_nan
from lifecourse.models.metrics.subgroup_tests import SUBGROUPS_SCHEMA, TESTS_SCHEMA, SubgroupBands, subgroup_tests
from lifecourse.models.records import ragged_rows
from lifecourse.models.scoring import RateModel
from lifecourse.models.tokens import OUTCOME_GROUPS, SEXES, outcome_group

# Bounds the (moments, outcomes) scores held at once.
PEOPLE_PER_PART = 512
# The controls' scores wait in memory, then on disk, up to these sizes. The model is run again for the rest.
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
        "control_error": pa.float64(),
        "sampling": pa.string(),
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
            scores = _Scores(file, len(model.outcomes))
            rankings, n_cases = _rank_cases(scores, _parts(model, batches(), design, groupings), design)
            if rankings:
                file.seek(0)
                for part in _parts(model, batches(), design, groupings):
                    _add_controls(scores.again(part), part, rankings)
                n_gaps = len(design.gap_months)
                n_views = n_gaps + sum(len(grouping.levels) for grouping in groupings)
                cells = _measures(rankings, (len(model.outcomes), len(SEXES), n_views, design.n_bands))
                return BandAuc(
                    *_tables(model.outcomes, cells[:, :, :, :n_gaps], n_cases, design),
                    *_subgroup_tables(model.outcomes, cells[:, :, :, n_gaps:], groupings),
                )
    return BandAuc(*(schema.empty_table() for schema in (AUC_SCHEMA, BANDS_SCHEMA, SUBGROUPS_SCHEMA, TESTS_SCHEMA)))


class _Part:
    """The sample of some people of one sex, and the row of each of its moments among the scores."""

    def __init__(
        self, model: RateModel, histories: Histories, design: BandDesign, groupings: Sequence[Grouping]
    ) -> None:
        self.sample = sample = band_sample(model, histories, design)
        self._design, self._groupings, self._n_outcomes = design, groupings, len(model.outcomes)
        self.sex = int(histories.sex[0])
        self.outcome = sample.histories.indices_in(model.outcomes)  # (positions,)
        self.case_outcome = self.outcome[sample.case_position]
        self.case_group = np.array([outcome_group(outcome) for outcome in model.outcomes])[self.case_outcome]

        for_controls, for_cases = np.zeros((2, len(sample.person)), dtype=bool)
        for_cases[sample.moment[:, sample.cases][sample.band[:, sample.cases] >= 0]] = True
        for (gap, _, _), targets in sample.controls.items():
            for_controls[sample.moment[gap, targets]] = True
        # The controls' moments come first, as the second reading needs no others.
        self.control_moments = np.flatnonzero(for_controls)
        self.moments = np.concatenate([self.control_moments, np.flatnonzero(for_cases & ~for_controls)])
        row = np.zeros(len(sample.person), dtype=np.int64)
        row[self.moments] = np.arange(len(self.moments))
        self.score_row = row[sample.moment]  # (gaps, targets)

    def scores(self, moments: NDArray[np.int64]) -> NDArray[np.float32]:
        if not len(moments):
            return np.empty((0, self._n_outcomes), dtype=np.float32)
        return refuse_nan(np.asarray(self.sample.scores(moments), dtype=np.float32))

    def cases(self) -> Iterator[tuple[int, int, NDArray[np.int64]]]:
        """Each view, with its gap and the places of its cases among the sample's."""
        sample = self.sample
        by_gap = [np.flatnonzero(band[sample.cases] >= 0) for band in sample.band]
        for gap, places in enumerate(by_gap):
            yield gap, gap, places
        scored = self._scored(sample.cases[by_gap[0]], sample.case_position[by_gap[0]])
        for grouping, views in self._views():
            level = grouping.level_of(sample.histories, scored)
            for place, view in enumerate(views):
                yield view, 0, by_gap[0][level == place]

    def subgroups_of_controls(self) -> Iterator[tuple[int, NDArray[np.bool_]]]:
        """Each subgroup's view, and which targets of the first gap may be its controls."""
        targets = np.arange(self.sample.band.shape[1])
        for grouping, views in self._views():
            level = None if grouping.of_cases_only else grouping.level_of(self.sample.histories, self._scored(targets))
            for place, view in enumerate(views):
                yield view, np.ones(len(targets), dtype=bool) if level is None else level == place

    def _scored(self, targets: NDArray[np.int64], case_position: NDArray[np.int64] | None = None) -> ScoredPeople:
        moments = self.sample.moment[0, targets]
        return ScoredPeople(self.sample.person[moments], self.sample.known_by_days[moments], case_position)

    def _views(self) -> Iterator[tuple[Grouping, range]]:
        first = len(self._design.gap_months)
        for grouping in self._groupings:
            yield grouping, range(first, first + len(grouping.levels))
            first += len(grouping.levels)


class _Scores:
    """The (moments, outcomes) log hazards of each part, for two readings in the same order."""

    def __init__(self, file: BufferedRandom, n_outcomes: int) -> None:
        self.n_outcomes, self._file, self._n_saved = n_outcomes, file, 0
        self._held: list[NDArray[np.float32]] = []

    def first(self, part: _Part) -> NDArray[np.float32]:
        scores = part.scores(part.moments)
        of_controls = scores[: len(part.control_moments)]
        if sum(held.nbytes for held in self._held) < HELD_BYTES:
            self._held.append(of_controls.copy())
        elif self._file.tell() < SAVED_BYTES:
            self._file.write(of_controls.ravel().data)
            self._n_saved += 1
        return scores

    def again(self, part: _Part) -> NDArray[np.float32]:
        """The rows of the controls."""
        if self._held:
            return self._held.pop(0)
        self._n_saved -= 1
        if self._n_saved < 0:
            return part.scores(part.control_moments)
        scores = np.empty((len(part.control_moments), self.n_outcomes), dtype=np.float32)
        self._file.readinto(scores.ravel().data)
        return scores


def _parts(
    model: RateModel, batches: Iterable[Histories], design: BandDesign, groupings: Sequence[Grouping]
) -> Iterator[_Part]:
    for histories in batches:
        for sex in range(len(SEXES)):
            people = np.flatnonzero(histories.sex == sex)
            for start in range(0, len(people), PEOPLE_PER_PART):
                yield _Part(model, histories.take(people[start : start + PEOPLE_PER_PART]), design, groupings)


Rankings = dict[Cell, tuple[NDArray[np.integer], Ranking]]  # with the outcomes that have enough cases in the cell


def _rank_cases(scores: _Scores, parts: Iterable[_Part], design: BandDesign) -> tuple[Rankings, NDArray[np.int64]]:
    n_cases_total = np.zeros((len(SEXES), scores.n_outcomes), dtype=np.int64)
    found = defaultdict(list)
    for part in parts:
        n_cases_total[part.sex] += np.bincount(part.case_outcome, minlength=scores.n_outcomes)
        part_scores = scores.first(part)
        for view, gap, cases in part.cases():
            targets, outcome = part.sample.cases[cases], part.case_outcome[cases].astype(np.uint16)
            score = part_scores[part.score_row[gap, targets], outcome]
            place = part.sample.band[gap, targets] * len(OUTCOME_GROUPS) + part.case_group[cases]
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
    sample, histories = part.sample, part.sample.histories
    had = np.flatnonzero(part.outcome >= 0)
    first_rows = np.searchsorted(sample.person[part.control_moments], np.arange(len(histories) + 1))
    offsets, rows = ragged_rows(first_rows, histories.person[had])
    had = np.repeat(had, np.diff(offsets))
    is_barred = histories.age_days[had] <= sample.free_until_days[part.control_moments[rows]]
    scores[rows[is_barred], part.outcome[had[is_barred]]] = np.nan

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
    for (gap, band, group), targets in sample.controls.items():
        add((gap, part.sex, band, group), gap, targets)
        for view, is_member in subgroups if gap == 0 else ():
            add((view, part.sex, band, group), gap, targets[is_member[targets]])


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

    # The controls' share of a band's variance, going by the counts. The same people are controls in every band.
    from_controls = np.sqrt(cells[3] * cells[0] / np.maximum(cells[0] + cells[1], 1)).sum(axis=-1) ** 2
    by_sex = (*(values.sum(axis=-1) for values in (used, cells[0], cells[2], cells[3])), from_controls)
    sums = np.stack([with_both_sexes(values) for values in by_sex])
    outcome, sex_of, gap_of = np.nonzero(sums[0])
    n_bands, n_scored, auc_sum, variance_sum, control_variance = sums[:, outcome, sex_of, gap_of]
    auc = auc_sum / n_bands
    means = [
        *(codes[outcome], sexes[sex_of], gaps[gap_of], with_both_sexes(n_cases_total.T)[outcome, sex_of]),
        *(auc, *auc_interval(auc, variance_sum / n_bands**2), n_scored, n_bands, np.sqrt(control_variance) / n_bands),
        ["authors" if design.authors_rule else "at_risk"] * len(auc),
    ]
    return pa.table(means, schema=AUC_SCHEMA), pa.table(bands, schema=BANDS_SCHEMA)
