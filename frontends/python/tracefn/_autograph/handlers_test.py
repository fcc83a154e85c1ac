"""What a `try` or a `with` would do after an op has failed, and checks that nothing uses."""

import contextlib

import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, plain, refused

Failure = tf.errors.InvalidArgumentError
depth = tf.Variable(0)


class Nested:
    def __enter__(self):
        depth.assign_add(1)

    def __exit__(self, *error):
        depth.assign_sub(1)


@contextlib.contextmanager
def nested():
    try:
        yield
    finally:
        depth.assign_sub(1)


def in_finally(work, xs, i):
    try:
        return work(xs, i)
    finally:
        if i > -9:
            depth.assign_sub(1)


def in_printing_finally(work, xs, i):
    try:
        return work(xs, i)
    finally:
        tf.print(end="")


def in_class(work, xs, i):
    with Nested():
        return work(xs, i)


def in_generator(work, xs, i):
    with nested():
        return work(xs, i)


def in_stack(work, xs, i):
    with contextlib.ExitStack() as stack:
        stack.callback(depth.assign_sub, 1)
        return work(xs, i)


def in_except(work, xs, i):
    try:
        work(xs, i)
    except (KeyError, tf.errors.OpError):
        return -1
    return 1


def in_except_that_undoes(work, xs, i):
    try:
        return work(xs, i)
    except Exception:
        depth.assign(0)
        raise


def in_suppress(work, xs, i):
    with contextlib.suppress(Failure):
        return work(xs, i)


GUARDS = [
    *(in_finally, in_printing_finally, in_class, in_generator, in_stack),
    *(in_except, in_except_that_undoes, in_suppress),
]


def looping(xs, i):
    total = 0
    for x in xs:
        for _ in tf.range(i):
            total += 1
        depth.assign_add(x * 0)
    return total


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize(
    "work",
    [
        tf.gather,
        lambda xs, i: xs // i,
        lambda xs, i: xs[i] if i > 0 else i,
        lambda xs, i: tf.function(lambda: xs[i])(),
        lambda xs, i: tf.reshape(xs, [i, -1]),
        lambda xs, i: tf.debugging.assert_positive(i),
        lambda xs, i: tf.py_function(abs, [i], tf.int32),
        lambda xs, i: tf.TensorArray(tf.int32, 2).write(i, i).stack(),
    ],
)
def test_an_op_that_can_fail_is_refused(guard, work):
    refused(lambda xs, i: guard(work, xs, i), "graph (would skip|cannot catch)", [1, 2], 1)


@pytest.mark.parametrize("guard", GUARDS)
@pytest.mark.parametrize(
    "work",
    [
        lambda xs, i: tf.reduce_sum(xs * i // 2) + xs[0],
        lambda xs, i: tf.gather(xs, [1, 0]),
        lambda xs, i: xs + tf.cast(tf.random.uniform([]), tf.int32),
        looping,
    ],
)
def test_ops_that_cannot_fail_are_fine(guard, work):
    agree(lambda xs, i: guard(work, xs, i), ([1, 2], 1))


def test_unknown_sizes_matter_only_where_they_can_be_wrong():
    def traced(work):
        spec = tf.TensorSpec([None, 2], tf.int32)
        function = tf.function(lambda a, b: in_class(work, a, b), input_signature=[spec, spec])
        return function([[1, 2]], [[3, 4]])

    assert plain(traced(lambda a, b: tf.reshape(a + a * 2, tf.shape(a)))) == [[3, 6]]
    for work in (lambda a, b: a + b, lambda a, b: a[0]):
        with pytest.raises(ValueError, match="graph would skip"):
            traced(work)


def test_a_raise_or_a_division_before_an_effect_is_refused():
    def raising(xs, i):
        if i < 0:
            raise ValueError
        return i

    for work in (raising, lambda xs, i: 1 / int(i)):
        refused(lambda xs, i, work=work: in_finally(work, xs, i), "graph would skip", [1], 1)


def test_handlers_that_change_nothing_are_fine():
    log = []

    @contextlib.contextmanager
    def counted():
        yield
        depth.assign_add(1)

    def f(xs, i):
        try:
            with counted(), tf.name_scope("lookup"):
                item = xs[i]
        except (KeyError, TypeError):
            item = 0
        except Exception as error:
            log.append(str(error))
            raise
        else:
            depth.assign_add(1)
        finally:
            log.clear()
            twice = xs * 2
        return item, twice

    traced = agree(f, ([1, 2], 1))
    depth.assign(0)
    with pytest.raises(Failure):
        traced(tf.constant([1, 2]), tf.constant(5))
    assert plain(depth) == 0


@pytest.mark.parametrize(
    "check",
    [
        lambda x: tf.ensure_shape(x, [2]),
        lambda x: tf.ensure_shape(x * 2, [2])[0],
        lambda x: tf.shape(tf.ensure_shape(x, [2])),
        lambda x: (x + 1).set_shape([2]),
        lambda x: x.set_shape([2]),
        lambda x: tf.debugging.check_numerics(1 / (x - tf.cast(tf.size(x) - 2, x.dtype)), "shape"),
    ],
)
@pytest.mark.parametrize("where", ["top", "branch", "loop", "call"])
def test_a_check_that_nothing_uses_still_checks(check, where):
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def f(x):
        if where == "top":
            check(x)
        elif where == "call":
            tf.function(check)(x)
        elif where == "loop":
            for _ in tf.range(tf.size(x)):
                check(x)
        elif x[0] > 0:
            check(x)
        return 1

    assert plain(f(tf.ones([2]))) == 1
    with pytest.raises(Failure, match="shape"):
        f(tf.ones([3]))


def test_shape_invariants_are_checked():
    options = tf.autograph.experimental

    def growing(n):
        state = {"rows": tf.zeros([1, 2])}
        for _ in tf.range(n):
            options.set_loop_options(
                shape_invariants=[(state, {"rows": tf.TensorShape([None, 2])})]
            )
            state = {"rows": tf.concat([state["rows"]] * 2, 1)}
        return state

    def wrong_at_first(n):
        x = tf.zeros([3])
        while n > 0:
            options.set_loop_options(shape_invariants=[(x, tf.TensorSpec([2]))])
            n, x = n - 1, x[:2]
        return x

    def by_data(n, size):
        x = other = tf.zeros([2])
        count = 0
        for i in tf.range(n):
            options.set_loop_options(shape_invariants=[(count, []), (x, [2]), (other, [None])])
            count += 1
            other = tf.concat([other, x], 0)
            if i > 1:
                break
            x = tf.zeros([size])
        return other

    refused(growing, r"shape \(None, 4\).*is \(None, 2\)", 1)
    refused(wrong_at_first, r"shape \(3,\)", 1)
    traced = agree(by_data, (1, 2), (5, 2), (0, 3))
    with pytest.raises(Failure, match="shape"):
        traced(tf.constant(1), tf.constant(3))
