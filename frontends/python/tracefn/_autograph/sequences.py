"""What a tensor loop can go over."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import Any

from tracefn import _core, debugging
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._staging import containers, control_flow, flags
from tracefn._staging.chosen import ChosenVariable
from tracefn._staging.context import refuse, thread
from tracefn._staging.forms import DynamicItems
from tracefn._staging.numbers import Number
from tracefn._staging.streams import Stream
from tracefn._values import dtypes
from tracefn._values.ragged import RaggedTensor

_UNEQUAL = "the arguments of zip(strict=True) differ in length"


class Sequence:
    """What a tensor loop goes over. The loop carries a position, which by default is an index."""

    known_length: int | None = None
    is_stream = False  # If so, it has no length, and `has` may wait for an item or fail.

    def length(self) -> Tensor:
        """The number of items, as an int32 scalar."""
        raise NotImplementedError

    def count(self) -> Number:
        """What `len` gives."""
        return Number(int, self.length(), (0, dtypes.int32.max))

    def at(self, index: Tensor) -> Any:
        raise NotImplementedError

    def open(self) -> None:
        """Prepares for `has_index` and `at`."""
        self._length = self.length()

    def has_index(self, index: Tensor) -> Tensor:
        return index < ops.cast(self._length, index.dtype)

    def start(self) -> Tensor:
        self.open()
        return _core.convert(0, dtypes.int64 if self.is_stream else dtypes.int32)

    def has(self, position: Tensor) -> Tensor:
        return self.has_index(position)

    def item(self, position: Tensor) -> Any:
        return self.at(position)

    def advance(self, position: Tensor) -> Tensor:
        return position + 1


class _Elements(Sequence):
    def __init__(self, tensor: Tensor) -> None:
        if tensor.shape.rank == 0:
            refuse("cannot iterate over a scalar tensor. To count up to it, use tf.range.")
        self._tensor = tensor
        self.known_length = None if tensor.shape.rank is None else tensor.shape[0]

    def length(self) -> Tensor:
        known = self.known_length
        return ops.shape(self._tensor)[0] if known is None else _core.convert(known)

    def at(self, index: Tensor) -> Any:
        return _core.loop_item(self._tensor, index)


class _Rows(Sequence):
    def __init__(self, ragged: RaggedTensor) -> None:
        self._ragged = ragged
        self.known_length = ragged.shape[0]

    def length(self) -> Tensor:
        return self._ragged.nrows(dtypes.int32)

    def at(self, index: Tensor) -> Any:
        return self._ragged[index]


class _ListElements(Sequence):
    def __init__(self, dynamic: DynamicItems) -> None:
        self._dynamic = dynamic

    def length(self) -> Tensor:
        return self._dynamic.array.size()

    def at(self, index: Tensor) -> Any:
        return self._dynamic.read(index)


class _Streamed(Sequence):
    """A dataset or an iterator. `at` gives the next element, whatever the index."""

    is_stream = True

    def __init__(self, source: Any) -> None:
        self._source = source

    def length(self) -> Tensor:
        raise TypeError(f"{self._source!r} can only be read in order, and has no known length")

    def count(self) -> Any:
        if not hasattr(self._source, "cardinality"):
            return self.length()
        count = self._source.cardinality()
        debugging.Assert(count >= 0, ["len() of a dataset that is infinite or of unknown length"])
        return Number(int, count)

    def open(self) -> None:
        self._iterator: Any = iter(self._source)

    def has_index(self, index: Tensor) -> Tensor:
        return self._iterator._has_next()

    def at(self, index: Tensor) -> Any:
        return next(self._iterator)


class Range(Sequence):
    """A counter, for `tf.range` and for `range` of a tensor. The position is the item."""

    def __init__(self, start: Tensor, limit: Tensor, delta: Tensor, gives_numbers: bool) -> None:
        self._start, self._limit, self._delta = start, limit, delta
        self._gives_numbers = gives_numbers
        known: list[Any] = [_core.static_value(each) for each in (start, limit, delta)]
        self._first = None if known[0] is None else int(known[0])
        self._step = None if known[2] is None else int(known[2])
        if self._step == 0:
            raise ValueError("range() arg 3 must not be zero")
        if self._step is None:
            debugging.Assert(delta != 0, ["the step of a range must not be zero"])
        self._known = None if any(x is None for x in known) else range(*map(operator.index, known))
        self.known_length = None if self._known is None else len(self._known)

    @staticmethod
    def of(*bounds: Any) -> Range:
        """`range(*bounds)`."""
        range(*(1 if flags.is_staged(each) else each for each in bounds))  # Checks the others.
        tensors = []
        for bound in {1: (0, *bounds, 1), 2: (*bounds, 1)}.get(len(bounds), bounds):
            if isinstance(bound, Number):
                bound = bound.cast(bound.storage)
            tensor = _core.convert(bound if flags.is_staged(bound) else operator.index(bound))
            if not tensor.dtype.is_integer and tensor.dtype != dtypes.bool_:
                raise TypeError(f"range() takes integers, but was given {tensor.dtype.name}")
            tensors.append(flags.scalar(tensor, "a bound of range()"))
        narrow = all(each.dtype.size < 4 or each.dtype == dtypes.int32 for each in tensors)
        start, limit, delta = (
            ops.cast(each, dtypes.int32 if narrow else dtypes.int64) for each in tensors
        )
        return Range(start, limit, delta, True)

    def length(self) -> Tensor:
        if self.known_length is not None:
            return _core.convert(self.known_length)
        # No loop gets so far that the rest would matter.
        count = ops.minimum(self.count().cast(dtypes.int64), dtypes.int32.max)
        return ops.cast(count, dtypes.int32)

    def count(self) -> Number:
        # The distance between two bounds may not fit in their own dtype.
        start, limit, delta = (
            ops.cast(each, dtypes.int64) for each in (self._start, self._limit, self._delta)
        )
        return Number(int, ops.maximum(-((start - limit) // delta), 0))

    def at(self, index: Tensor) -> Any:
        return self.item(self._start + ops.cast(index, self._start.dtype) * self._delta)

    def start(self) -> Tensor:
        # The step past the last item must not wrap around, or the loop would go on. So it is
        # taken from no further than these bounds, and ends at the dtype's own.
        dtype, step = self._start.dtype, self._step
        self._highest = self._lowest = None
        if step is None:
            self._highest = dtype.max - ops.maximum(self._delta, 0)
            self._lowest = dtype.min - ops.minimum(self._delta, 0)
        elif step > 1 and (self._known is None or self._known.stop + step > dtype.max):
            self._highest = _core.convert(dtype.max - step, dtype)
        elif step < -1 and (self._known is None or self._known.stop + step < dtype.min):
            self._lowest = _core.convert(dtype.min - step, dtype)
        return self._start

    def has(self, position: Tensor) -> Tensor:
        if self._step is None:
            return ops.where(self._delta > 0, position < self._limit, position > self._limit)
        return position < self._limit if self._step > 0 else position > self._limit

    def item(self, position: Tensor) -> Any:
        if not self._gives_numbers:
            return position
        low, high = position.dtype.min, position.dtype.max
        if self._step is not None and self._first is not None:
            low, high = (self._first, high - 1) if self._step > 0 else (low + 1, self._first)
        return Number(int, position, (low, high))

    def advance(self, position: Tensor) -> Tensor:
        if self._highest is not None:
            position = ops.minimum(position, self._highest)
        if self._lowest is not None:
            position = ops.maximum(position, self._lowest)
        return position + self._delta

    def __iter__(self) -> Iterator[int]:
        if self._known is None:
            refuse(
                "the length of this range depends on a tensor, so only a `for` statement or a "
                "list comprehension can go over it. Otherwise use tf.range."
            )
        return iter(self._known)

    def __tf_tensor__(self, dtype: Any = None, name: str | None = None) -> Tensor:
        steps = ops.range(self.length(), dtype=dtypes.int32)
        return self._start + ops.cast(steps, self._start.dtype) * self._delta


class Adapter(Sequence):
    """The result of a builtin such as `zip`. Outside a `for` it is that builtin's iterator."""

    def __init__(self, parts: list[Sequence], builtin: Any, *args: Any, **kwargs: Any) -> None:
        self._parts = parts
        self._make = functools.partial(builtin, *args, **kwargs)
        self.iterator: Iterator[Any] | None = None
        self.is_stream = any(part.is_stream for part in parts)
        lengths = [part.known_length for part in parts]
        self.known_length = None if None in lengths else min(length or 0 for length in lengths)

    def length(self) -> Tensor:
        return self._parts[0].length()

    def open(self) -> None:
        for each in self._parts if self.is_stream else ():
            each.open()
        if not self.is_stream:
            super().open()

    def has_index(self, index: Tensor) -> Tensor:
        if not self.is_stream:
            return super().has_index(index)
        return self._have_index(self._parts, index)

    def _have_index(self, parts: list[Sequence], index: Tensor) -> Tensor:
        """As in Python, a part is not asked once one before it has ended."""
        first = parts[0].has_index(index)
        if len(parts) == 1:
            return first
        return control_flow.cond(first, lambda: self._have_index(parts[1:], index), lambda: False)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        if self.iterator is None:
            self.iterator = self._make()
        return next(self.iterator)


