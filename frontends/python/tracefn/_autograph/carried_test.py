"""Variables, iterators and containers of every kind, in branches and loops."""

import collections
import itertools

import pytest

import tracefn as tf
from tracefn._autograph._testing import agree, refused
from tracefn._values._testing import CONTAINERS, Batch, Frames, Scaled, Table

a, b = tf.Variable(1.0), tf.Variable(2.0)


def agree_on_variables(function, *calls):
    def from_the_start(*arguments):
        a.assign(1.0)
        b.assign(2.0)
        return function(*arguments), a + 0, b + 0

    return agree(from_the_start, *calls)


def test_a_chosen_variable_sees_later_writes_and_can_be_written():
    def f(n):
        if n > 0:
            w = a
        elif n < -1:
            w = a * 7
        else:
            w = b
        pair = {"w": b if n > 0 else a}
        a.assign_add(10.0)
        pair["w"].assign_add(w)
        tf.function(lambda nest: nest["w"].assign_sub(0.5))(pair)
        return w * 1, 2 - w, tf.square(pair["w"]), isinstance(pair["w"], tf.Variable)

    agree_on_variables(f, 1, 0, -2)


def test_variables_that_a_loop_rebinds():
    def swapped(n):
        source, target = a, b
        for _ in tf.range(n):
            target.assign(source * 2 + target)
            source, target = target, source
        return source + 0

    def initial_state(n):
        h, previous = a, b
        for _ in tf.range(n):
            previous, h = h, h * 3
        a.assign(50.0)
        return h + 0, previous + 0

    def written_first(n):
        h = a
        for _ in tf.range(n):
            a.assign_add(1.0)
            h = h * 2
        return h + 0

    def returned(n):
        def pick():
            for i in tf.range(n):
                if i == 1:
                    return b
            return a

        w = pick()
        b.assign(9.0)
        return w + 0

    for function in (swapped, initial_state, written_first, returned):
        agree_on_variables(function, 0, 1, 2, 3)


def test_gradients_reach_a_chosen_variable():
    def chosen_before_the_tape(n):
        w = a if n > 0 else b
        with tf.GradientTape() as tape:
            y = w * w
        return tape.gradient(y, [a, b], unconnected_gradients="zero")

    def descent(n):
        with tf.GradientTape() as outer:
            x = a
            for _ in tf.range(n):
                with tf.GradientTape() as tape:
                    tape.watch(x)
                    energy = x * x
                x = x - 0.25 * tape.gradient(energy, x)
        return outer.gradient(x, a)

    agree_on_variables(chosen_before_the_tape, 0, 1)
    agree_on_variables(descent, 1, 2)


def test_a_written_variable_in_a_growing_list_is_refused():
    def f(n):
        history = []
        for _ in tf.range(n):
            history.append(a.assign_add(1.0))
        return tf.stack(history)

    refused(f, "read_value", 2)


class Window:
    def __init__(self, *items):
        self._items = items

    @property
    def items(self):
        return iter(self._items)


def iterators(*items):
    for item in items:
        yield iter([item])


@pytest.mark.parametrize(
    "use",
    [
        lambda i: sum(x + y for x, y in zip(*map(list, [(i, i), (i, 1)]), strict=True)),
        lambda i: sum([*map(abs, [i, -i])]),
        lambda i: sum(x * y for x, y in zip(*[iter([i, 2, 3, 4])] * 2, strict=True)),
        lambda i: i + (3 in map(abs, [-3])),
        lambda i: sum(next(each) for each in map(iter, [[i], [2]])),
        lambda i: sum(next(each) for each in (iter([k]) for k in (i, 2))),
        lambda i: sum(next(each) for each in iterators(i, 2)),
        lambda i: sum(len(list(group)) * i for _, group in itertools.groupby("aab")),
        lambda i: sum(map(sum, itertools.tee([i, 2]))),
        lambda i: sum(itertools.islice(itertools.cycle([i, 1]), 3)),
        lambda i: sum(Window(i, 2).items),
        lambda i: sum(dict(zip("ab", reversed([i, 1]), strict=True)).values()),
    ],
)
def test_iterators_that_a_loop_makes_and_uses_up(use):
    def f(n):
        total = 0
        for i in tf.range(n):
            total += use(i)
            if i > 0:
                total += use(i)
        return total

    agree(f, 0, 3)


