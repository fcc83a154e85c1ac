"""Fake quantization, whose values must be TensorFlow's to the bit."""

import numpy as np

from tests.interop.rows import Bad, Row

ARGS = "tf.quantization.fake_quant_with_min_max_args"
VARS = "tf.quantization.fake_quant_with_min_max_vars"
CHANNELS = f"{VARS}_per_channel"
# Each lies half way between two values of a range of 3.7, but for rounding.
HALVES = np.float32((np.arange(-300, 300) + 0.5) * 3.7 / 255).reshape(-1, 3)
EXACT = {"skip": "gradient", "tolerance": 0, "halves": HALVES}
BOUNDS = {"low": [-1.3, 0.2, 0.0], "high": [0.7, 1.1, 0.0]}

ROWS = [
    Row(f"{ARGS}(halves, -1.1, 2.6), {ARGS}(halves, 0.3, 4.0, 16, True)", **EXACT),
    Row(f"{VARS}(halves, -u, 3.7 - u), {VARS}(halves, -3.9, -0.2, 8)", **EXACT),
    Row(f"{CHANNELS}(halves, -u3, 3.7 - u3), {CHANNELS}(halves, -u3, v3, 3, True)", **EXACT),
    # TensorFlow's second derivatives stop at its gradient ops.
    Row(f"{ARGS}(x45 * 4), {ARGS}(x45, -0.5, 2.5, 2)", skip="second"),
    Row(f"{VARS}(x45, -u, v, 4), {VARS}(x45, u * 0, v * 0)", skip="second"),
    Row(f"{CHANNELS}(x243, low, high, 5, True)", skip="second", **BOUNDS),
    Row(f"{ARGS}_gradient(y45, x45, -1, 1)", skip="gradient"),
    Row(f"{VARS}_gradient(y45, x45, -u, v)", skip="gradient"),
    Row(f"{CHANNELS}_gradient(y43, x43, low, high)", skip="gradient", **BOUNDS),
    Row(
        "tf.raw_ops.FakeQuantWithMinMaxArgsGradient(gradients=y43, inputs=x43, min=-1, max=1),"
        " tf.raw_ops.FakeQuantWithMinMaxVarsGradient(gradients=y43, inputs=x43, min=-u, max=v),"
        " tf.raw_ops.FakeQuantWithMinMaxVarsPerChannelGradient(gradients=y43, inputs=x43,"
        " min=-u3, max=v3)",
        skip="gradient",
    ),
    Bad(f"{ARGS}(x3, 1, 1)"),
    Bad(f"{ARGS}(x3, num_bits=17)"),
    Bad(f"{ARGS}(i3)"),
    Bad(f"{VARS}(x3, -u3, v3)"),
    Bad(f"{CHANNELS}(x23, -u2, v2)"),
]
