import numpy as np
import pytest

import tracefn as tf

TABLE = np.arange(12, dtype=np.float32).reshape(6, 2) / 4 - 1
IDS = [4, 1, 4]


@pytest.fixture(params=["eager", "traced"])
def mode(request):
    return tf.function if request.param == "traced" else lambda f: f


def close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), rtol=1e-5, atol=1e-6)


def test_a_value_that_was_read_outlasts_a_scatter_in_place():
    table, other = tf.Variable(tf.ones([50000, 4])), tf.Variable([1.0, 2.0])

    @tf.function
    def step(ids):
        before = other.read_value()
        table.scatter_add(tf.IndexedSlices(1.0, ids))
        other.assign_add(before)
        return before

    close([step(tf.constant(IDS)) for _ in range(3)], [[1, 2], [2, 4], [4, 8]])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.uint8])
@pytest.mark.parametrize("how", ["update", "add", "sub", "mul", "div", "max", "min"])
def test_scatters_apply_each_row_in_turn(how, dtype, mode):
    start, rows = (
        np.array([[60, 3], [7, 8], [9, 1]], dtype),
        np.array([[2, 5], [4, 2], [3, 1]], dtype),
    )
    combine = {"update": lambda _, y: y, "add": np.add, "sub": np.subtract, "mul": np.multiply}
    combine |= {"div": np.divide, "max": np.maximum, "min": np.minimum}
    for given in rows, 2:
        v, wanted = tf.Variable(start), start.copy()
        for i, row in zip([0, 2, 0], np.broadcast_to(dtype(given), rows.shape), strict=True):
            wanted[i] = combine[how](wanted[i], row)
        mode(lambda v, x=given: getattr(v, f"scatter_{how}")(tf.IndexedSlices(x, [0, 2, 0])))(v)
        np.testing.assert_allclose(v.numpy(), wanted, rtol=1e-3)


def test_scatters_at_the_edges():
    v = tf.Variable([1e30, 4.0])
    before = v.read_value()
    close(v.scatter_div(tf.IndexedSlices([1e20, 1e20], [0, 0])) * [1e10, 1], [1, 4])
    close(
        v.scatter_nd_sub([[1]], [1]).scatter_nd_max([[0]], [2]).scatter_nd_min([[1]], [9]), [2, 3]
    )
    close(v.scatter_div(tf.IndexedSlices([], [])), [2, 3])
    close(before, [1e30, 4])
    with pytest.raises(TypeError, match="must be a tf.IndexedSlices"):
        v.scatter_add([1.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 2 is not in"):
        v.scatter_mul(tf.IndexedSlices([5.0, 5.0], [0, 2]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="need a scalar or updates of shape"):
        v.scatter_add(tf.IndexedSlices([5.0], [0, 1]))
    close(v, [2, 3])


@pytest.mark.parametrize(
    "code",
    [
        "v.sparse_read(i), v.gather_nd(i[:, None]), v.sparse_read(1), v.read_value() * x",
        "v.assign(x * TABLE)",
        "v.assign_add(x * TABLE)",
        "v.assign_sub(TABLE)",
        "v.scatter_update(tf.IndexedSlices([x, x + 1], i))",
        "v.scatter_mul(tf.IndexedSlices(x[0], i))",
        "v.scatter_add(tf.IndexedSlices(x[0], [1, 1]))",
        "v.scatter_div(tf.IndexedSlices(2.0, i))",
        "v.scatter_nd_max(i[None] % 2, x[:1])",
    ],
)
def test_a_map_reads_and_writes_a_variable_as_a_loop_does(code):
    def run(mapper):
        v = tf.Variable(TABLE)

        def body(row):
            results = eval(code, globals() | {"v": v, "i": row[0], "x": row[1]})
            return results if type(results) is tuple else (row[1],)

        return *mapper(body, (tf.constant([[4, 1], [1, 1], [0, 4]]), tf.constant(TABLE[3:]))), v

    looped = run(lambda f, rows: zip(*map(f, zip(*rows, strict=True)), strict=True))
    mapped = run(lambda f, rows: tf.vectorized_map(f, rows, fallback_to_while_loop=False))
    for pair in zip(mapped, looped, strict=True):
        close(*pair)
