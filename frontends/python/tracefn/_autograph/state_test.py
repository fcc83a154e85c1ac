"""Python objects that change under a tensor condition or loop."""

import collections
import contextlib
import gc
import heapq
import weakref

import numpy as np
import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, plain, refused

hits = 0


class Meter:
    def __init__(self):
        self.total = 0
        self.parts = {"count": 0}

    def add(self, x):
        self.total += x
        self.parts["count"] += 1

    @property
    def doubled(self):
        return self.total * 2

    @doubled.setter
    def doubled(self, value):
        self.total = value // 2


class Slotted:
    __slots__ = ("value",)


def test_attributes_and_items_set_by_methods():
    def f(xs):
        meter = Meter()
        alias = meter.parts
        for x in xs:
            if x > 0:
                meter.add(x)
            else:
                meter.doubled = x
        return meter.total, alias["count"]

    agree(f, [1, -4, 3], [-2, -2, -2], [1, 2, 3])


def test_slots_setattr_and_dict_methods():
    def f(x):
        box, table, counts = Slotted(), {"a": 1}, collections.defaultdict(int)
        box.value = counts["n"] = 0
        if x > 0:
            setattr(box, "value", x)  # noqa: B010
            table.update(a=5)
            counts["n"] += 2
        return box.value, table["a"], counts["n"]

    agree(f, 3, -3)


def test_objects_made_in_the_body_are_not_carried():
    def f(n):
        total = 0
        for i in tf.range(n):
            meter, names, row = Meter(), set(), [0] * 2
            meter.add(i)
            names.add("x")
            row[0] = meter.total
            row.append(len(names))
            total += sum(row)
        return total

    agree(f, 0, 4)


def test_globals_and_nonlocals_set_by_helpers():
    def bump():
        global hits
        hits += 1

    def f(n):
        global hits
        hits = total = 0

        def add(x):
            nonlocal total
            total += x

        for i in tf.range(n):
            if i % 2 == 0:
                bump()
                add(i)
        return hits, total

    agree(f, 0, 5)
    assert isinstance(hits, int)


def test_a_closure_sees_the_carried_value():
    def f(n):
        read = lambda: total  # noqa: E731
        total = tf.constant(1)
        for _ in tf.range(n):
            total = read() * 2
        return read()

    agree(f, 0, 3)


def test_side_effects_on_outside_objects_happen_once():
    log, cache, calls = [], {}, [0]

    def f(n):
        grown = tf.zeros([0])
        for _ in tf.range(n):
            log.append("traced")
            cache.setdefault("key", object())
            calls[0] += 1
            grown = tf.concat([grown, [1.0]], 0)
        return grown

    assert plain(tf.function(f)(tf.constant(2))) == [1.0, 1.0]
    assert calls == [1] and type(cache["key"]) is object
    assert set(log) == {"traced"}


def test_an_append_to_an_outside_list_happens_once_though_the_body_is_traced_again():
    log = []

    @tf.function
    def f(n):
        grown = tf.zeros([0])
        for _ in tf.range(n):
            log.append("traced")
            grown = tf.concat([grown, [1.0]], 0)
        return grown

    f(tf.constant(2))
    assert log == ["traced"]


def test_a_layer_may_build_itself_in_a_loop():
    class Layer(tf.Module):
        def __init__(self):
            self.built = False

        def __call__(self, x):
            if not self.built:
                self.scale, self.built = tf.Variable(2.0), True
            return x * self.scale

    layer = Layer()

    @tf.function
    def f(x, n):
        for _ in tf.range(n):
            x = layer(x)
        return layer(x)

    assert plain(f(tf.constant(1.0), tf.constant(2))) == 8.0
    assert layer.built is True and len(layer.variables) == 1


def test_lists_grow():
    def f(n):
        rows, other = [tf.zeros([2], tf.int32)], {"evens": []}
        for i in tf.range(n):
            rows.append(rows[-1] + i)
            if i % 2 == 0:
                other["evens"] += [i, 7]
        total = 0
        for row in rows:
            total += row[0]
        joined = tf.stack(rows), tf.stack(rows, 1), tf.concat(rows, 0), tf.add_n(rows)
        return joined, len(rows), total, rows[0], tf.reduce_sum(other["evens"]), not other["evens"]

    agree(f, 1, 4)


def test_a_list_may_stay_empty_or_hold_several_shapes():
    @tf.function
    def f(n):
        parts = []
        for i in tf.range(n):
            parts.append(tf.range(i + 1))
        return tf.concat(parts, 0), len(parts)

    @tf.function
    def g(n):
        return [tf.fill([2], i) for i in range(n)]

    assert plain(f(tf.constant(3))) == ([0, 0, 1, 0, 1, 2], 3)
    assert g(tf.constant(0)).shape == [0, 2]


