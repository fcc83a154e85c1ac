"""Ops that files hold, and no function of tracefn's makes."""

import numpy as np

from tests.interop.rows import V1, Row, calls

IDS = np.int64([0, 0, 2, 2, 3])
CALLS = """
    ApproximateEqual(x=x9, y=y9, tolerance=1.0)
    BatchMatMul(x=x223, y=y223, adj_y=True)
    BatchMatMulV3(x=x223, y=y32, Tout=tf.float32)
    BatchToSpace(input=x4221, crops=[[0, 1], [1, 0]], block_size=2)
    Bincount(arr=i23, size=2, weights=x23)
    Bincount(arr=i9, size=4, weights=x0)
    BroadcastArgs(s0=tf.shape(x21), s1=tf.shape(y413))
    CheckNumericsV2(tensor=x3, message='x')
    ClipByValue(t=x9, clip_value_min=-u, clip_value_max=v)
    Concat(concat_dim=1, values=[x21, y23])
    ConcatOffset(concat_dim=-1, shape=[tf.shape(x21), tf.shape(y23), tf.shape(x21)])
    ConjugateTranspose(x=x23, perm=[1, 0])
    DebugNumericSummaryV2(input=tf.stop_gradient(1 / tf.floor(x9)), tensor_debug_mode=8)
    DeepCopy(x=x3)
    Diag(diagonal=x23)
    DiagPart(input=x2323)
    Div(x=i9 - 5, y=2)
    Empty(shape=[2, 3], dtype=tf.int32, init=True)
    EuclideanNorm(input=x23, axis=1, keep_dims=True)
    Gather(params=x32, indices=i4)
    GuaranteeConst(input=x3)
    HistogramFixedWidth(values=x55, value_range=[-1.0, 1.5], nbins=4)
    Inv(x=u3)
    InvertPermutation(x=tf.argsort(x9))
    L2Loss(t=x23)
    LinSpace(start=x, stop=y, num=4)
    ListDiff(x=i9, y=[1, 7], out_idx=tf.int64)
    ListDiff(x=x9, y=x9[2:])
    MatrixDiag(diagonal=x23)
    MatrixDiagPart(input=x234)
    MatrixDiagPartV2(input=x34, k=(-1, 2), padding_value=5.0)
    MatrixDiagV2(diagonal=x33, k=(-1, 1), num_rows=-1, num_cols=-1, padding_value=5.0)
    MatrixSetDiag(input=x234, diagonal=y23)
    MatrixSetDiagV2(input=x34, diagonal=y23, k=(1, 2))
    MatrixSetDiagV3(input=x243, diagonal=y233, k=(-2, 0))
    MatrixSetDiagV3(input=x34, diagonal=y2, k=2, align='LEFT_RIGHT')
    MirrorPadGrad(input=x56, paddings=[[1, 1], [2, 1]], mode='REFLECT')
    OnesLike(x=x23)
    ParallelDynamicStitch(indices=[[2, 0], [1]], data=[x23, y13])
    PreventGradient(input=x3)
    Print(input=x3, data=[y2])
    Reverse(tensor=x234, dims=[True, False, True])
    Select(condition=p2, x=x23, y=y23)
    Select(condition=p, x=x23, y=y23)
    ShapeN(input=[x23, y4], out_type=tf.int64)
    Snapshot(input=x3)
    SpaceToBatch(input=x1321, paddings=[[0, 1], [1, 1]], block_size=2)
    SparseMatMul(a=x23, b=y43, transpose_b=True)
    SparseTensorDenseAdd(a_indices=k42, a_values=x4, a_shape=[3, 3], b=y33)
    SparseToDense(sparse_indices=[[0, 1], [2, 0]], output_shape=[3, 2], sparse_values=x2, default_value=y)
    SparseToDense(sparse_indices=[1, 3], output_shape=[4], sparse_values=x, default_value=y)
    SparseToDense(sparse_indices=i, output_shape=[4], sparse_values=x, default_value=y)
    StatelessRandomGetKeyCounterAlg(seed=k2)
    StatelessRandomNormal(shape=[5], seed=i2)
    StatelessRandomUniform(shape=[5], seed=k2)
    StatelessRandomUniformFullInt(shape=[5], seed=k2)
    StatelessRandomUniformInt(shape=[5], seed=k2, minval=-3, maxval=50)
    StringFormat(inputs=[x_2_9, i], template='%s and %s', summarize=2)
    TensorScatterSub(tensor=x32, indices=i41, updates=y42)
    TensorStridedSliceUpdate(input=x32, begin=[2, 0], end=[0, 1], strides=[-1, 1], value=y21)
    UniqueWithCounts(x=i9)
    UnravelIndex(indices=i4, dims=[2, 2])
    Xdivy(x=x3 * [0, 1, 1], y=u3)
    Xlog1py(x=x3 * [0, 1, 1], y=u3)
    ZerosLike(x=x23)
"""
OF_RESULTS = "Inv Reciprocal Rsqrt Sigmoid Sqrt Tanh"
OPTIONAL = "tf.raw_ops.OptionalFromValue(components=[x3])"


