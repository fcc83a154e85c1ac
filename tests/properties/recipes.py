"""Ways to add a value to a function. Each states the bounds of its result: see writer.Value."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

from tests.properties.writer import (
    DTYPES,
    EPSILON,
    SIZES,
    Value,
    Writer,
    broadcast,
    either,
    extent,
)

# Each has a slope of at most 1, and results within 2 of zero.
SMOOTH = ("tf.tanh", "tf.sigmoid", "tf.sin", "tf.cos", "tf.atan", "tf.nn.softsign")
COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
SAME_WIDTH = {
    "float32": "int32",
    "float64": "int64",
    "float16": "int16",
    "int32": "uint32",
    "int64": "uint64",
    "int16": "uint16",
    "int8": "uint8",
}


def with_axis(shape: tuple[Any, ...], axis: int, *sizes: int | None) -> tuple[Any, ...]:
    """The shape with these sizes in place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis + 1 :])


def shape_code(shape: tuple[Any, ...]) -> str:
    """An expression for a shape."""
    return str(list(shape)).replace("None", "batch")


def fixed_axis(w: Writer, x: Value) -> tuple[Value, int, int]:
    """An axis of known size that is not empty, and that size. It adds one if need be."""
    axes = [axis for axis, size in enumerate(x.shape) if size]
    if not axes:
        return w.like(x, f"{x}[..., None]", (*x.shape, 1)), len(x.shape), 1
    axis = w.random.choice(axes)
    return x, axis, extent(x.shape[axis])


def summed(x: Value, terms: int, y: Value | None = None) -> dict[str, Any]:
    """The bounds of a sum, in any order, of elements of `x` or of their products with `y`'s."""
    if not x.is_float:
        return {}
    size = terms * x.size * (y.size if y else 1)
    error = terms * (x.error * (y.size + y.error) + y.error * x.size if y else x.error)
    whole = x.whole and (y is None or y.whole) and not error
    if not whole:
        error += size * ((terms + 2) * min(EPSILON[x.dtype], 2.0**-23) + EPSILON[x.dtype])
    return {"size": size * 1.01, "error": error, "whole": whole, "signed": False}


def takes_a_risk(w: Writer) -> bool:
    """Whether this is the op that may fail. Its result must then become `w.fallible`."""
    risk = w.may_fail and w.chance(0.6)
    w.may_fail &= not risk
    return risk


def unary(w: Writer) -> Value:
    """Functions that are correctly rounded."""
    x = w.exact()
    if x.dtype == "bool":
        return w.like(x, f"~{x}")
    if not x.is_float:
        ops = ["tf.bitwise.invert", "tf.square"]
        ops += ["tf.negative", "tf.abs", "tf.sign"] * x.dtype.startswith("int")
        return w.like(x, f"{w.one_of(*ops)}({x})")
    op = w.one_of("negative", "abs", "sqrt", "floor", "ceil", "round", "sign", "is_nan")
    code = f"tf.math.{op}({x})"
    if op == "is_nan":
        return w.let(code, "bool", x.shape)
    whole = x.whole if op in ("negative", "abs") else op != "sqrt"
    return w.let(code, x.dtype, x.shape, size=x.size + 1, whole=whole, signed=x.signed)


def smooth(w: Writer) -> Value:
    """Functions whose last bits are free."""
    x = w.bounded(w.any(), floats=True)
    error = x.error + 32 * min(EPSILON[x.dtype], 2.0**-23) + 2 * EPSILON[x.dtype]
    return w.let(f"{w.one_of(*SMOOTH)}({x})", x.dtype, x.shape, size=2, error=error, signed=False)


def softmax(w: Writer) -> Value:
    """Reductions whose results go back to their rows."""
    x = w.bounded(w.any(rank=1), floats=True)
    axis = w.one_of(-1, -1, 0)
    error = 4 * x.error + (extent(x.shape[axis]) + 32 + 4 * x.size) * EPSILON[x.dtype]
    code = f"tf.nn.softmax({x}, {axis})"
    return w.let(code, x.dtype, x.shape, size=1, error=error, signed=False)


