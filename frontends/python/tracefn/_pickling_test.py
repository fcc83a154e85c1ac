"""Pickles and deep copies. tests/examples has cloudpickle's side, and tests/formats old pickles."""

import collections
import copy
import dataclasses
import functools
import io
import pickle
import pickletools

import numpy as np
import pytest

import tracefn as tf
from tracefn import _pickling
from tracefn._values import dtypes

VECTOR = tf.TensorSpec([None])
Pair = collections.namedtuple("Pair", ["second", "first"])


def names_in(data):
    names = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            names.add((module, name))
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load(), names


def through_pickle(value, protocol=pickle.HIGHEST_PROTOCOL):
    """Also checks that no private name but the one is stored."""
    result, names = names_in(pickle.dumps(value, protocol))
    private = {n for n in names if n[0].startswith("tracefn") and "._" in ".".join(n)}
    assert {n for n in private if n[0] != __name__} <= {("tracefn._pickling", "restore")}
    return result


@pytest.fixture(
    params=[through_pickle, functools.partial(through_pickle, protocol=2), copy.deepcopy]
)
def clone(request):
    return request.param


def plain(nest):
    return tf.nest.map_structure(lambda x: x if x is None else x.numpy().tolist(), nest)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_tensors_keep_their_bits(protocol):
    for dtype in (each for each in dtypes.BY_NUMBER.values() if each.size):
        for shape in [(), (0, 3), (2, 3), (5000,)]:
            x = tf.cast(tf.random.stateless_uniform(shape, [1, 2], 0, 3), dtype)
            back = through_pickle(x, protocol)
            assert (back.dtype, back.shape) == (dtype, shape)
            assert back.numpy().tobytes() == x.numpy().tobytes()
    odd = np.array([0x7FC00123, 0x80000000], np.uint32)
    back = through_pickle(tf.constant(odd.view(np.float32)), protocol)
    assert back.numpy().view(np.uint32).tolist() == odd.tolist()
    for x in (tf.constant(b"a\0"), tf.constant([[b"", b"\xff\0"]]), tf.zeros([2, 0], tf.string)):
        back = through_pickle(x, protocol)
        assert (back.dtype, back.shape, repr(back)) == (tf.string, x.shape, repr(x))


def test_large_tensors_go_out_of_band_and_come_back_apart():
    x, buffers = tf.range(10000), []
    data = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(data) < 500 and np.shares_memory(buffers[0].raw(), x) and buffers[0].raw().readonly
    received = bytearray(buffers[0])
    back = pickle.loads(data, buffers=[received])
    received[:] = bytes(len(received))
    assert back.numpy().tolist() == list(range(10000))
    with pytest.raises(tf.errors.DataLossError, match=r"4 bytes are no int32 tensor of shape"):
        pickle.loads(data, buffers=[received[:4]])


def test_what_has_no_value_is_refused():
    with pytest.raises(TypeError, match="pickling needs a value"):
        tf.function(pickle.dumps)(tf.ones([]))
    for value in (tf.Variable(1).handle, tf.TensorArray(tf.int32, 1)):
        with pytest.raises(TypeError, match="tensor cannot be pickled"):
            pickle.dumps(value)


def test_a_newer_pickle_is_refused():
    data = pickletools.optimize(pickle.dumps(tf.int8, 4))
    assert data.count(b"K\x01") == 1 == _pickling.VERSION
    for newer in (data.replace(b"K\x01", b"K\x02"), data.replace(b"dtype", b"later")):
        with pytest.raises(pickle.UnpicklingError, match="newer tracefn.*Upgrade"):
            pickle.loads(newer)


def test_the_same_objects_give_the_same_bytes():
    v = tf.Variable(tf.ones([3]))
    concrete = tf.function(lambda x: x + v).get_concrete_function(v.read_value())
    objects = [v.shape, v, concrete]
    first = pickle.dumps(objects)
    assert len({tf.zeros([0, size]).shape for size in range(2000)}) == 2000  # Fills a cache.
    assert pickle.dumps(objects) == first


def test_descriptions(clone):
    values = [tf.TensorShape(None), tf.TensorShape([None, 2]), tf.TensorSpec([], tf.int8, "x")]
    assert repr(clone(values)) == repr(values) and clone(tf.bfloat16) is tf.bfloat16


