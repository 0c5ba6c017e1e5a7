"""The parts of a step that take longest, each in the form that is quickest on its device."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from lifecourse.models.delphi.dropout import Dropout

# The tanh GELU is x * sigmoid(x * (_LINEAR + _CUBIC * x^2)).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
# On rows shorter than a vector register, softmax is several times slower.
_VECTOR_FLOATS = 16


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout: Dropout | None = None) -> Tensor:
    if not query.is_cpu and dropout is None and query.shape[-1] % 8 == 0:
        return functional.scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
    # The fused kernels are slower on a CPU, and on a GPU for heads as narrow as the published ones.
    scores = (query * query.shape[-1] ** -0.5) @ key.transpose(-1, -2)
    if query.is_cpu:
        weights = scores.float().add_(bias).softmax(-1).to(scores.dtype)
    else:
        weights = (scores + bias.to(scores.dtype)).softmax(-1, dtype=scores.dtype)
    return (dropout(weights) if dropout else weights) @ value


def last_attention(query: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """For one query a row, (rows, heads, head width), on keys and values of (rows, slots, width).

    Each head's query is padded with zeros to the whole width: one product a row is far quicker than a tiny one a head.
    """
    _, heads, head_width = query.shape
    own_part = torch.eye(heads, dtype=query.dtype, device=query.device).repeat_interleave(head_width, 1)
    scores = (query.flatten(1)[:, None] * (own_part * head_width**-0.5)) @ keys.transpose(1, 2)
    scores = scores.float().add_(bias)
    if scores.shape[2] < _VECTOR_FLOATS:
        weights = exp_(scores.sub_(scores.amax(2, keepdim=True)))
        weights /= weights.sum(2, keepdim=True)
    else:
        weights = scores.softmax(2)
    attended = weights.to(values.dtype) @ values
    return attended.unflatten(2, (heads, head_width)).diagonal(dim1=1, dim2=2).transpose(1, 2)


def exp_(values: Tensor) -> Tensor:
    """On a CPU, exp2 is several times faster than exp."""
    return values.mul_(math.log2(math.e)).exp2_() if values.is_cpu else values.exp_()


def tanh_gelu(values: Tensor) -> Tensor:
    return _TanhGelu.apply(values) if values.is_cpu else functional.gelu(values, approximate="tanh")


def total_expected(features: Tensor, head: Tensor, exposure: Tensor) -> Tensor:
    """The sum of exp(features x head) * exposure."""
    if features.is_cpu and torch.is_grad_enabled():
        return _TotalExpected.apply(features.flatten(0, -2), head.to(features.dtype), exposure.flatten(0, -2))
    return (functional.linear(features, head).float().exp() * exposure).sum()


class _TanhGelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        gate = (values * values).mul_(_CUBIC).add_(_LINEAR).mul_(values).sigmoid_()
        context.save_for_backward(values, gate)
        return values * gate

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> Tensor:
        values, gate = context.saved_tensors
        inner_slope = (values * values).mul_(3 * _CUBIC).add_(_LINEAR).mul_(values)
        return torch.ops.aten.sigmoid_backward(inner_slope, gate).add_(gate).mul_(gradients[0])


class _TotalExpected(torch.autograd.Function):
    """The expected cases are their own gradient, so no (positions, tokens) array is kept or passed over again."""

    @staticmethod
    def forward(context: Any, features: Tensor, head: Tensor, exposure: Tensor) -> Tensor:
        expected = exp_((features @ head.T).float()).mul_(exposure)
        rounded = expected.to(features.dtype)
        context.save_for_backward(rounded @ head, rounded.T @ features)
        return expected.sum()

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        of_features, of_head = context.saved_tensors
        return of_features * gradients[0], of_head * gradients[0], None