def activation(w: Writer) -> Value:
    """Clamps, which products take into their epilogues."""
    x = w.any()
    if not x.is_float:
        x = w.number(x)
        return w.like(x, f"tf.clip_by_value({x}, 1, 6)")
    code = w.one_of(f"tf.nn.relu({x})", f"tf.nn.relu6({x})", f"tf.clip_by_value({x}, -2, 1)")
    return w.let(code, x.dtype, x.shape, **x.bounds | {"signed": False})


def combine(w: Writer, op: str, x: Value, y: Value) -> Value:
    """One of +, -, *, maximum and minimum. Floats that are not exact must be bounded."""
    shape = broadcast(x.shape, y.shape)
    assert shape is not None
    if op in ("maximum", "minimum"):
        return w.let(f"tf.{op}({x}, {y})", x.dtype, shape, **either(x, y) | {"signed": False})
    size = (x.size * y.size if op == "*" else x.size + y.size) * 1.01
    error = x.error + y.error
    if error:
        error = x.error * (y.size + y.error) + y.error * x.size if op == "*" else error
        error += size * EPSILON[x.dtype]
    bounds = either(x, y) | {"size": size, "error": error}
    return w.let(f"{x} {op} {y}", x.dtype, shape, **bounds)


def arithmetic(w: Writer) -> Value:
    """Two operands that broadcast."""
    x = w.any()
    y = w.partner(x, exact=not x.error)
    if x.dtype == "bool":
        return w.let(f"{x} {w.one_of(*'&|^')} {y}", "bool", broadcast(x.shape, y.shape))
    x, y = w.one_of((x, y), (y, x))
    return combine(w, w.one_of("+", "+", "-", "*", "*", "maximum", "minimum"), x, y)


def division(w: Writer) -> Value:
    """Quotients and remainders, of the least integer by -1 among others."""
    x = w.number(w.exact())
    y = w.partner(x)
    risk = not x.is_float and takes_a_risk(w)
    if not risk and not (x.is_float and y.signed):
        y = w.like(y, f"tf.where(tf.equal({y}, 0), tf.constant(3, tf.{y.dtype}), {y})")
    op = w.one_of("//", "%", *["/"] * 4 * x.is_float)
    result = w.let(f"{x} {op} {y}", x.dtype, broadcast(x.shape, y.shape), signed=x.signed)
    w.fallible = result if risk else w.fallible
    return result


def bits(w: Writer) -> Value:
    """Work on the bits of integers, and of floats with no NaN, whose bits are free."""
    x = w.number(w.exact())
    if x.dtype in SAME_WIDTH and x.signed and w.chance(0.5):
        if x.is_float:
            x = w.like(x, f"tf.where(tf.math.is_nan({x}), tf.ones_like({x}), {x})")
        return w.let(f"tf.bitcast({x}, tf.{SAME_WIDTH[x.dtype]})", SAME_WIDTH[x.dtype], x.shape)
    x = w.cast(x, "int32") if x.is_float else x
    y = w.partner(x)
    op = w.one_of("bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift")
    return w.let(f"tf.bitwise.{op}({x}, {y})", x.dtype, broadcast(x.shape, y.shape))


def cast(w: Writer) -> Value:
    """To any dtype."""
    return w.cast(w.exact(), w.one_of(*DTYPES))


def comparison(w: Writer) -> Value:
    """A comparison, which usually selects."""
    x = w.number(w.exact())
    y = w.partner(x)
    test = w.let(f"tf.{w.one_of(*COMPARISONS)}({x}, {y})", "bool", broadcast(x.shape, y.shape))
    if w.chance(0.3):
        return test
    z = w.pick(lambda z: z.dtype == x.dtype and broadcast(z.shape, test.shape) == test.shape) or y
    return w.let(f"tf.where({test}, {z}, {x})", x.dtype, test.shape, **either(x, z))


