"""Programs that mean the same to tracefn and to TensorFlow.

A program's parameters are named after the arrays that it is called with.
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Program = Callable[..., Any]

_random = np.random.default_rng(0)


def _floats(*shape: int) -> Any:
    return _random.uniform(-2, 2, shape).astype(np.float32)


ARRAYS = {
    "x": _floats(3, 4),
    "y": _floats(4),
    "w": _floats(4, 2),
    "batch": _floats(2, 3, 4),
    "image": _floats(2, 7, 6, 3),
    "kernel": _floats(3, 2, 3, 2),
    "i": np.int32([[-7, 12, 5]]),
    "j": np.int32([2, 1, 2]),
    "n": np.int32(5),
    "p": np.array([True, False, True]),
    "q": np.array([[True], [False]]),
}

UNARY = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp expm1 floor is_finite
    is_inf is_nan log log1p negative reciprocal rint round rsqrt sigmoid sign sin sinh softplus
    sqrt square tan tanh cumsum cumprod argmax argmin"""
ACTIVATIONS = "elu gelu leaky_relu log_softmax relu relu6 selu silu softmax softsign"
BINARY = """add atan2 divide divide_no_nan equal floordiv floormod greater greater_equal less
    less_equal maximum minimum multiply multiply_no_nan not_equal pow squared_difference subtract
    xlogy"""
BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
REDUCTIONS = "reduce_sum reduce_mean reduce_prod reduce_max reduce_min"
PADDING = [[0, 0], [1, 0], [0, 1], [0, 0]]


def _families(tf: Any) -> Iterator[tuple[str, Program]]:
    families: list[tuple[Any, str, Callable[[Any], Program]]] = [
        (tf.math, UNARY, lambda op: lambda x: op(x)),
        (tf.nn, ACTIVATIONS, lambda op: lambda x: op(x)),
        (tf.math, BINARY, lambda op: lambda x, y: op(x, y)),
        (tf.bitwise, BITWISE, lambda op: lambda i, j: op(i, j)),
        (tf.math, "logical_and logical_or logical_xor", lambda op: lambda p, q: op(p, ~q)),
        (tf.math, REDUCTIONS, lambda op: lambda x: [op(x), op(x, -1, keepdims=True)]),
        (tf.math, "reduce_all reduce_any", lambda op: lambda q: op(q, 0)),
    ]
    for module, names, program in families:
        for name in names.split():
            yield name, program(getattr(module, name))


