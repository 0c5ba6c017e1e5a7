"""Fitting a borrowed model to another cohort: its base rates alone, or its network too."""

import copy
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lifecourse.models.delphi.base_rates import BEFORE_ENTRY, FOLLOWED, BaseRates, fit_base_rates
from lifecourse.models.delphi.devices import single_threaded_workers
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import HazardNetwork, network_of
from lifecourse.models.delphi.plan import DelphiPlan
from lifecourse.models.delphi.recalibration import FollowedRates, recalibrated
from lifecourse.models.delphi.steppers import Stepper
from lifecourse.models.delphi.training import (
    MOST_CALIBRATION_PEOPLE,
    Check,
    Progress,
    Start,
    sample_of,
    train,
)
from lifecourse.models.delphi.transformer import Network
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, PADDING, RESERVED, code_families
from lifecourse.models.errors import ModelError
from lifecourse.models.histories import Histories
from lifecourse.models.lineage import people_behind
from lifecourse.models.risk_sets import TIME_KINDS, time_at_risk
from lifecourse.models.tokens import DEATH

Way = Literal["recalibrate", "finetune"]

# What the lender has learned moves at the cohort's share of all the people of both, and at least at this pace.
_SLOWEST_PACE = 0.1


def check_can_adapt(lender: Delphi, way: Way) -> None:
    if lender.is_published:
        raise ModelError(
            "a model of the published recipe has no base rates and no likelihood for censored time, so it cannot be "
            'adapted. Remove `adapt` to evaluate it as it is, or borrow one that was trained with preset = "auto".'
        )
    if way == "finetune" and not isinstance(lender.network, HazardNetwork):
        raise ModelError(
            'the network of a bundle of format 1 cannot be trained any more. Give adapt = "recalibrate", or have its '
            "study run again with this version of Lifecourse."
        )


@dataclass(frozen=True)
class Adaptation:
    lender: Delphi
    way: Way
    kin: Mapping[str, str]  # for a new token of a named outcome, the lender's token that it starts as

    def vocabulary(self, observed: Collection[str]) -> tuple[str, ...]:
        return (*RESERVED, *sorted({*self.lender.vocabulary, *observed} - {*RESERVED, DEATH}), DEATH)

    def plan(self, usual: DelphiPlan, can_stop: bool) -> DelphiPlan:
        """Decay would pull the weights away from the lender's. So would steps with nothing to stop them."""
        dropout = self.lender.description.get("settings", {}).get("dropout", usual.dropout)
        steps = usual.steps if self.way == "finetune" and can_stop else 0
        return replace(usual, shape=self.lender.network.shape, steps=steps, weight_decay=0.0, dropout=dropout)

    def described(self, vocabulary: Collection[str]) -> dict[str, object]:
        return {"adapt": self.way, "n_new_codes": len(set(vocabulary) - set(self.lender.vocabulary))}

    def train(
        self,
        people: Histories,
        is_tuning: NDArray[np.bool_],
        vocabulary: tuple[str, ...],
        plan: DelphiPlan,
        *,
        device: torch.device,
        threads: int,
        checkpoint: Path | None,
        report: Callable[[str], None],
    ) -> tuple[Delphi, Progress]:
        """As `training.train`. The result has no effects of records."""
        lender, is_tuning = self.lender, is_tuning & (plan.steps > 0)
        assert lender.base
        old = torch.tensor([lender.indices.get(self.kin.get(name, name), PADDING) for name in vocabulary])
        is_new = torch.tensor([name not in lender.indices for name in vocabulary])
        trained = lender.description.get("training", {})

        def followed_rates(network: Network, among: NDArray[np.bool_]) -> FollowedRates:
            model = Delphi(copy.deepcopy(network), vocabulary, copy.deepcopy(lent)).to(device)
            chosen, ages = sample_of(people, among, MOST_CALIBRATION_PEOPLE), trained.get("ages_years") or (0, 0)
            with single_threaded_workers(threads) as workers:
                return recalibrated(model, chosen, float(own.last_day), is_new[FIRST_OUTCOME:].numpy(), ages, workers)

        with single_threaded_workers(1):
            own_dated, own = fit_base_rates(people.take(np.flatnonzero(~is_tuning)), vocabulary)
        lent, network = lender.base.of_tokens(old), _widened(lender.network, vocabulary, old, is_new & (old == PADDING))
        lent.by_age[..., is_new] = own.by_age[..., is_new]
        rates, has_own = followed_rates(network, ~is_tuning), _kinds_with_time(people)
        if not isinstance(network, HazardNetwork):
            has_own[BEFORE_ENTRY] = False  # that network knows no such time
            model = Delphi(network, vocabulary, _with_followed(own, rates, has_own))
            return model.to(device), Progress(curve=[Check(0, None, None)])

        pace = max(_SLOWEST_PACE, len(people) / (len(people) + (people_behind(lender.description) or math.inf)))
        dated, base = (_with_followed(each, rates, has_own) for each in (own_dated, own))
        start = Start(network, dated, base, partial(_restrain, is_new=is_new, pace=pace))
        model, progress = train(
            people,
            is_tuning,
            vocabulary,
            plan,
            device=device,
            threads=threads,
            checkpoint=checkpoint,
            report=report,
            start=start,
        )
        assert model.base
        if plan.steps and not progress.n_not_finite:
            rates = followed_rates(model.network, np.ones(len(people), dtype=bool))
        return replace(model, base=_with_followed(model.base, rates, has_own)).to(device), progress


