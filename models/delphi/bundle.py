"""A model as a folder that needs no training data: weights.safetensors and model.json."""

import hashlib
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from lifecourse.models.delphi.authors import load_checkpoint
from lifecourse.models.delphi.base_rates import BaseRates
from lifecourse.models.delphi.devices import choose_device
from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import network_with
from lifecourse.models.delphi.record_effects import RecordEffects, kind_bit
from lifecourse.models.delphi.transformer import Architecture
from lifecourse.models.delphi.vocabulary import FIRST_OUTCOME, RESERVED
from lifecourse.models.errors import ModelError
from lifecourse.models.tokens import DEATH

FORMAT_VERSION = 2
DESCRIPTION, WEIGHTS, WITHDRAWN = "model.json", "weights.safetensors", "WITHDRAWN"
# A study keeps its named outcomes up to date in this file. A copy that is saved has them in its description.
_OUTCOMES = "outcomes.json"
_BASE, _RECORD_PARTS = "base.", ("records.places", "records.weights")


def save_bundle(model: Delphi, folder: Path) -> None:
    tensors = model.network.state_dict() | (model.base.state_dict(prefix=_BASE) if model.base else {})
    effects, records = model.record_effects, None
    if effects:
        tensors |= dict(zip(_RECORD_PARTS, map(torch.from_numpy, (effects.places, effects.weights)), strict=True))
        records = {"names": effects.names, "used": list(filter(kind_bit, effects.used_names)), "scales": effects.scales}
    weights = save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})
    description = {
        **model.description,
        "format_version": FORMAT_VERSION,
        "architecture": asdict(model.network.shape),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "vocabulary": model.vocabulary,
        "records": records,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(weights)
    (folder / DESCRIPTION).write_bytes(json.dumps(description, indent=1).encode() + b"\n")


def load_model(path: str | os.PathLike[str], device: str = "auto") -> Delphi:
    """Open a bundle, or a ckpt.pt of the Delphi authors. Neither can run code."""
    path = Path(path).expanduser()
    if not path.exists():
        raise ModelError(f"{path}: there is no such file or folder. Give the path of a bundle or of a ckpt.pt.")
    if path.is_file() and path.name in (DESCRIPTION, WEIGHTS):
        path = path.parent
    if path.is_dir() and not (path / DESCRIPTION).is_file():
        path = _only_model_in(path)
    try:
        model = _load_bundle(path) if path.is_dir() else load_checkpoint(path)
    except OSError as error:
        raise ModelError(f"{error.filename or path}: {error.strerror}. Copy the whole model again.") from None
    return model.to(choose_device(device))


def _only_model_in(folder: Path) -> Path:
    found = [*(file.parent for file in sorted(folder.glob(f"cutoff=*/{DESCRIPTION}"))), *folder.glob("ckpt.pt")]
    if len(found) != 1:
        remedy = f"Name one of {', '.join(path.name for path in found)}." if found else "Give the folder that holds it."
        raise ModelError(f"{folder}: not a model bundle, as it has no {DESCRIPTION}. {remedy}")
    return found[0]


def _load_bundle(folder: Path) -> Delphi:
    if (folder / WITHDRAWN).exists():
        raise ModelError(
            f"{folder}: someone that this model learned from has withdrawn since it was trained. "
            "Run its study again to train it without them."
        )
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{folder}: a later version of Lifecourse wrote this bundle. Upgrade to open it.")
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ModelError(f"{folder / WEIGHTS}: damaged, or of another model. Copy the whole bundle again.")
        if (folder / _OUTCOMES).is_file():
            description["outcomes"] = json.loads((folder / _OUTCOMES).read_bytes())["outcomes"]
        tensors, vocabulary = load(weights), tuple(description["vocabulary"])
        if description["format_version"] == 1:
            _upgrade(description, tensors)
        shape = Architecture(**description["architecture"])
        stored = {name.removeprefix(_BASE): tensors.pop(name) for name in list(tensors) if name.startswith(_BASE)}
        base = None if shape.is_published else BaseRates(**stored)
        is_whole = base is None or base.by_age.shape[-1] == len(vocabulary)
        if not is_whole or vocabulary[:FIRST_OUTCOME] != RESERVED or DEATH not in vocabulary:
            raise ValueError
        effects = None
        if records := description.get("records"):
            places, sizes = map(tensors.pop, _RECORD_PARTS)
            effects = RecordEffects.stored(records, places, sizes, len(vocabulary))
        return Delphi(network_with(shape, vocabulary, tensors), vocabulary, base, description, effects)
    except ModelError:
        raise
    except (ValueError, KeyError, TypeError, RuntimeError, SafetensorError):
        raise ModelError(
            f"{folder / DESCRIPTION}: damaged, or not the description of these weights. Copy the whole bundle again."
        ) from None


def _upgrade(description: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """From format 1, in which our own network had knots, and rates by age and sex alone."""
    shape = description["architecture"]
    if shape.pop("knot_years") is not None:
        shape |= {"kind": "knots", "has_full_table": not shape["additive_rank"]}
        tensors |= BaseRates.timeless(tensors.pop("age_rates")).state_dict(prefix=_BASE)
