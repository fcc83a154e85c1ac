"""Ops that combine the elements along axes, norms, segments and sorting."""

import numpy as np

from tests.interop.rows import FLOATS, NUMBERS, Bad, Row

KINDS = f"{FLOATS} int32 int64 uint8"
REDUCTIONS = """reduce_sum reduce_mean reduce_prod reduce_max reduce_min reduce_logsumexp
    reduce_variance reduce_std count_nonzero"""
IDS = np.int32([0, 0, 2, 2, 3])
LOOSE_IDS = np.int64([[3, -1], [0, 3]])
TIES = [[1, 3, 3, 0, 1], [2, 2, 2, 5, 0]]
GAPS = [[1, np.nan, 3], [np.nan, 1, 0], [np.nan] * 3, [np.nan, np.inf, -np.inf]]

ROWS = [
    *(
        row
        for op in REDUCTIONS.split()
        for row in (
            Row(f"tf.math.{op}(x234, -1)", KINDS),
            Row(f"tf.math.{op}(x23), tf.math.{op}(x234, [0, 2], True), tf.math.{op}(x23, (1,))"),
            Row(f"tf.math.{op}(x03, 0), tf.math.{op}(x03, 1), tf.math.{op}(y)", skip="gradient"),
            Bad(f"tf.math.{op}(x23, 2)"),
        )
    ),
    Row(
        "tf.reduce_sum(x23, []), tf.reduce_sum([x3, y3]), tf.reduce_mean([1, 2]), tf.reduce_max(5)"
    ),
    Row("tf.reduce_sum(x23, a), tf.reduce_mean(x23, a), tf.reduce_max(x23, a)", a=np.int32(1)),
    Row("tf.reduce_prod(x232, a, keepdims=True)", a=np.int32([0, -1])),
    Row("tf.reduce_sum(x23, keepdims=True), tf.reduce_sum(x23, range(2), keepdims=None)"),
    Row("tf.reduce_max(a, 1), tf.reduce_min(a), tf.reduce_prod(a, 1)", skip="second", a=TIES),
    Row("tf.reduce_max(x03, 0), tf.reduce_min(x03, 0), tf.reduce_prod(x03)", "int32"),
    Row("tf.reduce_logsumexp(a, 1)", skip="gradient", a=[[1e3, 1e3], [-np.inf] * 2, [np.inf, 0]]),
    Row("tf.math.count_nonzero(x23, 0, dtype=tf.float32)", "bool string"),
    Row(
        "tf.reduce_all(p23, 0), tf.reduce_any(p23, -1, True), tf.reduce_all(p0), tf.reduce_any(p0)"
    ),
    Bad("tf.reduce_all(i3)"),
    Bad("tf.reduce_sum(p3)"),
    Bad("tf.reduce_sum(x23, [0, 0])"),
    Row("tf.argmax(x234, 1), tf.argmin(x234, -1, tf.int32)", f"{NUMBERS} bool"),
    Row("tf.argmax(a), tf.argmax(a, 1), tf.argmin(a, 1), tf.argmax(x03, 1)", a=TIES),
    Row("tf.argmax(b, 1), tf.argmin(b, 1), tf.argmax(b[0])", FLOATS, b=GAPS),
    Bad("tf.argmax(x03, 0)"),
    Bad("tf.argmax(x)"),
    Bad("tf.argmax(x23, tf.constant([0, 1]))"),
    Row("tf.cumsum(x23), tf.math.cumprod(u23, -1)", KINDS),
    Row("[tf.cumsum(x23, 1, a, b) for a, b in [(True, False), (False, True), (True, True)]]"),
    Row("[tf.math.cumprod(u23, 1, a, b) for a, b in [(True, False), (False, True), (True, True)]]"),
    Row("tf.cumsum(x03), tf.cumsum([1, 2])"),
    Bad("tf.cumsum(x3, 1)"),
    # Norms.
    Row("tf.norm(x23)", FLOATS),
    Row("tf.norm(x234, axis=1), tf.norm(x23, 2, -1, True), tf.norm(x23, keepdims=True)"),
    Row("tf.norm(x23, 1), tf.norm(x23, np.inf, 0), tf.norm(x23, 1, 1)", "float32 int32"),
    Row("tf.norm(x23, 3), tf.norm(x23, 0.5, 1), tf.norm([3.0, 4.0])"),
    Row("[tf.norm(x234, o, [-1, 0]) for o in ('fro', 'euclidean', 1, np.inf)]"),
    Row("tf.norm(x234, 1, (1, 2), True), tf.linalg.norm(x23, np.inf, (0, 1))"),
    Bad("tf.norm(x23, 'fro')"),
    Bad("tf.norm(x23, 0)"),
    Bad("tf.norm(x23, 3, (0, 1))"),
    Bad("tf.norm(x23, axis=(0, 0))"),
    Bad("tf.norm(x234, axis=(0, 1, 2))"),
    Row("tf.math.l2_normalize(x23, -1)", f"{FLOATS} int32"),
    Row("tf.math.l2_normalize(x23), tf.math.l2_normalize(x234, [0, 1], 30.0)"),
    Row("tf.math.l2_normalize(x23 * 0, dim=0)", skip="second"),
    Row("tf.clip_by_norm(x23, 1.0)", FLOATS),
    Row("tf.clip_by_norm(x23, 99), tf.clip_by_norm(x23, u, [1])"),
    Row("tf.clip_by_norm(a, 1), tf.clip_by_norm(x3, -1), tf.clip_by_norm(x3, i + 1)", a=[0, 0]),
    Bad("tf.clip_by_norm(x3, u23)"),
    Row("tf.linalg.global_norm([x23, None, y])", FLOATS),
    Row("tf.clip_by_global_norm([x23, None, y4], 0.7)", FLOATS),
    Row("tf.clip_by_global_norm((x23, y4), 99), tf.clip_by_global_norm([x23], u, v + 1)"),
    Row(
        "tf.clip_by_global_norm([a, x2], 1.0), tf.clip_by_global_norm([x2 * 0], 1.0)",
        skip="gradient",
        a=[np.inf, 1],
    ),
    Bad("tf.linalg.global_norm(x3)"),
    Bad("tf.clip_by_global_norm(x3, 1.0)"),
    # Segments.
    Row("tf.math.segment_sum(x52, a)", KINDS, a=IDS),
    Row("tf.math.segment_sum(x3, [1, 1, 4]), tf.math.segment_sum(x02, k0)"),
    Bad("tf.math.segment_sum(x3, [1, 0, 2])"),
    Bad("tf.math.segment_sum(x3, [-1, 0, 2])"),
    Bad("tf.math.segment_sum(x3, [0, 1])"),
    Bad("tf.math.segment_sum(x23, [[0, 0, 0], [1, 1, 1]])"),
    *(
        row
        for op in ("unsorted_segment_sum", "unsorted_segment_max")
        for row in (
            Row(f"tf.math.{op}(x52, i5, 3)", KINDS),
            Row(f"tf.math.{op}(x223, a, 5)", "float32 int32", skip="second", a=LOOSE_IDS),
            Row(f"tf.math.{op}(x3, [2, 0, 1], k + 3), tf.math.{op}(x3, 1, 2)", skip="second"),
            Row(f"tf.math.{op}(x02, i0, 0), tf.math.{op}(x2, [-1, -1], 0)", skip="gradient"),
            Bad(f"tf.math.{op}(x3, [0, 1, 2], 2)"),
            Bad(f"tf.math.{op}(x3, [0, 1], 2)"),
        )
    ),
    Row("tf.math.unsorted_segment_max(a, [0, 0, 0, 1, 1], 2)", a=TIES[0]),
    Row("tf.math.bincount(i9), tf.math.bincount(k23, dtype=tf.float32), tf.math.bincount(i0)"),
    Row("tf.math.bincount(i23, x23)", "float32 float64 int32 int64", skip="gradient"),
    Row(
        "tf.math.bincount(i9, minlength=5), tf.math.bincount(i9, x9, maxlength=2)", skip="gradient"
    ),
    Row(
        "tf.math.bincount(k9, minlength=k + 4, maxlength=5), tf.math.bincount([1.5, 3.0])",
        skip="static",
    ),
    Row(
        "tf.math.bincount(i24, axis=-1), tf.math.bincount(i24, x24, 2, 2, axis=-1)", skip="gradient"
    ),
    Row(
        "tf.math.bincount(i24, axis=-1, binary_output=True), tf.math.bincount(i9, binary_output=True)"
    ),
    Bad("tf.math.bincount([1, -1])"),
    Bad("tf.math.bincount(i3, x2)"),
    Bad("tf.math.bincount(i3, x3, binary_output=True)"),
    Bad("tf.math.bincount(i23, axis=1)"),
    Bad("tf.math.bincount(i222, axis=-1)"),
    # Order.
    Row("tf.math.top_k(x25, 3)", NUMBERS),
    Row("tf.math.top_k(x5), tf.math.top_k(x234, i + 1, index_type=tf.int64), tf.math.top_k(x5, 5)"),
    Row("tf.math.top_k(a, 4), tf.math.top_k(a).indices, tf.math.top_k(a, 1, False).values", a=TIES),
    Row(
        "tf.math.top_k(x25, 0), tf.math.top_k(x03, 2), tf.math.top_k([1, 3, 2], 2)", skip="gradient"
    ),
    Row("tf.math.top_k(x_3_103, 5), tf.math.top_k(y_50 * 0, 2)", "float32 float16 int64 uint8"),
    Row("tf.math.top_k(a, 3)", skip="gradient", a=[-np.inf] * 30 + [1]),
    Bad("tf.math.top_k(x3, 4)"),
    Bad("tf.math.top_k(x3, -1)"),
    Bad("tf.math.top_k(x)"),
    Row("tf.sort(x25), tf.argsort(x25, direction='DESCENDING')", NUMBERS),
    Row("tf.sort(x342, 0), tf.sort(x342, -2, 'DESCENDING'), tf.argsort(x342, 1)"),
    Row(
        "tf.argsort(a, stable=True), tf.argsort(a, 1, 'DESCENDING', True)", "float32 uint8", a=TIES
    ),
    Row("tf.sort(a), tf.sort(x0), tf.sort([3, 1])", "int8", a=[5, -128, 127, 0]),
    Bad("tf.sort(x3, direction='UP')"),
    Bad("tf.sort(x3, [0, 0])"),
    Row("tf.searchsorted(tf.sort(x27), y25), tf.searchsorted(tf.sort(x27), x27, 'right')", KINDS),
    Row("tf.searchsorted(a, x9, out_type=tf.int64), tf.searchsorted(a, a)", a=[-1, 0, 0, 1]),
    Row("tf.searchsorted(a, b), tf.searchsorted(a, b, 'right')", a=[1, 2], b=[np.nan, np.inf]),
    Row("tf.searchsorted(tf.sort(x223), y221), tf.searchsorted([1, 3], [0, 3, 4], 'right')"),
    Bad("tf.searchsorted(x3, y3, 'middle')"),
    Bad("tf.searchsorted(x23, y33)"),
    Row("tf.unique(a)", f"{KINDS} bool string", skip="gradient", a=[3, 1, 3, 0, 1]),
    Row("tf.unique(k9, tf.int64).idx, tf.unique(i0).y, tf.unique([1, 1])"),
    Row("tf.unique(a)", skip="gradient", a=[0.0, -0.0, np.nan, 1, np.nan]),
    Bad("tf.unique(i23)"),
]
