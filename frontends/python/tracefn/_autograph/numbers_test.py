"""Python numbers that depend on a tensor: the eager result, or an error."""

import contextlib
import dataclasses
import io
import logging
import math
import operator

import numpy as np
import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, op_types, plain, refused

Failure = tf.errors.InvalidArgumentError
EDGES = [-(2**63), -(2**63) + 1, -(2**32), -3, -1, 0, 1, 2, 62, 63, 64, 3037000500, 2**63 - 1]
REALS = [-math.inf, -8.0, -0.5, 0.0, 0.1, 1.0, 3.0, 1e200, math.inf, math.nan]
BUILTINS = tf.autograph.experimental.Feature.BUILTIN_FUNCTIONS


@dataclasses.dataclass
class Box:
    content: object


def int64(value):
    return tf.constant(value, tf.int64)


def exact(function, *operands):
    """Python's result, or None where that is an error or no int64."""
    if function in (operator.pow, operator.lshift) and operands[1] > 64:
        small = 64 + operands[1] % 2
        operands = operands[0], small
    try:
        result = function(*operands)
    except (ArithmeticError, ValueError):
        return None
    return result if type(result) is int and -(2**63) <= result < 2**63 else None


def outcome(function, *arguments):
    try:
        return plain(function(*arguments))
    except Failure:
        return None


@pytest.mark.parametrize("name", "add sub mul floordiv mod pow lshift rshift and_ or_ xor".split())
def test_ints_give_pythons_result_or_fail(name):
    function = getattr(operator, name)
    both = tf.function(lambda a, b: tf.cast(function(int(a), int(b)), tf.int64))
    for constant in EDGES:
        left = tf.function(lambda b, a=constant: tf.cast(function(a, int(b)), tf.int64))
        right = tf.function(lambda a, b=constant: tf.cast(function(int(a), b), tf.int64))
        for value in EDGES:
            want = exact(function, constant, value)
            assert outcome(both, int64(constant), int64(value)) == want, (constant, value)
            assert outcome(left, int64(value)) == want, (constant, value)
            if name != "pow" or constant >= 0:
                assert outcome(right, int64(value)) == exact(function, value, constant)


@pytest.mark.parametrize("function", [operator.neg, abs, operator.invert, operator.pos])
def test_unary_operators(function):
    traced = tf.function(lambda a: tf.cast(function(int(a)), tf.int64))
    assert [outcome(traced, int64(a)) for a in EDGES] == [exact(function, a) for a in EDGES]


@pytest.mark.parametrize("name", "truediv floordiv mod pow".split())
def test_floats_give_pythons_result_or_fail(name):
    function = getattr(operator, name)
    traced = tf.function(lambda a, b: tf.convert_to_tensor(function(float(a), float(b)), a.dtype))
    for a in REALS:
        for b in REALS:
            try:
                want = function(a, b)
            except ArithmeticError:
                want = None
            got = outcome(traced, tf.constant(a, tf.float64), tf.constant(b, tf.float64))
            if want is None or isinstance(want, complex):
                assert got is None, (a, b)
            else:
                assert got == pytest.approx(want, nan_ok=True), (a, b)


@pytest.mark.parametrize("convert", [int, lambda x: round(float(x))])
def test_a_float_becomes_an_int_only_if_it_fits(convert):
    traced = tf.function(lambda x: tf.cast(convert(x), tf.int64))
    values = [-2.25, 2.0**62, 2.0**63, -1e30, math.inf, math.nan]
    assert [outcome(traced, tf.constant(x)) for x in values] == [-2, 2**62, *[None] * 4]
    assert outcome(tf.function(lambda x: int(x) > 0), tf.constant(2**63, tf.uint64)) is None


def factorial(n):
    k, product = 0, 1
    for _ in tf.range(n):
        k += 1
        if k > 1:
            product *= k
    return product % 1000003


def test_an_overflow_names_its_line_and_leaves_the_loop_compiled():
    traced = agree(factorial, 0, 20)
    steps = traced.get_concrete_function(tf.constant(1)).explain()
    assert "while" in steps and "bursts" not in steps and "holds an op" not in steps
    line = factorial.__code__.co_firstlineno + 5
    with pytest.raises(Failure, match=rf"(?s)numbers_test.py:{line}\b.*overflows 64 bits"):
        traced(tf.constant(21))


def test_a_loop_stops_at_a_fault():
    @tf.function
    def own(limit):
        power = 1
        while power < float(limit):
            power *= 2
        return power > 0

    @tf.function
    def earlier(a):
        count, wrapped = 0, int(a) * 2
        while wrapped <= 0 or count < 0:
            count = 1
        return count

    for call in (lambda: own(tf.constant(1e30)), lambda: earlier(int64(2**62))):
        with pytest.raises(Failure, match="overflows"):
            call()


