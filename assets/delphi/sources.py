"""Which Delphi models score a cohort: its own, one that it borrows from a cohort or a file, or both if it adapts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from lifecourse.assets.delphi.named_tokens import with_outcomes_of
from lifecourse.assets.engine.model_files import model_files, model_path, spelt_plainly
from lifecourse.assets.engine.step import NO_CUTOFF, Key, cutoff_date
from lifecourse.assets.errors import InputError
from lifecourse.assets.settings.base import parse_day
from lifecourse.assets.settings.models import Variant
from lifecourse.assets.study import Study

if TYPE_CHECKING:
    from lifecourse.assets.engine.build import Build
    from lifecourse.models.delphi.model import Delphi

OWN_VALIDATION = "split = 'validation'"
BORROWED = "delphi_borrowed"  # the name of a model beside the one that was adapted from it
# The settings by which an extract's own split is read.
_DECIDE_THE_SPLIT = ("held_out", "people", "columns", "ignore_columns")


@dataclass(frozen=True)
class ModelSource:
    name: str  # for the `model` column
    seed: int
    table: str  # a suffix for table names, unique among a cohort's sources
    inputs: tuple[Key, ...] = ()
    is_external: bool = False  # trained on other people, as far as can be told
    path: Path | None = None  # of a model from outside the store
    # Which rows of a table with person_id and split are this model's validation people, as a SQL condition.
    validation: str = OWN_VALIDATION
    kinds: tuple[str, ...] | None = None  # of record that it may read, if not all
    may_overlap: bool = False  # though of this extract: it was adapted from elsewhere, or may have another split

    @property
    def files(self) -> Callable[[], Mapping[str, Path]]:
        return lambda: model_files(self.path) if self.path else {}

    def open(self, build: "Build") -> "Delphi":
        model = self.open_with_its_calendar(build)
        return model.at_latest_level() if self.is_external else model

    def open_with_its_calendar(self, build: "Build") -> "Delphi":
        """For questions about the people that it was trained on."""
        if not self.path and not self.is_external:
            _refuse_later_cutoff(build, self.inputs[0])
        model = open_model(self.path or build.path(self.inputs[0]), build.study.delphi.device, build.threads)
        model = with_outcomes_of(build.study, model) if self.path else model
        return model if self.kinds is None else model.reading(self.kinds)


def open_model(path: Path, device: str = "auto", threads: int | None = None) -> "Delphi":
    import torch

    from lifecourse.models.delphi import ModelError, load_model

    if threads:
        torch.set_num_threads(threads)
    try:
        return load_model(path, device)
    except ModelError as error:
        raise InputError(str(error)) from None


def delphi_sources(study: Study, cohort: str, cutoff: str) -> list[ModelSource]:
    """The cohort's main model comes first."""
    settings = study.cohorts[cohort]
    if settings.model is None:
        return _trained_in(study, cohort, cutoff, cohort)
    borrowed = _borrowed(study, cohort, settings.model)
    if not settings.adapt:
        return borrowed
    (own,) = _trained_in(study, cohort, cutoff, cohort)
    return [replace(own, may_overlap=False), replace(borrowed[0], name=BORROWED, table=BORROWED)]


def variants_of(study: Study, cohort: str) -> list[Variant]:
    """The bundles that a cohort writes. One that is adapted has its lender's size, and is the only one."""
    settings = study.cohorts[cohort]
    return study.delphi.variants if settings.model is None else study.delphi.variants[: bool(settings.adapt)]


def _lender_in_study(study: Study, model: str) -> tuple[str, str] | None:
    """The cohort and the cut-off as written, unless it is the path of a model."""
    lender, _, day = spelt_plainly(model).rstrip("/").partition("/")
    path = model_path(study.file, model)
    is_model_path = path.is_file() or (path / "model.json").is_file() or (path / "ckpt.pt").is_file()
    return (lender, day) if lender in study.cohorts and not is_model_path else None


