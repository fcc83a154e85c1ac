"""Ops of files that no row can hold, since TensorFlow cannot run them on a CPU."""

import numpy as np
import pytest

import tracefn as tf

random = np.random.default_rng(0)


@pytest.fixture
def run(tmp_path):
    def run(op, fed, constants=(), **attrs):
        """Loads a graph of one op, whose inputs are arrays and then vectors of int32."""

        def node(name, op, inputs=(), **attrs):
            fields = [f'input: "{each}"' for each in inputs]
            fields += [f'attr {{ key: "{key}" value {{ {it} }} }}' for key, it in attrs.items()]
            return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}'

        names = [f"x{i}" for i in range(len(fed) + len(constants))]
        kinds = {"float32": "FLOAT", "complex64": "COMPLEX64"}
        nodes = [
            node(name, "Placeholder", dtype=f"type: DT_{kinds[x.dtype.name]}")
            for name, x in zip(names, fed, strict=False)
        ]
        for name, x in zip(names[len(fed) :], constants, strict=True):
            shape = f"tensor_shape {{ dim {{ size: {len(x)} }} }}"
            value = f"tensor {{ dtype: DT_INT32 {shape} int_val: {x} }}"
            nodes.append(node(name, "Const", dtype="type: DT_INT32", value=value))
        path = tmp_path / "graph.pbtxt"
        path.write_text("\n".join([*nodes, node("y", op, names, **attrs)]))
        return tf.nest.flatten(tf.load_graph_def(path, names[: len(fed)], ["y"])(*fed))[0]

    return run


def draw(*shape):
    return random.normal(size=shape).astype("float32")


@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
@pytest.mark.parametrize(
    "lengths, axes", [([3, 4], [1, 2]), ([7, 2], [-1, 0]), ([5], [1]), ([2, 4, 3, 6], [0, 1, 2, 3])]
)
def test_transforms_over_any_axes(run, name, lengths, axes):
    x = draw(3, 3, 4, 5) if name == "rfft" else draw(3, 3, 4, 10).view("complex64")
    want = getattr(np.fft, f"{name}n")(x, lengths, axes)
    np.testing.assert_allclose(run(f"{name.upper()}ND", [x], [lengths, axes]), want, atol=1e-4)


def test_gradients_of_a_convolution(run):
    x, w, dy = draw(2, 5, 6, 3), draw(2, 2, 3, 4), draw(2, 3, 3, 4)
    sources = [tf.Variable(x), tf.Variable(w)]
    with tf.GradientTape() as tape:
        y = tf.nn.conv2d(*sources, 2, "SAME")
    window = {"strides": "list { i: [1, 2, 2, 1] }", "padding": 's: "SAME"'}
    for of, want in zip(("Input", "Filter"), tape.gradient(y, sources, dy), strict=True):
        got = run(f"Conv2DBackprop{of}V2", [x, w, dy], **window)
        np.testing.assert_allclose(got, want, atol=1e-5)


def test_a_grouped_convolution_along_one_axis_with_channels_first(run):
    x, w = draw(2, 4, 7), draw(3, 2, 6)
    window = {"strides": "list { i: [1, 1, 2] }", "padding": 's: "SAME"', "groups": "i: 2"}
    got = run("Conv", [x, w], data_format='s: "CHANNELS_FIRST"', **window)
    want = tf.nn.conv1d(x, w, 2, "SAME", data_format="NCW")
    np.testing.assert_allclose(got, want, atol=1e-5)
