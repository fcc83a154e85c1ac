"""What converted code calls in place of builtins, so that they take symbolic values."""

from __future__ import annotations

import bisect
import collections
import contextlib
import functools
import heapq
import itertools
import operator
import random
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tracefn import _core, debugging, nest
from tracefn._autograph import expressions, handlers, prints, sequences
from tracefn._autograph.expressions import unrolled
from tracefn._core import Tensor
from tracefn._ops import generated as ops
from tracefn._ops import printing
from tracefn._staging import containers, flags, forms, numbers, text
from tracefn._staging.chosen import ChosenVariable
from tracefn._staging.context import Unusable, changing, current, new, refuse
from tracefn._staging.flags import is_staged, truth
from tracefn._staging.forms import DynamicItems, Mismatch
from tracefn._staging.holders import ABSENT
from tracefn._staging.numbers import Number
from tracefn._staging.streams import Stream
from tracefn._values import dtypes
from tracefn._values.tensor import ANY_TENSOR

OVERLOADS: dict[int, Callable[..., Any]] = {
    id(contextlib.suppress): handlers.Suppress,
    id(print): prints.python_print,
    id(printing.print): prints.tf_print,
}


def _overloads(*originals: Any) -> Callable[[Callable[..., Any]], None]:
    """Registers a replacement for each of `originals`. Its first argument is the original."""

    def register(function: Callable[..., Any]) -> None:
        for original in originals:
            OVERLOADS[id(original)] = functools.partial(function, original)

    return register


def _dynamic(value: Any) -> DynamicItems | None:
    return containers.dynamic_items(value) if current().has_unusable else None


def _stacked(value: Any) -> Any:
    dynamic = _dynamic(value)
    return value if dynamic is None else dynamic.stack()


@_overloads(len)
def _len(_: Any, value: Any, /) -> Any:
    sequence = sequences.sequence_of(value)
    if sequence is None or isinstance(sequence, sequences.Adapter):
        return len(value)
    known = sequence.known_length
    return sequence.count() if known is None else known


@_overloads(int, float)
def _number_of(kind: type, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) != 1 or kwargs or not is_staged(args[0]):
        return kind(*args, **kwargs)
    (value,) = args
    if isinstance(value, Number):
        if value.inspect() is kind:
            return value
        if value.kind in (bool, int):
            return Number(kind, value.cast(numbers.EXACT[kind]), value.bounds)
        value = value.cast(numbers.EXACT[value.kind])
    tensor = flags.scalar(
        _core.convert(value), f"the argument of {kind.__name__}()", " Use tf.cast."
    )
    if kind is float and tensor.dtype.is_floating:  # A Python float has no gradient.
        tensor = ops.stop_gradient(tensor)
    return Number.of(kind, tensor)


