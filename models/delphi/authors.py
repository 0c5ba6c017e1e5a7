"""Checkpoints in the format of the Delphi authors' code (github.com/gerstung-lab/Delphi)."""

import warnings
from pathlib import Path

import torch

from lifecourse.models.delphi.model import Delphi
from lifecourse.models.delphi.network import network_with
from lifecourse.models.delphi.transformer import Architecture
from lifecourse.models.delphi.vocabulary import published_vocabulary, read_labels
from lifecourse.models.errors import ModelError

_OUR_NAMES = {
    "_orig_mod.": "",
    "transformer.wte.weight": "embedding",
    "transformer.wae.linear": "age",
    "transformer.ln_f": "norm",
    "transformer.h.": "blocks.",
    "ln_1": "attention_norm",
    "attn.c_attn": "attention_in",
    "attn.c_proj": "attention_out",
    "ln_2": "feed_norm",
    "mlp.c_fc": "feed_in",
    "mlp.c_proj": "feed_out",
}
_BUFFERS = ("wae.div_term", ".attn.bias")


def load_checkpoint(path: Path) -> Delphi:
    try:
        with warnings.catch_warnings(action="ignore"):
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
    except PermissionError:
        raise
    except Exception:  # the loader fails in many ways on a file that is not its own
        raise ModelError(
            f"{path}: not a checkpoint that is safe to open: it is damaged, or holds more than tensors and plain "
            "values. Copy it again, or save only its `model` and `model_args` with torch.save."
        ) from None
    try:
        arguments = checkpoint["model_args"]
        shape = Architecture(arguments["n_layer"], arguments["n_head"], arguments["n_embd"])
        if arguments.get("bias"):
            raise ModelError(f"{path}: trained with bias = True, unlike the published model. Train it without biases.")
        tensors = {
            _our_name(name): weight for name, weight in checkpoint["model"].items() if not name.endswith(_BUFFERS)
        }
        if not torch.equal(tensors.pop("lm_head.weight", tensors["embedding"]), tensors["embedding"]):
            raise ValueError
        vocabulary = _vocabulary(path, len(tensors["embedding"]))
        return Delphi(network_with(shape, vocabulary, tensors), vocabulary)
    except ModelError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        raise ModelError(
            f"{path}: does not hold the `model_args` and finite weights of the published Delphi architecture. "
            "Give the ckpt.pt that the authors' train.py writes, or a bundle."
        ) from None


def _our_name(name: str) -> str:
    for theirs, ours in _OUR_NAMES.items():
        name = name.replace(theirs, ours)
    return name


def _vocabulary(path: Path, n_tokens: int) -> tuple[str, ...]:
    labels = path.with_name("labels.csv")
    vocabulary = read_labels(labels) if labels.is_file() else published_vocabulary()
    if len(vocabulary) != n_tokens:
        source = labels.name if labels.is_file() else "the published vocabulary"
        raise ModelError(
            f"{path}: the model has {n_tokens:,} tokens, but {source} has {len(vocabulary):,}. "
            "Put the labels.csv that it was trained with beside it."
        )
    return vocabulary