def view(w: Writer) -> Value:
    """What becomes strides."""
    x = w.any(rank=1)
    rank = len(x.shape)
    kind = w.one_of("transpose", "reshape", "slice", "slice", "reverse", "broadcast", "index")
    if kind == "transpose":
        order = w.random.sample(range(rank), rank)
        return w.like(x, f"tf.transpose({x}, {order})", [x.shape[axis] for axis in order])
    if kind == "reverse":
        return w.like(x, f"tf.reverse({x}, [{w.random.randrange(rank)}])")
    if kind in ("reshape", "broadcast"):
        shape = (w.one_of(1, 2, 3), *[w.one_of(1, 4) if size == 1 else size for size in x.shape])
        if kind == "broadcast" and rank < 5:
            return w.like(x, f"tf.broadcast_to({x}, {shape_code(shape)})", shape)
        shape = x.shape[::-1]
        if rank > 1 and None not in shape[:2] and w.chance(0.5):
            shape = (math.prod(shape[:2]), *shape[2:])
        return w.like(x, f"tf.reshape({x}, {shape_code(shape)})", shape)
    x, axis, size = fixed_axis(w, x)
    start = w.random.randrange(size)
    before = ":, " * axis
    if kind == "index":
        return w.like(x, f"{x}[{before}{start}]", with_axis(x.shape, axis))
    step = w.one_of(1, 1, 2, -1, -3)
    stop = w.one_of(None, None, None, None, start + 2 * step, -1)
    shape = with_axis(x.shape, axis, len(range(size)[start:stop:step]))
    return w.like(x, f"{x}[{before}{start}:{stop}:{step}]", shape)


def placement(w: Writer) -> Value:
    """What copies values into a larger one."""
    x, axis, size = fixed_axis(w, w.any())
    y = w.random.choice([y for y in [x, *w.values] if (y.dtype, y.shape) == (x.dtype, x.shape)])
    kind = w.one_of("concat", "stack", "pad", "tile", "roll")
    if kind == "roll":
        return w.like(x, f"tf.roll({x}, {w.one_of(1, -2)}, {axis})")
    if kind == "tile":
        times = with_axis((1,) * len(x.shape), axis, 2)
        return w.like(x, f"tf.tile({x}, {times})", with_axis(x.shape, axis, 2 * size))
    if kind == "pad":
        before, after = w.one_of(0, 1), w.random.randrange(min(size, 3) + 1)
        pads = with_axis(((0, 0),) * len(x.shape), axis, (before, after))
        code = (
            f"tf.pad({x}, {pads}, {w.one_of('CONSTANT', 'SYMMETRIC')!r}, tf.zeros([], {x}.dtype))"
        )
        return w.like(x, code, with_axis(x.shape, axis, before + size + after))
    shape = with_axis(x.shape, axis, *([2 * size] if kind == "concat" else [2, size]))
    return w.let(f"tf.{kind}([{x}, {y}], {axis})", x.dtype, shape, **either(x, y))


def reduction(w: Writer) -> Value:
    """Over any axes, which may be empty."""
    x = w.any(rank=1)
    axes = sorted(w.random.sample(range(len(x.shape)), w.one_of(1, 1, len(x.shape))))
    keep = w.chance(0.5)
    shape = [1 if a in axes else size for a, size in enumerate(x.shape) if keep or a not in axes]
    filled = all(x.shape[axis] for axis in axes)
    if x.dtype == "bool":
        op, bounds = w.one_of("all", "any"), {}
    elif w.chance(0.4) and (filled or not x.error):
        op = w.one_of("max", "min")
        bounds = x.bounds | {"signed": False, "size": x.size if filled else math.inf}
    else:
        x = w.bounded(x)
        op = w.one_of("sum", "sum", "mean" if x.is_float else "prod")
        bounds = summed(x, math.prod(extent(x.shape[axis]) for axis in axes))
        bounds |= {"whole": False} if op == "mean" else {}
    return w.let(f"tf.reduce_{op}({x}, {axes}, {keep})", x.dtype, shape, **bounds)


