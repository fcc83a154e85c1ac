"""The rows that ops_test.py compares with TensorFlow, and what both sides compute for one.

A row is a Python expression over `tf`, `np` and input tensors. The name of an input says what it
holds: a letter, and then a digit for each size (`x23` has the shape [2, 3], and `x` is a scalar)
or sizes between underscores (`x_12_5`).

    x y z w   of the row's dtype: floats in (-2, 2), integers in [-6, 9], or bools or strings.
              Each part of a complex number is such a float.
    u v       likewise, but positive: floats in (0.1, 0.9), integers in [1, 4]
    i j       int32 in [0, 2]
    k         int64 in [0, 2]
    p q       bool

Other inputs are keywords of the row: a NumPy array keeps its dtype, and a list takes the row's.
A keyword may also give a function of the table's, for what needs statements.
"""

from __future__ import annotations

import dataclasses
import importlib
import pathlib
import re
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np

FLOATS = "float32 float64 float16 bfloat16"
INTEGERS = "int32 int64 int8 int16 uint8 uint16 uint32 uint64"
COMPLEX = "complex64 complex128"
NUMBERS = f"{FLOATS} {INTEGERS}"
ALL = f"{NUMBERS} {COMPLEX} bool string"
# For an op that only moves elements, and so treats alike all dtypes of a kind.
SOME = "float32 int64 complex128 bool string"

# How much of the inputs' shapes a trace knows, from least to most.
LEVELS = ("nothing", "ranks", "sizes")
SKIPPABLE = {
    "values",  # Only dtypes and shapes are compared, as for random numbers.
    "gradient",
    "second",  # The gradient of the gradient.
    "nothing",  # Traces without ranks.
    "ranks",  # Traces without sizes.
    "static",  # That a trace knows as much of its results' shapes as TensorFlow's does.
    "import",
    "export",
    "export-ranks",  # The export knows the sizes, for an op that TensorFlow cannot import without.
}

Array = tuple[str, Any]  # The name of a dtype, and a NumPy array: float32 for bfloat16.


class Row:
    """A call that works in TensorFlow for the first of `dtypes`, and is compared for all of them.

    `skip` has words of SKIPPABLE. `tolerance` multiplies the usual one; 0 asks for equal values.

    A row that uses `tf.raw_ops` or `tf.compat.v1` is only imported. It is the row of each raw op
    that it names, and of those in `holds`, which TensorFlow adds by itself. ops_test.py checks
    that the results of TensorFlow's graph need them all.
    """

    fails = False

    def __init__(
        self,
        code: str,
        dtypes: str = "float32",
        skip: str = "",
        tolerance: float = 1,
        holds: str = "",
        **given: Any,
    ) -> None:
        self.code, self.dtypes, self.tolerance = code, dtypes.split(), tolerance
        self.functions = {name: each for name, each in given.items() if callable(each)}
        self.given = {name: each for name, each in given.items() if not callable(each)}
        self.skip = set(skip.split())
        assert self.skip <= SKIPPABLE, skip
        self.holds = {*holds.split(), *re.findall(r"\btf\.raw_ops\.(\w+)", code)}
        self.only_imported = bool(self.holds) or "tf.compat.v1." in code


class Bad(Row):
    """A call that fails in TensorFlow, and must raise an error of the same class."""

    fails = True


class V1(Row):
    """A graph of TensorFlow 1, which a session runs: for reference variables, Switch and Merge."""

    def __init__(self, code: str, dtypes: str = "float32", **options: Any) -> None:
        super().__init__(code, dtypes, "gradient", **options)
        self.only_imported = True


def calls(text: str) -> list[str]:
    """The lines of a block that has one call on each."""
    return [line.strip() for line in text.strip().splitlines()]


def _generate(name: str, dtype: str) -> Array:
    kind, sizes = name[0], name[1:]
    shape = tuple(map(int, sizes.split("_")[1:] if "_" in sizes else sizes))
    random = np.random.default_rng(zlib.crc32(name.encode()))
    dtype = {"i": "int32", "j": "int32", "k": "int64", "p": "bool", "q": "bool"}.get(kind, dtype)
    if kind in "ijk":
        return _typed(random.integers(0, 3, shape), dtype)
    if dtype == "bool":
        return _typed(random.integers(0, 2, shape), dtype)
    if "float" in dtype or "complex" in dtype:
        low, high = (0.1, 0.9) if kind in "uv" else (-2, 2)
        real, imag = random.uniform(low, high, (2, *shape))
        return _typed(real if "float" in dtype else real + 1j * imag, dtype)
    bounds = (1, 5) if kind in "uv" else (0 if dtype.startswith("u") else -6, 10)
    return _typed(random.integers(*bounds, shape), dtype)