def _borrowed(study: Study, cohort: str, model: str) -> list[ModelSource]:
    if lent := _lender_in_study(study, model):
        return _trained_in(study, lent[0], _lent_cutoff(study, cohort, *lent), cohort)
    path = model_path(study.file, model)
    if not model.strip() or not path.exists():
        raise InputError(
            f'{study.file}: cohorts.{cohort}.model: "{model}" names neither a cohort of this study '
            f'({", ".join(study.cohorts)}) nor a file. Write "COHORT/YYYY-MM-DD", or the path of a bundle or a '
            "ckpt.pt."
        )
    # A checkpoint that comes with the authors' files was trained on them.
    is_external = not study.cohorts[cohort].has_given_split
    return [ModelSource("delphi", 0, "delphi", is_external=is_external, path=path, kinds=study.delphi.inputs)]


def _trained_in(study: Study, lender: str, cutoff: str, cohort: str) -> list[ModelSource]:
    """Cohorts of one extract share their split, so validation people are new to each other's models."""
    settings = study.cohorts[cohort]
    is_external = settings.path != study.cohorts[lender].path and not settings.has_given_split
    splits_differ = any(
        getattr(settings, n, None) != getattr(study.cohorts[lender], n, None) for n in _DECIDE_THE_SPLIT
    )
    return [
        ModelSource(
            variant.name,
            variant.seed,
            variant.bundle,
            (Key(lender, variant.bundle, cutoff),),
            is_external,
            validation=OWN_VALIDATION if is_external else validation_condition(study, cohort, variant),
            may_overlap=study.cohorts[lender].adapt is not None or splits_differ,
        )
        for variant in variants_of(study, lender)
    ]


def _refuse_later_cutoff(build: "Build", bundle: Key) -> None:
    if build.cutoff and (cutoff_date(bundle.cutoff) or date.max) > build.cutoff:
        raise InputError(
            f"{build.study.file}: {build.step.cohort} is tested from {build.cutoff} with {bundle}, which was trained "
            "on later records of the same extract. Borrow a model of that cut-off or an earlier one."
        )


def validation_condition(study: Study, cohort: str, variant: Variant) -> str:
    """A further split is a hash of the id too. The authors' files come with their split, which is kept."""
    if variant.split_seed is None or study.cohorts[cohort].has_given_split:
        return OWN_VALIDATION
    return f"{person_draw(f'resplit:{study.split.seed}:{variant.split_seed}')} < {study.split.validation_share}"


def person_draw(salt: str) -> str:
    """SQL for a number in [0, 1) that depends only on the salt and the person's id."""
    return f"(md5_number_lower('{salt}:' || person_id) / pow(2, 64))"


def _lent_cutoff(study: Study, cohort: str, lender: str, day: str) -> str:
    place = f"{study.file}: cohorts.{cohort}.model"
    settings = study.cohorts[lender]
    _refuse_a_ring(study, [cohort])
    if not settings.fits_delphi:
        raise InputError(
            f'{place}: the cohort "{lender}" trains no model, as it borrows one itself. Name a cohort that trains or '
            "adapts one."
        )
    listed = [cutoff.isoformat() for cutoff in settings.cutoffs] or [NO_CUTOFF]
    choices = " or ".join(f'"{lender}/{cutoff}"' for cutoff in listed)
    day = day.strip().removeprefix("cutoff=")
    if not day:
        if len(listed) > 1:
            raise InputError(f'{place}: the cohort "{lender}" has several cut-offs. Write {choices}.')
        return listed[0]
    if day.lower() == NO_CUTOFF:
        if settings.cutoffs:
            raise InputError(f'{place}: the cohort "{lender}" is trained at a cut-off. Write {choices}.')
        return NO_CUTOFF
    if settings.index:
        raise InputError(f'{place}: the cohort "{lender}" has index dates, and so no cut-off. Write {choices}.')
    if not settings.has_calendar:
        raise InputError(f'{place}: the cohort "{lender}" has no calendar dates, and so no cut-off. Write {choices}.')
    try:
        return parse_day(day).isoformat()
    except ValueError as error:
        raise InputError(f"{place}: {error}, as in {choices}.") from None


def _refuse_a_ring(study: Study, borrowers: list[str]) -> None:
    settings = study.cohorts[borrowers[-1]]
    if settings.adapt and (lent := _lender_in_study(study, settings.model or "")):
        if lent[0] in borrowers:
            raise InputError(
                f"{study.file}: cohorts.{borrowers[0]}.model: {' borrows from '.join([*borrowers, lent[0]])}, so no "
                "model is trained first. Remove `model` and `adapt` from one of them."
            )
        _refuse_a_ring(study, [*borrowers, lent[0]])
