"""A restore drops no state: not in any container, not if it is made later, nor an optimizer's."""

import collections
import copy
import dataclasses
import functools
import gc
import operator
import os
import pickle
import sys
import types
import weakref

import pytest

import tracefn as tf
from tracefn._values import _testing


@dataclasses.dataclass
class Record:
    a: object = None
    b: object = None


@dataclasses.dataclass(slots=True)
class Slotted:
    a: object = None
    b: object = None


class Stack(collections.abc.Sequence):
    def __init__(self):
        self._items = []

    def __getitem__(self, index):
        return self._items[index]

    def __len__(self):
        return len(self._items)

    def push(self, item):
        self._items.append(item)


class Closing(Stack):
    def __del__(self):
        pass


class Components:
    def __init__(self, *items):
        self.items = list(items)

    def __tf_flatten__(self):
        return None, tuple(self.items)

    @classmethod
    def __tf_unflatten__(cls, metadata, components):
        return cls(*components)


class ModuleList(tf.Module, list):
    pass


def filled(container, add, *parts):
    for index, part in enumerate(parts):
        add(container, "ab"[index], part)
    return container


def in_a_cycle(root, a, b):
    root.w, root.children = a, [types.SimpleNamespace(parent=root, w=b)]
    return root


CONTAINERS = _testing.CONTAINERS | {
    "namespace": lambda a, b: types.SimpleNamespace(a=a, b=b),
    "namespace in a cycle": lambda a, b: in_a_cycle(types.SimpleNamespace(), a, b),
    "UserDict in a cycle": lambda a, b: in_a_cycle(collections.UserDict(), a, b),
    "dataclass": Record,
    "slots": Slotted,
    "attribute of a list": lambda a, b: _testing.Batch(a, None, b),
    "attribute of a dict": lambda a, b: _testing.Table(a, x=b),
    "with __del__": lambda a, b: filled(Closing(), lambda c, _, x: c.push(x), a, b),
    "module that is a list": lambda a, b: filled(ModuleList(), lambda c, _, x: c.append(x), a, b),
}


def module(**attributes):
    result = tf.Module()
    vars(result).update(attributes)
    return result


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_variables_in_any_container_are_trained_saved_and_restored(tmp_path, make):
    a, b = tf.Variable(1.0), tf.Variable(2.0)
    model = module(held=make(a, b))
    assert {id(each) for each in model.trainable_variables} == {id(a), id(b)}
    model.f = tf.function(lambda: 10 * a + b, input_signature=[])
    tf.saved_model.save(model, tmp_path / "model")
    assert tf.saved_model.load(tmp_path / "model").f() == 12
    for path in (tf.train.Checkpoint(model).write(tmp_path / "c"), tmp_path / "model"):
        c, d = tf.Variable(0.0), tf.Variable(0.0)
        tf.train.Checkpoint(module(held=make(c, d))).read(path).assert_consumed()
        assert (c, d) == (1, 2)


def append(container, _, part):
    container.append(part)


LATE = {
    "list": (list, append),
    "extend": (list, lambda c, _, x: c.extend(iter([x]))),
    "+=": (list, lambda c, _, x: operator.iadd(c, [x])),
    "insert": (list, lambda c, _, x: c.insert(len(c), x)),
    "item": (lambda: [None, None], lambda c, k, x: operator.setitem(c, "ab".index(k) - 2, x)),
    "slice": (list, lambda c, _, x: operator.setitem(c, slice(9, None), [x])),
    "deque": (collections.deque, append),
    "UserList": (collections.UserList, append),
    "UserList +=": (collections.UserList, lambda c, _, x: operator.iadd(c, [x])),
    "UserList's data": (collections.UserList, lambda c, _, x: c.data.append(x)),
    "new data": (collections.UserList, lambda c, _, x: setattr(c, "data", [*c, x])),
    "own method": (Stack, lambda c, _, x: c.push(x)),
    "__tf_flatten__": (Components, lambda c, _, x: c.items.append(x)),
    "dict": (dict, operator.setitem),
    "update": (dict, lambda c, k, x: c.update([(k, x)])),
    "keywords": (dict, lambda c, k, x: c.update(**{k: x})),
    "setdefault": (dict, lambda c, k, x: c.setdefault(k, x)),
    "OrderedDict": (collections.OrderedDict, operator.setitem),
    "defaultdict": (lambda: collections.defaultdict(list), lambda c, k, x: c[k].append(x)),
    "UserDict": (collections.UserDict, operator.setitem),
    "ChainMap": (lambda: collections.ChainMap({}, {}), lambda c, k, x: c.maps[1].update({k: x})),
    "mapping of attributes": (_testing.Fields, setattr),
    "namespace": (types.SimpleNamespace, setattr),
    "dataclass": (Record, setattr),
    "slots": (Slotted, setattr),
    "list in a tuple": (lambda: ([],), lambda c, _, x: c[0].append(x)),
    "list in a dataclass": (lambda: Record([]), lambda c, _, x: c.a.append(x)),
}