class OwnError(tf.errors.NotFoundError):
    def __init__(self, key):
        super().__init__(None, None, f"no {key}")
        self.key = key


def throw(error):
    raise error


@pytest.mark.parametrize(
    "fail",
    [
        lambda: tf.ones([2]) + tf.ones([3]),
        lambda: tf.gather([1], [3]),
        lambda: tf.saved_model.load("absent"),
        lambda: tf.TensorArray(tf.int32, 1).read(3),
        lambda: tf.GradientTape().watch(1),
        lambda: tf.function(float, autograph=False)(tf.ones([])),
        lambda: throw(tf.errors.OpError(None, None, "odd", 77)),
        lambda: throw(OwnError("key")),
    ],
)
def test_errors_are_caught_by_the_same_clauses(clone, fail):
    with pytest.raises(Exception) as caught:
        fail()
    error = caught.value
    error.extra = 5
    back = clone(error)
    assert (str(back), vars(back)) == (str(error), vars(error))
    public = [getattr(tf.errors, name) for name in tf.errors.__all__]
    for kind in (*public, OwnError, TypeError, ValueError, OSError, AttributeError):
        assert isinstance(back, kind) == isinstance(error, kind)


class Tagged(tf.Variable):
    def __init__(self, tag):
        super().__init__([1.0], shape=[None], name="tagged", trainable=False, constraint=tf.abs)
        self.tag = tag


def test_a_variable_keeps_its_facts(clone):
    v = Tagged("t")
    back, again, keyed = clone([v, v, {v.ref(): 1}])
    assert back is again and keyed[back.ref()] == 1
    facts = type(back), back.tag, back.name, back.trainable, back.constraint, back.shape
    assert facts == (Tagged, "t", "tagged:0", False, tf.abs, [None])
    back.assign([2, 3])
    assert plain([v, back]) == [[1], [2, 3]]


class Model(tf.Module):
    def __init__(self):
        super().__init__(name="net")
        self.w = tf.Variable([1.0, 2.0], name="w")
        self.inner = tf.Module()
        self.inner.tied, self.inner.outer = self.w, self
        self.own = tf.function(self.untraced)

    def untraced(self, x):
        return x * self.w

    @tf.function(input_signature=[VECTOR])
    def __call__(self, x):
        return x * self.w

    renamed = tf.function(untraced)

    @tf.function
    def looked_up(self, x):
        return tf.py_function(lambda y: y * self.w, [x], tf.float32)

    @staticmethod
    @tf.function
    def static(x):
        return x + 1


class Child(Model):
    __slots__ = ("offset",)

    @tf.function
    def __call__(self, x):
        return super().__call__(x) + self.offset


def test_a_module_shares_within_a_copy_and_not_with_the_original(clone):
    model, x = Model(), tf.ones([2])
    calls = [model, model.__call__, model.own, model.renamed, model.looked_up]
    assert plain([call(x) for call in calls]) == [[1, 2]] * 5
    for first in range(len(calls)):
        _, copies, w = clone((calls[first], calls, model.w))
        back = copies[0]
        assert back.w is w is back.inner.tied and back.inner.outer is back and back.name == "net"
        w.assign([3, 4])
        assert plain([call(x) for call in copies]) == [[3, 4]] * 5
    assert plain(model(x)) == [1, 2]


def test_slots_and_overridden_methods(clone):
    child = Child()
    child.offset = 10
    own, inherited = clone([child.__call__, super(Child, child).__call__])
    assert plain([own(tf.ones([2])), inherited(tf.ones([2]))]) == [[11, 12], [1, 2]]


class Choosy(tf.Module):
    def __getstate__(self):
        return [self.kept]

    def __setstate__(self, state):
        (self.kept,) = state


class Reducing(tf.Module):
    def __reduce__(self):
        return str, ("mine",)


def test_a_subclass_may_pickle_in_its_own_way(clone):
    choosy = Choosy()
    choosy.kept, choosy.dropped = 1, 2
    assert vars(clone(choosy)) == {"kept": 1} and clone(Reducing()) == "mine"


