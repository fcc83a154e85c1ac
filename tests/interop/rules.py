"""Checks of a row's ops: forward mode against reverse mode, and a map against a loop."""

import re
import warnings
import zlib

import numpy as np

import tracefn as tf
from tests.interop import rows

ROWS = 3
TOLERANCES = {
    "float16": 1e-2,
    "bfloat16": 6e-2,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-9,
    "complex128": 1e-9,
}
# The ops that may go row by row if an integer input is batched, and that input.
LOOP_FOR_INTEGERS = {
    "DynamicStitch": "indices",
    "GatherV2": "axis",
    "Pad": "paddings",
    "ScatterNd": "shape",
    "StridedSlice": "the bounds of a slice",
    "TensorStridedSliceUpdate": "the bounds of a slice",
}
# Those that may if sizes are unknown, as the rank of their result then is.
LOOP_WITHOUT_SIZES = {"Squeeze"}
# Why the engine may loop for any op.
GOOD_REASONS = (
    "PyFunc|no batched form,|may differ( in shape)? by row|a row may see|rank of an input"
)


def noise(name, like):
    """Numbers in (-1, 1) with the shape and dtype of a tensor, the same for the same name."""
    real, imag = np.random.default_rng(zlib.crc32(name.encode())).uniform(-1, 1, (2, *like.shape))
    return tf.cast(real + 1j * imag if like.dtype.is_complex else real, like.dtype)


def is_inexact(tensor):
    return tensor.dtype.is_floating or tensor.dtype.is_complex


def wide(tensor):
    return rows.to_array(tf, tensor)[1].astype(np.complex128)


def results_of(case, tensors, order):
    return rows.flat(case.evaluate(tf, tensors, order))


def check_forward(case, names, order):
    """For tangents `t` of the inputs `names` and weights `w`, <w, J t> must be <J' w, t>."""
    tensors = case.tensors(tf)
    primals = [tensor for name, tensor in zip(case.inputs, tensors, strict=True) if name in names]
    tangents = [noise(f"tangent {i}", primal) for i, primal in enumerate(primals)]
    with tf.autodiff.ForwardAccumulator(primals, tangents) as forward:
        pushed = list(filter(is_inexact, results_of(case, tensors, order)))
    with tf.GradientTape() as tape:
        tape.watch(primals)
        targets = list(filter(is_inexact, results_of(case, tensors, order)))
    if not targets:
        return
    weights = [noise(f"weight {i}", target) for i, target in enumerate(targets)]
    slopes = [forward.jvp(each, "zero") for each in pushed]
    assert [(x.dtype, x.shape) for x in slopes] == [(y.dtype, y.shape) for y in targets]
    gradients = map(tf.convert_to_tensor, tape.gradient(targets, primals, weights, "zero"))
    with np.errstate(all="ignore"):
        ahead, back = (
            np.concatenate([(wide(x).conj() * wide(y)).real.ravel() for x, y in pairs])
            for pairs in (zip(weights, slopes, strict=True), zip(gradients, tangents, strict=True))
        )
    if not np.isfinite(back).all():  # Sums of infinities tell nothing.
        return
    tolerance = max(TOLERANCES[each.dtype.name] for each in (*targets, *primals))
    scale = max(np.abs(back).sum() + np.abs(ahead).sum(), 1) * max(case.row.tolerance, 1)
    assert abs(ahead.sum() - back.sum()) <= tolerance * scale < np.inf, (
        f"forward mode gives {ahead.sum()}, but reverse mode {back.sum()}"
    )


def varied(case, name, tensor, row):
    """Another value for an input, which is likely to be valid too."""
    dtype, array = case.inputs[name]
    if row == 0 or array.size == 0:
        return tensor
    if not is_inexact(tensor):
        if array.ndim == 0:
            return tensor if name in case.row.given or row == 2 else stepped(tensor)
        return tf.constant(np.roll(array, row, 0), dtype)
    scale = 1 - row / 8
    if name not in case.row.given:  # Its elements are random, and any order will do.
        array = np.roll(array, row)
    return tf.cast(array * np.asarray(scale, array.dtype), dtype)


def stepped(scalar):
    if scalar.dtype == tf.bool:
        return ~scalar
    return tf.where(scalar > 1, scalar - 1, scalar + 1) if scalar.dtype.is_integer else scalar


def looped(case, names, order):
    """The stacked inputs `names`, and the stacked results of a loop over them.

    The rows differ in as many inputs as they can while the results keep their shapes.
    """
    tensors = dict(zip(case.inputs, case.tensors(tf), strict=True))
    floats = [name for name in names if is_inexact(tensors[name])]
    for changed in names, floats, []:
        inputs = [
            tensors | {name: varied(case, name, tensors[name], row) for name in changed}
            for row in range(ROWS)
        ]
        try:
            results = [results_of(case, list(row.values()), order) for row in inputs]
            stacked = [tf.stack(each) for each in zip(*results, strict=True)]
        except (tf.errors.OpError, ValueError):
            if not changed:
                raise
            continue
        return {name: tf.stack([row[name] for row in inputs]) for name in names}, stacked


def assert_same(case, results, expected):
    kinds = [[(each.dtype.name, each.shape) for each in side] for side in (results, expected)]
    assert kinds[0] == kinds[1], f"got {kinds[0]}, but the loop gives {kinds[1]}"
    for i, pair in enumerate(
        () if "values" in case.row.skip else zip(results, expected, strict=True)
    ):
        (dtype, got), (_, want) = (rows.to_array(tf, each) for each in pair)
        if dtype in TOLERANCES:
            tolerance = TOLERANCES[dtype] * max(case.row.tolerance, 1)
            scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
            same = np.allclose(got, want, tolerance, tolerance * scale, equal_nan=True)
        else:
            same = got.tolist() == want.tolist()
        assert same, f"tensor {i} is {got.ravel()[:12]}, but the loop's is {want.ravel()[:12]}"


def check_loops(messages, elements, knows_sizes):
    """Only what has no batched form may run in a loop, or the real rule would go untested."""
    excused = set() if knows_sizes else set(LOOP_WITHOUT_SIZES)
    if any(each.dtype.is_integer for each in elements.values()):
        excused |= LOOP_FOR_INTEGERS.keys()
    for message in messages:
        op = re.search(r"(\w+)( `[^`]*`)?: it has no batched form for these inputs", message)
        assert (op and op[1] in excused) or re.search(GOOD_REASONS, message), message


def check_batching(case, names, order, knows_sizes=True):
    """Maps over the inputs `names`, and shares the others."""
    elements, expected = looped(case, names, order)
    shared = dict(zip(case.inputs, case.tensors(tf), strict=True))

    def run(elements):
        return tf.vectorized_map(
            lambda row: results_of(case, list((shared | row).values()), order), elements
        )

    def spec(tensor):
        sizes = tensor.shape if knows_sizes else [None] * tensor.shape.rank
        return tf.TensorSpec(sizes, tensor.dtype)

    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", ".*for one row at a time")
        specs = tf.nest.map_structure(spec, elements)
        mapped = tf.function(run, autograph=False).get_concrete_function(specs)
    loops = [str(each.message) for each in caught if "for one row at a time" in str(each.message)]
    assert_same(case, mapped(elements), expected)
    check_loops(loops, elements, knows_sizes)
    if not knows_sizes and not loops:
        none = mapped({name: tensor[:0] for name, tensor in elements.items()})
        assert_same(case, none, [each[:0] for each in expected])