def test_no_effect_sees_a_wrong_number():
    last, seen = tf.Variable(0.0), []

    @tf.function
    def written(n):
        for i in range(n, -3, -1):
            last.assign(6 / i)

    @tf.function
    def called(n):
        ratio = 0.0
        if n < 5:
            ratio = 1 / int(n)
        if n > -5:
            tf.numpy_function(seen.append, [ratio], [])

    for function, argument in ((written, 3), (called, 0)):
        with pytest.raises(Failure, match="ZeroDivisionError"):
            function(tf.constant(argument))
    assert plain(last) == 6.0 and seen == []


def test_bounds_spare_the_checks():
    def f(xs):
        total = 0.0
        for i, x in enumerate(xs):
            total += x / (i + 1) + (i * i % 7) / 2
        return total

    agree(f, [1.0, 2.0, 3.0])
    assert "Assert" not in op_types(f, [1.0])


def test_more_checks_than_a_word_has_bits(tmp_path):
    path = tmp_path / "many.py"
    path.write_text("def f(x):\n    k = int(x)\n" + "    k += 1\n" * 80 + "    return k > 0\n")
    scope = {}
    exec(compile(path.read_text(), str(path), "exec"), scope)
    traced = tf.function(scope["f"])
    assert [outcome(traced, int64(2**63 - gap)) for gap in (1, 80, 81)] == [None, None, True]


