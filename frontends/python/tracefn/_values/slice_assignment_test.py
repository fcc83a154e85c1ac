import threading

import numpy as np
import pytest

import tracefn as tf

KEYS = [
    "[i]", "[-i]", "[:, i]", "[..., i]", "[i, :, j]", "[i, j, i]", "[i:j]", "[i:]", "[:, i:j]",
    "[::j]", "[::-1]", "[j:i:-1, ::-2]", "[None, i, None, ::j]", "[...]", "[:]", "[j:i]",
    "[i, i:i + 2, -j:]", "[i, j:i]", "[[slice(i, j), None, 0]]",
]  # fmt: skip


def subscript(key):
    return eval(f"lambda x, i, j: x{key}")


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("way", ["eager", "traced", "tensor bounds", "unknown shape"])
def test_assigning_to_a_slice_agrees_with_numpy(key, way):
    start = np.arange(120, dtype=np.float32).reshape(4, 5, 6)
    places = subscript(key.replace("[[", "[").replace("]]", "]"))(start.astype(int), 1, 3)
    whole = -start.ravel()[places]
    v = tf.Variable(start, shape=tf.TensorShape(None) if way == "unknown shape" else None)

    def assign(i, j, value):
        subscript(key)(v, i, j).assign(value)

    run = assign if way == "eager" else tf.function(assign, autograph=False)
    bounds = (1, 3) if way in ("eager", "traced") else (tf.constant(1), tf.constant(3, tf.int64))
    for value in (whole, np.float32(0.5), whole[None, None]):
        before, want = v.assign(start).read_value(), start.copy()
        want.ravel()[places] = value.reshape(-1).reshape(places.shape) if value.ndim else value
        run(*bounds, value)
        np.testing.assert_array_equal(v.numpy(), want)
        np.testing.assert_array_equal(before.numpy(), start)


def test_masks_strings_and_scalars_are_assigned():
    v = tf.Variable([[1, 2], [3, 4]])
    assert v[v > 2].assign(0).numpy().tolist() == [[1, 2], [0, 0]]
    assert v[[False, True]].assign([5, 6]).numpy().tolist() == [[1, 2], [5, 6]]
    words = tf.Variable(["a", "b", "c"])
    assert words[::2].assign("x")[1].assign("y").numpy().tolist() == [b"x", b"y", b"x"]
    assert tf.Variable(1)[...].assign(2).numpy() == tf.Variable(1)[None].assign([2]).numpy() == 2


@pytest.mark.parametrize("rows", [8, 40_000])
def test_a_loop_assigns_rows_and_windows_until_one_is_wrong(rows):
    v = tf.Variable(tf.zeros([rows, 4], tf.int32))

    @tf.function
    def fill(indices):
        for i in indices:
            v[i].assign(i)
            v[i : i + 2, 3].assign(-i)

    with pytest.raises(tf.errors.InvalidArgumentError, match=str(rows)):
        fill(tf.constant([1, 4, rows, 6]))
    assert v[:7, 0].numpy().tolist() == [0, 1, 0, 0, 4, 0, 0]
    assert v[:7, 3].numpy().tolist() == [0, -1, -1, 0, -4, -4, 0]


@pytest.mark.parametrize("key", ["[i]", "[i:j]", "[:, i]"])
def test_a_value_that_does_not_fit_changes_nothing(key):
    v = tf.Variable(tf.zeros([4, 4]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="the slice has shape"):
        subscript(key)(v, 1, 3).assign(tf.ones([3]))
    assert not v.numpy().any()


def test_an_assignment_compiles_nothing_as_large_as_the_variable():
    v = tf.Variable(tf.zeros([100_000, 4]))
    assign = tf.function(lambda i: v[i].assign(1.0) is None)
    assign(tf.constant(1))
    assert "in place" in assign.get_concrete_function(tf.constant(1)).explain()


@pytest.mark.parametrize("key", ["[i]", "[i:j]", "[:, i]"])
def test_threads_lose_no_assignment(key):
    v = tf.Variable(tf.zeros([200, 200], tf.int32))

    def fill(first):
        for i in range(first, 200, 4):
            subscript(key)(v, i, i + 1).assign(1)

    threads = [threading.Thread(target=fill, args=[first]) for first in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert v.numpy().all()


def test_an_assignment_is_saved(tmp_path):
    module = tf.Module()
    module.v = tf.Variable(tf.zeros([3, 2]))
    module.set = tf.function(
        lambda i: module.v[i:, 1].assign(7).read_value(), [tf.TensorSpec([], tf.int32)]
    )
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).set(1).numpy().tolist() == [[0, 0], [0, 7], [0, 7]]
