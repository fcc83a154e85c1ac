"""Programs that mean the same to tracefn and to TensorFlow. ops_test.py has those of one op.

A program's parameters are named after the arrays that it is called with.
"""

import inspect
from collections.abc import Callable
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
    "image": _floats(2, 7, 6, 3),
    "kernel": _floats(3, 2, 3, 2),
    "n": np.int32(5),
    "p": np.array([True, False, True]),
}

PADDING = [[0, 0], [1, 0], [0, 1], [0, 0]]


def _attributes(tf: Any) -> dict[str, Program]:
    """Between them, these have each kind of attribute, which a text file spells in its own way."""
    return {
        "cast": lambda x: [tf.cast(x, t) for t in (tf.int8, tf.float16, tf.float64, tf.bool)],
        "strings": lambda p: tf.where(p, tf.constant(b"\xff\0a"), tf.constant("b")) + "c",
        "shapes": lambda x: [tf.shape(x), tf.size(x), tf.rank(x), tf.ensure_shape(x, [3, None])],
        "identity": lambda x: [x, tf.identity(x), tf.stop_gradient(x), x],
        "split": lambda x: [*tf.unstack(x, 3), *tf.split(x, 2, 1), *tf.split(x, [1, -1], 1)],
        "leaky_relu": lambda x: tf.nn.leaky_relu(x, 0.3),
        "conv2d": lambda image, kernel: tf.nn.conv2d(image, kernel, 1, PADDING, dilations=2),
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
    return _attributes(tf) | _control_flow(tf)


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
