"""Ops that TensorFlow has only in `tf.raw_ops`, or that its tools add to graphs."""

from tests.interop.rows import Row


def raw(call, dtypes="float32", skip="gradient", **options):
    return Row(f"tf.raw_ops.{call}", dtypes, skip, **options)


def compiled(call, dtypes="float32"):
    """For an op whose only kernel is XLA's."""
    return Row(f"tf.function(lambda: tf.raw_ops.{call}, jit_compile=True)()", dtypes, "gradient")


def batched(tf, x, y, scale):
    specs = [tf.TensorSpec(None, each.dtype) for each in (x, y, scale)]
    f = tf.function(lambda x, y, scale: (x * scale, x + y)).get_concrete_function(*specs)
    hints = {"num_batch_threads": 1, "max_batch_size": 8, "batch_timeout_micros": 1}
    return tf.raw_ops.BatchFunction(
        in_tensors=[x, y], captured_tensors=[scale], f=f, Tout=[x.dtype] * 2, **hints
    )


KEY = "key=np.uint64([7]), counter=np.uint64([3, 5]), alg=1"

ROWS = [
    Row("batched(tf, x23, y23, z3)", skip="gradient", holds="BatchFunction", batched=batched),
    *(
        compiled(
            f"Segment{how}V2(data=x42, segment_ids=[0, 0, 2, 2], num_segments=3)", "float32 int32"
        )
        for how in ("Sum", "Prod", "Max", "Min")
    ),
    raw("NthElement(input=x25, n=i + 1)", "float32 int64", "second"),
    raw("NthElement(input=x5, n=0, reverse=True)"),
    raw("UniqueV2(x=x9, axis=np.int32([]))", "int32 float32 string"),
    raw("UniqueV2(x=i92, axis=[0], out_idx=tf.int64)"),
    raw("UniqueWithCountsV2(x=p292, axis=[-2])"),
    raw("UniqueWithCountsV2(x=a, axis=[1])", "int32 string", a=[[1, 11, 1, 1], [11, 1, 11, 2]]),
    *(raw(f"ToBool(input={x})", "float32 string") for x in ("x", "tf.zeros_like(x)", "x02", "x2")),
    raw("ToBool(input=i2 * 0)"),
    raw("PopulationCount(x=x23)", "int32 int8 uint16 int64"),
    raw("ScatterNdNonAliasingAdd(input=x32 + 1, indices=i41, updates=y42)", skip="second"),
    *(raw(f"Inplace{how}(x=x32 + 1, i=[-1, 0], v=y22)") for how in ("Update", "Add", "Sub")),
    *(raw(f"StatelessShuffle(value={x}, {KEY})") for x in ("x_40_2", "x9", "x1", "x0")),
    raw("DataFormatVecPermute(x=x4)", "int32 int64"),
    raw("DataFormatVecPermute(x=x52, src_format='NCDHW', dst_format='NDHWC')", "int32"),
    raw("DataFormatVecPermute(x=x2, dst_format='WNCH')", "int32"),
    raw("DataFormatDimMap(x=a)", "int32 int64", a=[[-4, -3, -2, -1], [0, 1, 2, 3]]),
    raw("Conv(input=x32553, filter=w2234, strides=[1, 1, 2, 1], padding='VALID', batch_dims=2)"),
    raw("Conv(input=x24443, filter=w22232, strides=[1, 1, 2, 1, 1], padding='SAME')"),
    raw(
        "Conv(input=x2553, filter=w2234, strides=[1] * 4, padding='EXPLICIT', "
        "explicit_paddings=[0, 0, 1, 2, 0, 1, 0, 0], dilations=[1, 2, 1, 1])"
    ),
    *(
        raw(
            f"TridiagonalMatMul(superdiag=x21{m}, maindiag=y21{m}, subdiag=z21{m}, rhs=w2{m}3)",
            "float32 complex128",
        )
        for m in (4, 1)
    ),
    raw("BandedTriangularSolve(matrix=u224 + 1, rhs=x243)"),
    raw("BandedTriangularSolve(matrix=u214, rhs=x43)"),
    raw("BandedTriangularSolve(matrix=u34 + 1, rhs=x42, lower=False, adjoint=True)", "complex64"),
]
