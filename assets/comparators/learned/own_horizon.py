"""The risk scores as they are meant to be used: from the day of their measurements, over their own horizon."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.comparators.clinical.catalogue import chosen_scores
from lifecourse.assets.comparators.examples import examples_from, outcome_definitions
from lifecourse.assets.comparators.learned.delphi_logits import delphi_logits
from lifecourse.assets.comparators.learned.recruitment_auc import TABLE, Row, judged
from lifecourse.assets.errors import listed
from lifecourse.models.scoring import RateModel
from lifecourse.sql import query

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build


def risk_score_rows(build: "Build", delphi: RateModel, is_male: NDArray[np.bool_]) -> Iterator[Row]:
    """Rows of `recruitment_auc`. `is_male` is of the table `recruits`, and the table `examples` is replaced."""
    from lifecourse.assets.comparators.clinical.risks import risks_at_recruitment

    chosen = [score for score in chosen_scores(build.study.comparators) if score.answers]
    risks, definitions = risks_at_recruitment(build, chosen) if chosen else {}, outcome_definitions(build.study)
    for years in sorted({score.horizon_years for score in risks}):
        scores = [score for score in risks if score.horizon_years == years]
        outcomes = {score.outcome: definitions[score.outcome] for score in scores}
        build.set(recruitment_years=years)
        starts = f"{query('comparators/learned/recruitment_starts')} WHERE NOT is_train"
        examples = examples_from(build, starts, outcomes)
        if not len(examples.person):
            titles = listed([score.title for score in scores])
            build.note(TABLE, f"There is no row for {titles}: nobody was recruited {years} years before the cut-off.")
            continue
        recruits = build.db.sql("SELECT recruit FROM examples JOIN recruits USING (person_id) ORDER BY example")
        recruit = recruits.fetchnumpy()["recruit"]
        logits = delphi_logits(build, delphi, "examples", examples.age_days, outcomes)
        values = {("delphi", outcome): logit for outcome, logit in logits.items()}
        values |= {(score.name, score.outcome): risks[score][recruit] for score in scores}
        notices: dict[object, str | None] = {score.name: score.notice for score in scores}
        for row in judged(build, values, examples, np.ones(len(recruit), dtype=bool), is_male[recruit], years):
            yield row | {"notice": notices.get(row["model"])}
