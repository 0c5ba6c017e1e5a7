"""The models that `lifecourse.load_model` gives: those of `models/`, with the method `predict`."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import fields
from datetime import date
from os import PathLike
from pathlib import Path
from typing import Any, cast

from lifecourse.models.behrt import bundle as behrt
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.delphi import bundle as delphi
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.errors import ModelError


class _Predictor:
    def predict(
        self,
        people: Any,
        events: Any,
        years: float | Iterable[float] | None = None,
        at: date | str | None = None,
        outcomes: str | Iterable[str] | None = None,
        *,
        inputs: str | Iterable[str] | None = None,
        futures: int | None = None,
        work_folder: str | PathLike[str] = ".",
        **settings: Any,
    ) -> Any:
        """The rows of `lifecourse predict`, from two Polars or pandas frames, as a frame of the kind of `people`.

        `years` are the horizons, by default [5]. `at` is the day to predict from, by default each person's end of
        follow-up. `inputs` are the kinds of record that the events hold, such as ["diagnosis", "drug"]. `settings` are
        those of a cohort, such as `date_order="dmy"`. Working copies of the records lie in a private folder within
        `work_folder` until this returns. Bad input raises a ValueError.
        """
        from lifecourse.prediction.frames import predict_frames

        model = cast(Delphi | Behrt, self)
        return predict_frames(model, people, events, years, at, outcomes, inputs, futures, Path(work_folder), settings)


class DelphiPredictor(_Predictor, Delphi):
    """Predicts each disease and named outcome within some years."""


class BehrtPredictor(_Predictor, Behrt):
    """Predicts the disease groups of the next visit."""


def load_predictor(path: str | PathLike[str], device: str = "auto") -> DelphiPredictor | BehrtPredictor:
    if folder := _behrt_bundle(Path(path).expanduser()):
        return BehrtPredictor(**_fields(behrt.load_bundle(folder, device)))
    return DelphiPredictor(**_fields(delphi.load_model(path, device)))


def _fields(model: Delphi | Behrt) -> dict[str, Any]:
    return {field.name: getattr(model, field.name) for field in fields(model)}


def _behrt_bundle(path: Path) -> Path | None:
    """None where the path is not BEHRT's. A study's folder `behrt` holds a bundle for each experiment."""
    folder = path.parent if path.is_file() and path.name in (delphi.DESCRIPTION, delphi.WEIGHTS) else path
    if _stage(folder):
        return folder
    if (folder / delphi.DESCRIPTION).exists():
        return None
    inside = (file.parent for pattern in ("*", "cutoff=*/*") for file in folder.glob(f"{pattern}/{delphi.DESCRIPTION}"))
    bundles = sorted(bundle for bundle in inside if _stage(bundle) == "next_visit")
    if len(bundles) > 1:
        names = ", ".join(bundle.relative_to(folder).as_posix() for bundle in bundles)
        raise ModelError(f"{folder}: holds several BEHRT models. Name one of {names}.")
    return bundles[0] if bundles else None


def _stage(folder: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        description = json.loads((folder / delphi.DESCRIPTION).read_bytes())
        if description["model"] == behrt.KIND:
            return str(description.get("stage"))
    return None
