"""Every later version must read what each release wrote. programs.py made the files."""

import pathlib

import pytest

import tracefn as tf
from tests.formats import programs

X = [[1.0, 0.0], [0.0, 1.0]]
SUMS = [10, 54, 290]  # Of the elements of [[1, 2], [3, 4]], its square and its cube.


@pytest.fixture(params=["0.1"])
def release(request):
    return pathlib.Path("tests/formats", request.param)


@pytest.mark.parametrize("name", ["graph.pb", "graph.pbtxt"])
def test_graph(release, name):
    loaded = tf.load_graph_def(release / name, ["x:0", "n:0"], ["Identity:0", "Identity_1:0"])
    for n, word in (3, b"odd"), (2, b"even"):
        sums, parity = loaded(X, n)
        assert (sums.numpy().tolist(), parity.numpy()) == (SUMS[:n], word)


def test_saved_model(release):
    model = tf.saved_model.load(release / "model")
    served = model.signatures["serving_default"](x=tf.constant(X), n=tf.constant(3))
    assert (served["sums"].numpy().tolist(), served["word"].numpy()) == (SUMS, b"odd")
    assert pathlib.Path(model.words.asset_path.numpy().decode()).read_text() == "one two\n"

    kernel = model.weights["kernel"]
    with tf.GradientTape() as tape:
        calls, sums = model.count((tf.constant([[1.0, 0.0]]), tf.constant(1)))
    assert (calls.numpy(), model.calls[0].numpy(), sums.numpy().tolist()) == (4, 4, [3])
    assert tape.gradient(sums, kernel).numpy().tolist() == [[1, 1], [0, 0]]


def test_checkpoint(release):
    checkpoint, step = programs.training()
    status = checkpoint.restore(tf.train.latest_checkpoint(release / "checkpoints"))
    assert [each.numpy().tolist() for each in checkpoint.other] == [
        [b"", b"\xff\0a"],
        [True, False],
        [0.5, -3],
        [2**64 - 1, 7],
    ]
    assert checkpoint.w.numpy() == pytest.approx([0.5, -1.5], abs=1e-4)
    # With no gradient, the moments alone move it: by 0.5 * (0.09 / 0.19) / sqrt(0.999 / 1.999).
    assert step([0.0, 0.0]) == pytest.approx([0.16497, -1.16497], abs=1e-4)
    status.assert_consumed()