@pytest.mark.parametrize("is_new", [False, True])
@pytest.mark.parametrize(("make", "add"), LATE.values(), ids=LATE)
def test_variables_that_are_added_later(tmp_path, make, add, is_new):
    saved = module(held=filled(make(), add, tf.Variable(1.0), tf.Variable(2.0)))
    path = tf.train.Checkpoint(model=saved).write(tmp_path / "c")
    held = make()
    model = module(held=held)
    status = tf.train.Checkpoint(model=model).read(path)
    assert model.held is held
    if is_new:
        model.held = held = make()
    for name, want in (("a", 1), ("b", 2)):
        for clone in (copy.copy(held), copy.deepcopy(held), pickle.loads(pickle.dumps(held))):
            assert type(clone) is type(make())
        add(held, name, variable := tf.Variable(0.0))
        assert variable == want
    status.assert_consumed()
    assert type(held) is type(make())
    model.held = filled(make(), add, variable := tf.Variable(7.0))
    assert variable == 7


@pytest.mark.parametrize("view", [types.MappingProxyType, dict.values])
def test_variables_that_are_added_later_behind_a_view(tmp_path, view):
    path = tf.train.Checkpoint(held=view({"a": tf.Variable(1.0)})).write(tmp_path / "c")
    items = {}
    tf.train.Checkpoint(held=view(items)).read(path)
    items["a"] = tf.Variable(0.0)
    assert items["a"] == 1 and type(items) is dict


def test_a_variable_that_a_cached_property_makes(tmp_path):
    class Lazy(tf.Module):
        @functools.cached_property
        def w(self):
            return tf.Variable(0)

    first, second = Lazy(), Lazy()
    first.w.assign(3)
    tf.train.Checkpoint(m=second).read(tf.train.Checkpoint(m=first).write(tmp_path / "c"))
    assert (second.w, Lazy().w) == (3, 0)


def test_a_tuple_that_grows(tmp_path):
    path = tf.train.Checkpoint(held=(tf.Variable(1), tf.Variable(2))).write(tmp_path / "c")
    checkpoint = tf.train.Checkpoint(held=())
    checkpoint.read(path)
    checkpoint.held += (tf.Variable(0),)
    checkpoint.held += (tf.Variable(0),)
    assert checkpoint.held == (1, 2)


def test_an_insertion_that_moves_restored_items_is_refused(tmp_path):
    path = tf.train.Checkpoint(held=[tf.Variable(1), tf.Variable(2)]).write(tmp_path / "c")
    held = collections.deque()
    tf.train.Checkpoint(held=held).read(path).expect_partial()
    held.appendleft(tf.Variable(0))
    with pytest.raises(ValueError, match="final order"):
        held.appendleft(tf.Variable(0))


def test_a_watched_container_is_freed(tmp_path):
    path = tf.train.Checkpoint(held=[tf.Variable(1), tf.Variable(2)]).write(tmp_path / "c")
    held = [tf.Variable(0)]
    tf.train.Checkpoint(held=held).read(path).expect_partial()
    weak = weakref.ref(held[0])
    del held
    gc.collect()
    assert weak() is None


def test_restoring_again_and_again_keeps_one_file_open(tmp_path):
    path = tf.train.Checkpoint(held=[tf.Variable(1)]).write(tmp_path / "c")
    held, counts = [], set()
    for _ in range(5):
        tf.train.Checkpoint(held=held).read(path).expect_partial()
        gc.collect()
        counts.add(len(os.listdir("/proc/self/fd")))
    assert len(counts) == 1


