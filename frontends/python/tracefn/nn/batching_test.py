"""The batching rules of tf.nn and tf.image, for each choice of the inputs that rows share."""

import itertools
import tempfile

import numpy as np
import pytest

import tracefn as tf

PADS = [[0, 0], [1, 2], [0, 1], [0, 0]]
ONES = [1] * 5


def crop(method):
    return lambda x, boxes: tf.image.crop_and_resize(x, abs(boxes), [1, 0, 1], [2, 3], method)


def sparse_loss(logits, scores):
    return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(scores, 1), logits)


def ctc_loss(logits, scores):
    labels = tf.argmax(scores, 2) + 1
    return tf.nn.ctc_loss(labels, logits, tf.argmax(scores[:, 0], 1) + 1, labels[:, 1] + 2)


def argmax(x):
    values, places = tf.nn.max_pool_with_argmax(x, 2, 1, "SAME", include_batch_in_index=True)
    return values + tf.cast(places, x.dtype)


def quantized(function):
    return lambda x, low, high: function(x, -abs(low), abs(high), 3)


def node(op, count, attrs, outputs=1):
    """An op that no function applies in this form, from a file. Its outputs are joined."""
    names = [f"x{i}" for i in range(count)]
    floats = "{ value { type: DT_FLOAT } key: '%s' }"
    text = [f"node {{ name: '{x}' op: 'Placeholder' attr {floats % 'dtype'} }}" for x in names]
    text += [f"node {{ name: 'y' op: '{op}' input: {names} attr {floats % 'T'}"]
    text += [f"attr {{ key: '{key}' value {{ {value} }} }}" for key, value in attrs.items()]
    with tempfile.NamedTemporaryFile("w", suffix=".pbtxt") as file:
        print(*text, "}", file=file, flush=True)
        loaded = tf.load_graph_def(file.name, names, [f"y:{i}" for i in range(outputs)])

    def joined(*inputs):
        results = tf.nest.flatten(loaded(*inputs))
        return tf.concat([tf.reshape(each, [-1]) for each in results], 0)

    return joined


def batch_norm(training, form, factor=1):
    attrs = {
        "is_training": f"b: {training}",
        "data_format": f"s: '{form}'",
        "exponential_avg_factor": f"f: {factor}",
    }
    function = node("FusedBatchNorm", 5, attrs, 3)
    return lambda x, scale, moment: function(x, scale, -scale, moment, abs(moment))


FIRST = {"data_format": "s: 'NCHW'", "strides": "list { i: [1, 1, 2, 1] }", "padding": "s: 'SAME'"}

# A function, and the shape of a row of each input.
CASES = {
    "conv": (lambda x, w: tf.nn.conv2d(x, w, [2, 1], "SAME"), (2, 5, 4, 2), (3, 2, 2, 3)),
    "padded": (
        lambda x, w: tf.nn.conv2d(x, w, 1, PADS, dilations=[2, 1]),
        (2, 4, 3, 2),
        (2, 2, 2, 3),
    ),
    "grouped": (lambda x, w: tf.nn.conv2d(x, w, 1, "VALID"), (2, 3, 3, 4), (2, 2, 2, 6)),
    "depthwise": (lambda x, w: tf.nn.depthwise_conv2d(x, w, 1, "SAME"), (2, 3, 3, 2), (2, 2, 2, 3)),
    "volume": (lambda x, w: tf.nn.conv3d(x, w, ONES, "SAME"), (2, 3, 2, 3, 2), (2, 1, 2, 2, 3)),
    "transposed": (
        lambda x, w: tf.nn.conv2d_transpose(x, w, [4, 3], 2),
        (2, 2, 2, 3),
        (2, 2, 1, 3),
    ),
    "channels first": (node("Conv2D", 2, FIRST), (2, 4, 3, 3), (2, 2, 2, 6)),
    "training norm": (batch_norm(True, "NHWC"), (2, 2, 3, 2), (2,), (2,)),
    "running norm": (batch_norm(True, "NCHW", 0.5), (2, 3, 2, 2), (3,), (3,)),
    "fixed norm": (batch_norm(False, "NHWC"), (2, 2, 3, 2), (2,), (2,)),
    "max pool": (lambda x, y: tf.nn.max_pool(x, 2, 2, "SAME") * y, (2, 3, 4, 2), (2,)),
    "average pool": (lambda x: tf.nn.avg_pool(x, 2, 2, "SAME"), (2, 3, 2, 3, 2)),
    "argmax": (argmax, (2, 3, 3, 2)),
    "bias": (tf.nn.bias_add, (2, 3, 2), (2,)),
    "first bias": (lambda x, b: tf.nn.bias_add(x, b, "NCHW"), (2, 3, 2, 4), (3,)),
    "softmax": (lambda x: tf.nn.softmax(x) + tf.nn.log_softmax(x, 0), (2, 3)),
    "dense loss": (tf.nn.softmax_cross_entropy_with_logits, (2, 3), (2, 3)),
    "sparse loss": (sparse_loss, (2, 3), (2, 3)),
    "ctc loss": (ctc_loss, (4, 2, 3), (2, 2, 2)),
    "blocks": (lambda x: tf.nn.space_to_depth(x, 2), (2, 2, 4, 1)),
    "resize": (lambda x: tf.image.resize(x, [3, 5]), (2, 2, 3, 2)),
    "nearest": (lambda x: tf.image.resize(x, [3, 5], "nearest"), (2, 2, 3, 2)),
    "lanczos": (lambda x: tf.image.resize(x, [3, 5], "lanczos3"), (2, 2, 3, 2)),
    "crop": (crop("bilinear"), (2, 4, 3, 2), (3, 4)),
    "bounds": (quantized(tf.quantization.fake_quant_with_min_max_vars), (4, 3), (), ()),
    "channel bounds": (
        quantized(tf.quantization.fake_quant_with_min_max_vars_per_channel),
        (4, 3),
        (3,),
        (3,),
    ),
}


