"""The [delphi] and [behrt] sections."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from lifecourse.assets.settings.base import Settings, Several, setting_name

InputKind = Literal["diagnosis", "drug", "procedure", "measurement"]


class ModelSize(Settings):
    layers: int = Field(ge=1, le=64)
    width: int = Field(ge=8, le=2048, multiple_of=2)
    heads: int | None = Field(None, ge=1)

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.heads and self.width % self.heads:
            raise ValueError(f"a width of {self.width} cannot be shared by {self.heads} heads; use a multiple")
        return self

    def __str__(self) -> str:
        return "x".join(str(number) for number in (self.layers, self.width, self.heads) if number)


@dataclass(frozen=True)
class Variant:
    """One model of a sweep. The first size and seed keep the plain table names."""

    name: str
    suffix: str
    size: ModelSize | None
    seed: int
    split_seed: int | None  # None for the study's own split

    @property
    def bundle(self) -> str:
        return f"delphi{self.suffix}"

    @property
    def curve(self) -> str:
        return f"training_curve{self.suffix}"


class DelphiSettings(Settings):
    preset: Literal["auto", "paper"] = "auto"
    steps: int | None = Field(None, ge=1, le=10_000_000)
    seeds: Several[Annotated[int, Field(ge=0, lt=2**31)]] = Field((0,), min_length=1, max_length=100)
    resplit: bool = False
    sizes: Several[ModelSize] = Field((), max_length=100)
    outcomes_from: Literal["records_start", "entry"] = "records_start"
    inputs: Several[InputKind] | None = None  # None: all that the extract has
    device: Literal["auto", "cpu", "cuda"] = "auto"
    processes: int = Field(1, ge=1, le=64)
    export_bin: bool = False

    @field_validator("seeds", "sizes")
    @classmethod
    def _each_once(cls, values: tuple) -> tuple:
        return tuple(dict.fromkeys(values))

    @field_validator("inputs", mode="before")
    @classmethod
    def _singular_or_plural(cls, given: Any) -> Any:
        names = {setting_name(str(name)) for name in (given if isinstance(given, list | tuple) else [given])}
        return sorted({"diagnosis" if name.startswith("diagnos") else name.removesuffix("s") for name in names})

    @model_validator(mode="after")
    def _diagnoses_are_read(self) -> Self:
        if self.inputs is not None and "diagnosis" not in self.inputs:
            raise ValueError('Delphi always reads earlier diagnoses; add "diagnosis" to inputs')
        return self

    @model_validator(mode="after")
    def _paper_is_as_published(self) -> Self:
        if self.preset == "paper" and self.outcomes_from == "entry":
            raise ValueError('the published recipe has no late entry; remove outcomes_from or use preset = "auto"')
        if self.preset == "paper" and set(self.inputs or ()) - {"diagnosis"}:
            raise ValueError('the published model reads only diagnoses; remove inputs or use preset = "auto"')
        return self

    @property
    def record_kinds(self) -> tuple[str, ...]:
        """What is read besides diagnoses."""
        kinds = () if self.preset == "paper" else self.inputs or get_args(InputKind)
        return tuple(sorted(set(kinds) - {"diagnosis"}))

    @property
    def variants(self) -> list[Variant]:
        variants = []
        for size_place, size in enumerate(self.sizes or (None,)):
            size_suffix = f"_{size}" if size_place else ""
            for place, seed in enumerate(self.seeds):
                suffix = size_suffix + (f"_seed{seed}" if place else "")
                split_seed = seed if self.resplit and place else None
                variants.append(Variant(f"delphi{size_suffix}", suffix, size, seed, split_seed))
        return variants


class BehrtSettings(Settings):
    """What is None is left to the preset."""

    enabled: bool = True
    cohorts: Several[str] | None = None  # None: those whose source has `trains_behrt_by_default`
    preset: Literal["auto", "paper"] = "auto"
    seeds: Annotated[Several[Annotated[int, Field(ge=0, lt=2**31)]], Field(min_length=1, max_length=100)] | None = None
    min_visits: Annotated[Several[Annotated[int, Field(ge=1, le=1000)]], Field(min_length=1, max_length=20)] | None = (
        None
    )
    rounds: int | None = Field(None, ge=1, le=100_000)
    local_epochs: int | None = Field(None, ge=1, le=1000)
    client_share: float | None = Field(None, gt=0, le=1)
    fedprox: float = Field(0, ge=0, le=1000)
    cpu_hours: float = Field(1, gt=0, le=100_000)  # that the grid of auto may cost
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @field_validator("seeds", "min_visits")
    @classmethod
    def _each_once(cls, values: tuple[int, ...] | None) -> tuple[int, ...] | None:
        return values and tuple(dict.fromkeys(values))