def test_a_checkpoint_whose_restore_is_unfinished(clone, tmp_path):
    prefix = tf.train.Checkpoint(a=tf.Variable(1), b=tf.Variable(2)).write(tmp_path / "c")
    checkpoint = tf.train.Checkpoint(a=tf.Variable(0))
    checkpoint.read(prefix).expect_partial()
    back = clone(checkpoint)
    back.read(prefix)
    back.b = tf.Variable(0)
    assert plain([back.a, back.b]) == [1, 2]


@tf.function
def decorated(x, by=2):
    return x * by


def undecorated(x, by=2):
    return x * by


@tf.Module.with_name_scope
@tf.function
def wrapped(self):
    pass


def test_a_function_that_has_a_name_is_pickled_by_it(clone):
    decorated.unpicklable = lambda: None
    for function in (decorated, Model.static, Model.__call__, wrapped, tf.matmul, tf.tanh):
        assert clone(function) is function
    assert decorated.__qualname__ == decorated.python_function.__qualname__ == "decorated"


def test_another_function_keeps_its_options_and_attributes():
    function = tf.function(undecorated, [VECTOR], jit_compile=True)
    function.tag = "t"
    function([1.0])
    back, partial = through_pickle([function, tf.function(functools.partial(undecorated, by=5))])
    assert (back.input_signature, back.tag, back.__name__) == ((VECTOR,), "t", "undecorated")
    assert plain([back([1, 2]), partial(tf.constant(1))]) == [[2, 4], 5]
    assert vars(back._options) == vars(function._options)


@pytest.mark.parametrize(
    "make",
    [
        lambda: tf.optimizers.SGD(0.1),
        lambda: tf.optimizers.SGD(tf.Variable(0.1), momentum=0.5, nesterov=True, clipnorm=1),
        lambda: tf.optimizers.AdamW(functools.partial(float, 0.1), amsgrad=True, name="mine"),
    ],
)
def test_an_optimizer_goes_on_as_the_original_does(clone, make):
    def step(optimizer, variables):
        optimizer.apply([v * v for v in variables], variables)

    variables, optimizer = [tf.Variable([1.0, 2.0]), tf.Variable(3.0)], make()
    step(optimizer, variables[::-1])
    copies, other = clone((variables, optimizer))
    assert type(other) is type(optimizer) and other.name == optimizer.name
    for each, own in ((optimizer, variables), (other, copies)):
        step(each, own)
    assert plain(copies + other.variables) == plain(variables + optimizer.variables)
    assert int(other.iterations) == 2


@dataclasses.dataclass
class Record:
    total: object
    rest: object = None


def test_a_concrete_function_keeps_its_signature(clone):
    table, rows = tf.constant([10, 20]), tf.TensorArray(tf.int32, 1).write(0, 7)

    @tf.function
    def f(pair, /, by, *, named, flag=True):
        total = pair.first * by
        for i in tf.range(pair.second):
            total += table[i] if total > 3 else 1
        return {"z": Record(total), "a": (named["y"] - named["x"], rows.write(0, total), None)}

    spec = tf.TensorSpec([], tf.int32)
    concrete = f.get_concrete_function(Pair(spec, spec), 3, named={"y": VECTOR, "x": VECTOR})
    back = clone(concrete)
    assert back.structured_input_signature == concrete.structured_input_signature
    assert [x.name for x in back.inputs[:4]] == [x.name for x in concrete.inputs[:4]]
    result = back(
        Pair(tf.constant(2), tf.constant(1)), named={"x": tf.ones([1]), "y": tf.ones([2]) * 3}
    )
    assert int(result["z"].total) == int(result["a"][1].read(0)) == 24
    assert plain(result["a"][::2]) == ([2, 2], None)
    with pytest.raises(TypeError, match="`by` must be 3"):
        back(Pair(2, 1), 4, named={"x": [1.0], "y": [1.0]})


