"""The error for a model or a device that the user can mend."""

import re

USE_THE_CPU = 'To go on without the GPU, set device = "cpu" under [delphi] and [behrt].'
# The fixed words of torch and of NVIDIA's libraries, which quote no data.
_GPU_FAULT = re.compile(
    r"CUDA out of memory|(CUDA|CUDA driver|cuDNN|NCCL) error(: [A-Za-z_ -]+)?|CU(BLAS|DNN|SOLVER|SPARSE)_STATUS_[A-Z_]+"
)


class ModelError(ValueError):
    """The message names the file, the cause and the remedy."""


def gpu_fault(error: BaseException) -> str | None:
    """What went wrong on the GPU, in words that are safe to show. None for any other error."""
    found = _GPU_FAULT.search(str(error)) if isinstance(error, RuntimeError) else None
    return found[0].strip() if found else None