def retired(tf, make):
    """TensorFlow allows an op that it has retired only in a graph from before that."""
    tf.import_graph_def(tf.compat.v1.GraphDef(versions={"producer": 6}))
    return make()


ROWS = [
    *(Row(f"tf.raw_ops.{call}") for call in calls(CALLS)),
    *(
        Row(
            f"tf.raw_ops.Cast(x=tf.concat([x_40, a], 0), DstT=tf.{to}, Truncate=True)",
            "float32 float64 float16",
            skip="gradient",
            tolerance=0,
            a=[0, 1] if to == "int32" else [np.nan, -np.inf],
        )
        for to in ("float32", "float16", "bfloat16", "int32")
    ),
    Row(
        "tf.raw_ops.TensorListGetItem(input_handle=tf.raw_ops.TensorListFromTensor(tensor=x23, "
        "element_shape=[3]), index=1, element_shape=a, element_dtype=tf.float32)",
        skip="gradient",
        a=np.int64([3]),
    ),
    *(Row(f"tf.raw_ops.{op}Grad(y=u3, dy=y3)") for op in OF_RESULTS.split()),
    *(
        Row(f"tf.raw_ops.{op}Grad(gradients=x9, {second}=y9 * 4)")
        for second, ops in (
            ("features", "Relu Relu6 LeakyRelu Softplus Softsign"),
            ("outputs", "Elu Selu"),
        )
        for op in ops.split()
    ),
    *(
        Row(f"tf.raw_ops.{op}(x=x23 * 3, y=u3 * [1, -1, 1])", "float32 int32")
        for op in ("Mod", "TruncateMod", "TruncateDiv")
    ),
    *(
        Row(f"tf.raw_ops.Segment{op}(data=x52, segment_ids=a)", "float32 int32", a=IDS)
        for op in ("Max", "Mean", "Min", "Prod", "Sum")
    ),
    *(
        Row(
            f"tf.raw_ops.UnsortedSegment{op}(data=b, segment_ids=a - 1, num_segments=3)",
            "float32 int32",
            a=IDS,
            b=[1, 2, 0, 3, 4],
        )
        for op in ("Max", "Min", "Prod")
    ),
    Row(
        f"tf.raw_ops.OptionalGetValue(optional={OPTIONAL}, output_types=[tf.float32], "
        "output_shapes=[[3]])",
        skip="gradient",
    ),
    Row(
        f"[tf.raw_ops.OptionalHasValue(optional=a) for a in ({OPTIONAL}, tf.raw_ops.OptionalNone())]",
        skip="gradient",
    ),
    Row(
        "tf.cond(x < 9, lambda: x3 * 2, lambda: tf.raw_ops.FakeParam(dtype=tf.float32, shape=[3]))",
        skip="gradient",
    ),
    Row(
        "tf.raw_ops.StatelessRandomUniformV2(shape=[5], alg=tf.raw_ops.StatelessRandomGetAlg(), "
        "**tf.raw_ops.StatelessRandomGetKeyCounter(seed=k2)._asdict())"
    ),
    V1("tf.raw_ops.AccumulateNV2(inputs=[x23, y23, x23], shape=[2, 3])", "float32 int64"),
    V1("tf.raw_ops.ParallelConcat(values=[x13, y13], shape=[2, 3])", "float32 int64"),
    *(
        V1(
            "retired(tf, lambda: tf.raw_ops.BatchNormWithGlobalNormalization(t=x2223, m=y3, v=u3, "
            f"beta=z3, gamma=w3, variance_epsilon=0.01, scale_after_normalization={scales}))",
            retired=retired,
        )
        for scales in (False, True)
    ),
]
