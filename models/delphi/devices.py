"""Which device runs a model, in what precision, in how many threads and in pieces of what size."""

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch
from threadpoolctl import threadpool_limits

from lifecourse.models.errors import ModelError

T = TypeVar("T")


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the GPU if that can run a kernel."""
    if name == "auto":
        return torch.device("cpu" if _why_not("cuda") else "cuda")
    if name != "cpu" and not name.startswith("cuda"):
        raise ModelError(f'There is no device "{name}". Give auto, cpu or cuda.')
    if name != "cpu" and (cause := _why_not(name)):
        raise ModelError(
            f'torch finds no GPU on this machine that it can use: {cause}. Set device = "cpu", or install a build of '
            "torch for this GPU and its driver."
        )
    return torch.device(name)


def describe_device(name: str = "auto") -> str:
    if choose_device(name).type == "cuda":
        return f"On the GPU, {torch.cuda.get_device_name()}."
    cause = 'device = "cpu"' if name == "cpu" else f"torch has no GPU that it can use: {_why_not('cuda')}"
    return f"On the CPU, since {cause}."


def _why_not(gpu: str) -> str | None:
    """torch also lists a GPU for which its build has no kernels."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return None if _tiny_kernel(gpu) == 8**3 else "it gives a wrong sum"
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        # No record has been given to it, so torch's own words can be shown.
        return str(error).partition("\n")[0].partition(". ")[0].rstrip(".")


def _tiny_kernel(gpu: str) -> float:
    ones = torch.ones(8, 8, device=gpu)
    return float((ones @ ones).sum())


@contextmanager
def single_threaded_workers(threads: int) -> Iterator[Executor]:
    """How torch or NumPy splits a sum between its threads changes the rounding, so they get one in each of ours."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        workers = ThreadPoolExecutor(threads, initializer=torch.set_num_threads, initargs=(1,))
        with threadpool_limits(1, "blas"), workers:
            yield workers
    finally:
        torch.set_num_threads(before)


def in_pieces_that_fit(work: Callable[[int], T], size: int) -> T:
    """Call `work` with the size of its pieces, which is halved for as long as the GPU runs out of memory."""
    while True:
        try:
            return work(size)
        except torch.OutOfMemoryError:
            if size <= 1:
                raise
        size //= 2  # outside the handler, which holds on to the failed attempt's tensors


@contextmanager
def without_onednn() -> Iterator[None]:
    """It keeps a kernel for each size of array, and futures and lives have ever new ones, so memory would creep up."""
    before, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before


def are_close(ours: list[torch.Tensor], plain: list[torch.Tensor], gap: float) -> bool:
    """False too if any is not finite."""
    return all((a - b).norm() <= gap * b.norm() for a, b in zip(ours, plain, strict=True))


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
