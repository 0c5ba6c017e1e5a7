"""The time at risk as a table, so that queries and analysts read the one that the models do."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from lifecourse.assets.build import Build
from lifecourse.assets.split.histories import history_batches
from lifecourse.models.histories import OUTCOME_GROUPS
from lifecourse.models.risk_sets import time_at_risk

_SCHEMA = pa.schema(
    {"person_id": pa.string(), "register": pa.string(), "from_age_days": pa.int32(), "to_age_days": pa.int32()}
)


def write_at_risk(build: Build) -> None:
    # The spans do not depend on diagnoses, so each history here is its first token alone.
    build.view("sequences", "SELECT person_id, sex AS token, 0 AS age_days, 0 AS known_age_days FROM follow_up")
    build.write("at_risk", pa.Table.from_batches(_spans(build), _SCHEMA))


def _spans(build: Build) -> Iterator[pa.RecordBatch]:
    for ids, histories in history_batches(build.db):
        spans = time_at_risk(histories)
        span, group = np.nonzero(spans.starts < spans.ends)
        ages = [ages[span, group].astype(np.int32) for ages in (spans.starts, spans.ends)]
        yield pa.record_batch([ids.take(spans.person[span]), pa.array(OUTCOME_GROUPS).take(group), *ages], _SCHEMA)
