"""Writing a federation's results so that a kill leaves each whole or absent."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from filelock import Timeout

from lifecourse.assets.engine.federations import MODEL_FOLDER
from lifecourse.assets.engine.permissions import close_to_others
from lifecourse.assets.engine.store import Store, flush_to_disk, remove_folder
from lifecourse.assets.errors import InputError
from lifecourse.models.behrt.bundle import load_bundle, save_bundle
from lifecourse.models.behrt.model import Behrt
from lifecourse.models.behrt.network import Weights
from lifecourse.models.errors import ModelError
from lifecourse.sites.agreement import own_version
from lifecourse.sites.messages import Finish


@contextmanager
def sole_use(output: Path) -> Iterator[None]:
    close_to_others(Store(output))
    try:
        lock = Store(output).lock("federation").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"{output}: another process is using this folder. Stop it, or choose another output."
        ) from None
    with lock:
        yield


def write_model(output: Path, finish: Finish, weights: Weights) -> None:
    """The same bytes at the coordinator and at every site."""
    agreement, aside = finish.agreement, Store(output).staging / MODEL_FOLDER
    model = Behrt(agreement.shape, finish.stage, agreement.groups, weights, torch.device("cpu"))
    remove_folder(aside)
    save_bundle(model, aside, {"lifecourse": own_version(), "federation": finish.model_dump(mode="json")})
    for path in aside.iterdir():
        flush_to_disk(path)
    aside.replace(output / MODEL_FOLDER)


def read_model(output: Path) -> tuple[Finish, Weights] | None:
    folder = output / MODEL_FOLDER
    if not folder.exists():
        return None
    try:
        model = load_bundle(folder)
        return Finish.model_validate(model.description["federation"]), model.weights
    except ModelError as error:
        raise InputError(str(error)) from None
    except (KeyError, ValueError):
        raise InputError(f"{folder}: not the model of a federation. Choose another output.") from None


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({name: str(value).lower() if isinstance(value, bool) else value for name, value in row.items()})
    Store(path.parent).write_text(path, text.getvalue())