def test_a_number_that_joins_a_narrower_tensor():
    def branch(x):
        return int(x) * 2**20 if x > 0 else x

    def initial(x):
        total = int(x) * 2**20
        for _ in tf.range(0):
            total = x
        for i in tf.range(x - x):
            total = i
        return total

    def stacked(x):
        return tf.stack([int(x) * 2**20 for _ in range(x // x)])

    for function in (branch, initial, stacked):
        traced = agree(function, 5)
        with pytest.raises(Failure, match="overflows the dtype"):
            traced(tf.constant(2**12))


def test_lists_of_numbers():
    def f(n, item):
        items = [int(item) for _ in range(n)]
        return sum(items) // 2**20, max(items) // 2**20, sum([k > 0 for k in items])

    agree(f, (3, 2**31 - 1))
    with pytest.raises(Failure, match="overflows"):
        tf.function(f)(tf.constant(3), int64(2**62))
    with pytest.raises(Failure):
        tf.function(lambda n: [+k for k in range(n)][int(n) << 32])(tf.constant(1))
    agree(lambda n: len(range(int(n) << 32)) >> 32, 3)


@pytest.mark.parametrize("weight", [lambda x: 1, lambda x: x], ids=["count", "tensor"])
def test_a_mean_of_nothing_fails_as_it_does_eagerly(weight):
    def mean(xs):
        total, count = 0.0, 0
        for x in xs:
            if x > 0:
                total += x
                count += weight(x)
        return 100 * total / count

    traced = agree(mean, [1.0, 3.0, -1.0], [-1.0, -1.0, 2.0])
    with pytest.raises(Failure, match="ZeroDivisionError"):
        traced(tf.constant([-1.0, -1.0, -1.0]))


def test_tensors_keep_their_own_arithmetic():
    def divided(xs):
        total, weight = 0.0, 0.0
        for i, x in enumerate(xs):
            if i == 0:
                total, weight = total + x / i, weight + x * 0
        return total / weight

    def hashed(xs):
        code = 7
        for x in xs:
            code = code * 1000003 + x
        return code * 1000003

    agree(divided, [1.0, 2.0])
    agree(hashed, [5, 6, 7], np.arange(9))


@pytest.mark.parametrize("function", [lambda k: k * 4, lambda k: 1 - k - k, abs, operator.neg])
def test_a_number_on_one_path_does_not_wrap_there(function):
    def f(x):
        return function(max(x, -(2**31)) if x > 0 else -(2**31))

    traced = agree(f, 2**30 + 1)
    with pytest.raises(Failure, match="overflows the dtype"):
        traced(tf.constant(-1))


def test_a_number_stays_one_in_a_function_that_it_is_passed_to():
    class Schedule:
        @tf.function
        def rate(self, x, step):
            return x * (1 / step), step**2 % 7

    schedule = Schedule()

    def f(n):
        return schedule.rate(tf.constant(3.0), step=int(n))

    traced = agree(f, 2, 100_000)
    with pytest.raises(Failure, match="ZeroDivisionError"):
        traced(tf.constant(0))


def test_a_division_by_zero_that_would_be_caught_is_refused():
    def f(x):
        try:
            return 1 / int(x)
        except ZeroDivisionError:
            return 0.0

    refused(f, "ZeroDivisionError.*cannot catch", 1)


def test_float_and_int_cut_the_gradient():
    def f(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * float(x) + float(x * x) + int(x)
        return tape.gradient(y, x)

    agree(f, 3.0, np.float64(2.5))


@pytest.mark.parametrize(
    "text",
    [
        lambda i: f"layer{i}",
        lambda i: f"{i:03}",
        lambda i: f"{i!r}",
        lambda i: "layer%s" % i,  # noqa: UP031
        lambda i: "{}".format(i),  # noqa: UP032
        lambda i: f"layer{tf.identity(i) + 1}",
        lambda i: "{k}".format(k=tf.identity(i)),  # noqa: UP032
        lambda i: format(tf.identity(i)),
        lambda i: str([i]),
        lambda i: str(Box(i)),
        lambda i: "".join(map(str, [i])),
        lambda i: list(map(repr, [i])),
        lambda i: {1: 2}.get(i),
        lambda i: f"{'a' if i > 0 else 'b'}",
        lambda i: str(0 if i > 0 else tf.constant(1)),
    ],
)
def test_it_never_becomes_placeholder_text(text):
    def f(n):
        for i in range(n):
            text(i)

    with pytest.raises(TypeError, match=r"numbers_test.py:\d+: .*no value while tracing"):
        tf.function(f)(tf.constant(2))


def test_names_and_assertions_may_hold_it(capfd):
    @tf.function
    def f(x, limit):
        count = 0
        for i in tf.range(3):
            with tf.name_scope(f"step_{i}"):
                x = tf.add(x, 1.0, name=f"add_{count}")
            x = tf.debugging.check_numerics(x, "at " + str(i))
            tf.Assert(x > 0, [f"step {i}"])
            tf.debugging.assert_less(x, limit, f"step {count} is over")
            message = f"step {i}"
            message += f" of {count + 1}"
            tf.print(message)
            count += 1
        return x

    assert f(tf.constant(0.0), tf.constant(9.0)) == 3
    assert capfd.readouterr().err == "step 0 of 1\nstep 1 of 2\nstep 2 of 3\n"
    with pytest.raises(Failure, match=r"step \] \[1\] \[ is over"):
        f(tf.constant(0.0), tf.constant(2.0))


def test_a_message_that_is_also_a_key_is_refused():
    def f(n):
        for i in range(n):
            message = f"layer{i}"
            tf.print(message, {}.get(message))

    with pytest.raises(TypeError, match="no value while tracing"):
        tf.function(f)(tf.constant(2))


def test_messages_show_its_value(capfd, caplog):
    @tf.function
    def f(n):
        for i in range(n):
            print("traced", i, f"{i:.2f}", Box([i]))
            logging.getLogger().warning("%s " + f"{i}", i)
            tf.print(f"step {i + 1} of", "%s!" % int(n))  # noqa: UP031
            assert i < 3, f"only {i} fit"
            if i > n + 9:
                raise ValueError(f"never {i}")
        for i in tf.range(n - 1):
            tf.print(f"tensor {i}")
        if n < 0:
            raise ValueError("negative: " + str(int(n)))

    f(tf.constant(2))
    printed = capfd.readouterr()
    assert printed.out.count("<symbolic int") == 3 and "<symbolic int" in caplog.text
    assert printed.err == "step 1 of 2!\nstep 2 of 2!\ntensor 0\n"
    with pytest.raises(Failure, match=r"only \] \[3\] \[ fit"):
        f(tf.constant(9))
    with pytest.raises(Failure, match=r"negative: \] \[-4\]"):
        f(tf.constant(-4))
    refused(lambda x: tf.print(f"{float(x):.2f}"), "argument of its own", 1.0)


def test_a_converted_print_is_pythons_on_each_call():
    log = io.StringIO()

    @tf.function(experimental_autograph_options=BUILTINS)
    def f(xs):
        for i, x in enumerate(xs):
            print(f"{i / 3:.2f}", x, {"i": i, "big": i > 0}, sep="|")
        print(xs, tf.constant("é"), end=".", file=log, flush=True)

    for _ in range(2):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            f(tf.constant([5, 6]))
        assert out.getvalue() == "0.00|5|{'i': 0, 'big': False}\n0.33|6|{'i': 1, 'big': True}\n"
    assert log.getvalue() == "[5 6] é." * 2
