"""The ops of neural networks.

Window sizes, strides and dilations are one number, one for each spatial axis, or one for each axis.
`padding` is "SAME" or "VALID"; 2-D convolutions and max pools also take a pair of counts for each
axis. `data_format` is "NWC", "NHWC" or "NDHWC", or one of those with the C second.
"""

from __future__ import annotations

import numbers
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops.elementwise import sigmoid, tanh
from tracefn._ops.layout import space_to_batch
from tracefn._ops.norms import l2_normalize
from tracefn._ops.sorting import top_k
from tracefn._values import dtypes

__all__ = [
    "avg_pool",
    "avg_pool2d",
    "batch_normalization",
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "depth_to_space",
    "depthwise_conv2d",
    "dropout",
    "elu",
    "embedding_lookup",
    "gelu",
    "l2_loss",
    "l2_normalize",
    "leaky_relu",
    "log_softmax",
    "max_pool",
    "max_pool2d",
    "moments",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "sigmoid_cross_entropy_with_logits",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "softsign",
    "space_to_batch",
    "space_to_depth",
    "sparse_softmax_cross_entropy_with_logits",
    "swish",
    "tanh",
    "top_k",
]


def relu(features: Any, name: str | None = None) -> Tensor:
    """`max(features, 0)`."""
    return build.relu(features, name)


def relu6(features: Any, name: str | None = None) -> Tensor:
    """`min(max(features, 0), 6)`."""
    return build.relu6(features, name)


def leaky_relu(features: Any, alpha: float = 0.2, name: str | None = None) -> Tensor:
    """`features`, times `alpha` where it is negative."""
    return build.leaky_relu(features, alpha, name)


def elu(features: Any, name: str | None = None) -> Tensor:
    """`features`, or `exp(features) - 1` where it is negative."""
    return build.elu(features, name)


def selu(features: Any, name: str | None = None) -> Tensor:
    """An `elu` that is scaled so as to keep a mean of 0 and a variance of 1."""
    return build.selu(features, name)


def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Tensor:
    """`features` times its normal distribution function, or an approximation by `tanh`."""
    return build.gelu(features, approximate, name)


def silu(features: Any, beta: Any = 1.0) -> Tensor:
    """`features * sigmoid(beta * features)`."""
    return build.silu(features, None if type(beta) is float and beta == 1 else beta)


swish = silu


def softplus(features: Any, name: str | None = None) -> Tensor:
    """`log(1 + exp(features))`."""
    return build.softplus(features, name)


def softsign(features: Any, name: str | None = None) -> Tensor:
    """`features / (1 + abs(features))`."""
    return build.softsign(features, name)


def softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """`exp(logits)`, scaled to sum to 1 along `axis`, by default the last."""
    return build.softmax(logits, -1 if axis is None else axis, name)


def log_softmax(logits: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """`log(softmax(logits))`, without its overflow."""
    return build.log_softmax(logits, -1 if axis is None else axis, name)


def softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, axis: int | None = -1, name: str | None = None
) -> Tensor:
    """The loss of each row of `logits`, against a distribution over its classes."""
    if type(labels) is not Tensor:
        logits = _core.convert(logits)
        labels = _core.convert(labels, None, logits.dtype)
    return build.softmax_cross_entropy_with_logits(
        labels, logits, -1 if axis is None else axis, name
    )


def sparse_softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, name: str | None = None
) -> Tensor:
    """The loss of each row of `logits`, against the index of its class."""
    return build.sparse_softmax_cross_entropy_with_logits(labels, logits, name)


def sigmoid_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """The loss of each element of `logits`, against a probability."""
    return build.sigmoid_cross_entropy_with_logits(labels, logits, name)


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return build.l2_loss(t, name)


def _precise(number: Any) -> Any:
    """A Python float as a float64, for a builder that casts it."""
    return _core.convert(number, dtypes.float64) if type(number) is float else number