def _ops(tf: Any) -> dict[str, Program]:
    nn = tf.nn
    return {
        "integers": lambda i, j: [i // j, i % j, i / j, ~i, i**2],
        "cast": lambda x: [tf.cast(x, t) for t in (tf.int8, tf.float16, tf.float64, tf.bool)],
        "strings": lambda p: tf.where(p, tf.constant(b"\xff\0a"), tf.constant("b")) + "c",
        "add_n": lambda x: tf.add_n([x, -x, x * x]),
        "clip": lambda x: tf.clip_by_value(x, -1.0, 0.5),
        "where": lambda x, y: [tf.where(x > 0, x, y), tf.where(x > 0)],
        "matmul": lambda x, w: [x @ w, tf.matmul(w, x, transpose_a=True, transpose_b=True)],
        "batch_matmul": lambda batch, w: batch @ w,
        "shapes": lambda x: [tf.shape(x), tf.size(x), tf.rank(x), tf.ensure_shape(x, [3, None])],
        "identity": lambda x: [x, tf.identity(x), tf.stop_gradient(x), x],
        "fill": lambda n, x: [tf.fill([n], 2.5), tf.zeros([n]), tf.ones_like(x), tf.zeros_like(x)],
        "range": lambda n: tf.range(1, n, 2),
        "one_hot": lambda j: tf.one_hot(j, 4, axis=0),
        "reshape": lambda x: [tf.reshape(x, [2, -1]), tf.squeeze(tf.expand_dims(x, 1), [1])],
        "transpose": lambda batch: [tf.transpose(batch), tf.transpose(batch, [1, 0, 2])],
        "repeat": lambda y: [tf.broadcast_to(y, [2, 4]), tf.tile(y, [2]), tf.reverse(y, [0])],
        "pad": lambda y: [tf.pad(y, [[1, 2]]), tf.pad(y, [[0, 1]], constant_values=7.0)],
        "join": lambda x: [tf.concat([x, -x], 1), tf.stack([x, -x], -1)],
        "split": lambda x: [*tf.unstack(x, 3), *tf.split(x, 2, 1), *tf.split(x, [1, -1], 1)],
        "slice": lambda x, n: [tf.slice(x, [1, 0], [2, -1]), x[n - 4, ::-2], x[..., None, 1:]],
        "gather": lambda x, j: [tf.gather(x, j, axis=1), tf.gather_nd(x, j[:, None])],
        "batch_gather": lambda x, j: tf.gather(x, j, axis=1, batch_dims=1),
        "scatter": lambda x, j: [
            tf.scatter_nd(j[:, None], x, [3, 4]),
            tf.tensor_scatter_nd_add(x, j[:, None], x),
            tf.tensor_scatter_nd_update(x, j[:2, None], x[:2]),
            tf.math.unsorted_segment_sum(x, j, 4),
        ],
        "boolean_mask": lambda x, p: tf.boolean_mask(x, p),
        "bias_add": lambda x, y: nn.bias_add(x, y),
        "batch_norm": lambda x, y: nn.batch_normalization(x, *nn.moments(x, [0]), y, y, 1e-3),
        "losses": lambda x, j: [
            nn.sparse_softmax_cross_entropy_with_logits(j, x),
            nn.softmax_cross_entropy_with_logits(tf.one_hot(j, 4), x),
            nn.sigmoid_cross_entropy_with_logits(tf.one_hot(j, 4), x),
        ],
        "conv2d": lambda image, kernel: [
            nn.conv2d(image, kernel, 2, "SAME"),
            nn.conv2d(image, kernel, 1, PADDING, dilations=2),
            nn.depthwise_conv2d(image, kernel, [1, 2, 2, 1], "VALID"),
        ],
        "pool": lambda image: [
            nn.max_pool2d(image, 3, 2, "SAME"),
            nn.max_pool2d(image, 2, 1, PADDING),
            nn.avg_pool2d(image, [3, 2], 2, "SAME"),
        ],
        "check_numerics": lambda x: tf.debugging.check_numerics(x, "x"),
        "random": lambda n: [
            tf.random.uniform([n], 3, 4, tf.int32),
            tf.floor(tf.random.uniform([n], 3.25, 3.75)),
            tf.random.normal([n], 2.0, 0.0),
            tf.random.truncated_normal([n], 2.0, 0.0),
        ],
    }


def _control_flow(tf: Any) -> dict[str, Program]:
    rate = tf.Variable(1.5)
    table = tf.constant(ARRAYS["w"])

    double = tf.function(lambda t: t + t, autograph=False, experimental_implements="acme.double")

    @tf.function(autograph=False)
    def scale(t: Any) -> Any:
        return t * rate

    def collatz(n: Any) -> Any:
        def step(count: Any, k: Any) -> Any:
            return count + 1, tf.cond(k % 2 == 0, lambda: k // 2, lambda: 3 * k + 1)

        return tf.while_loop(lambda _, k: k > 1, step, (0, n + 22))

    def variable_in_call_in_loop(y: Any) -> Any:
        return tf.while_loop(lambda t: tf.reduce_sum(t * t) < 99, lambda t: [scale(t)], [y])

    def growing_state(y: Any) -> Any:
        [grown] = tf.while_loop(
            lambda t: tf.size(t) < 20,
            lambda t: [tf.concat([t, t + 1], 0)],
            [y],
            shape_invariants=[tf.TensorShape([None])],
        )
        return grown, tf.shape(grown)

    def tensor_array(n: Any, y: Any) -> Any:
        array = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        _, array = tf.while_loop(
            lambda k, _: k < n,
            lambda k, a: (k + 1, a.write(k, y * tf.cast(k, tf.float32))),
            (0, array),
        )
        return array.stack(), array.read(2), array.size(), array.gather([3, 1]), array.concat()

    def scatter_array(x: Any) -> Any:
        return tf.TensorArray(tf.float32, 3).scatter([2, 0, 1], x).stack()

    def effects(n: Any) -> Any:
        tf.print("n is", n)
        tf.Assert(n > 0, [n])
        return n

    programs = [
        collatz,
        variable_in_call_in_loop,
        growing_state,
        tensor_array,
        scatter_array,
        effects,
    ]
    return {program.__name__: program for program in programs} | {
        "captures": lambda x: scale(x @ table) + double(x[:, :2]) + rate,
        "switch_case": lambda n, y: tf.switch_case(
            n - 4, [lambda: y, lambda: y[:2] * 2, lambda: -y]
        ),
        "map_fn": lambda x: tf.map_fn(lambda row: tf.foldl(lambda a, b: a * 2 + b, row), x),
        "scan": lambda x, y: tf.scan(lambda state, row: tf.tanh(state + row), x, y),
    }


def programs(tf: Any) -> dict[str, Program]:
    return dict(_families(tf)) | _ops(tf) | _control_flow(tf)


def arguments(program: Program) -> dict[str, Any]:
    return {name: ARRAYS[name] for name in inspect.signature(program).parameters}


def trace(tf: Any, program: Program, sizes_known: bool) -> Any:
    """The concrete function, which returns a flat list."""
    specs = [
        tf.TensorSpec(array.shape if sizes_known else [None] * array.ndim, array.dtype, name)
        for name, array in arguments(program).items()
    ]
    function = tf.function(lambda *tensors: tf.nest.flatten(program(*tensors)), autograph=False)
    return function.get_concrete_function(*specs)


def failing(tf: Any, n: Any) -> Any:
    """Fails in a branch of a call whose results nothing uses, and then once more."""

    def checks() -> Any:
        tf.Assert(n < 0, ["first"])
        tf.Assert(n < 0, ["second"])
        return n

    tf.function(lambda: tf.cond(n > 0, checks, lambda: n), autograph=False)()
    tf.Assert(n < 0, ["third"])
    return n
