"""Tensor conditions and loops in statements."""

import collections
import contextlib
import dataclasses
import itertools

import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, op_types, plain, refused


def test_long_chain_of_elif(tmp_path):
    text = "def f(x):\n    if x == 0:\n        y = 0\n"
    text += "".join(f"    elif x == {i}:\n        y = {i * i}\n" for i in range(1, 40))
    path = tmp_path / "chain.py"
    path.write_text(text + "    else:\n        y = -1\n    return y\n")
    scope = {}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    agree(scope["f"], 0, 7, 39, 40)


def test_early_returns_need_one_branch_each():
    def f(x):
        if x < 0:
            return x * 2
        return x + 1

    agree(f, -1, 1)
    assert op_types(f, 1).count("If") == 1


def test_return_from_nested_loops_with_a_structure():
    def f(n):
        for i in tf.range(n):
            j = 0
            while j < i:
                j += 1
                if i * j == 6:
                    return {"at": (i, j), "scale": 0.5}
        return {"at": (-1, -1), "scale": 1.0}

    agree(f, 0, 3, 5)


def test_return_of_nothing_on_one_path_is_refused():
    def f(x):
        if x > 0:
            return x

    refused(f, "returned value.*None", 1)


def test_a_range_loop_reads_no_range_and_carries_only_live_names():
    def f(n, x):
        scratch = x
        for _ in tf.range(n):
            scratch = x * 2.0
            x = scratch + 1.0
        return x

    graph = (
        agree(f, (0, 1.0), (3, 1.0)).get_concrete_function(tf.constant(1), tf.constant(1.0)).graph
    )
    (loop,) = [each for each in graph.get_operations() if each.type == "While"]
    assert [each.dtype.name for each in loop.inputs].count("float32") == 1
    assert "Range" not in [each.op.type for each in loop.inputs]


@pytest.mark.parametrize("bounds", [(0, 7, 3), (7, 0, -2), (2, 2, 1), (5, 1, 1)])
def test_range_of_tensors(bounds):
    def f(start, stop, step):
        total = 0
        for i in range(start, stop, step):
            total = total * 10 + i
        return total, len(range(start, stop, step))

    agree(f, bounds)


@pytest.mark.parametrize(
    "bounds",
    [
        (0, 2**31 - 1, 2**30),
        (2**31 - 4, 2**31 - 1, 2),
        (-1, -(2**31), -(2**30)),
        (-2 * 10**9, 2 * 10**9, 10**9),
        (2**32, 2**63 - 1, 2**62),
    ],
)
@pytest.mark.parametrize("known", [0, 1, 3], ids=["none", "step", "all"])
def test_a_range_ends_at_the_edge_of_its_dtype(bounds, known):
    dtype = tf.int32 if bounds[1] < 2**31 else tf.int64

    @tf.function
    def f(*tensors):
        start, stop, step = *tensors, *(tf.constant(x, dtype) for x in bounds[len(tensors) :])
        count, last = 0, start
        for i in tf.range(start, stop, step):
            count, last = count + 1, i
            if count == 10:
                break
        return count, last, len(range(start, stop, step))

    got = f(*(tf.constant(x, dtype) for x in bounds[: 3 - known]))
    assert plain(got) == (len(range(*bounds)), range(*bounds)[-1], len(range(*bounds)))


def test_python_numbers_take_the_dtype_that_they_meet():
    def f(xs, wide):
        total, count, big = 0, 0, 0
        for i, x in enumerate(xs):
            total += i * x
            big += wide
            count += 0.5
        return total, count, big

    traced = tf.function(f)(tf.constant([1.5, 2.5]), tf.constant(2**40, tf.int64))
    assert plain(traced) == (2.5, 1.0, 2**41)
    assert [each.dtype for each in traced] == [tf.float32, tf.float32, tf.int64]


def test_python_numbers_keep_their_precision():
    def f(n):
        time, steps, power = 0.0, 0, 1
        while time < float(n):
            time += 0.1
            steps += 1
            power *= 3
        return steps, power % 1000

    agree(f, 1, 3)


def test_a_returned_int_that_overflows_is_an_error():
    @tf.function
    def f(n):
        power = 1
        for _ in tf.range(n):
            power *= 2
        return power

    assert plain(f(tf.constant(30))) == 2**30
    with pytest.raises(tf.errors.InvalidArgumentError, match="overflows the dtype"):
        f(tf.constant(31))


