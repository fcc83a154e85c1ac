"""Writes a function as Python source, and knows how far engines may differ on each value."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

# None is the batch size, which differs from call to call and may be 0.
Shape = tuple[int | None, ...]

LARGEST_BATCH = 9
EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7, "float32": 2.0**-23, "float64": 2.0**-52}
INTEGERS = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")
DTYPES = (*EPSILON, *INTEGERS, "bool", *["float32"] * 14, *["int32"] * 4, "float64", "int64")
SIZES = (1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 16, 17, 33)
MOST_ELEMENTS = 20_000


@dataclasses.dataclass(frozen=True)
class Value:
    """A tensor in the source. The bounds are for floats, and any float may be NaN."""

    name: str
    dtype: str
    shape: Shape
    size: float = math.inf  # No element is further from zero.
    error: float = 0  # No engine is further from another.
    whole: bool = False  # Its elements are whole numbers, so small sums are exact in any order.
    signed: bool = True  # Engines agree on the signs of its zeros.

    def __str__(self) -> str:
        return self.name

    @property
    def is_float(self) -> bool:
        return self.dtype in EPSILON

    @property
    def bounds(self) -> dict[str, Any]:
        """What holds for any selection of its elements, too."""
        return {"size": self.size, "error": self.error, "whole": self.whole, "signed": self.signed}


def extent(size: int | None) -> int:
    """The most that an axis holds."""
    return LARGEST_BATCH if size is None else size


def elements(shape: Shape) -> int:
    """The most that a tensor holds."""
    return math.prod(map(extent, shape))


def broadcast(a: Shape, b: Shape) -> Shape | None:
    """The shape of an element-wise result, if there is one for every batch size."""
    a, b = (1,) * (len(b) - len(a)) + a, (1,) * (len(a) - len(b)) + b
    if any(x != y and 1 not in (x, y) for x, y in zip(a, b, strict=True)):
        return None
    return tuple(y if x == 1 else x for x, y in zip(a, b, strict=True))


def either(*values: Value) -> dict[str, Any]:
    """The bounds of a tensor that takes each element from one of the values."""
    return {
        "size": max(x.size for x in values),
        "error": max(x.error for x in values),
        "whole": all(x.whole for x in values),
        "signed": all(x.signed for x in values),
    }


def sample(value: Value, batch: int, rng: np.random.Generator) -> np.ndarray:
    """Data within the bounds of an argument, a constant or a variable."""
    shape = [batch if size is None else size for size in value.shape]
    if value.dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if value.dtype.startswith("complex"):
        real, imag = rng.integers(-3, 4, [2, *shape])
        return np.asarray(real + 1j * imag, value.dtype)
    if not value.is_float:
        limits = np.iinfo(value.dtype)
        data = rng.integers(max(limits.min, -9), 10, shape, value.dtype)
        specials = np.array([limits.min, limits.max, limits.max // 3], value.dtype)
    else:
        data = rng.uniform(-1, 1, shape) * min(value.size, 4)
        data = np.round(data) if value.whole else data
        specials = np.array([np.nan, np.inf, -np.inf, -0.0, 0.0, 1000.5])
    if value.size == math.inf and rng.random() < 0.4:
        data = np.where(rng.random(shape) < 0.1, rng.choice(specials, shape), data)
    return np.asarray(data, "float32" if value.dtype == "bfloat16" else value.dtype)


class Writer:
    """The lines so far, and the values that the next line can use."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.depth = 0
        self.values: list[Value] = []
        self.arguments: list[Value] = []
        self.constants: list[Value] = []
        self.variables: list[Value] = []
        self.counters = ["n"]  # int32 scalars that are not negative.
        self.writes_variables = False
        self.loops_n_times = False
        self.maps = 0  # How many maps over rows the next line is in.
        # One op in some graphs gets unchecked indices or divisors. A graph leaves out what no
        # output needs, so this value, which needs that op, must reach one.
        self.may_fail = self.chance(0.15)
        self.fallible: Value | None = None
        self._names = 0

    def chance(self, probability: float) -> bool:
        """True with this probability."""
        return self.random.random() < probability

    def one_of(self, *choices: Any) -> Any:
        """Any of them."""
        return self.random.choice(choices)

    def name(self, prefix: str) -> str:
        """One that is not yet taken."""
        self._names += 1
        return f"{prefix}{self._names}"

    def line(self, text: str) -> None:
        """Adds a statement to the innermost function."""
        self.lines.append("    " * (self.depth + 1) + text)

    @contextlib.contextmanager
    def function(self, name: str, parameters: Sequence[object] = ()) -> Iterator[None]:
        """Opens a nested function, whose values are not seen after it."""
        self.line(f"def {name}({', '.join(map(str, parameters))}):")
        values, counters = self.values[:], self.counters[:]
        self.depth += 1
        yield
        self.depth -= 1
        self.values, self.counters = values, counters

    def let(self, code: str, dtype: str, shape: Sequence[int | None], **bounds: Any) -> Value:
        """Names the result of an expression."""
        value = Value(self.name("x"), dtype, tuple(shape), **bounds)
        if not value.is_float:
            value = Value(value.name, dtype, value.shape)
        elif not value.size < 6e4:  # It may have overflowed.
            value = dataclasses.replace(value, size=math.inf, error=value.error and math.inf)
        self.line(f"{value} = {code}")
        return value

    def like(self, x: Value, code: str, shape: Sequence[int | None] | None = None) -> Value:
        """Names a result that only moves the elements of `x`."""
        return self.let(code, x.dtype, x.shape if shape is None else shape, **x.bounds)

    def offer(self, value: Value) -> Value:
        """Lets later lines use the value, unless it is large or a wrong one could pass for it."""
        if value.error < 0.03 and elements(value.shape) <= MOST_ELEMENTS:
            self.values.append(value)
        return value

    def leaf(self, dtype: str, shape: Sequence[int | None], whole: bool = False) -> Value:
        """A new argument or constant, or a read of a variable that nothing writes."""
        if dtype not in EPSILON:
            bounds = {}
        elif whole or self.chance(0.4):
            bounds = {"size": 3, "whole": True}
        else:
            bounds = {"size": self.one_of(1, 1, math.inf)}
        kinds = ["a"] if None in shape or not self.values else ["a", "a", "c", "c", "v"]
        kind = self.one_of(*kinds)
        value = Value(self.name(kind), dtype, tuple(shape), **bounds)
        {"a": self.arguments, "c": self.constants, "v": self.variables}[kind].append(value)
        return self.like(value, f"{value}.read_value()") if kind == "v" else value

    def pick(self, suits: Callable[[Value], object] = lambda x: True) -> Value | None:
        """A value in scope. It prefers the latest, which makes long chains."""
        found = [x for x in self.values if suits(x)]
        if not found:
            return None
        return found[-1] if self.chance(0.6) else self.random.choice(found)

    def any(self, rank: int = 0) -> Value:
        """A value with at least this many axes."""
        return self.pick(lambda x: len(x.shape) >= rank) or self.leaf(
            self.one_of(*DTYPES), self.random.choices(SIZES, k=rank)
        )

    def exact(self, rank: int = 0) -> Value:
        """A value that is equal on all engines, so that one may compare, round or index by it."""
        return self.pick(lambda x: len(x.shape) >= rank and not x.error) or self.leaf(
            "float32", self.random.choices(SIZES, k=rank)
        )

    def partner(self, x: Value, exact: bool = True) -> Value:
        """A value of the same dtype that broadcasts with `x`, and is exact or else bounded."""

        def suits(y: Value) -> bool:
            shape = broadcast(x.shape, y.shape)
            fits = shape is not None and elements(shape) <= MOST_ELEMENTS
            return fits and y.dtype == x.dtype and (not y.error if exact else y.size < math.inf)

        if self.chance(0.6) and (found := [y for y in self.values if suits(y)]):
            return self.random.choice(found)
        shape = self.one_of(x.shape, x.shape, (), x.shape[-1:], x.shape[:-1] + (1,) * bool(x.shape))
        return self.leaf(x.dtype, shape, whole=not exact)

    def cast(self, x: Value, dtype: str) -> Value:
        """An exact value in another dtype."""
        if x.dtype == dtype:
            return x
        size = {"bool": 1, "int8": 128, "uint8": 255}.get(x.dtype, x.size * 1.01)
        whole = x.whole or not x.is_float
        code = f"tf.cast({x}, tf.{dtype})"
        return self.let(code, dtype, x.shape, size=size, whole=whole, signed=x.signed)

    def number(self, x: Value) -> Value:
        """The value, unless it is a bool."""
        return self.cast(x, "int32") if x.dtype == "bool" else x

    def bounded(self, x: Value, floats: bool = False) -> Value:
        """A number that can be summed: an integer, or a float with no infinity."""
        x = self.cast(x, "float32") if floats and not x.is_float else self.number(x)
        if not x.is_float or x.size <= 500:
            return x
        if x.error:
            return self.let(f"tf.tanh({x})", x.dtype, x.shape, size=1, error=x.error + 0.01)
        code = f"tf.clip_by_value({x if x.whole else f'tf.round({x})'}, -3, 3)"
        return self.let(code, x.dtype, x.shape, size=3, whole=True, signed=False)