class Enumerate(Adapter):
    def __init__(self, part: Sequence, iterable: Any, start: Any) -> None:
        super().__init__([part], enumerate, iterable, start)
        self._first = start if flags.is_staged(start) else operator.index(start)

    def at(self, index: Tensor) -> Any:
        count = Number(int, index, (0, index.dtype.max - 1))
        is_zero = type(self._first) is int and self._first == 0
        return count if is_zero else count + self._first, self._parts[0].at(index)


class Zip(Adapter):
    def __init__(self, parts: list[Sequence], iterables: Any, strict: bool) -> None:
        super().__init__(parts, zip, *iterables, strict=strict)
        self._strict = strict
        for part in parts[1:] if strict and not self.is_stream else ():
            equal = part.length() == parts[0].length()
            debugging.Assert(equal, [_UNEQUAL])

    def length(self) -> Tensor:
        if self.known_length is not None:
            return _core.convert(self.known_length)
        length = self._parts[0].length()
        for part in self._parts[1:]:
            length = ops.minimum(length, part.length())
        return length

    def has_index(self, index: Tensor) -> Tensor:
        if not (self._strict and self.is_stream):
            return super().has_index(index)
        first, *others = (part.has_index(index) for part in self._parts)
        for other in others:
            debugging.Assert(other == first, [_UNEQUAL])
        return first

    def at(self, index: Tensor) -> Any:
        narrow = ops.cast(index, dtypes.int32)
        return tuple(part.at(index if part.is_stream else narrow) for part in self._parts)


