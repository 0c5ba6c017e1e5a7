"""A BEHRT as a folder that needs no training data: weights.safetensors and model.json."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import get_args

from safetensors import SafetensorError
from safetensors.torch import load, save

from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.plan import Shape, Stage
from lifecourse.models.delphi.bundle import DESCRIPTION, WEIGHTS, WITHDRAWN
from lifecourse.models.delphi.devices import choose_device
from lifecourse.models.errors import ModelError

FORMAT_VERSION = 1
KIND = "behrt"


def save_bundle(model: Behrt, folder: Path, description: Mapping[str, object] | None = None) -> None:
    weights = save(model.weights)
    description = {
        **model.description,
        **(description or {}),
        "model": KIND,
        "format_version": FORMAT_VERSION,
        "stage": model.stage,
        "architecture": asdict(model.shape),
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "groups": model.groups,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(weights)
    (folder / DESCRIPTION).write_bytes(json.dumps(description, indent=1).encode() + b"\n")


def load_bundle(folder: Path, device: str = "cpu") -> Behrt:
    """Opening a bundle runs no code of its own."""
    if any((place / WITHDRAWN).exists() for place in (folder, folder.absolute().parent)):
        raise ModelError(
            f"{folder}: someone in this model's cohort has withdrawn since it was trained. "
            "Run its study again to train it without them."
        )
    try:
        description = json.loads((folder / DESCRIPTION).read_bytes())
        if description.get("model") != KIND:
            raise ModelError(f"{folder}: not a BEHRT bundle. Give the folder that BEHRT's training wrote.")
        if description["format_version"] > FORMAT_VERSION:
            raise ModelError(f"{folder}: a later version of Lifecourse wrote this bundle. Upgrade to open it.")
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != description["weights_sha256"]:
            raise ModelError(f"{folder / WEIGHTS}: damaged, or of another model. Copy the whole bundle again.")
        shape, stage, groups = Shape(**description["architecture"]), description["stage"], tuple(description["groups"])
        if stage not in get_args(Stage):
            raise ValueError
        model = Behrt(shape, stage, groups, load(weights), choose_device(device), description)
        model.network()  # raises unless the weights fit
        return model
    except ModelError:
        raise
    except OSError as error:
        raise ModelError(f"{error.filename or folder}: {error.strerror}. Copy the whole bundle again.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError):
        raise ModelError(
            f"{folder / DESCRIPTION}: damaged, or not the description of these weights. Copy the whole bundle again."
        ) from None
