"""How a site answers the coordinator. Everything that leaves a site is made here."""

from contextlib import ExitStack
from pathlib import Path

import torch

from lifecourse.assets.errors import InputError
from lifecourse.models.behrt.clients import Trainer
from lifecourse.models.behrt.network import Weights, initial_weights
from lifecourse.models.behrt.plan import Stage
from lifecourse.models.behrt.visits import Client
from lifecourse.sites.agreement import Agreement, own_version, stages_of, vocabulary_of
from lifecourse.sites.messages import (
    Declined,
    Finish,
    Greeting,
    Joined,
    Judge,
    Judged,
    Packet,
    Received,
    Train,
    Trained,
    UnusableError,
    pack,
    read_request,
    read_weights,
    version_in,
)
from lifecourse.sites.records import Records
from lifecourse.sites.results import write_model
from lifecourse.sites.settings import Terms


class DeclinedError(InputError):
    """The message stays at the site. The coordinator gets only `answer`."""

    def __init__(self, message: str, answer: Declined | None = None) -> None:
        super().__init__(message)
        self.answer = answer or Declined(cause="request")


class Answers(ExitStack):
    def __init__(self, records: Records, device: torch.device, output: Path) -> None:
        super().__init__()
        self.records, self.device, self.output = records, device, output
        self.last: Greeting | Train | Judge | Finish | None = None
        self._version, self._vocabulary = own_version(), vocabulary_of(records.cohort.grouping)
        self._terms: Terms | None = None
        self._clients: dict[Stage, Client] = {}
        self._prepared: tuple[tuple[Agreement, Stage], Trainer, Weights] | None = None

    def answer(self, packet: Packet) -> Packet | None:
        """None for a task that comes before any greeting: it was meant for an earlier process of this site."""
        if (version := version_in(packet)) not in (None, self._version):
            raise DeclinedError(
                f"The coordinator runs Lifecourse {version}, and this site {self._version}. Install the same on both.",
                Declined(cause="version", own=self._version),
            )
        try:
            request = self.last = read_request(packet)
            if isinstance(request, Greeting):
                return self._join(request)
            if self._terms is None:
                return None
            if request.agreement.terms != self._terms:
                raise UnusableError("its terms are not those under which this site joined")
            trainer, like = self._prepare(request.agreement, request.stage)
            weights = read_weights(packet, like)
            if isinstance(request, Train):
                return self._train(request, trainer, weights)
        except UnusableError as error:
            raise DeclinedError(
                f"The coordinator's request is refused: {error}. Tell whoever runs the coordinator."
            ) from None
        if isinstance(request, Judge):
            return self._judge(request, trainer, weights)
        write_model(self.output, request, weights)
        return pack(Received())

    def _join(self, greeting: Greeting) -> Packet:
        records = self.records
        if greeting.vocabulary != self._vocabulary or greeting.terms.groups != records.cohort.grouping:
            raise DeclinedError(
                f"{records.study.file}: the disease groups of {records.key.cohort} are {self._vocabulary}, and the "
                f"coordinator's are {greeting.vocabulary}. Agree on one list: `groups` in the coordinator's file, "
                "and in a MIMIC-IV cohort. Where only the part after + differs, install the same code tables.",
                Declined(cause="vocabulary", own=self._vocabulary),
            )
        self._terms = greeting.terms
        # Too few people count as none, so that neither their number nor anything learnt from them alone leaves.
        self._clients = {
            stage: client
            for stage, client in records.clients(greeting.terms, greeting.name).items()
            if len(client.fitting) >= records.min_count
        }
        sizes = dict.fromkeys(stages_of(greeting.terms), 0) | {s: len(c.fitting) for s, c in self._clients.items()}
        return pack(Joined(sizes=sizes, cutoff=records.key.cutoff or "", is_simulated=records.cohort.is_simulated))

    def _train(self, request: Train, trainer: Trainer, weights: Weights) -> Packet:
        if request.stage not in self._clients:
            raise UnusableError("this site has too few people to train on")
        if request.round > trainer.plan.rounds:
            raise UnusableError("the plan has no such round")
        update = trainer.update(weights, self._clients[request.stage], request.round)
        if not all(weight.isfinite().all() for weight in update.weights.values()):
            raise InputError("Training diverged at this site. Ask the coordinator to lower fedprox, if it is set.")
        return pack(Trained(n_people=update.n_examples, loss=update.loss), update.weights)

    def _judge(self, request: Judge, trainer: Trainer, weights: Weights) -> Packet:
        client = self._clients.get(request.stage)
        if client is None or len(client.tuning) < self.records.min_count:
            return pack(Judged())
        score = trainer.judge(weights, client)
        if score.count < self.records.min_count:
            return pack(Judged())
        sums = {"loss_sum": score.loss_sum, "score_sum": score.score_sum}
        return pack(Judged(n_people=score.n_people, n_targets=score.count, **sums))

    def _prepare(self, agreement: Agreement, stage: Stage) -> tuple[Trainer, Weights]:
        """The stage's trainer, and weights like those that it takes."""
        if self._prepared is None or self._prepared[0] != (agreement, stage):
            self.close()
            plan, n_groups = agreement.plan(stage), len(agreement.groups)
            trainer = self.enter_context(Trainer(plan, n_groups, self.device, self.records.study.run.machine_threads))
            self._prepared = (agreement, stage), trainer, initial_weights(plan, n_groups)
        return self._prepared[1:]