@_overloads(complex)
def _complex(_: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not any(map(is_staged, [*args, *kwargs.values()])):
        return complex(*args, **kwargs)

    def exact(part: Any) -> Tensor:
        if numbers.kind_of(part):
            return numbers.as_tensor(+part, dtypes.complex128)
        tensor = flags.scalar(_core.convert(part), "an argument of complex()", " Use tf.complex.")
        return ops.stop_gradient(ops.cast(tensor, dtypes.complex128))

    def join(real: Any = 0, imag: Any = 0) -> Number:
        x, y = exact(real), exact(imag)
        return Number(complex, ops.complex(ops.real(x) - ops.imag(y), ops.imag(x) + ops.real(y)))

    return join(*args, **kwargs)


@_overloads(bool)
def _bool(_: Any, value: Any = False, /) -> Any:
    return truth(value)


@_overloads(range)
def _range(_: Any, /, *bounds: Any) -> Any:
    return sequences.Range.of(*bounds) if any(map(is_staged, bounds)) else range(*bounds)


@_overloads(enumerate)
def _enumerate(_: Any, /, iterable: Any, start: Any = 0) -> Any:
    part = sequences.staged(iterable)
    if part is not None:
        return sequences.Enumerate(part, iterable, start)
    return enumerate(unrolled(iterable), start)


@_overloads(zip)
def _zip(_: Any, /, *iterables: Any, strict: bool = False) -> Any:
    if _core.is_tracing() and any(isinstance(each, Stream) for each in iterables):
        iterables = tuple(
            sequences.Range.of(x.start, x.stop, x.step) if type(x) is range else x
            for x in iterables
        )
    if not iterables or any(sequences.sequence_of(each) is None for each in iterables):
        return zip(*map(unrolled, iterables), strict=strict)
    parts: Any = [sequences.staged(each) for each in iterables]
    return sequences.Zip(parts, iterables, strict)


@_overloads(reversed)
def _reversed(_: Any, value: Any, /) -> Any:
    part = None if isinstance(value, Iterator) else sequences.sequence_of(value)
    return reversed(value) if part is None else sequences.Reversed(part, value)


def _select(condition: Number, then: Any, otherwise: Any) -> Any:
    """`then if condition else otherwise`, with no branch where both are scalars."""
    with contextlib.suppress(Mismatch):
        form = forms.common_form([then, otherwise])
        if form.shape == () and form.role is forms.Role.TENSOR and form.dtype.is_numeric:
            holds = flags.predicate(condition)
            choice = ops.where(holds, form.lower(then), form.lower(otherwise))
            if not form.has_tag:
                return form.lift(choice)
            tag = ops.where(holds, forms.tag_of(then), forms.tag_of(otherwise))
            return form.lift(choice, tag)
    return expressions.if_else(condition, lambda: then, lambda: otherwise)


@_overloads(min, max)
def _extreme(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1:
        dynamic = _dynamic(args[0])
        whole = args[0] if dynamic is None else dynamic.stack(dynamic.element.dtype)
        if is_staged(whole) and not kwargs and whole.shape.rank == 1:
            if whole.shape[0] in (0, None):
                debugging.Assert(ops.size(whole) > 0, [f"{original.__name__}() of nothing"])
            best = (ops.reduce_min if original is min else ops.reduce_max)(whole)
            return best if dynamic is None else dynamic.element.lift(best)
    items = list(unrolled(args[0])) if len(args) == 1 else args
    if not items or kwargs.keys() - ({"key", "default"} if len(args) == 1 else {"key"}):
        return original(*([items] if len(args) == 1 else args), **kwargs)
    key = current().convert(kwargs.get("key") or (lambda item: item))
    best, best_key = items[0], key(items[0])
    for item in items[1:]:
        item_key = key(item)
        wins = truth(item_key < best_key if original is min else item_key > best_key)
        if isinstance(wins, Number):
            is_own_key = best is best_key and item is item_key
            best = _select(wins, item, best)
            best_key = best if is_own_key else _select(wins, item_key, best_key)
        elif wins:
            best, best_key = item, item_key
    return best


@_overloads(any, all)
def _quantifier(original: Any, items: Any, /) -> Any:
    items = _stacked(items)
    if is_staged(items) and items.shape.rank == 1:
        reduce = ops.reduce_any if original is any else ops.reduce_all
        return truth(reduce(ops.cast(items, dtypes.bool_)))
    decisive = original is any
    combine = flags.either if decisive else flags.both
    result: flags.Flag = not decisive
    iterator = iter(unrolled(items))
    for item in iterator:
        result = combine(result, truth(item))
        if result is decisive:
            break
        if isinstance(result, Number) and iterator is items:
            # Making the other items may have effects, or fail, so it too must be conditional.
            def rest() -> Any:
                others = itertools.chain(iterator)
                current().made(others)
                return OVERLOADS[id(original)](others)

            return expressions.logical_test(not decisive, result, rest, False)
    return result


@_overloads(sum)
def _sum(_: Any, items: Any, /, start: Any = 0) -> Any:
    dynamic = _dynamic(items)
    if dynamic is not None:
        return start + dynamic.sum()
    if is_staged(items) and isinstance(items, Tensor) and items.shape.rank != 0:
        return start + ops.reduce_sum(items, 0)
    return sum(unrolled(items), start)


@_overloads(isinstance)
def _isinstance(_: Any, value: Any, kinds: Any, /) -> bool:
    answer = isinstance(
        expressions.typed(value) if isinstance(value, ChosenVariable) else value, kinds
    )
    if isinstance(value, (Number, Unusable)) or current().stands_for_python(value):
        possible = (False, 0, 0.0, 0j, "", ANY_TENSOR)
        if isinstance(value, Unusable) or len({isinstance(x, kinds) for x in possible}) > 1:
            return isinstance(expressions.typed(value), kinds)
    return answer


@_overloads(hasattr)
def _hasattr(_: Any, target: Any, name: str, /) -> bool:
    value = getattr(target, name, ABSENT)
    if isinstance(value, Unusable):
        value.refuse()
    return value is not ABSENT


@_overloads(ops.cast)
def _cast(original: Any, /, x: Any, dtype: Any, name: str | None = None) -> Any:
    is_int = isinstance(x, Number) and x.kind is int  # It need not fit in an int32.
    return x.cast(dtypes.as_dtype(dtype)) if is_int else original(_stacked(x), dtype, name)


@_overloads(next)
def _next(_: Any, iterator: Any, /, *default: Any) -> Any:
    if len(default) == 1 and isinstance(iterator, Stream) and isinstance(iterator, Iterator):
        found = iterator._has_next()  # type: ignore[attr-defined]
        return expressions.if_else(found, lambda: next(iterator), lambda: default[0])
    return next(unrolled(iterator), *default)


@_overloads(list, tuple)
def _copy(kind: Any, items: Any = (), /) -> Any:
    return list(items) if kind is list and _dynamic(items) is not None else kind(unrolled(items))


@_overloads(map, filter, functools.reduce, nest.map_structure)
def _applying(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    converted = [current().convert(function) for function in args[:1]]
    if original is map and converted and callable(function := converted[0]):
        converted = [lambda *items: new([function(*items)])]
    return original(*converted, *map(unrolled, args[1:]), **kwargs)


@_overloads(
    *(iter, sorted, set, frozenset, dict, collections.deque, collections.Counter),
    *(itertools.chain, itertools.cycle, itertools.groupby, itertools.islice, itertools.pairwise),
    *(itertools.product, itertools.starmap, itertools.takewhile, itertools.dropwhile),
    *(itertools.accumulate, itertools.tee, itertools.zip_longest),
)
def _iterating(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_keyed = original in (sorted, set, frozenset) and not kwargs
    if is_keyed and args and isinstance(args[0], Mapping):  # The order of its keys does not matter.
        containers.check_whole(args[0])
        return original(*args)
    return original(*map(unrolled, args), **kwargs)


@_overloads(
    *(setattr, delattr, object.__setattr__, random.shuffle, bisect.insort, bisect.insort_left),
    *(heapq.heappush, heapq.heappop, heapq.heapify, heapq.heapreplace, heapq.heappushpop),
    *(operator.setitem, operator.delitem, operator.iadd, list.append, list.extend, dict.update),
)
def _mutating(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return original(*map(changing, args[:1]), *args[1:], **kwargs)


def formatting(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls `format`, or the method of a string."""
    for value in (*args, *kwargs.values()):
        containers.check_whole(text.formatted(value))
    return function(*args, **kwargs)


_overloads(format)(formatting)


def is_of_tracefn(function: Any) -> bool:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    return isinstance(function, (_core.Dispatcher, _core.Bound)) or package == "tracefn"


def call_with_lists_stacked(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Calls an unconverted function, which knows nothing of lists of unknown length."""
    if not current().has_unusable:
        return function(*args, **kwargs)
    values = args[0] if args else kwargs.get("values", kwargs.get("inputs"))
    if function in (ops.stack, ops.concat, ops.add_n) and (dynamic := _dynamic(values)) is not None:
        axis = args[1] if len(args) > 1 else kwargs.get("axis", 0)
        return _join(function, dynamic, axis)

    def stacked(value: Any) -> Any:
        if not is_of_tracefn(function) or type(value) is not list:
            containers.check_whole(value)
        return _stacked(value)

    return function(*map(stacked, args), **{k: stacked(v) for k, v in kwargs.items()})


def _join(function: Any, dynamic: DynamicItems, axis: Any) -> Tensor:
    if function is ops.add_n:
        return ops.reduce_sum(dynamic.stack(), 0)
    shape = dynamic.element.shape
    if axis != 0 and shape is None:
        refuse("joining a list of unknown length along this axis needs the rank of its elements")
    rank = len(shape or ()) + (function is ops.stack)
    if axis != 0 and not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    axis = axis and axis % rank
    if axis == 0:
        return dynamic.stack() if function is ops.stack else dynamic.array.concat()
    moved = ops.transpose(
        dynamic.stack(), [*range(1, axis + 1), 0, *range(axis + 1, len(shape or ()) + 1)]
    )
    if function is ops.stack:
        return moved
    sizes = ops.unstack(ops.shape(moved))
    return ops.reshape(moved, [*sizes[:axis], sizes[axis] * sizes[axis + 1], *sizes[axis + 2 :]])
