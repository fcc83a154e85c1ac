"""Ops that exporters leave in models: fused recurrent cells, XLA's, and quantisation."""

import importlib
import math
import re

from tests.interop.rows import Row


def xla(op, *inputs, **attrs):
    """These ops have no public name."""
    ops = importlib.import_module("tensorflow.compiler.tf2xla.ops.gen_xla_ops")
    return getattr(ops, re.sub("(?<=.)([A-Z])", r"_\1", op).lower())(*inputs, **attrs)


def xla_row(op, arguments, dtypes="float32", skip=""):
    return Row(f"xla({op!r}, {arguments})", dtypes, f"gradient {skip}", holds=op, xla=xla)


def raw(call, skip="", **options):
    return Row(f"tf.raw_ops.{call}", skip=skip, **options)


LSTM = "cs_prev=y23, h_prev=z23, w=w_7_12, wci=x3, wcf=y3, wco=z3, b=w_12"
STEP = "i=u{0}, cs=w{0}, f=v{0}, o=u{0} * v{0}, ci=-v{0}, co=-u{0}, cs_grad=x{0}, h_grad=w{0} - 1"
GRU = "x=x24, h_prev=y23, w_ru=w76, w_c=w73, b_ru=x6, b_c=x3"
BOUNDS = "input=x_4_3_9, input_min={}, input_max={}"

ROWS = [
    # TensorFlow's gradients leave the clipping out.
    raw(f"LSTMBlockCell(x=x24, {LSTM}, cell_clip=0.8, forget_bias=0.5)", "gradient"),
    raw(f"BlockLSTM(seq_len_max=5, x=x524, {LSTM}, cell_clip=0.8)", "gradient"),
    *(
        row
        for peep in ("use_peephole=False", "use_peephole=True")
        for row in (
            raw(f"LSTMBlockCell(x=x24, {LSTM}, {peep})", "gradient"),
            raw(f"LSTMBlockCellGrad(x=x24, {LSTM}, {STEP.format(23)}, {peep})", "gradient"),
            raw(f"BlockLSTMV2(seq_len_max=5, x=x524, {LSTM}, {peep})", "gradient"),
            raw(f"BlockLSTMV2(seq_len_max=3, x=x524, {LSTM}, {peep})[1::5]", "second"),
            *(
                raw(
                    f"{op}(seq_len_max=4, x=x524, {LSTM}, h=y523, {STEP.format(523)}, {peep})",
                    "gradient",
                )
                for op in ("BlockLSTMGrad", "BlockLSTMGradV2")
            ),
        )
    ),
    raw(f"GRUBlockCell({GRU})", "gradient"),
    raw(f"GRUBlockCellGrad({GRU}, r=u23, u=v23, c=-u23, d_h=z23)", "gradient"),
    xla_row("XlaDynamicUpdateSlice", "x243, y213, i3", "float32 int32 bool", "nothing"),
    xla_row("XlaDynamicUpdateSlice", "x45, y22, k2 * 9 - 4", skip="nothing"),
    xla_row("XlaDynamicUpdateSlice", "x45, y02, i2", skip="nothing"),
    xla_row("XlaDynamicUpdateSlice", "x, y, i0", skip="nothing"),
    xla_row("XlaDynamicSlice", "x45, i2 * 9 - 4, [2, 3]"),
    xla_row("XlaEinsum", "x23, y34, 'ab,bc->ca'"),
    xla_row("XlaSharding", "x23"),
    xla_row("XlaOptimizationBarrier", "[x23, i2]"),
    xla_row("XlaSort", "x29", "float32 int32"),
    xla_row("XlaKeyValueSort", "x29, i29", skip="nothing"),
    *(
        raw(f"QuantizeAndDequantize{call})", skip)
        for call, skip in (
            (f"V2({BOUNDS.format(0, 0)}, num_bits=4", "second"),
            (f"V2({BOUNDS.format(-1, 0.5)}, range_given=True, round_mode='HALF_UP'", "second"),
            (f"V2({BOUNDS.format(0, 1.5)}, range_given=True, signed_input=False", "second"),
            ("V2(input=x3 * 0, input_min=0, input_max=0", "second"),
            (f"V3({BOUNDS.format('-u3', 'v3')}, num_bits=i + 3, axis=1", "gradient"),
            (f"V4({BOUNDS.format('u3', 'v3')}, narrow_range=True, axis=1", "gradient"),
            (f"V4({BOUNDS.format(-0.5, 1)}, range_given=True, num_bits=3", "second"),
            (f"V4Grad(gradients=y439, {BOUNDS.format('-u3', 'v3')}, axis=1", "gradient"),
            (f"V4Grad(gradients=y439, {BOUNDS.format('-u', 'v')}", "gradient"),
        )
    ),
    *(
        raw(
            f"Cast(x=tf.cast(tf.concat([x_90 * tf.exp(y_90 * 6), a], 0), {narrow}), DstT=x.dtype)",
            "gradient",
            dtypes="float32 bfloat16",
            tolerance=0,
            a=[0.0, 2**-10, 3 * 2**-10, 17, 19, 464, -465, 61439, -61440, math.inf, math.nan],
        )
        for narrow in (
            "tf.dtypes.experimental.float8_e4m3fn",
            "tf.dtypes.experimental.float8_e5m2",
        )
    ),
    Row(
        "tf.function(lambda: tf.math.approx_max_k(x93, 2, 0), jit_compile=True)()",
        skip="gradient",
        holds="ApproxTopK",
    ),
    Row(
        "tf.function(lambda: tf.math.approx_min_k(x39, 4), jit_compile=True)()",
        skip="gradient",
        holds="ApproxTopK",
    ),
]
