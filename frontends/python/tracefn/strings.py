"""Functions of strings, which are bytes. Those that cut strings up give ragged tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tracefn._core import Tensor
from tracefn._ops import build
from tracefn._ops import generated as ops
from tracefn._ops.generated import tf_strings
from tracefn._ops.generated.tf_strings import *
from tracefn._values import dtypes, ragged
from tracefn._values.ragged import RaggedTensor
from tracefn._values.tensor import is_tensor

__all__ = [
    "bytes_split",
    "format",
    "ngrams",
    "split",
    "unicode_decode",
    "unicode_decode_with_offsets",
    "unicode_encode",
    "unicode_split",
    "unicode_split_with_offsets",
]
__all__ += tf_strings.__all__


def _flat(value: Any) -> Tensor:
    return value.flat_values if isinstance(value, RaggedTensor) else value


def _with_rank(value: Any, dtype: Any = dtypes.string) -> Any:
    tensor = ragged.convert(value, dtype)
    if tensor.shape.rank is None:
        raise ValueError("the rank of the input must be known. Give it with tf.ensure_shape.")
    return tensor


def _in_place_of(strings: Any, values: Tensor, splits: Tensor) -> Any:
    """`strings`, with a row of `values` in place of each."""
    if isinstance(strings, RaggedTensor):
        return strings.with_flat_values(_in_place_of(strings.flat_values, values, splits))
    rank = strings.shape.rank
    if rank == 0:
        return values
    rows = ragged.partitioned(values, splits)
    if rank in (None, 1):
        return rows
    return RaggedTensor.from_tensor(strings, ragged_rank=rank - 1).with_flat_values(rows)


def _along_last_axis(value: Any, function: Callable[[Tensor, Tensor | None], Any]) -> Any:
    """Calls `function` with the innermost values, and their row splits if the axis is ragged."""
    if not isinstance(value, RaggedTensor):
        return function(value, None)
    if value.values.shape.rank in (None, 1) and value.ragged_rank == 1:
        return function(value.values, value.row_splits)
    return value.with_values(_along_last_axis(value.values, function))


def split(input: Any, sep: Any = None, maxsplit: int = -1, name: str | None = None) -> Any:
    """Each string as a row of pieces: cut at `sep` or at white space, up to `maxsplit` times."""
    strings = ragged.convert(input, dtypes.string)
    return _in_place_of(strings, *build.string_split(_flat(strings), sep, maxsplit, name))


def bytes_split(input: Any, name: str | None = None) -> Any:
    """Each string as a row of strings of one byte."""
    strings = _with_rank(input)
    return _in_place_of(strings, *build.string_bytes_split(_flat(strings), name))


def ngrams(
    data: Any,
    ngram_width: Any,
    separator: str = " ",
    pad_values: Any = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> Any:
    """All runs of `ngram_width` strings along the last axis, joined. It may list several widths.

    `pad_values` is a string for both ends of a row, or one for each. `preserve_short_sequences`
    makes one run of a row that is too short to have any.
    """
    if padding_width is not None and (pad_values is None or padding_width < 1):
        raise ValueError(
            f"`padding_width` is {padding_width}: it needs `pad_values`, and 1 or more"
        )
    pads = "" if pad_values is None else pad_values
    left, right = pads if isinstance(pads, (list, tuple)) else (pads, pads)
    padding = 0 if pad_values is None else padding_width or -1
    options = ngram_width, separator, left, right, padding, preserve_short_sequences, name

    def of_rows(values: Tensor, splits: Tensor | None) -> Any:
        runs, new_splits = build.string_ngrams(values, splits, *options)
        return runs if splits is None else ragged.partitioned(runs, new_splits)

    return _along_last_axis(ragged.convert(data, dtypes.string), of_rows)


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Any:
    """Each string as a row of code points.

    Bytes that are no character become `replacement_char`, unless `errors` is "strict" or "ignore".
    """
    options = errors, replacement_char, replace_control_characters, name
    return unicode_decode_with_offsets(input, input_encoding, *options)[0]


def unicode_decode_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[Any, Any]:
    """What `unicode_decode` gives, and the byte at which each character starts."""
    strings = _with_rank(input)
    points, offsets, splits = build.unicode_decode(
        _flat(strings), input_encoding, errors, replacement_char, replace_control_characters, name
    )
    return _in_place_of(strings, points, splits), _in_place_of(strings, offsets, splits)


def unicode_encode(
    input: Any,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """The code points along the last axis as a string, in "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    options = output_encoding, errors, replacement_char, name
    points = ragged.convert(input, None, dtypes.int32)
    return _along_last_axis(points, lambda *rows: build.unicode_encode(*rows, *options))


def unicode_split(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> Any:
    """Each string as a row of strings of one character."""
    return unicode_split_with_offsets(input, input_encoding, errors, replacement_char, name)[0]


def unicode_split_with_offsets(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 65533,
    name: str | None = None,
) -> tuple[Any, Any]:
    """What `unicode_split` gives, and the byte at which each character starts."""
    options = input_encoding, errors, replacement_char
    points, offsets = unicode_decode_with_offsets(input, *options, False, name)
    return unicode_encode(ops.expand_dims(points, -1), *options), offsets


def _ragged_text(value: RaggedTensor, summarize: int) -> Tensor:
    """As Python shows nested lists."""
    if inner_axes := _with_rank(value, None).flat_values.shape.rank - 1:
        inner = RaggedTensor.from_tensor(value.flat_values, ragged_rank=inner_axes)
        value = value.with_flat_values(inner)
    texts = value.flat_values
    if value.dtype is dtypes.string:
        texts = "'" + ops.regex_replace(texts, r"['\\]", r"\\\0") + "'"
    texts = ops.as_string(texts)
    whole = value.nrows() * [0, 1]
    for splits in (*value.nested_row_splits[::-1], whole):
        rows = ragged.row_ids(splits)
        if summarize >= 0:
            places = ops.range(ops.size(rows, rows.dtype))
            column, left = places - ops.gather(splits, rows), ops.gather(splits, rows + 1) - places
            is_shown = (column < summarize) | (left <= summarize)
            is_kept = is_shown | ops.equal(column, summarize)
            texts, rows = ops.where(is_shown, texts, "...")[is_kept], rows[is_kept]
        texts = "[" + ops.unsorted_segment_join(texts, rows, ops.size(splits) - 1, ", ") + "]"
    return texts[0]


def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    """`template`, with a tensor of `inputs` at each placeholder.

    Each axis shows `summarize` elements at either end, or all for -1.
    """
    listed = [inputs] if is_tensor(inputs) or isinstance(inputs, RaggedTensor) else inputs
    if (count := template.count(placeholder)) != len(listed):
        raise ValueError(f"the template has {count} placeholders for {len(listed)} inputs")
    if not any(isinstance(each, RaggedTensor) for each in listed):
        return build.string_format(template, listed, placeholder, summarize, name)
    first, *others = template.split(placeholder)
    pieces = list[Any]([first])
    for each, after in zip(listed, others, strict=True):
        if isinstance(each, RaggedTensor):
            pieces += _ragged_text(each, summarize), after
        else:
            pieces += build.string_format("{}", [each], "{}", summarize), after
    return ops.string_join(pieces, name=name)