def _typed(values: Any, dtype: str) -> Array:
    if dtype == "string":
        return dtype, np.asarray(values).astype(bytes).astype(object)
    return dtype, np.asarray(values).astype("float32" if dtype == "bfloat16" else dtype)


@dataclasses.dataclass
class Case:
    """A row with one of its dtypes."""

    table: str
    row: Row
    dtype: str

    def __post_init__(self) -> None:
        self.name = f"{self.table}: {self.row.code} {self.dtype}"
        self.is_first = self.dtype == self.row.dtypes[0]
        self.inputs: dict[str, Array] = {}
        for name in re.findall(r"(?<![\w.'\"])[A-Za-z]\w*(?![\w'\"=])", self.row.code):
            if name in self.row.given:
                value = self.row.given[name]
                is_typed = isinstance(value, (np.ndarray, np.generic))
                self.inputs[name] = _typed(value, value.dtype.name if is_typed else self.dtype)
            elif re.fullmatch(r"[xyzwuvijkpq](\d*|(_\d+)+)", name):
                self.inputs[name] = _generate(name, self.dtype)
        precise = ("float32", "float64", *COMPLEX.split())
        self.sources = [name for name, (dtype, _) in self.inputs.items() if dtype in precise]
        if "gradient" in self.row.skip or "values" in self.row.skip or self.row.fails:
            self.sources = []
        self.order = 0 if not self.sources else 1 if "second" in self.row.skip else 2
        self.levels = [level for level in LEVELS if level not in self.row.skip]
        if "ranks" in self.row.skip or not self.inputs:
            self.levels = ["sizes"]

    def tensors(self, tf: Any) -> list[Any]:
        return [
            tf.cast(array, dtype) if dtype == "bfloat16" else tf.constant(array, dtype)
            for dtype, array in self.inputs.values()
        ]

    def call(self, tf: Any, tensors: Any) -> Any:
        """The value of the row's expression."""
        inputs = dict(zip(self.inputs, tensors, strict=True))
        return eval(self.row.code, {"tf": tf, "np": np, **self.row.functions, **inputs})

    def evaluate(self, tf: Any, tensors: Any, order: int) -> list[list[Any]]:
        """The results, and then `order` times the gradients of the list before.

        A first gradient is None where none flows. Each target is weighted by its own cosine, so
        that a linear op too has a second derivative, which goes through its gradient's ops.
        """
        if order == 0:
            return [[x for x in tf.nest.flatten(self.call(tf, tensors)) if tf.is_tensor(x)]]
        inputs = dict(zip(self.inputs, tensors, strict=True))
        sources = [inputs[name] for name in self.sources]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            lower = self.evaluate(tf, tensors, order - 1)
        targets = [y for y in flat(lower[-1:]) if y.dtype.is_floating or y.dtype.is_complex]
        if not targets:
            return [*lower, []]
        weights = [_weight(tf, each) for each in targets]
        gradients = tape.gradient(targets, sources, weights, "none" if order == 1 else "zero")
        return [*lower, [g if g is None else tf.convert_to_tensor(g) for g in gradients]]

    def trace(self, tf: Any, level: str, order: int) -> Any:
        """A concrete function that gives all of `evaluate` as one list, without the Nones."""

        def shape(array: Any) -> Any:
            return {"nothing": None, "ranks": [None] * array.ndim, "sizes": array.shape}[level]

        def function(*tensors: Any) -> list[Any]:
            return flat(self.evaluate(tf, tensors, order))

        specs = [tf.TensorSpec(shape(a), dtype, name) for name, (dtype, a) in self.inputs.items()]
        return tf.function(function, autograph=False).get_concrete_function(*specs)


def _weight(tf: Any, target: Any) -> Any:
    if not target.dtype.is_complex:
        return tf.cos(target)
    # A complex cosine would grow exponentially.
    return tf.complex(tf.cos(tf.math.real(target)), tf.cos(tf.math.imag(target)))


def flat(lists: list[list[Any]]) -> list[Any]:
    return [each for part in lists for each in part if each is not None]


def to_array(tf: Any, tensor: Any) -> Array | None:
    if tensor is None:
        return None
    dtype = tensor.dtype.name
    value = (tf.cast(tensor, tf.float32) if dtype == "bfloat16" else tensor).numpy()
    return dtype, np.asarray(value, object if dtype == "string" else None)


def cases() -> Iterator[Case]:
    """Those of the list ROWS in each file of the folder `tables`."""
    for path in sorted(pathlib.Path(__file__).with_name("tables").glob("*.py")):
        for row in importlib.import_module(f"tests.interop.tables.{path.stem}").ROWS:
            yield from (Case(path.stem, row, dtype) for dtype in row.dtypes)
