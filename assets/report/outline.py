"""Which sections each cohort and cut-off has, and what they add up to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from lifecourse.assets.engine.step import NO_CUTOFF
from lifecourse.assets.report.cautions import cautions, kind_of_training_data
from lifecourse.assets.report.parts import Headline, Section, Table, Topic
from lifecourse.assets.report.results import CohortFacts, Results
from lifecourse.assets.report.sections.adaptation import adaptation
from lifecourse.assets.report.sections.comparators import comparators
from lifecourse.assets.report.sections.cutoffs import across_cutoffs
from lifecourse.assets.report.sections.discrimination import discrimination
from lifecourse.assets.report.sections.diseases import diseases
from lifecourse.assets.report.sections.explanation import disease_map, effects
from lifecourse.assets.report.sections.external import external
from lifecourse.assets.report.sections.federation import federation
from lifecourse.assets.report.sections.generation import synthetic, trajectories
from lifecourse.assets.report.sections.incidence import incidence
from lifecourse.assets.report.sections.longitudinal import longitudinal
from lifecourse.assets.report.sections.outcomes import outcomes
from lifecourse.assets.report.sections.people import people
from lifecourse.assets.report.sections.predictors import predictors
from lifecourse.assets.report.sections.quality import quality
from lifecourse.assets.report.sections.subgroups import subgroups
from lifecourse.assets.report.sections.training import training
from lifecourse.assets.report.view import View
from lifecourse.assets.report.wording import SOURCES

# One disease's curves take about 4 kB. This budget is shared by a cohort's cut-offs; the first is always detailed.
DISEASES_IN_DETAIL = 2600
_EVALUATED = (
    *(outcomes, adaptation, predictors, discrimination, subgroups, incidence, longitudinal, comparators, external),
    *(disease_map, effects, trajectories, synthetic, federation, diseases),
)


@dataclass(frozen=True)
class CutoffPart:
    cutoff: str
    day: str | None
    stamp: str  # inside every figure
    sections: list[Section]
    findings: dict[Topic, list[str]]
    headlines: list[Headline]
    opening: list[Table]


@dataclass(frozen=True)
class CohortPart:
    name: str
    slug: str  # safe in a URL and as a folder's name
    facts: CohortFacts
    cutoffs: list[CutoffPart]  # the leading one first
    quality: Section
    across_cutoffs: Section

    @property
    def source(self) -> str:
        return SOURCES.get(self.facts.source, self.facts.source)


def outline(results: Results) -> list[CohortPart]:
    cohorts: list[CohortPart] = []
    for name, facts in results.cohorts.items():
        slug = re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("-")[:80] or "cohort"
        while slug.lower() in (cohort.slug.lower() for cohort in cohorts):
            slug += "_"
        cutoffs = [_cutoff(view) for view in _views(results, name)]
        cohorts.append(
            CohortPart(name, slug, facts, cutoffs, quality(View(results, name, None)), across_cutoffs(results, name))
        )
    return cohorts


def _views(results: Results, cohort: str) -> Iterator[View]:
    """First the newest of the study's own cut-offs that was evaluated; then the others, newest first."""
    cutoffs = results.cohorts[cohort].cutoffs
    order = sorted(cutoffs, key=lambda cutoff: (cutoff != NO_CUTOFF, cutoff), reverse=True) or [NO_CUTOFF]
    if cutoffs:
        leading = min(order, key=lambda cutoff: (not cutoffs[cutoff].is_evaluated, cutoffs[cutoff].is_backfilled))
        order.sort(key=lambda cutoff: cutoff != leading)
    n_diseases = 0
    for cutoff in order:
        view = View(results, cohort, cutoff)
        n_diseases += max(view.table("auc")["code"].n_unique(), view.table("longitudinal")["outcome"].n_unique())
        yield View(results, cohort, cutoff, is_detailed=cutoff == order[0] or n_diseases <= DISEASES_IN_DETAIL)


def _cutoff(view: View) -> CutoffPart:
    writers = (people, *(_EVALUATED if view.at_cutoff.is_evaluated else ()), training)
    sections = [section for write in writers if (section := write(view))]
    found = [*((Topic.CAUTION, text) for text in cautions(view)), *(f for s in sections for f in s.findings)]
    findings = {topic: texts for topic in Topic if (texts := [text for of, text in found if of == topic])}
    # A study's own outcomes take the place of the means over diseases.
    leading = [section for section in sections if section.name in ("people", "outcomes")]
    is_own = any(section.headlines for section in leading[1:])
    headlines = [headline for section in (leading if is_own else sections) for headline in section.headlines]
    opening = [section.opening for section in sections if section.opening and section.opening.rows]
    return CutoffPart(view.cutoff or NO_CUTOFF, view.day, _stamp(view), sections, findings, headlines, opening)


def _stamp(view: View) -> str:
    if view.facts.data_kind != "real":
        return f"{view.facts.data_kind} data"
    return f"model trained on {kind} data" if (kind := kind_of_training_data(view)) else ""