def choices():
    for name, (_, *shapes) in CASES.items():
        for batched in itertools.product([False, True], repeat=len(shapes)):
            yield pytest.param(name, batched, id=f"{name}-{''.join('sb'[b] for b in batched)}")


def with_gradients(function, weight, inputs):
    """With a weight of its own, a row has its own gradients even if all inputs are shared."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    cotangent = tf.sin(tf.reshape(tf.range(tf.size(y), dtype=y.dtype), tf.shape(y)) + weight)
    return [y, *tape.gradient(y, inputs, cotangent, "zero")]


def prepare(name, batched, weighted):
    """A function of a row of the batched inputs, those inputs, and the others."""
    function, *shapes = CASES[name]
    random = np.random.default_rng(1)
    inputs = [
        tf.constant(random.uniform(-1, 1, (3,) * b + shape), tf.float32)
        for b, shape in zip(batched, shapes, strict=True)
    ]

    def of_row(row, given):
        rest = iter(row[1:])
        own = [next(rest) if b else x for b, x in zip(batched, given, strict=True)]
        return with_gradients(function, row[0] if weighted else 1.0, own)

    return of_row, [tf.range(3.0), *itertools.compress(inputs, batched)], inputs


def assert_close(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name, batched", list(choices()))
def test_a_batch_is_a_loop(name, batched, weighted):
    of_row, elements, inputs = prepare(name, batched, weighted)
    rows = [of_row([each[i] for each in elements], inputs) for i in range(3)]
    expected = [np.stack(each) for each in zip(*rows, strict=True)]

    def mapped(elements, inputs):
        return tf.vectorized_map(lambda row: of_row(row, inputs), elements, False)

    assert_close(mapped(elements, inputs), expected)
    if not weighted or name == "transposed":
        return
    specs = tf.nest.map_structure(
        lambda x: tf.TensorSpec([None] * x.shape.rank), [elements, inputs]
    )
    traced = tf.function(mapped, autograph=False).get_concrete_function(*specs)
    assert_close(traced(elements, inputs), expected)
    assert_close(traced([each[:0] for each in elements], inputs), [each[:0] for each in expected])


def test_the_gradient_of_a_batch_of_bounds_passes_straight_through():
    x, high = tf.constant([[0.4, 9.0, 8.0], [-1.0, 2.0, 7.0]]), tf.constant([3.0, 6.0])
    with tf.GradientTape() as tape:
        tape.watch([x, high])
        y = tf.vectorized_map(
            lambda row: tf.quantization.fake_quant_with_min_max_vars(row[0], 0.0, row[1], 2),
            (x, high),
        )
    assert y.numpy().tolist() == [[0, 3, 3], [0, 2, 6]]
    slopes = [each.numpy().tolist() for each in tape.gradient(y, [x, high])]
    assert slopes == [[[1, 0, 0], [0, 1, 0]], [2, 1]]


def test_a_box_cannot_reach_the_image_of_another_row():
    def cropped(row):
        return tf.image.crop_and_resize(row[0], [[0, 0, 1, 1]], row[1], [1, 1])

    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.vectorized_map(cropped, (tf.ones([2, 1, 2, 2, 1]), tf.constant([[1], [0]])))
