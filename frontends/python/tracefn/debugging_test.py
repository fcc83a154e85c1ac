"""Assertions about shapes, the checks on all results, and both under vectorized_map."""

import threading

import numpy as np
import pytest

import tracefn as tf


@pytest.fixture
def checking():
    tf.debugging.enable_check_numerics()
    yield
    tf.debugging.disable_check_numerics()


@pytest.mark.parametrize("shapes", [([None, None], [None]), (None, None)])
def test_sizes_that_a_trace_lacks_are_checked_on_each_call(shapes):
    @tf.function(input_signature=[tf.TensorSpec(each) for each in shapes])
    def f(x, y):
        tf.debugging.assert_shapes([(x, ("N", 3)), (y, ("N",))], message="inputs")

    f(tf.ones([2, 3]), tf.ones([2]))
    f(tf.ones([1, 3]), tf.ones([1]))
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"inputs.*size N of axis 0.*\[4\]"):
        f(tf.ones([2, 3]), tf.ones([4]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="size 3"):
        f(tf.ones([2, 2]), tf.ones([2]))


def test_an_unknown_rank_is_checked_on_each_call():
    @tf.function(input_signature=[tf.TensorSpec(None)])
    def f(x):
        tf.debugging.assert_rank_at_least(x, 1)
        tf.debugging.assert_rank_in(x, [0, 2])

    f(tf.ones([2, 3]))
    with pytest.raises(tf.errors.InvalidArgumentError, match="rank 1 or more"):
        f(1.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="rank 0 or 2"):
        f([1.0])


def test_a_known_shape_fails_at_once():
    with pytest.raises(ValueError, match=r"^rows\. axis 0 of tensor 1 .* which is 2, .*\[3\]"):
        tf.debugging.assert_shapes([([1, 2], "N"), ([1, 2, 3], "N")], message="rows")


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_the_first_op_that_is_not_finite_fails(checking, wrap):
    def f(x):
        with tf.name_scope("layer"):
            return tf.sigmoid(tf.math.log(x))

    assert wrap(f)(tf.constant(1.0)) == 0.5
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"`log`.*had Inf"):
        wrap(f)(tf.constant(0.0))


def test_an_op_in_a_loop_is_checked(checking):
    @tf.function
    def f(x, n):
        for _ in tf.range(n):
            x = x * x
        return tf.minimum(x, 1.0)

    assert f(tf.constant(10.0), tf.constant(3)) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="`multiply`"):
        f(tf.constant(10.0), tf.constant(9))


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_a_gradient_is_checked(checking, wrap):
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.sqrt(x)
        return tape.gradient(y, x)

    assert wrap(slope)(tf.constant(4.0)) == 0.25
    with pytest.raises(tf.errors.InvalidArgumentError, match="gradient of Sqrt"):
        wrap(slope)(tf.constant(0.0))


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function])
def test_an_infinity_within_a_formula_is_no_fault(checking, wrap):
    def slope(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.math.segment_prod(x, [0, 0]) + tf.math.segment_max(x, [0, 0])
        return tape.gradient(y, x)

    assert wrap(slope)(tf.constant([0.0, 2.0])).numpy().tolist() == [2, 1]


def test_a_mask_may_hold_infinities(checking):
    assert tf.maximum(tf.fill([], -np.inf), 1.0) == 1


def test_the_checks_are_one_thread_s_until_it_ends_them(checking):
    results = []
    thread = threading.Thread(target=lambda: results.append(tf.math.log(0.0)))
    thread.start()
    thread.join()
    tf.debugging.disable_check_numerics()
    assert [*results, tf.math.log(0.0)] == [-np.inf] * 2


def test_a_mapped_assertion_shows_the_first_row_that_fails():
    def f(x):
        tf.debugging.assert_positive(x)
        return tf.debugging.check_numerics(x, "row")

    def mapped(rows):
        return tf.vectorized_map(f, tf.reshape(rows, [-1, 2]), fallback_to_while_loop=False)

    assert mapped([1.0, 2.0]).shape == [1, 2]
    assert mapped(tf.zeros([0])).shape == [0, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[3 -4\]"):
        mapped([1.0, 2.0, 3.0, -4.0, -5.0, 6.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="row : Tensor had Inf"):
        mapped([1.0, 2.0, 3.0, np.inf])


def test_a_mapped_print_runs_for_each_row(tmp_path):
    def f(x):
        tf.print("row", x, output_stream=f"file://{tmp_path}/each")
        tf.print("same", output_stream=f"file://{tmp_path}/same")
        return x

    tf.vectorized_map(f, tf.constant([4, 5]))
    assert (tmp_path / "each").read_text() == "row 4\nrow 5\n"
    assert (tmp_path / "same").read_text() == "same\nsame\n"
