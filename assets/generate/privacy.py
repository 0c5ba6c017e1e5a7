"""The privacy table: whose records it needs, and what it says without them."""

from concurrent.futures import Executor
from dataclasses import asdict
from functools import partial

import numpy as np
from numpy.typing import NDArray

from lifecourse.assets.delphi.sources import ModelSource
from lifecourse.assets.engine.build import Build, show_query
from lifecourse.assets.engine.cautions import Caution
from lifecourse.assets.evaluation.baseline import open_baseline
from lifecourse.assets.generate.trajectories import count_people, some_people
from lifecourse.assets.split.histories import history_batches
from lifecourse.expectations.generate import SYNTHETIC_PRIVACY
from lifecourse.models.delphi.devices import single_threaded_workers
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.generate.history_edits import places
from lifecourse.models.generate.likelihood import PEOPLE_AT_ONCE, losses_per_event
from lifecourse.models.generate.privacy import Copies, Sign, nearest_people, telling_by_loss
from lifecourse.models.histories import Histories
from lifecourse.models.scoring import RateModel
from lifecourse.models.tokens import is_disease

TABLE = SYNTHETIC_PRIVACY.table
FEWEST_PEOPLE = 20
MOST_SYNTHETIC, MOST_NEIGHBOURS = 5000, 50_000
# Of each kind. An AUC then has a standard error of 0.009, and its flag is 0.1 above chance.
MOST_LOSSES = 2000
_TRAIN, _HELD_OUT = "split = 'train'", "split = 'validation'"
# The tuning people only chose the step to stop at, and would dilute any sign of memorising.
_FITTING = f"{_TRAIN} AND NOT tuning"


class Privacy:
    """Takes the synthetic cohort a batch at a time."""

    def __init__(self, build: Build, source: ModelSource, model: Delphi) -> None:
        self._build, self._model = build, model
        self._why_not = _why_not(build, source, model)
        self._first: list[Histories] = []
        if not self._why_not:
            diseases = list(filter(is_disease, model.outcomes))
            self._copies = Copies(diseases, (people for _, people in history_batches(build.db, _TRAIN)))

    def add(self, synthetic: Histories) -> None:
        if not self._why_not:
            self._copies.add_synthetic(synthetic)
            if room := MOST_SYNTHETIC - sum(map(len, self._first)):
                self._first.append(synthetic.take(np.arange(min(room, len(synthetic)))))

    def write(self) -> None:
        build = self._build
        if self._why_not:
            build.write_rows(TABLE)
            build.caution(TABLE, Caution.PRIVACY_NOT_MEASURED, self._why_not)
            return
        for _, people in history_batches(build.db, _HELD_OUT):
            self._copies.add_held_out(people)
        train, held_out = (some_people(build, where, MOST_NEIGHBOURS) for where in (_FITTING, _HELD_OUT))
        assert train and held_out
        nearest = nearest_people(self._first, train, held_out, self._model.outcomes)
        signs = [*self._copies.signs(), *nearest, *self._loss_signs(train, held_out)]
        build.write_rows(TABLE, [{**asdict(sign), "is_flagged": sign.is_flagged} for sign in signs])
        show_query(build, TABLE, "generate/privacy_summary")
        if flagged := [sign.measure for sign in signs if sign.is_flagged]:
            build.caution(
                TABLE,
                Caution.PRIVACY_FLAG,
                f"PRIVACY FLAG ({', '.join(flagged)}): the model shows signs of having learned single people. Treat "
                "it and its synthetic cohort as personal data. Fewer steps, a smaller size or more people may help.",
            )
        if unsure := [sign.measure for sign in signs if sign.value > sign.flag_above and not sign.is_flagged]:
            build.caution(
                TABLE,
                Caution.PRIVACY_UNDECIDED,
                f"Privacy is undecided for {', '.join(unsure)}: the value is above its threshold, but there are too "
                "few people to tell that from chance. Do not read the lack of a flag as a pass.",
            )
        if not self._model.description:
            build.caution(
                TABLE,
                Caution.PRIVACY_OF_A_CHECKPOINT,
                "The checkpoint is taken to be trained on this train.bin. If not, this says nothing.",
            )

    def _loss_signs(self, *groups: Histories) -> list[Sign]:
        """The second takes off the baseline's loss, since some histories are hard for any model."""
        baseline = open_baseline(self._build)
        outcomes = sorted(set(self._model.outcomes).intersection(baseline.outcomes))
        if not outcomes:
            return []
        with single_threaded_workers(self._build.threads if self._model.device.type == "cpu" else 1) as workers:
            of = partial(_losses, outcomes=outcomes, seed=self._build.study.generate.seed, workers=workers)
            own, plain = ([of(model, people) for people in groups] for model in (self._model, baseline))
        relative = (loss - reference for loss, reference in zip(own, plain, strict=True))
        return [telling_by_loss("loss_auc", *own), telling_by_loss("relative_loss_auc", *relative)]


def _losses(
    model: RateModel, people: Histories, outcomes: list[str], seed: int, workers: Executor
) -> NDArray[np.float64]:
    chosen = np.argsort(people.draw_key, kind="stable")[:MOST_LOSSES]
    parts = (people.take(chosen[batch]) for batch in places(len(chosen), PEOPLE_AT_ONCE))
    return np.concatenate(list(workers.map(lambda part: losses_per_event(model, part, outcomes, seed), parts)))


def _why_not(build: Build, source: ModelSource, model: Delphi) -> str | None:
    """Against people that the model never saw, any model would look private."""
    if not _is_trained_here(build, source, model):
        return (
            "Privacy is not measured, since the borrowed model's training people are not known to be this cohort's. "
            "Read this table in the study that trained it before sharing its synthetic cohort."
        )
    if min(count_people(build, where) for where in (_FITTING, _HELD_OUT)) < FEWEST_PEOPLE:
        return f"Privacy is not measured, since that takes {FEWEST_PEOPLE} people or more in each split."
    return None


def _is_trained_here(build: Build, source: ModelSource, model: Delphi) -> bool:
    if build.cohort.model is None:
        return True
    if not model.description:
        return not source.is_external
    provenance = model.description.get("provenance", {})
    here = {table: build.manifest(build.step.key(table)).content_hash for table in ("sequences", "follow_up")}
    # An early bundle does not say whether it had a split of its own, which would put held-out people in its training.
    return here.items() <= provenance.get("content_hashes", {}).items() and provenance.get("is_resplit") is False