@pytest.mark.parametrize("kind", ["list", "+=", "deque", "UserList +=", "own method", "UserDict"])
def test_a_late_variable_takes_as_many_steps_among_many_as_among_few(tmp_path, kind):
    make, add = LATE[kind]

    def steps(count):
        saved, held, found = make(), make(), []
        for index in range(count):
            add(saved, f"v{index}", tf.Variable(1.0))
        tf.train.Checkpoint(held=held).read(tf.train.Checkpoint(held=saved).write(tmp_path / "c"))
        for index in range(count):
            if index == count - 2:
                sys.setprofile(lambda frame, *_: found.append(frame.f_code.co_name))
            add(held, f"v{index}", tf.Variable(0.0))
            sys.setprofile(None)
        return len(found)

    assert steps(200) < 1.5 * steps(20)


# Optimizers

OPTIMIZERS = [
    lambda: tf.optimizers.SGD(0.01, 0.9),
    lambda: tf.optimizers.Adam(0.1),
    lambda: tf.optimizers.AdamW(0.1, amsgrad=True),
]


class Run:
    def __init__(self, make=OPTIMIZERS[1], mode=lambda f: f):
        self.w = [tf.Variable([1.0, 2.0]), tf.Variable([-3.0, 0.5]), tf.Variable(2.0)]
        self.optimizer = make()
        self.model = tf.train.Checkpoint(w=self.w)
        self.alone = tf.train.Checkpoint(optimizer=self.optimizer)
        self.both = tf.train.Checkpoint(w=self.w, optimizer=self.optimizer)
        self._step = mode(lambda *used: self.optimizer.apply_gradients((v**3, v) for v in used))

    def train(self, count, order=(0, 1, 2)):
        for _ in range(count):
            self._step(*(self.w[index] for index in order))
        return [each.numpy().tolist() for each in self.w]


@pytest.mark.parametrize("make", OPTIMIZERS)
@pytest.mark.parametrize("mode", [tf.function, lambda f: f])
@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("order", [("model", "alone"), ("alone", "model")])
@pytest.mark.parametrize("is_one_file", [False, True])
def test_an_optimizer_in_a_checkpoint_of_its_own(tmp_path, make, mode, has_run, order, is_one_file):
    first, second = Run(make, mode), Run(make, mode)
    first.train(3), second.train(int(has_run))
    for name in order:
        path = getattr(first, "both" if is_one_file else name).write(tmp_path / name)
        status = getattr(second, name).read(path).expect_partial()
        status.assert_existing_objects_matched() if is_one_file else status.assert_consumed()
    assert second.train(2) == first.train(2)


def resumed(first, folder):
    second = Run()
    second.model.read(first.model.write(folder / "model"))
    second.alone.read(first.alone.write(folder / "optimizer"))
    return second


@pytest.mark.parametrize(("before", "after"), [((0, 1, 2), (2, 1, 0)), ((0, 2), (1, 2))])
def test_slots_find_their_variables_in_another_order(tmp_path, before, after):
    first = Run()
    first.train(3, before)
    second = resumed(first, tmp_path)
    assert second.train(1, after) == first.train(1, after)
    assert second.train(1) == first.train(1)


def test_slots_that_wait_for_their_variables_are_saved_and_pickled(tmp_path):
    first = Run()
    first.train(3)
    second = resumed(resumed(first, tmp_path), tmp_path)
    second.optimizer = pickle.loads(pickle.dumps(second.optimizer))
    assert second.train(2) == first.train(2)


def test_an_optimizer_alone_leaves_the_weights_and_refuses_another_model(tmp_path):
    first, second = Run(), Run()
    first.train(3)
    path = first.alone.write(tmp_path / "c")
    second.alone.read(path)
    other = tf.Variable([1.0, 2.0, 3.0], name="other")
    with pytest.raises(ValueError, match=r"none for variable `other`, which is float32\[3\]"):
        second.optimizer.apply([other], [other])
    assert second.train(0) == Run().train(0)
    built = tf.optimizers.Adam()
    built.apply([other], [other])
    with pytest.raises(ValueError, match="does not match"):
        tf.train.Checkpoint(optimizer=built).read(path).expect_partial()
    assert built.iterations == 1


def test_a_new_part_of_a_model_gets_no_slots_of_an_old_part(tmp_path):
    first, second = Run(), Run()
    first.train(3, (0, 2))
    tf.train.Checkpoint(old=first.w[0], body=first.w[2], o=first.optimizer).write(tmp_path / "c")
    later = tf.train.Checkpoint(new=second.w[1], o=second.optimizer)
    later.read(tmp_path / "c").expect_partial()
    later.body = second.w[2]
    assert second.train(1, (1, 2))[1:] == first.train(1, (1, 2))[1:]