@torch.no_grad()
def _widened(lender: Network, vocabulary: tuple[str, ...], old: Tensor, is_new: Tensor) -> Network:
    """People with no new code get the same rate ratios. A new code starts from the mean of its chapter and block."""
    network = network_of(lender.shape, vocabulary)
    weights = {name: weight.clone() for name, weight in lender.weights_of(old).items()}
    families = torch.tensor(code_families(vocabulary))
    for table in (weights["tokens.own"], weights["head.own"]):
        left, table[is_new] = table[~is_new], 0
        for family in families.T:
            members = (family[:, None] == family[~is_new]).float()
            # One sibling is no proof of what the family is like.
            mean = members @ left / (members.sum(1, keepdim=True) + 1)
            left = left - mean[~is_new]
            table[is_new] += mean[is_new]
    network.load_state_dict(network.state_dict() | weights)
    return network


def _kinds_with_time(people: Histories) -> list[bool]:
    return [bool((spans.starts < spans.ends).any()) for spans in (time_at_risk(people, kind) for kind in TIME_KINDS)]


def _with_followed(own: BaseRates, rates: FollowedRates, has_own: list[bool]) -> BaseRates:
    """Years before entry and wash-outs differ too much between registers to borrow, and no risk rests on them."""
    by_age, levels = own.by_age.cpu().clone(), own.levels.cpu().clone()
    for kind in range(len(TIME_KINDS)):
        if kind == FOLLOWED or not has_own[kind]:
            by_age[kind], levels[kind] = rates.by_age, rates.levels if kind == FOLLOWED else 1
    by_age[..., -1] = rates.by_age[..., -1]  # death
    return BaseRates(by_age, levels, own.last_day.cpu())


def _restrain(stepper: Stepper, is_new: Tensor, pace: float) -> None:
    """Only the weights of new codes move at the full learning rate, and effects are drawn back to the lender's."""
    network = stepper.loss.network
    assert isinstance(network, HazardNetwork)
    stepper.settled_effects = network.effects.detach().clone()
    held = {name: torch.full_like(weight, 1 - pace) for name, weight in network.named_parameters()}
    for name in ("tokens.own", "head.own", "effects"):
        held[name][is_new] = 0
    if network.shape.has_full_table:
        held["effects"][..., :-1][..., is_new] = 0
    before = [weight.detach().clone() for weight in stepper.weights]
    stepper.optimiser.register_step_pre_hook(lambda *_: _copy(before, stepper.weights))
    stepper.optimiser.register_step_post_hook(lambda *_: _hold_back(stepper.weights, before, list(held.values())))


def _copy(targets: list[Tensor], sources: list[Tensor]) -> None:
    torch._foreach_copy_(targets, sources)


def _hold_back(weights: list[Tensor], before: list[Tensor], shares: list[Tensor]) -> None:
    torch._foreach_lerp_(weights, before, shares)
