"""A trained BEHRT."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from lifecourse.models.behrt.batches import packed
from lifecourse.models.behrt.clients import PEOPLE_PER_PASS
from lifecourse.models.behrt.encoding import input_rows
from lifecourse.models.behrt.network import Network, Weights, new_network
from lifecourse.models.behrt.plan import Shape, Stage
from lifecourse.models.behrt.visits import Visits
from lifecourse.models.delphi.devices import single_threaded_workers


@dataclass(frozen=True, eq=False)
class Behrt:
    shape: Shape
    stage: Stage
    groups: tuple[str, ...]
    weights: Weights  # on the CPU, so that a grid of models does not fill a GPU
    device: torch.device
    description: dict[str, Any] = field(default_factory=dict)

    def network(self) -> Network:
        network = new_network(self.shape, self.stage, len(self.groups))
        network.load_state_dict(self.weights)
        network.to(self.device)
        return network

    def logits(self, visits: Visits, threads: int = 1) -> NDArray[np.float32]:
        """(people, groups): the log odds of each group in the visit after each person's given ones."""
        if self.stage != "next_visit":
            raise ValueError("A pre-trained model predicts no next visit.")
        network, logits = self.network(), np.empty((len(visits), len(self.groups)), dtype=np.float32)

        @torch.no_grad()
        def fill(first: int) -> None:
            people = visits.take(np.arange(first, min(first + PEOPLE_PER_PASS, len(visits))))
            batch, order = packed(input_rows(people, people.given, self.shape), self.shape.width, self.device)
            logits[first + order] = network(batch).cpu().numpy()

        with single_threaded_workers(threads if self.device.type == "cpu" else 1) as workers:
            list(workers.map(fill, range(0, len(visits), PEOPLE_PER_PASS)))
        return logits
