"""Ops that make tensors, random ones too, and checks."""

import numpy as np

from tests.interop.rows import ALL, FLOATS, SOME, Bad, Row

SEED = np.int32([7, -3])
STATELESS = "tf.random.stateless_uniform"

ROWS = [
    Row(
        "tf.constant(1), tf.constant([1, 2.5]), tf.constant('a'), tf.constant([]), tf.constant(2**40)"
    ),
    Row(
        "tf.constant(1, tf.half, [2, 2]), tf.constant([1, 2], shape=(2, 1)), tf.constant(np.ones(2))"
    ),
    Row("tf.convert_to_tensor([x, 1]), tf.convert_to_tensor(1, dtype_hint=tf.double)"),
    Row("tf.convert_to_tensor(1.5, dtype_hint=tf.int32), tf.convert_to_tensor(range(3))"),
    Bad("tf.constant([1, 2, 3], shape=[2, 2])"),
    Bad("tf.constant([[1], [2, 3]])"),
    Bad("tf.constant(1.5, tf.int32)"),
    Bad("tf.constant(None)"),
    Bad("tf.convert_to_tensor(x3, tf.int32)"),
    Row("tf.zeros([2, i], x.dtype), tf.zeros_like(x23), tf.fill(k2, x)", ALL),
    Row("tf.ones([2, 0], x.dtype), tf.ones_like(x23)", "float32 bfloat16 uint8 bool"),
    Row("tf.zeros(3), tf.ones(()), tf.ones(i2), tf.zeros(i), tf.zeros(tf.TensorShape([2]))"),
    Row("tf.zeros_like([1, 2]), tf.ones_like(x23, tf.int8), tf.fill([2], 'a'), tf.fill([], 1)"),
    Bad("tf.zeros([-1])"),
    Bad("tf.zeros([None, 2])"),
    Bad("tf.fill([2], [1, 2])"),
    Bad("tf.fill([[2]], 1)"),
    Row("tf.range(u, u + 5, v)", f"{FLOATS} int32 int64", skip="gradient", tolerance=3),
    Row("tf.range(3), tf.range(3, 0, -1), tf.range(0, 1, 0.25), tf.range(2, 2), tf.range(k + 1)"),
    Row("tf.range(3, dtype=tf.float32), tf.range(i, 4, dtype=tf.int64), tf.range(i, 3.5)"),
    Row("tf.range(0, 0.35, 0.1, tf.float64), tf.range(np.int64(2)), tf.range(np.float64(2))"),
    Bad("tf.range(3, 0)"),
    Bad("tf.range(0, 3, 0)"),
    Bad("tf.range(0, 2.5, dtype=tf.int32)"),
    Row("tf.linspace(x, y, 5)", f"{FLOATS} int32 int64"),
    Row("tf.linspace(x21, y3, 4, axis=1), tf.linspace(x21, 2.0, i + 2, axis=-1)"),
    Row(
        "tf.linspace(0.0, 1.0, 1), tf.linspace(0.0, 1, 2), tf.linspace(0, 10, 4), tf.linspace(x, y, 0)"
    ),
    Row("tf.linspace(0.1, 0.7, 7)[::6], tf.linspace([0.0, 5.0], [10.0, 40.0], k + 2)", tolerance=0),
    Bad("tf.linspace(0.0, 1.0, -1)"),
    Bad("tf.linspace(x2, y3, 3)"),
    Row("tf.eye(3, dtype=x.dtype), tf.eye(2, 3, [2, 1], x.dtype)", "float32 float16 int32 bool"),
    Row(
        "tf.eye(i + 1), tf.eye(3, i), tf.eye(2, batch_shape=i2), tf.eye(0), tf.linalg.eye(2, 1, [])"
    ),
    Bad("tf.eye(-1)"),
    Bad("tf.eye(2.0)"),
    Row("tf.one_hot(i23, 3, x, y)", SOME, skip="gradient"),
    Row("tf.one_hot(i23, 4, axis=1), tf.one_hot(k, 2), tf.one_hot([-1, 5], i), tf.one_hot(i0, 2)"),
    Row(
        "tf.one_hot(u3, 4, dtype=tf.int8), tf.one_hot(u3, 4, 5), tf.one_hot(u3, 4, None, 0.5)",
        "uint8",
    ),
    Row("tf.one_hot(i3, 3, True, False), tf.one_hot(i3, 3, 2, 1, 0, tf.double)"),
    Bad("tf.one_hot(x3, 3)"),
    Bad("tf.one_hot(i3, -1)"),
    Bad("tf.one_hot(i3, 3, x, i)"),
    Bad("tf.one_hot(i3, 3, axis=2)"),
    Row("tf.meshgrid(x2, y3)", "float32 int64"),
    Row("tf.meshgrid(x2, y3, z4), tf.meshgrid(x2, y3, z4, indexing='ij'), tf.meshgrid(w22)"),
    Row("tf.meshgrid([1, 2], [3]), tf.meshgrid(), tf.meshgrid(x, y0)"),
    Bad("tf.meshgrid(x2, y2, indexing='yx')"),
    Row(
        "tf.sequence_mask(u3), tf.sequence_mask(u23, 3, tf.float32)",
        "int32 int64 float32",
        skip="gradient",
    ),
    Row(
        "tf.sequence_mask(2), tf.sequence_mask(i0), tf.sequence_mask([-1, 9], k), tf.sequence_mask([-1])"
    ),
    Bad("tf.sequence_mask(i3, [3])"),
    Bad("tf.sequence_mask(i3, -1)"),
    # Draws whose numbers are not TensorFlow's.
    *(
        Row(
            f"tf.random.{op}([2, i], u, u + 1, u.dtype)",
            f"{FLOATS} int32 int64 uint8",
            skip="values nothing",
        )
        for op in ("uniform", "normal", "truncated_normal")
    ),
    Row(
        "tf.random.uniform([]), tf.random.normal(k2, seed=1), tf.random.uniform([0])", skip="values"
    ),
    Row("tf.random.normal([2, 3], x3, 0.0), tf.random.uniform([3], x3, x3)", skip="second nothing"),
    Row(
        "tf.random.uniform([i], 3, 4, tf.int32), tf.floor(tf.random.uniform([4], 3.25, 3.75))",
        skip="nothing",
    ),
    Bad("tf.random.uniform([2], dtype=tf.int32)"),
    Bad("tf.random.uniform([2], 3, 3, tf.int32)"),
    Bad("tf.random.uniform(2)"),
    Row(
        "tf.random.set_seed(5), tf.random.uniform([3]), tf.random.set_seed(None)",
        skip="values export",
    ),
    Bad("tf.random.normal([-1])"),
    Row(
        "tf.random.categorical(a, 4)",
        FLOATS,
        skip="gradient",
        a=[[0, 90, 0], [-np.inf, -np.inf, -5]],
    ),
    Row("tf.random.categorical(x23, i, tf.int32, 1), tf.random.categorical(x03, 2)", skip="values"),
    Bad("tf.random.categorical(x3, 1)"),
    Bad("tf.random.categorical(x20, 1)"),
    Bad("tf.random.categorical(x23, -1)"),
    Bad("tf.random.categorical(x23, 1, tf.float32)"),
    Row(
        "tf.random.shuffle(x52), tf.random.shuffle(x, 1), tf.random.shuffle(x0)",
        SOME,
        skip="values",
    ),
    Row(
        "tf.sort(tf.random.shuffle(x9)), tf.reduce_sum(tf.random.shuffle(x52), 0)", skip="gradient"
    ),
    # Draws whose numbers are.
    Row(f"{STATELESS}([3, 3], a, dtype=x.dtype)", FLOATS, tolerance=0, a=SEED),
    Row(
        f"{STATELESS}([5], k2, x, y + 5), {STATELESS}([], [1, 2], alg='philox'), {STATELESS}([0], k2)",
        skip="nothing",
    ),
    Row(
        f"{STATELESS}([i + 7], a, -u, v + 90, u.dtype)",
        "int32 int64 uint32 uint8",
        skip="nothing",
        a=SEED,
    ),
    Row(f"{STATELESS}([5], [2**40, 1], None, None, x.dtype)", "int32 int64 uint32 uint64"),
    Row("tf.random.stateless_normal([3, 3], a, dtype=x.dtype)", FLOATS, a=SEED),
    Row(
        "tf.random.stateless_normal([2, 3], k2, x3, u), tf.random.stateless_normal([], (0, 0))",
        skip="nothing",
    ),
    Bad(f"{STATELESS}([2], [1, 2, 3])"),
    Bad(f"{STATELESS}([2], [1.0, 2.0])"),
    Bad(f"{STATELESS}([2], [1, 2], dtype=tf.int32)"),
    Bad(f"{STATELESS}([2], [1, 2], 3, 3, tf.int32)"),
    Bad(f"{STATELESS}([2], [1, 2], alg='dice')"),
    # Checks.
    Row("tf.debugging.check_numerics(x23, 'x')", f"{FLOATS} int32"),
    Bad("tf.debugging.check_numerics(x3 / 0, 'x')"),
    Row(
        "tf.debugging.assert_equal(x3, x3), tf.assert_less(x3, x3 + 1), tf.assert_greater(u3, -u3), x3",
        "float32 int64",
    ),
    Row(
        "tf.debugging.assert_positive(u3), tf.debugging.assert_non_negative(x0), tf.Assert(True, [u3]), u3"
    ),
    Row(
        "tf.debugging.assert_near(x3, x3), tf.debugging.assert_near(x3, x3 + 0.1, atol=0.2), x3",
        "float32 float16",
    ),
    Row(
        "tf.debugging.assert_less_equal(x3, x3), tf.debugging.assert_greater_equal(x3, x3 - u3), x3"
    ),
    Bad("tf.debugging.assert_less_equal(x3, x3 - u3)"),
    Bad("tf.debugging.assert_greater_equal(x3, x3 + u3)"),
    Bad("tf.debugging.assert_equal(x3, y3)", "float32 string"),
    Bad("tf.debugging.assert_equal(x3, y2)"),
    Bad("tf.debugging.assert_less(x3, x3, 'note', 1)"),
    Bad("tf.debugging.assert_greater(x3, x3)"),
    Bad("tf.debugging.assert_positive(0)"),
    Bad("tf.debugging.assert_non_negative(-u3)"),
    Bad("tf.debugging.assert_near(x3, x3 + 0.01)"),
    Bad("tf.Assert(False, [x3])"),
]