def along_an_axis(w: Writer) -> Value:
    """Scans, sorts and the places of extremes."""
    kind = w.one_of("cumsum", "cumsum", "argmax", "argmin", "sort", "argsort", "top_k")
    x, axis, size = fixed_axis(w, w.bounded(w.any()) if kind == "cumsum" else w.number(w.exact()))
    if kind == "cumsum":
        code = f"tf.cumsum({x}, {axis}, {w.chance(0.5)}, {w.chance(0.5)})"
        return w.let(code, x.dtype, x.shape, **summed(x, size))
    if kind in ("argmax", "argmin"):
        return w.let(f"tf.{kind}({x}, {axis})", "int64", with_axis(x.shape, axis))
    if kind == "top_k" and x.shape[-1]:
        count = min(x.shape[-1], 2)
        return w.like(x, f"tf.math.top_k({x}, {count}).values", (*x.shape[:-1], count))
    options = f"{x}, {axis}, {w.one_of('ASCENDING', 'DESCENDING')!r}"
    if kind == "argsort":
        return w.let(f"tf.argsort({options})", "int32", x.shape)
    return w.like(x, f"tf.sort({options})")


def epilogue(w: Writer, y: Value) -> Value:
    """What usually follows a product."""
    for shape in (y.shape[-1:], y.shape):
        if w.chance(0.4):
            y = combine(w, "+", w.offer(y), w.leaf(y.dtype, shape, whole=True))
    return y


def product(w: Writer) -> Value:
    """Of matrices, in batches and transposed."""
    x = w.bounded(w.any(rank=2))
    if x.dtype not in (*EPSILON, "int32", "int64"):
        x = w.cast(x, "int32")
    flip_x, flip_y = w.chance(0.3), w.chance(0.3)
    rows, depth = x.shape[-2:][:: -1 if flip_x else 1]
    if w.chance(0.2):
        y, flip_y, columns = x, not flip_x, rows
    else:
        columns = w.one_of(*SIZES)
        batch = w.one_of((), x.shape[:-2])
        y = w.bounded(w.leaf(x.dtype, (*batch, *(depth, columns)[:: -1 if flip_y else 1])))
    code = f"tf.matmul({x}, {y}, {flip_x}, {flip_y})"
    shape = (*x.shape[:-2], rows, columns)
    return epilogue(w, w.let(code, x.dtype, shape, **summed(x, extent(depth), y)))