@pytest.mark.parametrize(("dtype", "bits"), [(tf.int32, 31), (tf.int8, 7), (tf.uint16, 16)])
def test_an_int_that_overflows_the_tensor_that_it_meets_is_an_error(dtype, bits):
    @tf.function
    def f(n):
        power, last = 1, tf.zeros([], dtype)
        for _ in tf.range(n):
            power *= 2
            last = tf.ones([], dtype) * power
        return last

    assert plain(f(tf.constant(bits - 1))) == 2 ** (bits - 1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="overflows the dtype"):
        f(tf.constant(bits))


def test_an_int_that_overflows_in_a_loop_is_an_error_after_it():
    @tf.function
    def f(n):
        power, last = 1, tf.constant([0])
        for _ in tf.range(n):
            power *= 2
            last = tf.stack([power])
        return last

    assert plain(f(tf.constant(30))) == [2**30]
    assert (
        "holds an op that runs on the host" not in f.get_concrete_function(tf.constant(1)).explain()
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="overflows the dtype"):
        f(tf.constant(31))


def test_common_loops_are_traced_once(capsys):
    def f(xs):
        total, count = 0.0, 0
        array = tf.TensorArray(tf.float32, 2)
        for x in xs:
            print("pass")
            array = array.write(0, x)
            total += x
            count += 1
        return total, count, array.stack()

    tf.function(f)(tf.ones([2]))
    assert capsys.readouterr().out == "pass\n"


def test_first_iteration_may_differ():
    def f(xs):
        previous, total = None, 0
        for x in xs:
            if previous is not None:
                total += x - previous
            previous = x
        return total

    agree(f, [[1, 2], [4, 8], [9, 9]])
    general = tf.function(f, input_signature=[tf.TensorSpec([None], tf.int32)])
    assert [plain(general(xs)) for xs in ([], [5], [1, 4, 9])] == [0, 0, 8]


def test_shapes_widen():
    def f(n):
        grown = tf.zeros([0, 2])
        for i in tf.range(n):
            grown = tf.concat([grown, tf.fill([1, 2], tf.cast(i, tf.float32))], 0)
        return grown

    agree(f, 0, 1, 3)


def test_a_name_first_set_in_a_loop():
    def certain(x):
        for i in tf.range(3):
            last = x + i
        return last, i

    def uncertain(n):
        for i in tf.range(n):
            last = i
        return last

    agree(certain, 1)
    refused(uncertain, "`last` is first set inside this tensor loop", 0)


def test_a_name_set_in_one_branch_is_an_error_only_if_read():
    def unread(x):
        if x > 0:
            scratch = x * 2
            x = scratch
        return x

    def read(x):
        if x > 0:
            bonus = x
        try:
            return bonus
        except NameError:
            return x

    def deleted(x):
        y = x
        if x > 0:
            del y
        return y

    agree(unread, 1, -1)
    refused(read, "`bonus` is set in only one branch", 1)
    refused(deleted, "`y` is set in only one branch", 1)


def test_branches_that_disagree_are_refused():
    def dtypes(x):
        y = x
        if x > 0:
            y = tf.cast(x, tf.float32)
        return y

    def optional(x):
        y = None
        if x > 0:
            y = x
        return y is None

    def in_loop(n):
        y = None
        for i in tf.range(n):
            y = i
        return y is None

    refused(dtypes, "`y` has a tensor of float32.*int32", 1)
    refused(optional, "`y` has .*None", 1)
    refused(in_loop, "`y` has .*None", 1)


def test_structures_pass_through():
    Pair = collections.namedtuple("Pair", "low high")

    @dataclasses.dataclass
    class State:
        pair: Pair
        extras: dict
        label: str

    def f(n):
        state = State(Pair(n, 0), {"sum": 0.0}, "same")
        while state.pair.low > 0:
            extras = {"sum": state.extras["sum"] + 1.5}
            state = State(Pair(state.pair.low - 1, state.pair.high + 2), extras, state.label)
        return state.pair.high, state.extras, len(state.label)

    agree(f, 0, 3)


def test_a_python_loop_becomes_a_tensor_loop():
    def f(x):
        steps = 0
        while True:
            x = x * 2
            steps += 1
            if x > 100:
                break
            last = x
            del last
        return x, steps

    def g(x):
        i = 0
        while i < 6:
            i += 1 if i < 2 else x
        return i

    agree(f, 1, 200)
    agree(g, 1, 3)


def test_an_endless_iterator_is_not_unrolled_for_ever():
    def f(x):
        for i in itertools.count():
            if x < i:
                break
        return x

    refused(f, "Use `while`", 3)


