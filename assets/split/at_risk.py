"""The time at risk as a table, so that queries and analysts use the same one as the models."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lifecourse.assets.engine.build import Build
from lifecourse.assets.split.histories import history_batches
from lifecourse.expectations.suite import Measure
from lifecourse.models.risk_sets import time_at_risk
from lifecourse.models.tokens import OUTCOME_GROUPS

_SCHEMA = pa.schema(
    {"person_id": pa.string(), "register": pa.string(), "from_age_days": pa.int32(), "to_age_days": pa.int32()}
)
# The spans do not depend on diagnoses, so each history here is its first token alone.
_SEXES = "(SELECT person_id, sex AS token, 0 AS age_days, 0 AS known_age_days FROM follow_up)"


def write_at_risk(build: Build) -> None:
    build.write("at_risk", pa.Table.from_batches(_spans(build), _SCHEMA))


def expect_time_to_train_on(build: Build) -> None:
    has_none = not build.value("SELECT count(*) FROM at_risk WHERE register <> 'death'")
    remedy = (
        "A model would have nothing to learn from, as no rate rests on time before entry or in a wash-out. Choose a "
        "later cut-off, an earlier eligibility.on or fewer washout_days, or borrow a model with the setting model."
    )
    build.expect("at_risk", Measure("cut-offs with no time at risk before them", int(has_none), remedy=remedy))


def _spans(build: Build) -> Iterator[pa.RecordBatch]:
    for ids, histories in history_batches(build.db, sequences=_SEXES):
        spans = time_at_risk(histories)
        span, group = np.nonzero(spans.starts < spans.ends)
        ages = [ages[span, group].astype(np.int32) for ages in (spans.starts, spans.ends)]
        yield pa.record_batch([ids.take(spans.person[span]), pa.array(OUTCOME_GROUPS).take(group), *ages], _SCHEMA)