def dropout(
    x: Any, rate: Any, noise_shape: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """Zeroes each element with the probability `rate`, and divides the rest by `1 - rate`.

    The draws have `noise_shape` and are broadcast; a None in it is the size that `x` has there.
    """
    if isinstance(rate, numbers.Real):
        rate = float(rate)
        if not 0 <= rate < 1:
            raise ValueError(f"dropout: `rate` must be in [0, 1), but is {rate}")
        if rate == 0 and (x := _core.convert(x)).dtype.is_floating:
            return x
    elif not isinstance(rate, (Tensor, _core.VariableBase)):
        raise ValueError(f"dropout: `rate` must be a number or a scalar tensor, but is {rate!r}")
    if noise_shape is not None and not isinstance(noise_shape, Tensor):
        sizes = list(noise_shape)
        noise_shape = [
            build.shape(x, dtypes.int32)[axis] if size is None else size
            for axis, size in enumerate(sizes, -len(sizes))
        ]
    return build.dropout(x, _precise(rate), noise_shape, seed, name)


def embedding_lookup(
    params: Any, ids: Any, max_norm: Any = None, name: str | None = None
) -> Tensor:
    """The rows of `params` at `ids`, each scaled down to a length of at most `max_norm`.

    A list of tensors is one table, whose rows they hold in turn.
    """
    shards = params if isinstance(params, list) else [params]
    return build.embedding_lookup(shards, ids, _precise(max_norm), name)


def depth_to_space(
    input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Spreads each pixel's channels over a square block of pixels."""
    return build.depth_to_space(input, block_size, data_format or "NHWC", name)


def space_to_depth(
    input: Any, block_size: int, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """Makes each square block of pixels into the channels of one."""
    return build.space_to_depth(input, block_size, data_format or "NHWC", name)


def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Adds a vector along the channels: the last axis, or for "NC..." the second."""
    return build.bias_add(value, bias, "NHWC" if data_format is None else data_format, name)


def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    """`(x - mean) / sqrt(variance + variance_epsilon) * scale + offset`. The last two may be None."""
    if type(variance_epsilon) is float and isinstance(variance, (Tensor, _core.VariableBase)):
        variance_epsilon = _core.convert(variance_epsilon, variance.dtype)  # `x` may be narrower.
    return build.batch_normalization(x, mean, variance, offset, scale, variance_epsilon, name)


def moments(
    x: Any, axes: Any, shift: Any = None, keepdims: bool = False, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`. A `shift` changes neither."""
    mean, variance = build.moments(x, axes, keepdims, name)
    return mean, variance


def _padding(padding: Any) -> tuple[str, list[int]]:
    if isinstance(padding, str):
        return padding, []
    if not isinstance(padding, (list, tuple)):
        raise TypeError(f"`padding` must be a string or a list, but is {padding!r}")
    if any(not isinstance(pair, (list, tuple)) or len(pair) != 2 for pair in padding):
        raise ValueError(f"`padding` must have a pair of counts for each axis, but is {padding!r}")
    return "EXPLICIT", [count for pair in padding for count in pair]


def _or_one(sizes: Any) -> Any:
    return 1 if sizes is None else sizes


def conv1d(
    input: Any,
    filters: Any,
    stride: Any,
    padding: str,
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Correlates sequences with `filters` of the shape [width, in, out]."""
    return build.conv1d(
        input, filters, _or_one(stride), padding, data_format or "NWC", _or_one(dilations), name
    )


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Correlates images with `filters` of the shape [height, width, in, out].

    If the images have a multiple of `in` channels, each group of them has its share of the filters.
    """
    layout = *_padding(padding), data_format or "NHWC"
    return build.conv2d(input, filters, _or_one(strides), *layout, _or_one(dilations), name)


def conv2d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` for images of `output_shape`. `filters` is [height, width, out, in]."""
    layout = *_padding(padding), data_format or "NHWC"
    return build.conv2d_transpose(
        input, filters, output_shape, _or_one(strides), *layout, _or_one(dilations), name
    )


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Correlates each channel by itself with a `filter` of the shape [height, width, in, multiplier]."""
    layout = *_padding(padding), data_format or "NHWC"
    return build.depthwise_conv2d(
        input, filter, _or_one(strides), *layout, _or_one(dilations), name
    )


def max_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The greatest element of each window."""
    layout = *_padding(padding), data_format or "NHWC"
    return build.max_pool2d(input, _or_one(ksize), _or_one(strides), *layout, name)


def avg_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, without its padding."""
    return build.avg_pool2d(
        input, _or_one(ksize), _or_one(strides), padding, data_format or "NHWC", name
    )


def max_pool(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The greatest element of each window, over 1, 2 or 3 spatial axes."""
    layout = *_padding(padding), data_format or ""
    return build.max_pool(input, _or_one(ksize), _or_one(strides), *layout, name)


def avg_pool(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The mean of each window without its padding, over 1, 2 or 3 spatial axes."""
    return build.avg_pool(input, _or_one(ksize), _or_one(strides), padding, data_format or "", name)