def test_a_concrete_training_step_shares_variables_and_slots(clone):
    model, optimizer = Model(), tf.optimizers.Adam(0.1)

    @tf.function
    def step(w, x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(model(x) ** 2)
        optimizer.apply([tape.gradient(loss, w)], [w])

    model.step = step.get_concrete_function(model.w, VECTOR)
    model.step(x=[1.0, 2.0])
    concrete, back, other = clone((model.step, model, optimizer))
    assert back.step is concrete and any(v is back.w for v in concrete.variables)
    concrete(back.w, tf.constant([3.0, 1.0]))
    assert int(other.iterations) == 2 and int(optimizer.iterations) == 1
    model.step(x=[3.0, 1.0])
    assert plain([back.w, *other.variables]) == plain([model.w, *optimizer.variables])


def test_a_concrete_function_is_differentiated_and_copied_again(clone):
    model = Model()
    concrete, w = clone(clone((model.__call__.get_concrete_function(), model.w)))
    with tf.GradientTape() as tape:
        y = concrete(tf.constant([5.0, 6.0]))
    assert plain(tape.gradient(y, w)) == [5, 6]


def test_a_custom_gradient_is_kept_by_a_copy_and_a_pickle():
    halved = tf.custom_gradient(lambda x: (x * 1, lambda dy: dy / 2))
    concrete, x = tf.function(halved).get_concrete_function(VECTOR), tf.ones([1])

    def gradient(function):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return plain(tape.gradient(y, x))

    assert gradient(copy.deepcopy(concrete)) == [0.5]
    back = through_pickle(concrete)
    assert plain(back(x)) == [1]
    assert gradient(back) == [0.5]


def test_a_concrete_function_with_a_callback_is_refused(clone):
    def lookup(x):
        return x

    inner = tf.function(lambda x: tf.numpy_function(lookup, [x], tf.float32))
    outer = tf.function(lambda x: inner(x) if x[0] > 0 else x)
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"`lookup` \(.*_test\.py:\d+"):
        clone([outer.get_concrete_function(VECTOR)])


def test_a_loaded_graph_def(clone, tmp_path):
    tf.export_graph_def(Model().__call__.get_concrete_function(), tmp_path / "f.pb")
    loaded = tf.load_graph_def(tmp_path / "f.pb")
    (tmp_path / "f.pb").unlink()
    assert plain(clone(loaded)([3.0])) == [[3, 6]]


@pytest.fixture
def saved(tmp_path):
    model = Model()
    (tmp_path / "words").write_text("")
    model.words = tf.saved_model.Asset(tmp_path / "words")
    model.add = tf.function(lambda x, by=2: model.w.assign_add(x * by))
    model.add.get_concrete_function(VECTOR)
    tf.saved_model.save(model, tmp_path / "model", signatures=model.__call__)
    return tmp_path / "model"


def test_a_loaded_model(clone, saved, tmp_path):
    loaded = tf.saved_model.load(saved)
    saved.rename(tmp_path / "gone")
    back, x = clone(clone(loaded)), tf.ones([2])
    back.add(x)
    served = back.signatures["serving_default"](x=x)
    assert plain([back(x), back.w, served, loaded(x)]) == [
        [3, 4],
        [3, 4],
        {"output_0": [3, 4]},
        [1, 2],
    ]
    assert back.inner.tied is back.w and repr(back.words) == repr(loaded.words)
    del back.words
    tf.saved_model.save(back, saved)
    assert plain(tf.saved_model.load(saved)(x)) == [3, 4]


def test_a_variable_without_a_value(clone, saved):
    options = tf.saved_model.LoadOptions(experimental_skip_checkpoint=True)
    back = clone(tf.saved_model.load(saved, options=options))
    assert repr(back.w) == "<tf.Variable 'w:0' shape=(2,) dtype=float32, numpy=<unavailable>>"
    back.w.assign([5, 6])
    assert plain(back([1.0])) == [5, 6]


def test_a_loaded_function_that_is_not_supported_fails_alone(clone, saved):
    file = saved / "saved_model.pb"
    file.write_bytes(file.read_bytes().replace(b"AssignAddVariableOp", b"AssignOddVariableOp"))
    back = clone(tf.saved_model.load(saved))
    assert plain(back([1.0])) == [1, 2]
    with pytest.raises(tf.errors.UnimplementedError, match="AssignOddVariableOp"):
        back.add([1.0, 1.0])
