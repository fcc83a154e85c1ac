import numpy as np
import pytest

import tracefn as tf
from tracefn._function.vectorized_map import VectorizationWarning

pytestmark = pytest.mark.filterwarnings("error:.*for one row at a time")

X = tf.constant([[0.5, -1.0], [-2.0, 0.25], [1.5, 3.0], [-0.5, -0.75]], tf.float64)
N = tf.constant([2, 0, 3, 1])
W = tf.Variable([[0.5, -0.25], [0.75, 1.0]], dtype=tf.float64)


def same(got, expected):
    got, expected = tf.nest.flatten(got), tf.nest.flatten(expected)
    for x, y in zip(got, expected, strict=True):
        x, y = np.asarray(tf.convert_to_tensor(x)), np.asarray(tf.convert_to_tensor(y))
        assert x.shape == y.shape
        np.testing.assert_allclose(x, y, rtol=1e-6, atol=1e-9, equal_nan=False)


def in_turn(function, elems):
    """What a Python loop over the rows gives."""
    results = [function(row) for row in zip(*elems, strict=True)]
    return tf.nest.map_structure(lambda *parts: tf.stack(parts), *results)


def dense(x):
    return tf.tanh(tf.reduce_sum(W * x, 1))


def branch(x, n):
    """Each arm has no finite slope, or fails, for the rows of the other."""
    if x[0] > 0:
        return dense(tf.sqrt(x[0]) * x) / tf.cast(6 // n, x.dtype)
    return dense(tf.math.log(-x[0]) + x)


def nested_branches(x, n):
    if n == 0:
        y = x * 2
    elif x[1] > 0:
        y = dense(tf.sqrt(x[1]) + x)
    elif W[0, 0] > 0:
        y = dense(tf.sqrt(-x[1]) + x)
    else:
        y = x
    return y


def switch(x, n):
    return tf.switch_case(n - 1, [lambda: dense(x), lambda: W[0] * 1, lambda: x * x])


def shared_branch(x, n):
    return dense(x) if W[0, 0] > 0 else W[0] * 1


def shared_loop(x, n):
    y, z = tf.ones_like(W[0]), tf.ones_like(W[0])
    for _ in tf.range(3):
        y, z = dense(y + z), z * x
    return y


def loop(x, n):
    """One iteration more would fail, or have no finite slope."""
    for i in tf.range(n):
        x = dense(x) * tf.sqrt(tf.cast(n - i, x.dtype) - 0.5 + x[0] * 0) + tf.cast(
            6 // (n - i), x.dtype
        )
    return x


def loop_on_floats(x, n):
    while tf.reduce_sum(x * x) < 9:
        x = x * 2 + dense(x) / 8
    return x


def loop_with_exits(x, n):
    for i in tf.range(5):
        if i == 1:
            continue
        x = dense(x) + x
        if i > n:
            break
    return x


def shared_loop_with_branch(x, n):
    for i in tf.range(3):
        x = dense(x) if i < n else x * x
    return x


def loop_in_branch(x, n):
    if x[0] > 0:
        for _ in tf.range(n):
            x = dense(tf.sqrt(tf.abs(x)))
    return x


def nested_loops(x, n):
    for i in tf.range(n):
        for _ in tf.range(i + 1):
            x = dense(x)
    return x


def scan(x, n):
    return tf.scan(lambda total, item: dense(total * item), x, tf.ones_like(W[0]))


def array_in_loop(x, n):
    array = tf.TensorArray(x.dtype, 3, element_shape=[2])
    for i in tf.range(n):
        x = dense(x)
        array = array.write(i, x)
    return array.stack()


def array_in_branch(x, n):
    array = tf.TensorArray(x.dtype, 2, element_shape=[2]).write(0, W[0])
    array = array.write(1, dense(x)) if n > 1 else array.write(0, x)
    return array.stack()


def array_at_own_index(x, n):
    array = tf.TensorArray(x.dtype, 4).unstack(tf.stack([x, dense(x), x * x, W[0]]))
    return array.write(3 - n, x + 1).read(n) + array.read(1)


def shared_array(x, n):
    return tf.TensorArray(x.dtype, 2).unstack(W).read(n % 2) * x


def concatenated_array(x, n):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True, infer_shape=False)
    return array.write(0, dense(x)).write(1, x[:1]).concat()


@tf.custom_gradient
def leaky(x, scale):
    """Its gradient is not zero for zero."""
    return x * scale, lambda grad: (grad * 3 + x, tf.reduce_sum(grad * grad))


def custom(x, n):
    return leaky(dense(x), W[0, 1])


def custom_in_branch(x, n):
    return leaky(x, W[0, 1]) if n > 1 else x


