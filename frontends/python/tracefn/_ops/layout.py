"""Ops that pad, repeat and reorder the elements of one tensor."""

from __future__ import annotations

from typing import Any

from tracefn._core import Tensor
from tracefn._ops import build


def transpose(a: Any, perm: Any = None, conjugate: bool = False, name: str = "transpose") -> Tensor:
    """Puts the axes in the order `perm`, or reverses them. A real number is its own conjugate."""
    return build.transpose(a, perm, name)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Repeats `input` along new axes and those of size 1."""
    return build.broadcast_to(input, shape, name)


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Repeats all of `input` along each axis."""
    return build.tile(input, multiples, name)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Repeats each slice along `axis`, or each element of the flat input, by one count or its own."""
    return build.repeat(input, repeats, axis, name)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """Reverses the order along each axis in the list `axis`."""
    return build.reverse(tensor, axis, name)


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
) -> Tensor:
    """For each entry `i` of the batch, reverses the first `seq_lengths[i]` steps along `seq_axis`."""
    if seq_axis is None:
        raise TypeError("reverse_sequence needs `seq_axis`")
    return build.reverse_sequence(
        input, seq_lengths, seq_axis, 0 if batch_axis is None else batch_axis, name
    )


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """Moves the elements `shift` places on along `axis`, wrapping around. Both may be lists."""
    return build.roll(input, shift, axis, name)


def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    constant_values: Any = 0,
    name: str | None = None,
) -> Tensor:
    """Adds `paddings[axis]`, a pair of counts, of elements before and after each axis.

    They are `constant_values`, or else a mirror image: with the edge itself in the mode
    "SYMMETRIC", and without it in "REFLECT".
    """
    if mode.upper() != "CONSTANT":
        return build.mirror_pad(tensor, paddings, mode.upper(), name)
    is_zero = type(constant_values) in (int, float) and repr(constant_values) in ("0", "0.0")
    return build.pad(tensor, paddings, None if is_zero else constant_values, name)


def space_to_batch(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """Pads the axes after the first, and makes a batch entry of each place in a block of them."""
    return build.space_to_batch(input, block_shape, paddings, name)


def batch_to_space(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch`."""
    return build.batch_to_space(input, block_shape, crops, name)
