"""Draws that give TensorFlow's numbers for a seed or a generator's state."""

import numpy as np

from tests.interop.rows import FLOATS, V1, Bad, Row
from tests.interop.tables.state import on_resources

R = "tf.random"
STATE = np.array([-300, 5, 7], np.int64)  # The counter's low half overflows.

ROWS = [
    Row(f"{R}.split(k2), {R}.split(i2, j + 1), {R}.fold_in(i2, k), {R}.fold_in(k2, 7)"),
    Row(f"{R}.stateless_truncated_normal([9, 11], k2, dtype=x.dtype)", FLOATS),
    Row(f"{R}.stateless_truncated_normal([i, 3], [1, 2], x3, u)", skip="second static"),
    Row(
        f"{R}.stateless_gamma([40, 5], k2, a, dtype=a.dtype)",
        "float32 float64 float16",
        "second",
        a=[0.3, 0.9, 1, 1.1, 40],
    ),
    Row(f"{R}.stateless_gamma([4, 2, 3], i2, u21 * 4, v3)", skip="second static"),
    Row(f"{R}.stateless_gamma([0, 3], i2, u3), {R}.stateless_gamma([], i2, 0.0)", skip="gradient"),
    Row(
        f"{R}.stateless_poisson([200, 6], k2, a), {R}.stateless_poisson([6], i2, a, a.dtype)",
        "float32 float64 int32",
        "gradient",
        a=[0, 1, 9, 10, 50, 100000],
    ),
    Row(
        f"{R}.stateless_binomial([100, 4, 7], k2, a, b)",
        "float32 float64 float16",
        "gradient",
        a=[[0], [5], [25], [2000]],
        b=[0, 0.001, 0.4, 0.5, 0.6, 0.99, 1],
    ),
    Row(f"{R}.stateless_binomial([3], [1, 2], 20, u3, tf.float64)", skip="gradient"),
    Row(f"{R}.stateless_categorical(x35, 7, k2)", FLOATS, "gradient"),
    Row(
        f"{R}.stateless_categorical(a, i + 3, [1, 2], tf.int32)",
        skip="gradient",
        a=[[0, -np.inf, 1], [np.nan, 0, np.inf]],
    ),
    Row(
        f"{R}.gamma([2, i], u21, v3, u21.dtype, 1), {R}.gamma([], 2.0)", "float32 float64", "values"
    ),
    Row(f"{R}.poisson([2, i], u3), {R}.poisson([], 3, tf.int64, 1)", skip="values"),
    Row("tf.raw_ops.StatelessTruncatedNormal(shape=[9], seed=k2)"),
    Row("tf.raw_ops.StatelessRandomGammaV2(shape=[2, 3], seed=k2, alpha=u3)", skip="second"),
    Row("tf.raw_ops.StatelessMultinomial(logits=x23, num_samples=4, seed=k2)", skip="gradient"),
    V1(
        "on_resources(tf, lambda h: tf.raw_ops.RngReadAndSkip(resource=h, alg=1, delta=3), a)",
        on_resources=on_resources,
        a=STATE,
    ),
    # TensorFlow's kernel loses its update if the variable shares its buffer, as with a feed.
    V1(
        "on_resources(tf, lambda h: tf.raw_ops.StatefulRandomBinomial("
        "resource=h, algorithm=1, shape=[4, 3], counts=30.0, probs=u3), a + 1)",
        on_resources=on_resources,
        a=STATE,
    ),
    Bad(f"{R}.split([1, 2, 3])"),
    Bad(f"{R}.fold_in([1, 2], [3, 4])"),
    Bad(f"{R}.gamma(2, 1.0)"),
    Bad(f"{R}.poisson([-1], 1.0)"),
    Bad(f"{R}.stateless_gamma([3, 2], [1, 2], u3)"),
    Bad(f"{R}.stateless_poisson([2], [1], 1.0)"),
    Bad(f"{R}.stateless_binomial([2, 3], [1, 2], u21, 0.5)"),
    Bad(f"{R}.stateless_categorical(x23, 1, [1, 2])", "complex64"),
    Bad(f"{R}.stateless_categorical(x3, 1, [1, 2])"),
    Bad(f"{R}.stateless_categorical(x20, 1, [1, 2])"),
    Bad(f"{R}.stateless_categorical(x23, -1, [1, 2])"),
    Bad(f"{R}.stateless_categorical(x23, 1, [1, 2], tf.float32)"),
]