@pytest.mark.parametrize(
    "use", [sorted, lambda items: list(itertools.islice(items, 1)), lambda items: [*(items or ())]]
)
def test_an_iterator_from_outside_is_refused_however_it_is_advanced(use):
    def f(n):
        items = iter([1, 2, 3])
        for _ in tf.range(n):
            n += len(use(items))
        return n

    refused(f, "iterator from outside", 2)


def test_an_object_that_only_a_name_holds_is_not_new():
    def f(n):
        outside = [[0]]
        for row in outside:
            del outside[:]
            for _ in tf.range(n):
                alias = row if locals() else None
                alias[0] += 1
        return row[0]

    agree(f, 0, 3)


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_any_nest_is_carried(make):
    def leaves(nest):
        return sorted(tf.nest.flatten(nest), key=lambda leaf: leaf.dtype.name)

    def step(nest):
        real, whole = leaves(nest)
        return make(whole + 1, real * 2)

    def statements(n):
        state = make(n, tf.constant(1.0))
        for i in tf.range(n):
            if i != 1:
                state = step(state)
        return leaves(state)

    def functions(n):
        state = tf.cond(n > 1, lambda: make(n, tf.ones([])), lambda: make(-n, tf.zeros([])))
        (state,) = tf.while_loop(lambda s: leaves(s)[1] < 5, lambda s: [step(s)], [state])
        return leaves(state)

    agree(statements, 0, 3)
    agree(functions if make(1, 2).__class__ is not type({}.values()) else statements, 3)


def test_containers_that_change_in_place():
    def f(n):
        window = collections.deque([n, n], maxlen=2)
        wrapped, batch, table = collections.UserList([n]), Batch(n, n, 1), Table(1, k=n)
        for i in tf.range(n):
            window.append(i)
            if i != 1:
                wrapped[0] += i
                batch.scale, batch[0] = batch.scale * 2, i
                table.scale += 3
        return list(window), wrapped[0], batch.scale, batch[0], table.scale

    agree(f, 0, 1, 4)


@pytest.mark.parametrize(
    "make", [collections.deque, lambda: collections.deque(maxlen=2), collections.UserList]
)
def test_only_a_list_may_have_an_unknown_length(make):
    def f(n):
        items = make()
        for i in tf.range(n):
            items.append(i)
        return len(items)

    def own(n):
        frames = Frames(1)
        for i in tf.range(n):
            frames._frames.append(i)
        return len(frames)

    refused(f, "length of this list", 3)
    refused(own, "length of this list", 3)


def test_nests_whose_facts_differ_are_refused():
    def flattened(x):
        return (Scaled(x, x, 2) if x > 0 else Scaled(x, x, 3)).scale

    def bounded(x):
        return (collections.deque([x], 1) if x > 0 else collections.deque([x], 2)).maxlen

    refused(flattened, "must agree", 1)
    refused(bounded, "must agree", 1)
    agree(lambda x: (Batch(x, x, 2) if x > 0 else Batch(x, x, 3)).scale, 1, -1)


@pytest.mark.parametrize(
    "use",
    [list, lambda d: tf.stack([*d.values()]), lambda d: next(iter(d)), lambda d: [d[k] for k in d]],
)
def test_an_order_of_keys_that_depends_on_the_path_is_refused_where_it_shows(use):
    def branch(n, use):
        return use({"a": n, "b": 1} if n > 0 else {"b": n, "a": 2})

    def loop(n, use):
        table = {"a": n, "b": n}
        for _ in tf.range(n):
            use(table)
            table = {"b": table["a"], "a": table["b"] + 1}
        return table

    for function in (branch, loop):
        refused(lambda n, f=function: f(n, use), "order of the keys", 1)
        agree(lambda n, f=function: f(n, lambda d: [d[k] for k in sorted(d) if "a" in d]), 0, 3)


def test_a_choice_between_outside_containers_cannot_be_changed():
    first, second = {"n": 1}, {"n": 2}

    def f(x):
        chosen = first if x > 0 else second
        chosen["n"] += 1
        return first["n"]

    refused(f, "same object as another", 1)


def test_a_variable_in_a_list_of_unknown_length_must_keep_its_value():
    @tf.function
    def f(n, step):
        rows = []
        for _ in tf.range(n):
            rows.append(a)
        a.assign_add(step)
        return tf.stack(rows)

    a.assign(1.0)
    assert f(tf.constant(2), tf.constant(0.0)).numpy().tolist() == [1, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="has changed since"):
        f(tf.constant(2), tf.constant(1.0))