def test_finally_and_with_run_on_every_path():
    log = tf.Variable(0)

    @contextlib.contextmanager
    def noting(digit):
        yield
        log.assign(log * 10 + digit)

    def f(n):
        log.assign(0)
        for i in tf.range(n):
            try:
                with noting(1):
                    if i == 0:
                        continue
                    if i == 2:
                        return log + 0
                log.assign(log * 10 + 2)
            except KeyError:
                pass
            else:
                log.assign(log * 10 + 3)
            finally:
                log.assign(log * 10 + 4)
        return -log

    agree(lambda n: (f(n), log + 0), 0, 1, 2, 4)


def test_a_jump_out_of_finally_is_refused():
    def f(x):
        try:
            x = x + 1
        finally:
            if x > 0:
                return x  # noqa: B012
        return -x

    refused(f, "`finally`", 1)


def test_raise_fires_at_run_time_with_its_line():
    def check(x):
        raise KeyError("too large")

    @tf.function
    def f(x):
        for i in tf.range(x):
            if i > 2:
                check(i)
        if x >= 0:
            y = x + 1
        else:
            raise ValueError("negative")
        return y

    assert plain(f(tf.constant(3))) == 4
    line = check.__code__.co_firstlineno + 1
    with pytest.raises(
        tf.errors.InvalidArgumentError, match=f"test.py:{line}.*KeyError.*too large"
    ):
        f(tf.constant(4))


def test_a_raise_that_is_caught_inside_its_branch_is_python():
    def f(x):
        if x > 0:
            try:
                raise KeyError
            except KeyError:
                x = x + 10
        return x

    agree(f, 1, -1)


def test_a_raise_that_would_be_caught_outside_is_refused():
    def checked(x):
        if x < 0:
            raise ValueError("negative")
        return x

    def handler(x):
        try:
            return checked(x)
        except Exception:
            return x * 0

    def suppressed(x):
        with contextlib.suppress(ValueError):
            x = checked(x) + 1
        return x

    def asserted(x):
        try:
            assert x > 0
        except AssertionError:
            x = -x
        return x

    for function in (handler, suppressed, asserted):
        refused(function, "cannot catch exceptions", 1)


def test_an_error_in_a_branch_cannot_be_swallowed():
    def f(x):
        try:
            if x > 0:
                x = {}["missing"]
        except KeyError:
            x = x * 0
        return x

    with pytest.raises(KeyError, match="missing"):
        tf.function(f)(tf.constant(-1))
    assert tf.executing_eagerly()


def test_assert_shows_a_tensor_message():
    @tf.function
    def f(x):
        assert x > 0, x * 111
        return x

    with pytest.raises(tf.errors.InvalidArgumentError, match="(?s)AssertionError.*-222"):
        f(tf.constant(-2))


def test_a_condition_must_have_one_element():
    def f(x):
        if x > 0:
            x = -x
        return x

    agree(f, [[1]], [-1])
    refused(f, "one element", [1, 2])


def test_generators():
    def clipped(xs):
        for x in xs:
            if x > 2:
                x = x * 0
            yield x

    def positives(xs):
        for x in xs:
            if x > 0:
                yield x

    agree(lambda xs: list(clipped(xs)), [1, 2, 3])
    refused(lambda xs: list(positives(xs)), "generator cannot yield", [1, 2])


def test_loop_options():
    shapes = []

    @tf.function
    def f(x):
        while tf.size(x) < 100:
            tf.autograph.experimental.set_loop_options(
                maximum_iterations=3, shape_invariants=[(x, tf.TensorShape([None]))]
            )
            shapes.append(x.shape.as_list())
            x = tf.concat([x, x], 0)
        return tf.size(x)

    def misplaced(n):
        for _ in tf.range(n):
            n += 1
            tf.autograph.experimental.set_loop_options(maximum_iterations=1)

    assert plain(f(tf.ones([1]))) == 8
    assert shapes == [[None]]
    refused(misplaced, "first statement", 1)


def test_code_after_an_else_that_always_returns_is_not_traced():
    def f(xs):
        flag = True
        for x in xs:
            if x > 1:
                return x
            flag = x > 0
        else:
            return -xs[0]
        return flag

    agree(f, [1, 1], [0, 2])


def test_a_raise_after_a_branch_that_may_have_returned():
    @tf.function
    def f(x, y):
        if x > 0:
            if y > 0:
                x = x + 1
                if y > 5:
                    return y
            raise ValueError("small")
        return x

    assert [plain(f(*map(tf.constant, each))) for each in ((1, 6), (-1, 0))] == [6, -1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="small"):
        f(tf.constant(1), tf.constant(1))