def test_a_list_from_a_default_dict_or_an_argument_grows():
    def f(n, given):
        groups = collections.defaultdict(list)
        groups["all"].append(n)
        for i in tf.range(n):
            groups["all"].append(i)
            given.append(i)
        return len(groups["all"]), len(given)

    given = []
    assert plain(tf.function(f)(tf.constant(3), given)) == (4, 3)
    assert list(map(int, given)) == [0, 1, 2]


@pytest.mark.parametrize(
    "use",
    [
        sorted,
        lambda xs: xs == [],
        lambda xs: xs.index(0),
        lambda xs: xs.pop(),
        lambda xs: 1 in xs,
        lambda xs: (*xs,),
    ],
)
def test_other_uses_of_a_grown_list_are_refused(use):
    def f(n):
        seen = []
        for i in tf.range(n):
            seen.append(i)
        return use(seen)

    refused(f, "length of this list", 2)


def test_changes_that_a_graph_cannot_hold_are_refused():
    def new_key(x):
        table = {}
        if x > 0:
            table["k"] = x
        return "k" in table

    def new_attribute(x):
        box = Slotted()
        if x > 0:
            box.value = x
        return hasattr(box, "value")

    def members(x):
        names = set()
        if x > 0:
            names.add("a")
        return len(names)

    def objects(x):
        parts = []
        if x > 0:
            heapq.heappush(parts, object())
        return len(parts)

    def array(x):
        counts = np.zeros(2)
        if x > 0:
            counts[0] = 1
        return counts

    refused(new_key, "the item 'k' is set in only one branch", 1)
    refused(new_attribute, "the attribute `value`", 1)
    refused(members, "a set", 1)
    refused(objects, "a list", 1)
    refused(array, "a ndarray", 1)


def test_such_changes_are_fine_after_an_early_return():
    def f(x):
        table, names = {}, set()
        if x < 0:
            return x
        table["k"] = x
        names.add("a")
        return table["k"] + len(names)

    agree(f, -1, 1)


def test_a_choice_between_two_lists_cannot_be_changed():
    def f(x):
        first, second = [x], [-x]
        chosen = first if x > 0 else second
        chosen[0] = x * 5
        return first[0]

    refused(f, "same object as another", 1)


def test_iterators_from_outside_are_refused():
    def in_branch(x):
        numbers = iter([1, 2])
        if x > 0:
            next(numbers)
        return next(numbers)

    def in_loop(n):
        numbers = (i for i in range(9))
        for _ in tf.range(n):
            n += numbers.__next__()
        return n

    def left_early(x):
        numbers = iter([1, 2, 3])
        for number in numbers:
            if x > number:
                break
        return list(numbers)

    refused(in_branch, "Python iterator from outside", 1)
    refused(in_loop, "Python iterator from outside", 1)
    refused(left_early, "position is not known", 1)


class Implicit:
    """Changes itself in methods that no call in the source names."""

    def __init__(self):
        self.count = 0

    @property
    def ticket(self):
        self.count += 1
        return self.count

    def __enter__(self):
        self.count += 10

    def __exit__(self, *error):
        self.count += 100


@contextlib.contextmanager
def adding(table):
    yield
    table["n"] += 1


def test_properties_and_managers():
    def f(n):
        state, table, wrapped, total = Implicit(), {"n": 0}, collections.UserDict(n=0), 0
        for i in tf.range(n):
            if i != 1:
                with state, adding(table):
                    total += state.ticket
                wrapped.update(n=total)
        return state.count, table["n"], wrapped["n"]

    agree(f, 0, 3)


def test_a_default_argument_is_made_inside_the_function():
    def f(x):
        def count(seen=[]):  # noqa: B006
            seen.append(1)
            return len(seen)

        if x > 0:
            count()
        return count()

    agree(f, 1, -1)


def test_an_alias_that_depends_on_the_path_cannot_be_changed():
    def branch(x):
        first = second = [1]
        if x > 0:
            first = [3]
        first[0] = 9
        return second[0]

    def loop(n):
        first = second = {"n": 1}
        for _ in tf.range(n):
            first["n"] += 1
            first = dict(first)
        return second["n"]

    def in_place(n):
        first = second = [n]
        for i in tf.range(n):
            first += [i]
        return len(second)

    def alone(n):
        table = {"n": 1}
        for _ in tf.range(n):
            table = {"n": table["n"] * 2}
        table["more"] = 3
        return table

    refused(branch, "same object as another", 1)
    refused(loop, "same object as another", 1)
    agree(in_place, 0, 2)
    agree(alone, 0, 2)


def test_tracing_keeps_no_argument_alive():
    @tf.function
    def f(meter, n):
        for i in tf.range(n):
            if i > meter.total:
                return i
        return n

    meter = Meter()
    f(meter, tf.constant(3))
    gc.disable()
    try:
        reference = weakref.ref(meter)
        del meter
        assert reference() is None
    finally:
        gc.enable()
