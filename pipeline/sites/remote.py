"""One stage's sites, as the training loop sees its clients."""

from collections.abc import Mapping, Sequence
from typing import cast

from lifecourse.models.behrt.clients import ScoreSums, Update
from lifecourse.models.behrt.network import Weights
from lifecourse.models.behrt.plan import Stage
from lifecourse.models.behrt.rounds import sample_clients
from lifecourse.sites.ledger import Ledger, RoundRecord
from lifecourse.sites.messages import Judge, Judged, Train, Trained, pack
from lifecourse.sites.roster import Roster
from lifecourse.sites.settings import CoordinatorSettings

STAGE_NAMES: dict[Stage, str] = {"masked": "pretraining", "next_visit": "next_visit"}


class RemoteSites:
    def __init__(self, settings: CoordinatorSettings, roster: Roster, ledger: Ledger, stage: Stage) -> None:
        self.settings, self.roster, self.ledger, self.stage = settings, roster, ledger, stage
        self.plan = ledger.agreement.plan(stage)
        self._record = RoundRecord()

    @property
    def sizes(self) -> Mapping[str, int]:
        """Waits while there are too few sites: rounds of a lone site would undo what the others taught."""
        fewest = self.settings.min_sites
        self.roster.wait_until(lambda: len(self._sizes()) >= fewest, f"at least {fewest} sites with people to train on")
        return self._sizes()

    def update(self, weights: Weights, round: int, names: Sequence[str]) -> Mapping[str, Update]:
        task = pack(Train(agreement=self.ledger.agreement, stage=self.stage, round=round), weights)
        missed: set[str] = set()
        while True:
            self.ledger.sites |= self.roster.present
            away = self.ledger.sites.keys() - self.roster.present.keys()
            answers = self.roster.ask(names, task, Trained, like=weights)
            missed |= {*names} - answers.keys()
            if answers:
                break
            # Nobody answered. Others are drawn, so that the round is not lost.
            names = sample_clients(self.sizes, self.plan.client_share, self.plan.seed, round)

        record = self._record = self.ledger.record(self.stage, round)
        record.sites, record.missed, record.away = sorted(answers), sorted(missed), sorted(away - missed)
        self._save()
        self.roster.say(
            f"{STAGE_NAMES[self.stage]}: round {round:,} of {self.plan.rounds:,}: {', '.join(record.sites)}"
        )
        replies = {name: cast(Trained, answer.reply) for name, answer in answers.items()}
        return {name: Update(answers[name].weights, reply.n_people, reply.loss) for name, reply in replies.items()}

    def judge(self, weights: Weights) -> Mapping[str, ScoreSums]:
        task = pack(Judge(agreement=self.ledger.agreement, stage=self.stage), weights)
        answers = self.roster.ask(list(self.roster.present), task, Judged)
        self._save()
        replies = {name: cast(Judged, answer.reply) for name, answer in answers.items()}
        return {name: ScoreSums(r.loss_sum, r.score_sum, r.n_targets, r.n_people) for name, r in replies.items()}

    def _sizes(self) -> dict[str, int]:
        return {name: site.sizes[self.stage] for name, site in self.roster.present.items() if site.sizes[self.stage]}

    def _save(self) -> None:
        self._record.n_bytes += self.roster.n_bytes
        self.roster.n_bytes = 0
        self.ledger.save(self.settings.output)