def nested_map(x, n):
    return tf.vectorized_map(lambda item: branch(x * item, n + 1), x)


PROGRAMS = [
    branch,
    nested_branches,
    switch,
    shared_branch,
    shared_loop,
    loop,
    loop_on_floats,
    loop_with_exits,
    shared_loop_with_branch,
    loop_in_branch,
    nested_loops,
    scan,
    array_in_loop,
    array_in_branch,
    array_at_own_index,
    shared_array,
    concatenated_array,
    custom,
    custom_in_branch,
    nested_map,
]
SMOOTH = [each for each in PROGRAMS if each not in (custom, custom_in_branch)]
each_program = pytest.mark.parametrize("program", PROGRAMS)


def on_row(program):
    traced = tf.function(program)
    return lambda row: traced(*row)


def gradients(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sin(function(x))
    return tape.gradient(y, [x, W], unconnected_gradients="zero")


@each_program
def test_values_and_gradients_are_those_of_a_loop(program):
    function = on_row(program)

    def both(apply, x, n):
        return apply(function, (x, n)), gradients(lambda x: apply(function, (x, n)), x)

    expected = both(in_turn, X, N)
    same(both(tf.vectorized_map, X, N), expected)
    specs = tf.TensorSpec([None, 2], X.dtype), tf.TensorSpec([None], N.dtype)
    traced = tf.function(lambda x, n: both(tf.vectorized_map, x, n), input_signature=specs)
    same(traced(X, N), expected)
    same(traced(X[1:2], N[1:2]), both(in_turn, X[1:2], N[1:2]))
    same(traced(X[:0], N[:0]), [expected[0][:0], X[:0], W * 0])


@each_program
def test_zero_rows_that_the_trace_knows_of(program):
    assert tf.vectorized_map(on_row(program), (X[:0], N[:0])).shape[0] == 0


@each_program
def test_a_gradient_for_each_example(program):
    def function(row):
        return gradients(lambda x: on_row(program)((x, row[1])), row[0])

    # Under a condition that differs by row, the lists that an inner loop saves are not batched.
    # The gradient of a concatenated array has unknown ranks.
    loops = program in (loop_in_branch, nested_loops, concatenated_array)
    same(tf.vectorized_map(function, (X, N), loops, False), in_turn(function, (X, N)))


@pytest.mark.parametrize("program", SMOOTH)
def test_forward_mode(program):
    function = on_row(program)

    def slopes(compute, x):
        with tf.autodiff.ForwardAccumulator(x, tf.cos(x)) as forward:
            y = compute(x)
        return forward.jvp(y, "zero")

    def inside(row):
        return slopes(lambda x: function((x, row[1])), row[0])

    expected = in_turn(inside, (X, N))
    # The branches make lists of tangents of their own, which cannot be merged.
    same(tf.vectorized_map(inside, (X, N), program is array_in_branch, False), expected)
    same(slopes(lambda x: tf.vectorized_map(function, (x, N)), X), expected)


@pytest.mark.parametrize("program", SMOOTH)
def test_second_derivatives(program):
    def curvature(apply, function):
        return gradients(lambda x: gradients(lambda x: apply(function, (x, N)), x)[0], X)

    mapped = tf.function(lambda: curvature(tf.vectorized_map, on_row(program)))
    same(mapped(), curvature(in_turn, lambda row: program(*row)))


@each_program
def test_jacobians_agree_however_many_elements_a_pass_serves(program):
    def jacobians(x, **options):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = program(x, N[2] + tf.cast(x[0] * 0, N.dtype))
        return tape.jacobian(y, [x, W], "zero", **options)

    expected = jacobians(X[2], experimental_use_pfor=False)
    same(jacobians(X[2]), expected)
    same(tf.function(jacobians)(X[2]), expected)
    same(tf.function(jacobians)(X[2], parallel_iterations=4), expected)


@each_program
def test_export(program, tmp_path):
    module = tf.Module()
    module.w = W
    specs = tf.TensorSpec([None, 2], X.dtype), tf.TensorSpec([None], N.dtype)
    function = on_row(program)
    module.f = tf.function(lambda x, n: tf.vectorized_map(function, (x, n)), input_signature=specs)
    tf.saved_model.save(module, tmp_path)
    same(tf.saved_model.load(tmp_path).f(X, N), in_turn(function, (X, N)))


def test_nests_and_shared_results():
    result = tf.vectorized_map(
        lambda row: {"sum": row["a"] + row["b"][0], "none": None, "one": (1.5,)},
        {"a": np.array([1, 2]), "b": [np.array([10, 20])]},
    )
    assert result.pop("none") is None
    same(result, {"sum": np.array([11, 22]), "one": (np.array([1.5, 1.5]),)})


@pytest.mark.parametrize("traced", [False, True])
def test_a_first_size_of_one_is_broadcast(traced):
    def add(x, y):
        return tf.vectorized_map(lambda row: row[0] + row[1], (tf.identity(x), tf.identity(y)))

    if traced:
        add = tf.function(add, input_signature=[tf.TensorSpec([None], tf.int32)] * 2)
    same(add([1], [10, 20]), tf.constant([11, 21]))
    same(add([1, 2], [10]), tf.constant([11, 12]))
    assert add(N[:0], [1]).shape == [0]
    with pytest.raises(tf.errors.InvalidArgumentError if traced else ValueError):
        add([1, 2], [1, 2, 3])


def test_bad_arguments():
    with pytest.raises(ValueError, match="needs a first axis"):
        tf.vectorized_map(tf.sin, tf.constant(1.0))
    with pytest.raises(ValueError, match="no tensor"):
        tf.vectorized_map(tf.sin, ())
    with pytest.raises(TypeError, match="callable"):
        tf.vectorized_map(None, X)


def test_each_eager_call_sees_the_present_values():
    for step in 1.0, 2.0:
        captured = tf.constant(step, X.dtype)

        def function(row):
            y = row[0] * captured + step  # noqa: B023
            return tf.cond(W[0, 0] > 0, lambda: y + captured, lambda: y)  # noqa: B023

        same(tf.vectorized_map(function, (X,)), in_turn(function, (X,)))


def test_only_the_rows_that_get_there_have_effects(capfd):
    seen = []

    def note(value):
        seen.append(int(value))
        return value * 10

    def function(n):
        total = 0
        for i in tf.range(n):
            if i != 1:
                tf.print("at", i)
                total += tf.ensure_shape(tf.py_function(note, [n], n.dtype), [])
        return total

    with pytest.warns(VectorizationWarning, match="callback"):
        same(tf.vectorized_map(function, N), tf.constant([20, 0, 60, 10]))
    assert seen == [2, 3, 1, 3]
    assert capfd.readouterr().err == "at 0\n" * 3 + "at 2\n"
    with pytest.raises(ValueError, match="callback.*fallback_to_while_loop"):
        tf.vectorized_map(function, N, fallback_to_while_loop=False)
    assert len(seen) == 4


def test_an_assertion_fails_only_for_a_row_that_gets_there():
    def function(n):
        if n != 0:
            assert n > 0, "negative"
        return n

    same(tf.vectorized_map(function, N), N)
    with pytest.raises(tf.errors.InvalidArgumentError, match="negative"):
        tf.vectorized_map(function, N - 1)


def test_a_check_of_numerics_sees_only_the_rows_that_get_there():
    def function(x):
        return tf.debugging.check_numerics(x, "bad") if tf.math.is_finite(x) else 0.0

    same(tf.vectorized_map(function, tf.constant([np.nan, 2.0])), tf.constant([0.0, 2.0]))


def test_slices_of_a_gradient_become_dense():
    def function(row):
        with tf.GradientTape() as tape:
            y = tf.gather(W, row[1] % 2) * row[0]
        return tape.gradient(y, W)

    expected = in_turn(lambda row: tf.convert_to_tensor(function(row)), (X, N))
    same(tf.vectorized_map(function, (X, N)), expected)


def test_each_row_draws_its_own_numbers():
    def tosses(_):
        count = 1
        while tf.random.uniform([]) < 0.5:
            count += 1
        return count

    tf.random.set_seed(1)
    counts = tf.vectorized_map(tosses, tf.range(4000)).numpy()
    assert counts.mean() == pytest.approx(2, abs=0.15)
    assert (counts == 1).mean() == pytest.approx(0.5, abs=0.05)


def test_writes_give_what_a_loop_gives():
    total = tf.Variable(0)

    def add(n):
        total.assign_add(n)

    def add_and_read(n):
        if n != 3:
            add(n)
        return total + 0

    tf.vectorized_map(add, N)
    assert total.numpy() == 6
    with pytest.warns(VectorizationWarning, match="whole function"):
        same(tf.vectorized_map(add_and_read, N), tf.constant([8, 8, 8, 9]))


@pytest.mark.parametrize(
    "write",
    [
        lambda v, x, n: v[0].assign(x),
        lambda v, x, n: v.assign(tf.stack([x, -x])),
        lambda v, x, n: v.assign_add(W),
        lambda v, x, n: v.assign_sub(tf.stack([x, -x])),
        lambda v, x, n: v.scatter_nd_add([[n % 2]], [x]),
        lambda v, x, n: v.scatter_nd_update([[n // 2]], [x]),
    ],
)
@pytest.mark.parametrize("rows", [0, 4])
def test_each_kind_of_write_gives_what_a_loop_gives(write, rows):
    mapped, looped = tf.Variable(W), tf.Variable(W)

    def function(row):
        write(mapped, *row)

    tf.vectorized_map(function, (X[:rows], N[:rows]), warn=False)
    for i in range(rows):
        write(looped, X[i], N[i])
    same(mapped, looped)


def test_each_row_writes_its_own_copy_of_an_array_from_outside():
    def f(x):
        array = tf.TensorArray(x.dtype, 2)
        return tf.vectorized_map(lambda row: array.write(0, row).write(1, -row).stack(), x)

    same(f(X), tf.stack([X, -X], 1))
    same(tf.function(f)(X), tf.stack([X, -X], 1))


def growing(x, n):
    for _ in tf.range(n):
        x = tf.concat([x, x], 0)
    return tf.reduce_sum(x)


def appending(x, n):
    array = tf.TensorArray(x.dtype, 0, dynamic_size=True).write(0, x)
    for i in tf.range(n):
        array = array.write(i + 1, x)
    return tf.reduce_mean(array.stack()), array.size()


@pytest.mark.parametrize(
    "program",
    [
        growing,
        appending,
        lambda x, n: tf.reduce_sum(x[x > 0]),
        lambda x, n: tf.reduce_sum(tf.range(n)),
        lambda x, n: tf.reduce_sum(x if n > 1 else x[:1]),
    ],
)
def test_shapes_that_differ_by_row_make_a_loop(program):
    with pytest.warns(VectorizationWarning, match="may differ by row.*whole function"):
        same(tf.vectorized_map(on_row(program), (X, N)), in_turn(on_row(program), (X, N)))


def test_a_read_past_the_end_of_one_row_fails():
    def function(n):
        array = tf.TensorArray(n.dtype, 0, dynamic_size=True)
        for i in tf.range(n):
            array = array.write(i, n)
        return array.read(1)

    same(tf.vectorized_map(function, N + 2, warn=False), N + 2)
    with pytest.raises(tf.errors.InvalidArgumentError, match="index 1 is not in"):
        tf.vectorized_map(function, N + 1, warn=False)


@pytest.mark.parametrize("shape", [[None, None], None])
@pytest.mark.parametrize("program", [branch, loop, shared_loop])
def test_unknown_sizes_and_ranks(program, shape):
    function = on_row(program)
    mapped = tf.function(
        lambda x: tf.vectorized_map(function, (x, N), warn=False),
        input_signature=[tf.TensorSpec(shape, X.dtype)],
    )
    same(mapped(X), in_turn(function, (X, N)))


def test_arithmetic_needs_no_rank():
    mapped = tf.function(
        lambda *elems: tf.vectorized_map(lambda row: row[0] * row[1] + W, elems, False),
        input_signature=[tf.TensorSpec(None, X.dtype)] * 2,
    )
    same(mapped(X, X[:, 0]), X[:, None] * X[:, :1, None] + W)


def test_a_jacobian_is_one_pass():
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.tanh(x @ W)
        return tape.batch_jacobian(y, x)

    concrete = tf.function(f).get_concrete_function(X)
    assert "While" not in str(concrete.graph.as_graph_def())
    same(concrete(X), (1 - tf.tanh(X @ W)[:, :, None] ** 2) * tf.transpose(W))


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("last", [tf.sin, tf.floor, tf.stop_gradient, lambda y: leaky(y, y[0, 0])])
def test_a_jacobian_with_few_columns(last, traced):
    """It is taken in forward mode where that gives the same."""

    def jacobians(x, **options):
        with tf.GradientTape() as tape:
            tape.watch(x)
            inner = dense(x)
            y = last(tf.tile(X, [3, 1]) @ W * tf.where(x > 0, tf.sqrt(x), inner))
        return tape.jacobian(y, [x, inner, W], **options)

    expected = jacobians(X[0], experimental_use_pfor=False)
    for options in {}, {"parallel_iterations": 3}:
        got = (tf.function(jacobians) if traced else jacobians)(X[0], **options)
        assert [each is None for each in got] == [each is None for each in expected]
        same(*([each for each in side if each is not None] for side in (got, expected)))


def test_an_eager_jacobian_takes_a_custom_gradient_that_cannot_be_traced():
    @tf.custom_gradient
    def double(x):
        return x * 2, lambda grad: tf.constant(grad.numpy() * 3)

    with tf.GradientTape(persistent=True) as tape:
        y = double(W[0])
    same(tape.jacobian(y, W)[:, 0], np.eye(2) * 3)
    with pytest.raises(ValueError, match="parallel_iterations"):
        tape.jacobian(y, W, parallel_iterations=0)
