"""Which device runs a model, and in what precision."""

import torch

from lifecourse.models.errors import ModelError


def choose_device(name: str = "auto") -> torch.device:
    if name.startswith("cuda") and not torch.cuda.is_available():
        raise ModelError(
            'torch finds no GPU on this machine. Set device to "auto" or "cpu", or install torch for CUDA.'
        )
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    return torch.device(name)


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 faster than float32. Without AMX, Intel's takes twice as long."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    cpu = torch.cpu.get_capabilities()
    is_faster = cpu.get("amx_bf16") or (cpu.get("avx512_bf16") and cpu.get("cpu_name", "").startswith("AMD"))
    return bool(is_faster and torch.backends.mkldnn.is_available())


def precision(device: torch.device, bf16: bool) -> torch.autocast:
    # Cached casts of the weights would outlive an update inside a CUDA graph.
    return torch.autocast(device.type, torch.bfloat16, enabled=bf16, cache_enabled=False)
