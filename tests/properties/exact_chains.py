"""Recipes for complex numbers and derivatives. They use small whole numbers, which stay exact."""

from __future__ import annotations

import dataclasses

from tests.properties import recipes
from tests.properties.writer import MOST_ELEMENTS, Value, Writer, elements, extent

PARTS = {"complex64": "float32", "complex128": "float64"}


def small(w: Writer, dtype: str) -> Value:
    """Whole numbers in [-3, 3] with no NaN, from a value that has an axis."""
    x = w.cast(w.exact(rank=1), "int32")
    code = f"tf.cast({x} % 7 - 3, tf.{dtype})"
    return w.let(code, dtype, x.shape, size=3, whole=True, signed=False)


def moved(w: Writer, x: Value) -> Value:
    """After a few of the ops that move elements about."""
    values = w.values
    for _ in range(w.one_of(0, 1, 1, 2)):
        if x.shape and elements(x.shape) <= MOST_ELEMENTS:
            w.values = [x]
            x = w.one_of(recipes.view, recipes.placement)(w)
    w.values = values
    return x


def complex_step(w: Writer, z: Value, size: float) -> tuple[Value, float]:
    """Another complex value. No part of it is further from zero than the second result."""
    kind = w.one_of("+", "*", "conj", "where", "cond", "loop", "sum", "matmul")
    if kind in ("+", "*", "where"):
        y = w.leaf(z.dtype, w.one_of(z.shape, z.shape[-1:], ()))
        if kind == "where":
            return w.like(z, f"tf.where(tf.equal({z}, {y}), 1j * {y}, {z})"), size
        return w.like(z, f"{z} {kind} {y}"), size + 3 if kind == "+" else size * 6
    if kind == "cond":
        test = f"{w.one_of(*w.counters)} % 2 > 0"
        return w.like(z, f"tf.cond({test}, lambda: -{z}, lambda: {z} * 1j)"), size
    if kind == "loop":
        test = f"lambda i, z: i < {w.one_of(*w.counters)} % 4"
        return w.like(z, f"tf.while_loop({test}, lambda i, z: (i + 1, z * 1j), (0, {z}))[1]"), size
    if kind == "sum" and z.shape:
        return w.like(z, f"tf.reduce_sum({z}, -1)", z.shape[:-1]), size * extent(z.shape[-1])
    if kind == "matmul" and len(z.shape) > 1:
        y = w.leaf(z.dtype, (3, z.shape[-1]))
        code = f"tf.matmul({z}, {y}, adjoint_b=True)"
        return w.like(z, code, (*z.shape[:-1], 3)), size * 6 * extent(z.shape[-1])
    return w.like(z, f"tf.math.conj({z})"), size


def complex_chain(w: Writer) -> Value:
    """Joins two reals, computes in a complex dtype, and gives one part."""
    dtype = w.one_of("complex64", "complex64", "complex128")
    x = small(w, PARTS[dtype])
    z, size = w.let(f"tf.complex({x}, tf.reverse({x}, [0]))", dtype, x.shape), 3.0
    for _ in range(w.one_of(1, 2, 3)):
        if size < 500:
            z, size = complex_step(w, moved(w, z), size)
    if size > 2**24:  # Sums may have been rounded.
        return x
    code = f"tf.math.{w.one_of('real', 'imag')}({z})"
    return w.let(code, x.dtype, z.shape, size=size, whole=True, signed=False)


def derivative(w: Writer) -> Value:
    """The tangent or the gradient of the squares of moved elements, perhaps through a loop."""
    x = small(w, w.one_of("float32", "float32", "float64"))
    name, parameter = w.name("f"), dataclasses.replace(x, name=w.name("p"))
    with w.function(name, [parameter]):
        y = moved(w, parameter)
        if w.chance(0.4):
            test = f"lambda i, y: i < {w.one_of(*w.counters)} % 3"
            y = w.like(y, f"tf.while_loop({test}, lambda i, y: (i + 1, 1 - y), (0, {y}))[1]")
        w.line(f"return {y} * {y}")
    bounds = {"whole": True, "signed": False}
    if w.chance(0.6):
        return w.let(f"tangent({name}, {x}, 1 - {x})", x.dtype, y.shape, size=32, **bounds)
    function = w.one_of(name, f"tf.recompute_grad({name})")
    size = 8 * max(elements(y.shape), 1)
    return w.let(f"gradient({function}, {x}, None)", x.dtype, x.shape, size=size, **bounds)


RECIPES = {complex_chain: 2, derivative: 1.5}
