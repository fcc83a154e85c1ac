"""Tensors in boolean operators, comprehensions and builtins."""

import numpy as np
import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, op_types, plain


def test_boolean_operators_give_their_operands():
    agree(lambda a, b: (a and b, a or b, not a, a and b or 9), (0, 7), (2, 0), (2, 7))
    agree(lambda text: 1 if text else 0, "", "a")


def test_the_right_operand_runs_only_if_needed():
    def f(xs, i):
        return i < len(xs) and xs[i] > 0, any(xs[j] > 1 for j in (0, i))

    agree(f, ([2, 1], 5), ([1, 2], 1))


def test_plain_comparisons_need_no_branch():
    assert "If" not in op_types(lambda x: 0 < x < 9 and x != 5, 1)


def test_a_chain_evaluates_its_middle_once():
    count = tf.Variable(0)

    def f(x):
        count.assign(0)
        return 0 < count.assign_add(1) + x < 4 < x * 3, count + 0

    agree(f, -5, 1, 2, 3)


def test_assignment_expressions():
    def f(x):
        if x > 0 and (half := x // 2) > 1:
            return half
        while (x := x + 3) < 5:
            pass
        return x

    agree(f, -4, 2, 8)


def test_identity_of_carried_values():
    def flags(xs):
        high, edges = False, 0
        for x in xs:
            if x > 0 and high is not True:
                edges += isinstance(edges, int)
            high = bool(x > 0)
        return edges, high is None

    def mixed(xs):
        high = False
        for x in xs:
            high = x > 0
        return high is False

    def tensors(x):
        y = x
        while y < 0:
            y += 1
        return y is x

    agree(flags, [1, 1, 0, 1])
    for function, argument in ((mixed, [1]), (tensors, 1)):
        with pytest.raises(ValueError, match=r"expressions_test\.py:\d+: `is .*Use `==`"):
            tf.function(function)(tf.constant(argument))


def test_membership():
    agree(lambda x, xs: (x in (1, 2), x not in [3], x in xs), (1, [1, 5]), (3, [1, 5]))


def test_builtins():
    def f(x, xs):
        numbers = int(x), float(xs[0]) / 4, abs(x), bool(x), int(x) // -2, int(x) ** 2
        extremes = min(x, 1.0), max(x, -x, 0.5), max(xs), min([xs[0], xs[1]], key=lambda v: -v)
        return numbers, extremes, sum(xs), all(xs), any(xs > 4), len(xs)

    agree(f, (-2.7, [3, 5]), (3.5, [0, -1]))


def test_a_number_has_the_attributes_of_a_tensor():
    @tf.function
    def f(x):
        k = 1 if x > 0 else 2
        return k.dtype == tf.int32, k.shape.rank, tf.zeros([k]), tf.maximum(x, k)

    assert plain(f(tf.constant(0.5))) == (True, 0, [0.0], 1.0)


def test_a_number_is_no_python_index():
    with pytest.raises(TypeError, match=r"expressions_test\.py:\d+: .*tf.gather"):
        tf.function(lambda x: [5, 6][1 if x > 0 else 0])(tf.constant(1))


def test_comprehensions():
    def f(xs):
        positive = [x * i for i, x in enumerate(xs) if x > 0]
        return sum(positive), len(positive), {"first": xs[0]}, sum(x for x in xs)

    agree(f, [1, -2, 3], [-1, -1, -1])
    general = tf.function(
        lambda xs: tf.stack([x + 1 for x in xs if x != 2]),
        input_signature=[tf.TensorSpec([None], tf.int32)],
    )
    assert plain(general([1, 2, 3])) == [2, 4]


def test_zip_and_enumerate_outside_a_for_are_iterators():
    agree(lambda xs: (next(enumerate(xs)), list(zip(xs, xs[1:], strict=False))), [1, 2, 3])


def test_strict_zip_checks_lengths():
    @tf.function
    def f(xs, n):
        for x, i in zip(xs, tf.range(n), strict=True):
            n += x * i
        return n

    assert plain(f(tf.constant([1, 2]), tf.constant(2))) == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match="differ in length"):
        f(tf.constant([1, 2]), tf.constant(3))


def test_match_refuses_a_staged_number():
    def f(x):
        match bool(x):
            case True:
                return 1
        return 0

    with pytest.raises(ValueError, match="`match`"):
        tf.function(f)(tf.constant(1))


def test_arithmetic_on_numbers_is_pythons():
    def f(x):
        k = 7 if x > 0 else -(2**40) - 5
        small = k % 16
        wide = tf.cast(k, tf.int64)
        return wide, k >> 20, small << 2, divmod(small, -3), small**-1, round(small / 2), ~small

    agree(f, 1, -1)


def test_the_type_of_a_number():
    def known(x):
        k = 1 if x > 0 else 2
        return type(k) is int, isinstance(k, (str, float)), isinstance(k, list)

    def unknown(x):
        return isinstance(1 if x > 0 else 2.5, int)

    agree(known, 1)
    with pytest.raises(ValueError, match="type of this value depends"):
        tf.function(unknown)(tf.constant(1))


def test_a_recursion_on_a_tensor_is_explained():
    def factorial(n):
        return 1 if n < 1 else n * factorial(n - 1)

    with pytest.raises(RecursionError, match="Use a loop"):
        tf.function(factorial)(tf.constant(3))
    assert tf.executing_eagerly()


def test_a_list_of_unknown_length_can_be_sliced():
    def f(xs):
        states = [xs[0]]
        for x in xs:
            states.append(states[-1] * x)
        steps = [b - a for a, b in zip(states, states[1:], strict=False)]
        rest = states[9:]
        rest.append(xs[0])
        return tf.stack(states[::-1]), tf.stack(states[-2:]), tf.stack(steps), tf.stack(rest)

    agree(f, [2.0], [[2.0, 1.0], [3.0, 4.0], [5.0, 6.0]])


def test_a_counter_stays_a_number_beside_a_numpy_scalar():
    def f(xs):
        for i, _ in enumerate(xs):
            xs = xs * (np.sqrt(2) * i + 1) + i / np.sqrt(3)
        return xs

    agree(f, [1.0, 2.0, 3.0])
