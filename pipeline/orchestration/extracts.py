"""Each cohort's extract as a source asset, with a check of its headers."""

import dagster as dg

from lifecourse.assets.engine.manifest import Recipe, digest
from lifecourse.assets.engine.step import Step
from lifecourse.assets.errors import InputError, without_values
from lifecourse.assets.extract.steps import extract_steps
from lifecourse.assets.study import Study, load_study
from lifecourse.orchestration.runs import dagster_name

HEADERS_CHECK = "headers"


def extract_key(cohort: str) -> dg.AssetKey:
    return dg.AssetKey([cohort, "extract"])


def reads_extract(step: Step) -> bool:
    return step.key("people") in step.keys


def extract_version(recipe: Recipe) -> str:
    return digest(recipe.files)


def extract_spec(study: Study, cohort: str) -> dg.AssetSpec:
    settings = study.cohorts[cohort]
    return dg.AssetSpec(
        extract_key(cohort),
        description=f"The files of this `{settings.source}` extract, as delivered.",
        group_name=dagster_name(cohort, "extract"),
        metadata={"path": dg.MetadataValue.path(settings.path)},
    )


def headers_check(study: Study, cohort: str) -> dg.AssetChecksDefinition:
    @dg.asset_check(
        asset=extract_key(cohort), name=HEADERS_CHECK, description="Every file and column that is needed is there."
    )
    def check() -> dg.AssetCheckResult:
        try:
            next(filter(reads_extract, extract_steps(load_study(study.file), cohort))).files()
        except (InputError, OSError) as error:
            return dg.AssetCheckResult(passed=False, description=str(without_values(error, cohort)))
        return dg.AssetCheckResult(passed=True)

    return check