def window(w: Writer) -> Value:
    """Convolutions, pools and their gradients."""
    x = w.pick(lambda x: len(x.shape) in (2, 3, 4) and all(x.shape[1:]))
    x = w.bounded(x or w.leaf("float32", (2, 6, 7, 3)), floats=True)
    if len(x.shape) < 4:
        image = (*[1, 1][: 4 - len(x.shape)], *x.shape)
        image = image if x.shape[0] else (x.shape[0], *[1, 1][: 4 - len(x.shape)], *x.shape[1:])
        x = w.like(x, f"tf.reshape({x}, {shape_code(image)})", image)
    _, height, width, channels = map(extent, x.shape)
    side, stride = w.one_of(1, 2, 3, 3), w.one_of(1, 1, 2)
    padding = w.one_of("SAME", "VALID") if side <= min(height, width) else "SAME"
    lost = side - 1 if padding == "VALID" else 0
    pixels = (x.shape[0], -((lost - height) // stride), -((lost - width) // stride))
    op = w.one_of("conv2d", "conv2d", "depthwise_conv2d", "max_pool2d", "avg_pool2d")
    if op.endswith("pool2d"):
        source, shape = x, (*pixels, channels)
        code = f"tf.nn.{op}(@, {side}, {stride}, {padding!r})"
        bounds = x.bounds | {"signed": False}
        if op == "avg_pool2d":
            bounds = summed(x, side * side) | {"whole": False}
            bounds["error"] += bounds["size"] * EPSILON[x.dtype]
    else:
        filters = w.one_of(1, 3, 8, 33) if op == "conv2d" else w.one_of(1, 1, 2)
        kernel = w.leaf(x.dtype, (side, side, channels, filters), whole=True)
        source = w.one_of(x, kernel)
        shape = (*pixels, filters if op == "conv2d" else filters * channels)
        operands = f"@, {kernel}" if source is x else f"{x}, @"
        code = f"tf.nn.{op}({operands}, [1, {stride}, {stride}, 1], {padding!r})"
        bounds = summed(x, side * side * channels, kernel)
    # Winograd's sums are not exact, and the gradient of an average is no whole number.
    if side == 3 and stride == 1 and channels >= 16:
        bounds["error"] += 16 * bounds["size"] * EPSILON[x.dtype]
        bounds["whole"] = False
    elif x.whole and not x.error and op != "avg_pool2d" and w.chance(0.4):
        change = w.leaf(x.dtype, shape, whole=True)
        terms = math.prod(map(extent, pixels)) * x.size if source is not x else 27 * shape[-1]
        code = f"gradient(lambda t: {code.replace('@', 't')}, {source}, {change})"
        return w.let(code, x.dtype, source.shape, size=3.1 * terms, whole=True, signed=False)
    return epilogue(w, w.let(code.replace("@", source.name), x.dtype, shape, **bounds))


def indices(w: Writer, bound: int, risk: bool) -> Value:
    """A vector of indices below `bound`, or with `risk` perhaps just outside."""
    dtype = w.one_of("int32", "int32", "int64")
    x = w.pick(lambda x: not x.error and len(x.shape) == 1) if w.chance(0.5) else None
    x = w.cast(x or w.leaf(dtype, [w.one_of(1, 3, 4, 40)]), dtype)
    return w.like(x, f"{x} % {bound + 1} - {w.one_of(0, 1)}" if risk else f"{x} % {bound}")


def gather(w: Writer) -> Value:
    """Reads at indices and offsets that are known only at run time."""
    x, axis, size = fixed_axis(w, w.any())
    risk = not x.error and takes_a_risk(w)
    before = ":, " * axis
    offset = w.one_of(*w.counters) + ("" if risk else f" % {size}")
    kind = w.one_of("gather", "gather", "index", "slice")
    if kind == "gather":
        at = indices(w, size, risk)
        result = w.like(
            x, f"tf.gather({x}, {at}, axis={axis})", with_axis(x.shape, axis, *at.shape)
        )
    elif kind == "index":
        result = w.like(x, f"{x}[{before}{offset}]", with_axis(x.shape, axis))
    else:
        begin = ", ".join(with_axis(("0",) * len(x.shape), axis, offset))
        sizes = list(with_axis((-1,) * len(x.shape), axis, 1))
        result = w.like(x, f"tf.slice({x}, [{begin}], {sizes})", with_axis(x.shape, axis, 1))
    w.fallible = result if risk else w.fallible
    return result


def scatter(w: Writer) -> Value:
    """Writes at indices, which may repeat. The last update is then kept, or they are summed."""
    op = w.one_of("update", "add")
    x = w.bounded(w.any()) if op == "add" else w.number(w.exact())
    x = x if x.shape and x.shape[0] else w.like(x, f"tf.stack([{x}, {x}])", (2, *x.shape))
    risk = takes_a_risk(w)
    at = indices(w, extent(x.shape[0]), risk)
    updates = w.leaf(x.dtype, (*at.shape, *x.shape[1:]))
    updates = w.bounded(updates) if op == "add" else updates
    bounds = either(x, updates)
    if op == "add":
        bounds = summed(dataclasses.replace(x, **bounds), extent(at.shape[0]) + 1)
    code = f"tf.tensor_scatter_nd_{op}({x}, {at}[:, None], {updates})"
    result = w.let(code, x.dtype, x.shape, **bounds)
    w.fallible = result if risk else w.fallible
    return result


def mask(w: Writer) -> Value:
    """A shape that depends on the data, which ends a segment."""
    x = w.exact(rank=1)
    keep = w.leaf("bool", x.shape[:1])
    code = f"tf.reduce_sum(tf.cast(tf.boolean_mask({x}, {keep}), tf.int32), 0)"
    return w.let(code, "int32", x.shape[1:])


RECIPES = {
    arithmetic: 12,
    view: 8,
    unary: 3,
    reduction: 4,
    cast: 3,
    comparison: 3,
    division: 3,
    gather: 3,
    placement: 3,
    product: 3,
    activation: 2,
    along_an_axis: 2,
    scatter: 2,
    smooth: 2,
    window: 2,
    bits: 1.5,
    softmax: 0.7,
    mask: 0.3,
}
