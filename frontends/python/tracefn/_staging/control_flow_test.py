import collections

import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, plain


@pytest.fixture(params=["eager", "autograph", "plain"])
def run(request):
    """Calls a function on tensors in each mode."""

    def call(function, *arguments):
        if request.param != "eager":
            function = tf.function(function, autograph=request.param == "autograph")
        return plain(function(*map(tf.constant, arguments)))

    return call


def test_cond_runs_one_branch(run):
    count = tf.Variable(0)

    def f(x):
        return tf.cond(
            x > 0, lambda: {"a": count.assign_add(x) + 0, "b": 1}, lambda: {"a": -x, "b": 2}
        )

    assert run(f, 3) == {"a": 3, "b": 1}
    assert run(f, -4) == {"a": 4, "b": 2}
    assert plain(count) == 3


def test_cond_refuses_branches_that_disagree():
    with pytest.raises(TypeError, match="int32.*float32"):
        tf.function(lambda x: tf.cond(x > 0, lambda: x, lambda: tf.ones([])))(tf.constant(1))
    with pytest.raises(ValueError, match="structure"):
        tf.function(lambda x: tf.cond(x > 0, lambda: [x], lambda: [x, x]))(tf.constant(1))
    with pytest.raises(TypeError, match="`false_fn` must be callable"):
        tf.cond(True, lambda: 1, 2)
    assert tf.executing_eagerly()


def test_case(run):
    def f(x, **options):
        return tf.case([(x > 5, lambda: [x * 2]), (x > 0, lambda: [x])], **options)

    assert [run(lambda x: f(x, default=lambda: [-x]), x) for x in (6, 1, -3)] == [12, 1, 3]
    assert run(lambda x: f(x, strict=True), 1) == [1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="more than one"):
        run(lambda x: f(x, exclusive=True), 6)
    with pytest.raises(tf.errors.InvalidArgumentError, match="no predicate"):
        run(f, 0)


def test_switch_case(run):
    def f(i):
        return tf.switch_case(i, {1: lambda: i * 10, 0: lambda: i + 5}, lambda: -i)

    assert [run(f, i) for i in (0, 1, 2, -7)] == [5, 10, -2, 7]
    with pytest.raises(ValueError, match=r"must be 0 to 1, but are \[0, 2\]"):
        run(lambda i: tf.switch_case(i, {0: int, 2: int}), 0)


def test_while_loop_with_nests(run):
    Pair = collections.namedtuple("Pair", "j k")

    def f(n):
        return tf.while_loop(
            lambda i, _: i < n, lambda i, p: [i + 1, (p.j + p.k, p.j - p.k)], (0, Pair(1, 2))
        )

    assert run(f, 0) == (0, Pair(1, 2))
    assert run(f, 3) == (3, Pair(6, -2))


def test_while_loop_options(run):
    def doubling(x, **options):
        return tf.while_loop(
            lambda x: tf.size(x) < 9, lambda x: tf.concat([x, x], 0), [x], **options
        )

    assert run(lambda x: tf.size(doubling(x)[0]), [1]) == 16
    assert run(lambda x, n: doubling(x, maximum_iterations=n), [1], 1) == [[1, 1]]
    assert run(lambda x: doubling(x, shape_invariants=[tf.TensorShape([None])])[0][0], [1]) == 1
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match="(?i)shape"):
        run(lambda x: doubling(x, shape_invariants=[tf.TensorShape([1])]), [1])


def test_while_loop_refuses_a_change_of_dtype_or_structure(run):
    with pytest.raises(TypeError, match=r"loop_vars\[0\] is int32 .* float32"):
        run(lambda i: tf.while_loop(lambda i: i < 2, lambda i: [tf.ones([])], [i]), 0)
    with pytest.raises(ValueError, match="structure"):
        run(lambda i: tf.while_loop(lambda i, j: i < 2, lambda i, j: [i], [i, i]), 0)


def test_python_state_in_functional_control_flow():
    def f(n):
        state = {"sum": 0}

        def body(i):
            tf.cond(i % 2 == 0, lambda: state.update(sum=state["sum"] + i), lambda: None)
            return [i + 1]

        tf.while_loop(lambda i: i < n, body, [0])
        return state["sum"]

    agree(f, 0, 5)


def test_map_fn(run):
    assert run(lambda xs: tf.map_fn(lambda row: row * row[0], xs), [[1, 2], [3, 4]]) == [
        [1, 2],
        [9, 12],
    ]

    def nests(xs):
        signature = {"sum": tf.int32, "half": tf.TensorSpec([], tf.float64)}
        both = lambda p: {"sum": p[0] + p[1], "half": p[0] / 2}  # noqa: E731
        return tf.map_fn(both, (xs, xs * 10), fn_output_signature=signature)

    assert run(nests, [1, 2]) == {"sum": [11, 22], "half": [0.5, 1.0]}
    with pytest.raises(ValueError, match="differ in length"):
        run(lambda xs: tf.map_fn(sum, (xs, xs[1:])), [1, 2])


def test_map_fn_keeps_static_shapes_and_takes_no_elements():
    doubled = tf.function(lambda xs: tf.map_fn(lambda row: row * 2, xs))
    assert doubled.get_concrete_function(tf.TensorSpec([3, 2])).outputs[0].shape == [3, 2]
    assert doubled(tf.zeros([0, 2])).shape == [0, 2]


def test_scan_and_folds(run):
    def digits(total, x):
        return total * 10 + x

    assert run(lambda xs: tf.scan(digits, xs), [1, 2, 3]) == [1, 12, 123]
    assert run(lambda xs: tf.scan(digits, xs, 9, reverse=True), [1, 2]) == [921, 92]
    assert run(lambda xs: tf.scan(lambda a, _: (a[1], a[0] + a[1]), xs, (0, 1)), [0] * 3) == (
        [1, 1, 2],
        [1, 2, 3],
    )
    assert run(lambda xs: (tf.foldl(digits, xs), tf.foldr(digits, xs, 9)), [1, 2]) == (12, 921)


def test_a_known_choice_in_a_trace_gives_tensors():
    index, holds = tf.constant(0), tf.constant(True)

    @tf.function
    def f():
        results = tf.switch_case(index, [lambda: 1]), tf.cond(holds, lambda: 2, lambda: 3)
        return [each.dtype.name for each in results]

    assert [each.numpy() for each in f()] == [b"int32", b"int32"]
