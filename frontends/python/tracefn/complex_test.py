"""Complex numbers: their functions at the edges, and their way through the rest of the package.

tests/interop/tables/complex_numbers.py compares ordinary values and gradients with TensorFlow's.
"""

import cmath
import itertools
import pickle

import numpy as np
import pytest

import tracefn as tf

DTYPES = ["complex64", "complex128"]
Z = np.array([[1 + 2j, -3j, 0.5], [2 - 1j, -1 + 1j, 4 + 3j]], np.complex64)


def assert_close(got, want, tolerance=1e-5):
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def grid(dtype):
    """Both sides of each cut, the branch points, and numbers whose squares are out of range."""
    info = np.finfo(dtype)
    sizes = [0, info.tiny * 64, 1e-12, 1e-3, 0.3, 0.75, 1, 1.25, 3, 40, 1e12, info.max / 2]
    parts = [sign * float(size) for size in sizes for sign in (1, -1)]
    return np.array([complex(x, y) for x, y in itertools.product(parts, parts)], dtype)


def assert_near_in_norm(got, want, inputs, ulps=16):
    """Compares with wider results, where those are in range."""
    info = np.finfo(got.dtype)
    valid = np.maximum(abs(want.real), abs(want.imag)) < info.max
    got, want, inputs = got[valid], want[valid], inputs[valid]
    wrong = ~(abs(got - want) <= ulps * info.eps * abs(want) + 2 * info.tiny)
    assert not wrong.any(), [*zip(inputs[wrong], got[wrong], want[wrong], strict=True)][:4]