class Reversed(Adapter):
    def __init__(self, part: Sequence, iterable: Any) -> None:
        super().__init__([part], lambda: reversed(list(iterable)))
        self._last = part.length() - 1

    def at(self, index: Tensor) -> Any:
        return self._parts[0].at(self._last - index)


def sequence_of(value: Any) -> Sequence | None:
    """`value` as a sequence for a tensor loop, or None if Python must iterate over it."""
    if isinstance(value, Sequence):
        return None if isinstance(value, Adapter) and value.iterator is not None else value
    if isinstance(value, (Tensor, _core.VariableBase, ChosenVariable)) and _core.is_tracing():
        tensor = _core.convert(value)
        operands = _core.range_operands(tensor) if tensor.dtype.is_integer else None
        return _Elements(tensor) if operands is None else Range(*operands, False)  # type: ignore[call-arg]
    if isinstance(value, RaggedTensor) and _core.is_tracing():
        return _Rows(value)
    if isinstance(value, Stream) and _core.is_tracing():
        return _Streamed(value)
    if thread.context is not None and thread.context.has_unusable:
        dynamic = containers.dynamic_items(value)
        return None if dynamic is None else _ListElements(dynamic)
    return None


def staged(value: Any) -> Sequence | None:
    """As `sequence_of`, for a loop that is about to go over it. That uses up an iterator."""
    sequence = sequence_of(value)
    if isinstance(sequence, Adapter) and thread.context is not None:
        containers.check_iterator(thread.context, sequence)
        reason = "a tensor loop has already gone over this iterator. Make another."
        thread.context.spent[id(sequence)] = sequence, reason
    return sequence
