"""The ops of neural networks.

Window sizes, strides and dilations are 1, 2 or 4 numbers. `padding` is "SAME", "VALID", or a
pair of counts for each of the four axes. `data_format` is "NHWC" or "NCHW".
"""

from __future__ import annotations

from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build, require
from tracefn._ops.elementwise import sigmoid, tanh

__all__ = [
    "avg_pool",
    "avg_pool2d",
    "batch_normalization",
    "bias_add",
    "conv2d",
    "depthwise_conv2d",
    "elu",
    "gelu",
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
    "sparse_softmax_cross_entropy_with_logits",
    "swish",
    "tanh",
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


def silu(features: Any, beta: float = 1.0) -> Tensor:
    """`features * sigmoid(beta * features)`."""
    return build.silu(features, beta)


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
    labels: Any, logits: Any, axis: int = -1, name: str | None = None
) -> Tensor:
    """The loss of each row of `logits`, against a distribution over its classes."""
    logits = _core.convert(logits)
    labels = build.cast(_core.convert(labels, None, logits.dtype), logits.dtype)
    return build.softmax_cross_entropy_with_logits(labels, logits, axis, name)


def sparse_softmax_cross_entropy_with_logits(
    labels: Any, logits: Any, name: str | None = None
) -> Tensor:
    """The loss of each row of `logits`, against the index of its class."""
    return build.sparse_softmax_cross_entropy_with_logits(labels, logits, name)


def sigmoid_cross_entropy_with_logits(labels: Any, logits: Any, name: str | None = None) -> Tensor:
    """The loss of each element of `logits`, against a probability."""
    return build.sigmoid_cross_entropy_with_logits(labels, logits, name)


def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Adds a vector along the channels: the last axis, or for "NC..." the second."""
    if data_format is None or (data_format.startswith("N") and data_format.endswith("C")):
        data_format = "NHWC"
    elif data_format.startswith("NC"):
        data_format = "NCHW"
    return build.bias_add(value, bias, data_format, name)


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
    if len(padding) != 4 or any(len(pair) != 2 for pair in padding):
        raise ValueError(f'`padding` must be "SAME", "VALID" or four pairs, but is {padding!r}')
    return "EXPLICIT", [count for pair in padding for count in pair]


def _or_one(numbers: Any) -> Any:
    return 1 if numbers is None else numbers


def conv2d(
    input: Any,
    filters: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Correlates images with `filters` of the shape [height, width, in, out]."""
    layout = *_padding(padding), data_format or "NHWC"
    return build.conv2d(input, filters, _or_one(strides), *layout, _or_one(dilations), name)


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
    return build.max_pool2d(input, ksize, _or_one(strides), *layout, name)


def avg_pool2d(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
) -> Tensor:
    """The mean of each window, without its padding."""
    return build.avg_pool2d(input, ksize, _or_one(strides), padding, data_format or "NHWC", name)


def _images(op: str, input: Any) -> Tensor:
    images = _core.convert(input)
    if images.shape.rank is not None:
        require(op, "input.shape.rank", images.shape.rank, 4)
    return images


def max_pool(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`max_pool2d`: only images are supported."""
    return max_pool2d(
        _images("max_pool", input), ksize, strides, padding, data_format or "NHWC", name
    )


def avg_pool(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """`avg_pool2d`: only images are supported."""
    return avg_pool2d(
        _images("avg_pool", input), ksize, strides, padding, data_format or "NHWC", name
    )
