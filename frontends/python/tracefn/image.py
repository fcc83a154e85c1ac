"""Resizing, cropping and box selection. Images are [batch, height, width, channels]."""

from __future__ import annotations

import math
from typing import Any

from tracefn import _core
from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._values import dtypes

__all__ = ["ResizeMethod", "crop_and_resize", "non_max_suppression", "resize"]


class ResizeMethod:
    """The methods of `resize`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


def _preferably(dtype: dtypes.DType, value: Any) -> Tensor:
    """A tensor as it is; anything else, NumPy's arrays included, in `dtype`."""
    is_tensor = isinstance(value, (Tensor, _core.VariableBase))
    return _core.convert(value, None if is_tensor else dtype)


def resize(
    images: Any,
    size: Any,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resamples images, or one image, to a height and a width.

    The result is float32, except that "nearest" keeps the dtype. With `preserve_aspect_ratio` it is
    the largest that fits in `size`. `antialias` blurs an image that shrinks; "nearest" and "area"
    are the same with it.
    """
    try:
        size = _preferably(dtypes.int32, size)
    except TypeError as error:
        raise ValueError(f"resize: `size` must be two integers, but is {size!r}") from error
    return build.resize(images, size, str(method), preserve_aspect_ratio, antialias, name)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
    name: str | None = None,
) -> Tensor:
    """A float32 crop of `crop_size` for each box, by the method "bilinear" or "nearest".

    A box is [top, left, bottom, right], from 0 to 1 across the image that `box_indices` gives for
    it. What lies outside that image is `extrapolation_value`.
    """
    boxes = _preferably(dtypes.float32, boxes)
    box_indices = _preferably(dtypes.int32, box_indices)
    crop_size = _preferably(dtypes.int32, crop_size)
    return build.crop_and_resize(
        _core.convert(image), boxes, box_indices, crop_size, method, extrapolation_value, name
    )


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of boxes that score above `score_threshold`, best first.

    A box is left out if its intersection with a chosen one is more than `iou_threshold` of their
    union. Each is [y1, x1, y2, x2]: any two opposite corners.
    """
    is_half = dtypes.float16 in (getattr(each, "dtype", None) for each in (boxes, scores))
    dtype = dtypes.float16 if is_half else dtypes.float32
    boxes, scores = _preferably(dtype, boxes), _preferably(dtype, scores)
    count = _preferably(dtypes.int32, max_output_size)
    return build.non_max_suppression(boxes, scores, count, iou_threshold, score_threshold, name)
