"""What the coordinator must remember through a kill, beside the training loop's checkpoints."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from lifecourse.assets.engine.store import Store
from lifecourse.assets.errors import InputError
from lifecourse.models.behrt.plan import Stage
from lifecourse.sites.agreement import Agreement
from lifecourse.sites.messages import Joined

LEDGER_NAME = "federation.json"


class RoundRecord(BaseModel):
    sites: list[str] = []  # whose weights were averaged
    missed: list[str] = []  # drawn, and gave no usable answer
    away: list[str] = []  # not there to be drawn
    n_bytes: int = 0  # a round that is made again after a kill counts twice


class Ledger(BaseModel):
    format_version: Literal[1] = 1
    version: str
    agreement: Agreement
    sites: dict[str, Joined]  # all that ever joined, as each last did
    rounds: dict[Stage, dict[int, RoundRecord]] = Field(default_factory=dict)
    delivered: list[str] = []  # those that have the final model

    def record(self, stage: Stage, round: int) -> RoundRecord:
        return self.rounds.setdefault(stage, {}).setdefault(round, RoundRecord())

    def save(self, output: Path) -> None:
        Store(output).write_text(output / LEDGER_NAME, self.model_dump_json(indent=1))


def read_ledger(output: Path) -> Ledger | None:
    path = output / LEDGER_NAME
    try:
        return Ledger.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise InputError(f"{path}: damaged, or of another version. Choose another output to begin anew.") from None
