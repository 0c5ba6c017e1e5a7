"""The parts of a step that take longest, each in the form that is quickest on its device."""

from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.dropout import Dropout


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout: Dropout | None = None) -> Tensor:
    bias = bias.to(query.dtype)
    if query.is_cuda and dropout is None and query.shape[-1] % 8 == 0:
        return functional.scaled_dot_product_attention(query, key, value, bias)
    # The fused kernels are slower on a CPU, and on a GPU for heads as narrow as the published ones.
    scores = ((query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)).add_(bias)
    weights = scores.softmax(-1, dtype=scores.dtype)
    return (dropout(weights) if dropout else weights) @ value
