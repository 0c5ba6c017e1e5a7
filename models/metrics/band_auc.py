"""The AUC of each disease within bands of sex and five years of age, and its mean over them.

`band_samples` chooses the cases and controls. Subgroups are measured at the first gap, from the same scores.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from lifecourse.models.histories import Histories
from lifecourse.models.metrics.band_design import BandDesign
from lifecourse.models.metrics.band_samples import band_sample, of_one_sex
from lifecourse.models.metrics.groupings import Grouping, ScoredPeople
from lifecourse.models.metrics.ranking import Ranking, auc_interval, refuse_nan
from lifecourse.models.metrics.subgroup_tests import SUBGROUPS_SCHEMA, TESTS_SCHEMA, SubgroupBands, subgroup_tests
from lifecourse.models.records import ragged_rows
from lifecourse.models.scoring import RateModel
from lifecourse.models.tokens import OUTCOME_GROUPS, SEXES, outcome_group
from lifecourse.models.workers import Map

T = TypeVar("T")

# Bounds the (moments, outcomes) scores held at once.
PEOPLE_PER_PART = 512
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
    groupings: Sequence[Grouping] = (),
    each: Map = map,
) -> BandAuc:
    """Bands without a control or with too few cases are left out. Reads the batches twice: cases, then controls."""

    def of_parts(work: Callable[[_Part], T]) -> Iterator[T]:
        return each(
            lambda people: work(_Part(model, people, design, groupings)), of_one_sex(batches(), PEOPLE_PER_PART)
        )

    rankings, n_cases = _rank_cases(of_parts(_cases) if model.outcomes else (), len(model.outcomes), design)
    if not rankings:
        return BandAuc(*(schema.empty_table() for schema in (AUC_SCHEMA, BANDS_SCHEMA, SUBGROUPS_SCHEMA, TESTS_SCHEMA)))
    for blocks in of_parts(lambda part: list(_controls(part, rankings))):
        for ranking, block in blocks:
            ranking.add_controls(block)
    n_gaps = len(design.gap_months)
    n_views = n_gaps + sum(len(grouping.levels) for grouping in groupings)
    cells = _measures(rankings, (len(model.outcomes), len(SEXES), n_views, design.n_bands))
    return BandAuc(
        *_tables(model.outcomes, cells[:, :, :, :n_gaps], n_cases, design),
        *_subgroup_tables(model.outcomes, cells[:, :, :, n_gaps:], groupings),
    )


class _Part:
    """The sample of some people of one sex."""

    def __init__(
        self, model: RateModel, histories: Histories, design: BandDesign, groupings: Sequence[Grouping]
    ) -> None:
        self.sample = sample = band_sample(model, histories, design)
        self._design, self._groupings = design, groupings
        self.sex = int(histories.sex[0])
        self.outcome = sample.histories.indices_in(model.outcomes)  # (positions,)
        self.case_outcome = self.outcome[sample.case_position]
        self.case_group = np.array([outcome_group(outcome) for outcome in model.outcomes])[self.case_outcome]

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


Rankings = dict[Cell, tuple[NDArray[np.integer], Ranking]]  # with the outcomes that have enough cases in the cell


class _Cases(NamedTuple):
    sex: int
    outcome: NDArray[np.int64]  # of every case, at any age
    by_cell: dict[Cell, tuple[NDArray[np.uint16], NDArray[np.float32]]]  # outcomes and scores


def _cases(part: _Part) -> _Cases:
    """A case needs the score of its own outcome alone."""
    sample, by_cell = part.sample, {}
    gaps, places = np.nonzero(sample.band[:, sample.cases] >= 0)
    scores = np.empty((len(sample.band), len(sample.cases)), dtype=np.float32)
    if len(places):
        moments = sample.moment[gaps, sample.cases[places]]
        scores[gaps, places] = refuse_nan(sample.own_scores(moments, part.case_outcome[places]))
    for view, gap, cases in part.cases():
        place = sample.band[gap, sample.cases[cases]] * len(OUTCOME_GROUPS) + part.case_group[cases]
        for number in np.flatnonzero(np.bincount(place)).tolist():
            here = cases[place == number]
            band, group = divmod(number, len(OUTCOME_GROUPS))
            by_cell[view, part.sex, band, group] = part.case_outcome[here].astype(np.uint16), scores[gap, here]
    return _Cases(part.sex, part.case_outcome, by_cell)


def _rank_cases(parts: Iterable[_Cases], n_outcomes: int, design: BandDesign) -> tuple[Rankings, NDArray[np.int64]]:
    n_cases_total = np.zeros((len(SEXES), n_outcomes), dtype=np.int64)
    found = defaultdict(list)
    for part in parts:
        n_cases_total[part.sex] += np.bincount(part.outcome, minlength=n_outcomes)
        for cell, cases in part.by_cell.items():
            found[cell].append(cases)

    rankings: Rankings = {}
    for cell in sorted(found):
        outcome, score = (np.concatenate(arrays) for arrays in zip(*found.pop(cell), strict=True))
        fewest = design.min_band_cases if cell[0] < len(design.gap_months) else design.min_subgroup_band_cases
        enough = np.bincount(outcome) >= max(fewest, 1)
        if enough.any():
            kept, columns = enough[outcome], np.flatnonzero(enough)
            rankings[cell] = columns, Ranking(np.searchsorted(columns, outcome[kept]), score[kept], len(columns))
    return rankings, n_cases_total


def _controls(part: _Part, rankings: Rankings) -> Iterator[tuple[Ranking, NDArray[np.float32]]]:
    """For each ranking, (its outcomes, controls), with NaN for those who have had the outcome."""
    sample, histories = part.sample, part.sample.histories
    is_needed = np.zeros(len(sample.person), dtype=bool)
    for (gap, _, _), targets in sample.controls.items():
        is_needed[sample.moment[gap, targets]] = True
    moments, row_of_moment = np.flatnonzero(is_needed), is_needed.cumsum() - 1
    if not len(moments):
        return
    scores = refuse_nan(np.asarray(sample.scores(moments), dtype=np.float32))
    had = np.flatnonzero(part.outcome >= 0)
    first_rows = np.searchsorted(sample.person[moments], np.arange(len(histories) + 1))
    offsets, rows = ragged_rows(first_rows, histories.person[had])
    had = np.repeat(had, np.diff(offsets))
    is_barred = histories.age_days[had] <= sample.free_until_days[moments[rows]]
    scores[rows[is_barred], part.outcome[had[is_barred]]] = np.nan

    subgroups = list(part.subgroups_of_controls())
    for (gap, band, group), targets in sample.controls.items():
        views = [(view, targets[is_member[targets]]) for view, is_member in subgroups if gap == 0]
        for view, chosen in [(gap, targets), *views]:
            if (view, part.sex, band, group) in rankings and len(chosen):
                columns, ranking = rankings[view, part.sex, band, group]
                rows = row_of_moment[sample.moment[gap, chosen]]
                block = np.empty((len(columns), len(rows)), dtype=np.float32)
                for start in range(0, len(rows), ROWS_IN_CACHE):
                    some = slice(start, start + ROWS_IN_CACHE)
                    block[:, some] = scores[rows[some], columns[0] : columns[-1] + 1].T[columns - columns[0]]
                yield ranking, block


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
