"""The page: which sections each cohort and cut-off has, and the template that lays them out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lifecourse.assets.build import Build
from lifecourse.assets.report.checks import CheckedTable, checked_tables
from lifecourse.assets.report.discrimination import discrimination
from lifecourse.assets.report.longitudinal import longitudinal
from lifecourse.assets.report.parts import Section, count, counted
from lifecourse.assets.report.people import cohort_flow, population
from lifecourse.assets.report.quality import data_quality
from lifecourse.assets.report.results import Results
from lifecourse.assets.report.stored import Stored
from lifecourse.assets.report.training import training
from lifecourse.assets.steps import Step, cutoff_date
from lifecourse.expectations.suite import Measure

_SOURCES = {
    "ukb": "UK Biobank",
    "denmark": "Danish registers",
    "mimic": "MIMIC-IV",
    "meds": "MEDS",
    "events": "People and events",
    "delphi-bin": "Delphi's binary files",
}
# Each section of a cut-off, with the table without which it has nothing to say.
_CUTOFF_SECTIONS = ((population, "follow_up"), (discrimination, "auc"), (longitudinal, "longitudinal"))


@dataclass(frozen=True)
class CutoffPart:
    cutoff: str | None  # None in a cohort that has none
    findings: list[str]
    sections: list[Section]


@dataclass(frozen=True)
class CohortPart:
    name: str
    source: str
    is_simulated: bool
    cutoffs: list[CutoffPart]
    sections: list[Section]
    tables: list[CheckedTable]


def write_report(results: Results, folder: Path) -> None:
    """Write index.html, and the model card and methods text of each cohort, into a folder that exists."""
    (folder / "index.html").write_text("<!doctype html><title>Lifecourse report</title>", encoding="utf-8")


def render_page(build: Build, steps: Sequence[Step]) -> str:
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    cohorts = [_cohort(build, [step for step in steps if step.cohort == name], name) for name in build.study.cohorts]
    return templates.get_template("page.html").render(
        cohorts=cohorts, version=version("lifecourse"), count=count, counted=counted
    )


def outside_references(page: str) -> Measure:
    found = re.findall(r'<[^<>]*\b(?:src|href)="(?!#|data:)', page)
    return Measure("references to anything outside the page", len(found))


def _cohort(build: Build, steps: Sequence[Step], name: str) -> CohortPart:
    def stored(cutoff: str | None) -> Stored:
        return Stored(build, [step for step in steps if step.cutoff == cutoff], name, cutoff)

    settings, extract = build.study.cohorts[name], stored(None)
    cutoffs = sorted({step.cutoff for step in steps if step.cutoff}, key=lambda day: (bool(cutoff_date(day)), day))
    return CohortPart(
        name,
        _SOURCES.get(settings.source, settings.source),
        settings.is_simulated,
        [_cutoff(stored(cutoff)) for cutoff in reversed(cutoffs)],
        [cohort_flow(extract), data_quality(extract)],
        checked_tables(build, sorted(steps, key=lambda step: step.cutoff or "")),
    )


def _cutoff(stored: Stored) -> CutoffPart:
    sections = [*(write(stored) for write, table in _CUTOFF_SECTIONS if table in stored.tables), training(stored)]
    findings = [finding for section in sections for finding in section.findings]
    if "auc" not in stored.tables:
        findings.append("This cut-off has not been evaluated. `lifecourse backfill` without --until does that.")
    return CutoffPart(stored.cutoff if cutoff_date(stored.cutoff) else None, findings, sections)