FUNCTIONS = {
    "abs": np.abs,
    "acos": np.arccos,
    "acosh": np.arccosh,
    "angle": np.angle,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cos": np.cos,
    "cosh": np.cosh,
    "exp": np.exp,
    "expm1": np.expm1,
    "log": np.log,
    "log1p": lambda z: np.where(abs(z) < 1e-6, z - z * z / 2 + z**3 / 3, np.log1p(z)),
    "reciprocal": lambda z: 1 / z,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "sign": lambda z: z / abs(z),
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_are_accurate_over_the_whole_range(name, dtype):
    z = grid(dtype)
    with np.errstate(all="ignore"):
        want = FUNCTIONS[name](z.astype(np.clongdouble))
        ulps = 2048 if (name, dtype) == ("log1p", "complex128") else 16  # NumPy's is the coarser.
        assert_near_in_norm(getattr(tf.math, name)(z).numpy(), want, z, ulps)


@pytest.mark.parametrize("dtype", DTYPES)
def test_division_overflows_only_if_its_result_does(dtype):
    z, w = (each.ravel() for each in np.meshgrid(grid(dtype)[::5], grid(dtype)[::7]))
    with np.errstate(all="ignore"):
        assert_near_in_norm((tf.constant(z) / w).numpy(), z.astype(np.clongdouble) / w, w)


INF, NAN = np.inf, np.nan


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "name", ["sqrt", "log", "exp", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
)
def test_infinities_are_those_of_c(name, dtype):
    parts = [INF, -INF, 0.0, -0.0, 2.0, -2.0]
    for z in itertools.starmap(complex, itertools.product(parts, parts)):
        try:
            want = getattr(cmath, name)(z)
        except ValueError:
            continue
        got = complex(getattr(tf.math, name)(tf.constant(z, dtype)))
        assert_close([got.real, got.imag], [want.real, want.imag])


def test_zeros_and_infinities_in_arithmetic():
    assert tf.abs(complex(NAN, INF)) == INF
    assert complex(tf.constant(1 + 1j) / 0) == complex(INF, INF)
    assert tf.constant(1 + 1j) / complex(INF, INF) == 0
    assert tf.pow(tf.zeros([3], tf.complex64), [0, 2, 0.5 + 1j]).numpy().tolist() == [1, 0, 0]
    assert tf.function(lambda z: z**-2)(tf.constant(2j)) == -0.25
    assert tf.sign(0j) == 0


@pytest.mark.parametrize("length", [0, 1, 2, 3, 6, 7, 37])
def test_products_of_any_length(length):
    z = np.exp(1j * np.arange(6 * length)).reshape(2, length, 3) * 1.01
    assert_close(tf.reduce_prod(z, 1), z.prod(1))
    assert_close(tf.reduce_prod(z, [0, 1]), z.prod((0, 1)))
    assert_close(tf.math.cumprod(z, 1), z.cumprod(1))
    after = z[:, ::-1].cumprod(1)[:, ::-1] / z
    assert_close(tf.math.cumprod(z, 1, exclusive=True, reverse=True), after)


@pytest.mark.parametrize(("turns_a", "turns_b"), [*itertools.product([False, True], repeat=2)])
@pytest.mark.parametrize(("m", "k", "n"), [(3, 5, 4), (1, 2, 1), (2, 0, 3), (0, 2, 2)])
def test_matrix_products(m, k, n, turns_a, turns_b):
    a = np.exp(1j * np.arange(2 * m * k)).reshape(2, 1, m, k)
    b = np.exp(0.3j * np.arange(3 * k * n) ** 2).reshape(3, k, n)
    given = [x.swapaxes(-1, -2) if turns else x for x, turns in ((a, turns_a), (b, turns_b))]
    assert_close(tf.matmul(*given, turns_a, turns_b), a @ b, 1e-12)


@pytest.mark.parametrize("dtype", DTYPES)
def test_slices_on_the_host(dtype):
    z = Z.astype(dtype)
    for key in 1, np.s_[1:], np.s_[::-1, ::2], np.s_[:, 1]:
        assert tf.constant(z)[key].numpy().tolist() == z[key].tolist()
    v = tf.Variable(z)
    v[:, 1].assign([1j, 2j])
    z[:, 1] = 1j, 2j
    assert v.numpy().tolist() == z.tolist()


def test_conversions():
    assert tf.constant([1, 2j]).dtype == tf.complex128
    assert tf.constant(Z).numpy().tolist() == Z.tolist()
    assert (2j * tf.constant(Z) + 1 - 0.5).dtype == tf.complex64
    assert (tf.constant(Z) * np.ones(3)).dtype == tf.complex64
    assert tf.stack([tf.constant(1j), 2]).numpy().tolist() == [1j, 2]
    assert tf.cast(0.1, tf.complex128) == 0.1
    assert tf.as_dtype(complex).real_dtype == tf.float64
    assert complex(tf.constant([2j])) == 2j
    assert tf.constant(1j)
    assert not tf.constant(0j)
    assert tf.cast([1j, 0], tf.bool).numpy().tolist() == [True, False]


@pytest.mark.parametrize(
    "lossy",
    [
        lambda: tf.constant(1j, tf.float32),
        lambda: tf.constant(Z, tf.float64),
        lambda: tf.constant(1e300j, tf.complex64),
        lambda: tf.constant(np.array([1e300j]), tf.complex64),
        lambda: tf.constant(np.array([1e300]), tf.complex64),
        lambda: float(tf.constant(1j)),
        lambda: int(tf.constant(1j)),
    ],
)
def test_no_part_is_lost_without_a_cast(lossy):
    with pytest.raises(TypeError):
        lossy()


def test_printing(capfd):
    tf.print(tf.constant([1 + 2j, -0.5j, complex(INF, NAN)], tf.complex64))
    assert capfd.readouterr().err == "[1+2j -0-0.5j inf+nanj]\n"


def test_branches_loops_and_lists_stay_in_one_program():
    @tf.function
    def orbit(c, steps):
        z, points = tf.zeros_like(c), tf.TensorArray(c.dtype, 0, dynamic_size=True)
        for i in tf.range(steps):
            z = z * z + c if i % 2 == 0 else tf.math.conj(z)
            points = points.write(i, z)
        return points.stack()

    c, z, want = Z / 8, 0, []
    for i in range(5):
        want.append(z := z * z + c if i % 2 == 0 else np.conj(z))
    arguments = tf.constant(c), tf.constant(5)
    assert_close(orbit(*arguments), want)
    assert orbit.get_concrete_function(*arguments).explain().count("segment of") == 1


def test_lists_cross_segments():
    @tf.function
    def collect(z):
        points = tf.TensorArray(z.dtype, 0, dynamic_size=True)
        for i in tf.range(9):
            z = tf.numpy_function(lambda each: each * 1j, [z], z.dtype)
            points = points.write(i, z + 1)
        return points.stack()

    assert_close(collect(tf.constant(Z)), [Z * 1j**i + 1 for i in range(1, 10)])


def test_a_condition_is_true_if_either_part_is():
    choose = tf.function(lambda z: tf.cond(z, lambda: 1, lambda: 0))
    assert [int(choose(tf.constant(z))) for z in (1j, 1 + 0j, 0j)] == [1, 1, 0]


def test_variables_keep_snapshots_and_survive_errors():
    v = tf.Variable(np.tile(Z, (4096, 1)))
    before = v.read_value()
    step = tf.function(lambda i: v.assign_add(v * 1j + tf.gather(v, i)))
    step(tf.constant(1))
    want = np.tile(Z + Z * 1j + Z[1], (4096, 1))
    with pytest.raises(tf.errors.InvalidArgumentError):
        step(tf.constant(1 << 20))
    assert_close(v, want)
    assert_close(before[:2], Z)


def test_a_few_rows_cost_no_pass_over_the_table():
    table, rows = tf.Variable(np.tile(Z, (5000, 1))), tf.constant([1, 5])
    update = tf.function(lambda i: table.scatter_nd_add(i[:, None], tf.gather(table, i)) is None)
    assert "updated in place" in update.get_concrete_function(rows).explain()
    read = tf.function(lambda i: tf.gather(table, i) * 2 if i[0] > 0 else Z)
    plan = read.get_concrete_function(rows).explain()
    assert "gather" in plan and "30000" not in plan
    update(rows)
    assert_close(read(rows), 4 * Z[[1, 1]])


def test_python_numbers_are_keys_of_traces():
    scale = tf.function(lambda z, factor: z * factor)
    for factor in (1j, 2j, 1j, 1 + 0j, 1.0):
        assert_close(scale(tf.constant(Z), factor), Z * factor)
    assert scale.experimental_get_tracing_count() == 4
    root = tf.function(lambda z: tf.sqrt(z))
    assert [complex(root(complex(-4, zero))) for zero in (0.0, -0.0)] == [2j, -2j]


def test_python_numbers_in_tensor_loops_and_branches():
    def escape(c, limit):
        z, turn, total = 0j, 1, 0
        for i in range(limit):
            z = z * z + c
            turn = turn * (1j if abs(z) > 1 else complex(i, 1) / 2)
            total += z
        return z, -turn.conjugate() + turn.imag, total * 2j, turn**2

    for limit in (0, 5):
        got = tf.function(escape)(tf.constant(0.3 + 0.7j, tf.complex64), tf.constant(limit))
        assert_close(got, escape(0.3 + 0.7j, limit), 1e-4)


@pytest.mark.parametrize("misuse", [float, int, round, lambda z: z < 1, lambda z: z // 2])
def test_a_staged_complex_number_is_no_real_one(misuse):
    with pytest.raises(TypeError, match="complex"):
        tf.function(lambda p: misuse(1j if p else 2))(tf.constant(True))


def test_a_staged_division_by_zero_fails_as_in_python():
    with pytest.raises(tf.errors.InvalidArgumentError, match="ZeroDivisionError"):
        tf.function(lambda p: 1 / (1j if p else 0j))(tf.constant(False))


def gradient(function, z):
    with tf.GradientTape() as tape:
        tape.watch(z)
        loss = tf.reduce_sum(tf.abs(function(z)) ** 2)
    return tape.gradient(loss, z)


@tf.custom_gradient
def custom_cube(z):
    return z**3, lambda g: g * tf.math.conj(3 * z * z)


def cube_in_loop(z):
    return tf.while_loop(lambda i, _: i < 2, lambda i, w: (i + 1, w * z), (0, z))[1]


@pytest.mark.parametrize(
    "cube",
    [
        custom_cube,
        cube_in_loop,
        lambda z: tf.cond(tf.abs(z[0, 0]) > 0, lambda: z**3, lambda: z),
        lambda z: tf.map_fn(lambda row: row * row * row, z),
        lambda z: tf.py_function(lambda w: w**3, [z], z.dtype),
    ],
)
def test_gradients_are_conjugate_slopes(cube):
    z, want = tf.constant(Z), 6 * abs(Z) ** 4 * Z
    assert_close(gradient(cube, z), want, 1e-4)
    assert_close(gradient(tf.function(cube), z), want, 1e-4)
    assert_close(tf.function(lambda z: gradient(cube, z))(z), want, 1e-4)


def test_tangents_are_slopes():
    z, t = tf.constant(Z), tf.constant(Z[::-1] * 1j)
    with tf.autodiff.ForwardAccumulator(z, t) as accumulator:
        results = [z**3, tf.abs(z), tf.math.angle(z), tf.math.conj(z), tf.math.imag(z)]
        results += [tf.complex(results[1], results[2]), tf.cast(z, tf.float64)]
    t = t.numpy()
    polar = (t / Z).real * abs(Z), (t / Z).imag
    want = [3 * Z * Z * t, *polar, t.conj(), t.imag, polar[0] + 1j * polar[1], t.real]
    assert_close(accumulator.jvp(results), want)


def test_an_unconnected_gradient_can_be_zeros():
    z = tf.Variable(Z)
    with tf.GradientTape() as tape:
        other = tf.constant(1.0)
    assert_close(tape.gradient(other, z, unconnected_gradients="zero"), 0 * Z)


def test_files(tmp_path):
    model = tf.Module()
    model.v = tf.Variable(Z)
    model.f = tf.function(lambda z: z * model.v + 1j, input_signature=[tf.TensorSpec([3], Z.dtype)])
    want = Z[0] * Z + 1j
    tf.saved_model.save(model, tmp_path / "model")
    assert_close(tf.saved_model.load(tmp_path / "model").f(Z[0]), want)
    assert_close(pickle.loads(pickle.dumps(model.f.get_concrete_function()))(Z[0]), want)
    assert_close(pickle.loads(pickle.dumps(tf.constant(Z))), Z)
    path = tf.train.Checkpoint(v=model.v).save(tmp_path / "checkpoint")
    blank = tf.Variable(0 * Z)
    tf.train.Checkpoint(v=blank).restore(path).assert_consumed()
    assert_close(blank, Z)


@pytest.mark.parametrize("dtype", DTYPES)
def test_dlpack(dtype):
    assert np.from_dlpack(tf.constant(Z, dtype)).tolist() == Z.tolist()
    capsule = Z.astype(dtype).T.__dlpack__()
    assert tf.experimental.dlpack.from_dlpack(capsule).numpy().tolist() == Z.T.tolist()
