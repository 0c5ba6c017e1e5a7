"""All that the coordinator can ask, and all that a site can answer. No answer has a field for free text."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import torch
from pydantic import Field, TypeAdapter, ValidationError, model_validator
from safetensors import SafetensorError
from safetensors.torch import load, save

from lifecourse.models.behrt.network import Weights
from lifecourse.models.behrt.plan import Stage
from lifecourse.sites.agreement import Agreement, Count, Exact, stages_of
from lifecourse.sites.settings import Terms

MAX_TEXT_BYTES = 100_000

Label = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.+!-]{1,60}$")]
Total = Annotated[float, Field(ge=0, le=1e30)]


@dataclass(frozen=True)
class Packet:
    """What travels: one line of JSON, and perhaps weights in the safetensors format. Neither can hold code."""

    text: str
    weights: bytes = b""

    def __len__(self) -> int:
        return len(self.text.encode()) + len(self.weights)


class UnusableError(Exception):
    """What the other side sent cannot be used. The message is ours, and quotes none of it."""


class Greeting(Exact):
    kind: Literal["greeting"] = "greeting"
    version: Label
    vocabulary: Label
    name: Label  # by which the coordinator knows the site; it seeds the site's draws
    terms: Terms


class _Task(Exact):
    """Each comes with weights."""

    agreement: Agreement
    stage: Stage

    @model_validator(mode="after")
    def _stage_is_agreed(self) -> Self:
        stages = stages_of(self.agreement.terms)
        if self.stage not in stages or self.agreement.sizes.keys() != stages.keys():
            raise ValueError("the stages are not those of the terms")
        return self


class Train(_Task):
    kind: Literal["train"] = "train"
    round: int = Field(ge=1)


class Judge(_Task):
    kind: Literal["judge"] = "judge"


class Provenance(Exact):
    sites: tuple[Label, ...]  # those whose weights went into the model
    cutoffs: tuple[Label, ...]
    is_simulated: bool  # at any site
    best_rounds: dict[Stage, Count]


class Finish(_Task):
    kind: Literal["finish"] = "finish"
    stage: Literal["next_visit"] = "next_visit"
    provenance: Provenance


class Joined(Exact):
    kind: Literal["joined"] = "joined"
    sizes: dict[Stage, Count]  # people to fit; 0 where there are too few
    cutoff: Annotated[str, Field(pattern=r"^(none|[0-9]{4}-[0-9]{2}-[0-9]{2})$")]
    is_simulated: bool


class Trained(Exact):
    """Comes with weights."""

    kind: Literal["trained"] = "trained"
    n_people: Count
    loss: Total


class Judged(Exact):
    """All 0 where there are too few tuning people."""

    kind: Literal["judged"] = "judged"
    n_people: Count = 0
    n_targets: Count = 0  # people, or masked tokens
    loss_sum: Total = 0
    score_sum: Total = 0

    @model_validator(mode="after")
    def _score_is_a_share(self) -> Self:
        if self.score_sum > self.n_targets * 1.001:
            raise ValueError("a score above 1")
        return self


class Received(Exact):
    kind: Literal["received"] = "received"


class Declined(Exact):
    """The site then stops. This and a greeting's `version` must stay readable across versions."""

    kind: Literal["declined"] = "declined"
    cause: Literal["version", "vocabulary", "request", "failure"]
    own: Label | None = None  # the site's version or vocabulary


Request = Greeting | Train | Judge | Finish
Reply = Joined | Trained | Judged | Received | Declined

_REQUESTS: TypeAdapter[Request] = TypeAdapter(Annotated[Request, Field(discriminator="kind")])
_REPLIES: TypeAdapter[Reply] = TypeAdapter(Annotated[Reply, Field(discriminator="kind")])


def pack(message: Request | Reply, weights: Weights | None = None) -> Packet:
    return Packet(message.model_dump_json(), save(weights) if weights else b"")


def read_request(packet: Packet) -> Request:
    with suppress(ValidationError):
        if len(packet.text) <= MAX_TEXT_BYTES:
            return _REQUESTS.validate_json(packet.text)
    raise UnusableError("it is no request that this version knows")


def read_reply(packet: Packet) -> Reply:
    with suppress(ValidationError):
        if len(packet.text) <= MAX_TEXT_BYTES:
            return _REPLIES.validate_json(packet.text)
    raise UnusableError("it is no answer that this version knows")


def version_in(packet: Packet) -> str | None:
    """Of a greeting, whatever else another version puts in one."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return TypeAdapter(Label).validate_python(json.loads(packet.text)["version"])
    return None


def read_weights(packet: Packet, like: Weights) -> Weights:
    try:
        weights = load(packet.weights)
    except (SafetensorError, KeyError, ValueError, RuntimeError):
        raise UnusableError("its weights are not in the safetensors format") from None
    if weights.keys() != like.keys():
        raise UnusableError("its weights do not have the model's names")
    for name, expected in like.items():
        if weights[name].shape != expected.shape or weights[name].dtype != torch.float32:
            raise UnusableError(f"its weight {name} does not have the model's shape and type")
        if not weights[name].isfinite().all():
            raise UnusableError(f"its weight {name} is not finite")
    return {name: weights[name] for name in like}
