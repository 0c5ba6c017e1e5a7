"""What a sample of an extract's rows shows before a run: values that cannot be read, and cut-offs that cannot work."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from dateutil.relativedelta import relativedelta

from lifecourse.assets.engine.database import connect
from lifecourse.assets.errors import InputError, without_values
from lifecourse.assets.extract.load import unread_measure
from lifecourse.assets.extract.source import Source
from lifecourse.assets.files.delivery import Delivery
from lifecourse.assets.files.kinds import Field
from lifecourse.assets.files.reader import Reader
from lifecourse.assets.study import Study
from lifecourse.sql import query

_DATES = ("birth_date", "records_start_date", "entry_date", "exit_date", "death_date")
# With less of the records before it, a cut-off leaves little to learn from.
_LEAST_SHARE_BEFORE = 0.05


@dataclass(frozen=True)
class _Span:
    """The first days on which anybody is followed and has a record, and the last on which anybody is seen."""

    first_entry: date | None
    first_record: date | None
    early_record: date | None  # by which `_LEAST_SHARE_BEFORE` of the records lie
    last_seen: date | None


def check_sample(study: Study, cohort: str, source: Source, delivery: Delivery) -> list[str]:
    """Raises InputError for what is sure to fail, and returns remarks on what the sample cannot settle."""
    with TemporaryDirectory() as scratch, closing(connect(Path(scratch), 1, study.run.memory_gb)) as db:
        reader = Reader(db, Path(scratch), study.cohorts[cohort].read_options, is_sampling=True)
        try:
            remarks = list(_load(study, reader, source, source.derived(study.cohorts[cohort], delivery, reader)))
            dates = query("extract/sampled_span").format(record_date=source.record_date, share=_LEAST_SHARE_BEFORE)
            span = _Span(*db.execute(dates).fetchall()[0]) if reader.has_seen_spread else _Span(None, None, None, None)
        except Exception as error:
            raise without_values(error, f"reading a sample of {delivery.folder}") from None
    return [*remarks, *_judge_cutoffs(study, cohort, span, is_sure=reader.has_seen_all)]


def _load(study: Study, reader: Reader, source: Source, delivery: Delivery) -> Iterator[str]:
    """Make the view `sample`, of the rows of all files."""
    # As in a run, a file for one year shows how the others count their days.
    files = sorted(source.sampled(delivery), key=lambda found: not found.kind.may_come_by_year)
    fields = [field for found in files for field in (*found.kind.fields, *found.columns.values())]
    fields += [Field(name, "date") for name in _DATES]
    loaded = reader.load("sample", files, list({field.name: field for field in fields}.values()))
    for unread in loaded.unread:
        measure = unread_measure(study.quality, unread)
        allowed = measure.allowed if reader.has_seen_all else max(measure.allowed, unread.out_of // 10)
        if unread.count > allowed:
            raise InputError(f"{unread.found.file}: {measure}")
        yield f"{unread.found.file.name}: {unread.count:,} values of {unread.column} cannot be read."


def _judge_cutoffs(study: Study, cohort: str, span: _Span, *, is_sure: bool) -> Iterator[str]:
    settings, evaluation = study.cohorts[cohort], study.evaluation
    end = settings.follow_up_end or span.last_seen
    for cutoff in settings.cutoffs:
        start = max(filter(None, (span.first_entry, settings.records_start)), default=None)
        is_too_early = (start and cutoff <= start) or (span.first_record and cutoff < span.first_record)
        if is_too_early and not settings.model:
            first = max(filter(None, (start, span.first_record)))
            cause = f"the cut-off {cutoff} leaves nothing to train on, as follow-up and records start in {first:%B %Y}."
            if is_sure or (settings.records_start and cutoff <= settings.records_start):
                raise InputError(f"{study.file}: cohorts.{cohort}: {cause} Give the setting cutoffs a later day.")
            yield f"Judged by the sample, {cause} Choose a later one."
        elif (span.early_record and cutoff < span.early_record) or (start and (cutoff - start).days < 365):
            yield f"The cut-off {cutoff} is near the start of the records, with little before it. Choose a later one."
        for years in evaluation.horizon_years:
            closes = cutoff + relativedelta(months=evaluation.longitudinal_gap_months + 12 * years)
            if end and closes > end:
                yield (
                    f"The cut-off {cutoff} is too near the end for a {years}-year longitudinal test: its outcome "
                    f"window closes on {closes}, and follow-up ends in {end:%B %Y}. "
                    "Choose an earlier cut-off or a shorter horizon."
                )