@pytest.mark.parametrize("make", OPTIMIZERS)
@pytest.mark.parametrize("mode", [tf.function, lambda f: f])
@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("names", [["both"], ["model", "alone"], ["alone", "model"]])
def test_a_rollback_leaves_nothing_of_the_later_steps(tmp_path, make, mode, steps, names):
    run, other = Run(make, mode), Run(make, mode)
    run.train(steps, (0,)), other.train(steps, (0,))
    paths = {name: getattr(run, name).write(tmp_path / name) for name in names}
    run.train(3)
    for name, path in paths.items():
        getattr(run, name).read(path).assert_consumed()
    assert run.train(2) == other.train(2)


def test_a_later_restore_takes_the_place_of_slots_that_wait(tmp_path):
    first, second = Run(), Run()
    start = first.both.write(tmp_path / "start")
    first.train(3)
    second.alone.read(first.alone.write(tmp_path / "later"))
    second.both.read(start)
    assert second.train(2) == Run().train(2)


@pytest.mark.parametrize("has_path", [False, True])
@pytest.mark.parametrize("saved", [None, tf.float32, tf.float64])
@pytest.mark.parametrize("restored", [tf.float32, tf.float64])
def test_a_learning_rate_that_is_a_variable(tmp_path, has_path, saved, restored):
    def make(dtype):
        rate = tf.Variable(0.5, dtype=dtype or tf.float32)
        optimizer = tf.optimizers.SGD(rate if dtype else 0.5)
        more = {"rate": rate} if has_path and saved == restored else {}
        return rate, tf.train.Checkpoint(optimizer=optimizer, **more)

    _, first = make(saved)
    first.optimizer.learning_rate = 0.125
    rate, second = make(restored)
    second.read(first.write(tmp_path / "c")).assert_consumed()
    second.optimizer.apply([-1.0], [w := tf.Variable(0.0)])
    assert (rate, w) == (0.125, 0.125)


def test_the_variables_of_a_subclass_of_an_optimizer(tmp_path):
    class Averaging(tf.optimizers.SGD):
        def __init__(self):
            super().__init__()
            self.count, self.means = tf.Variable(0), []

    first, second = Averaging(), Averaging()
    first.count.assign(3), first.means.append(tf.Variable(4))
    status = tf.train.Checkpoint(o=second).read(tf.train.Checkpoint(o=first).write(tmp_path / "c"))
    second.means.append(tf.Variable(0))
    status.assert_consumed()
    assert (second.count, second.means) == (3, [4])


def test_an_optimizer_whose_count_has_a_path_of_its_own(tmp_path):
    first, second = Run(), Run()
    first.train(3)
    for run in (first, second):
        run.both.step, run.both.again = run.optimizer.iterations, run.optimizer
    second.both.read(first.both.write(tmp_path / "c")).assert_consumed()
    assert second.train(2) == first.train(2)


def test_a_learning_rate_that_a_module_gives(tmp_path):
    class Schedule(tf.Module):
        def __init__(self, rate):
            self.rate = tf.Variable(rate)

        def __call__(self):
            return self.rate

    first, second = (tf.optimizers.SGD(Schedule(rate)) for rate in (0.125, 0.5))
    tf.train.Checkpoint(o=second).read(tf.train.Checkpoint(o=first).write(tmp_path / "c"))
    second.apply([-1.0], [w := tf.Variable(0.0)])
    assert w == 0.125


def test_a_model_that_is_made_in_a_traced_step_with_an_optimizer_of_its_own(tmp_path):
    def make():
        model, optimizer = module(w=collections.deque()), tf.optimizers.Adam(0.1)

        @tf.function
        def step():
            if not model.w:
                model.w.extend([tf.Variable(1.0), tf.Variable(-2.0)])
            optimizer.apply_gradients((v**3, v) for v in model.w)
            return tf.stack(list(model.w))

        return step, {"m": tf.train.Checkpoint(model), "o": tf.train.Checkpoint(optimizer)}

    (first, saved), (second, restored) = make(), make()
    first(), first()
    statuses = [restored[key].read(each.write(tmp_path / key)) for key, each in saved.items()]
    assert second().numpy().tolist() == first().numpy().tolist()
    for status in statuses:
        status.assert_consumed()
