"""Datasets in eager code. tests/interop/datasets_test.py compares their elements with TensorFlow's."""

import collections
import gc
import pickle
import weakref

import numpy as np
import pytest

import tracefn as tf

Dataset = tf.data.Dataset
SCALAR = tf.TensorSpec([], tf.int64)


def listed(data):
    return [np.asarray(each).tolist() for each in data.as_numpy_iterator()]


def through_python(function, data, **options):
    return data.map(lambda x: tf.py_function(function, [x], tf.int64), **options)


def test_length_and_text():
    data = Dataset.range(5).batch(2)
    assert len(data) == 3 and Dataset.range(0)
    assert repr(data) == f"<Dataset element_spec={tf.TensorSpec([None], tf.int64)!r}>"
    assert len(list(data.filter(lambda x: True))) == 3
    with pytest.raises(TypeError, match="infinite"):
        len(data.repeat())
    with pytest.raises(TypeError, match="unknown"):
        len(data.filter(lambda x: True))
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(data)


def test_the_ends_of_an_iterator():
    iterator = iter(Dataset.range(2))
    assert isinstance(iterator, tf.data.Iterator) and iterator.element_spec == SCALAR
    assert iterator.get_next() == 0 and iterator.get_next_as_optional().get_value() == 1
    assert next(iterator, "none") == "none"
    with pytest.raises(tf.errors.OutOfRangeError):
        iterator.get_next()
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not have a value"):
        iterator.get_next_as_optional().get_value()


def test_elements_keep_their_containers():
    pair = collections.namedtuple("Pair", "x y")
    (element,) = Dataset.from_tensors({"z": pair(1, None), "a": (2, {"c": 3, "b": [4]})})
    assert list(element) == ["z", "a"] and type(element["z"]) is pair and element["z"].y is None
    (element,) = Dataset.from_tensors({"z": 1, "a": (2, {"c": 3, "b": 4})})
    assert list(element) == ["z", "a"] and element == {"z": 1, "a": (2, {"c": 3, "b": 4})}


def test_a_mapped_function_sees_the_present_value_of_a_variable():
    scale = tf.Variable(1, dtype=tf.int64)
    data = Dataset.range(3).map(lambda x: x * scale if x > 0 else x - 1)
    scale.assign(5)
    assert listed(data) == [-1, 5, 10]


class Custom(Exception):
    pass


def fail_at_two(x):
    if x == 2:
        raise Custom("two")
    return x


@pytest.mark.parametrize("calls", [None, 3])
def test_an_error_keeps_its_type_and_its_place(calls):
    data = through_python(fail_at_two, Dataset.range(4), num_parallel_calls=calls).prefetch(2)
    iterator = iter(data)
    assert [next(iterator), next(iterator)] == [0, 1]
    with pytest.raises(Custom, match="two"):
        next(iterator)
    assert list(iterator) == [3]
    assert listed(data.ignore_errors()) == [0, 1, 3]


@pytest.mark.parametrize("calls", [None, 3])
def test_a_stop_iteration_from_a_function_is_not_the_end(calls):
    short = iter([7])
    data = through_python(lambda x: x or next(short), Dataset.range(2), num_parallel_calls=calls)
    assert listed(data) == [7, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="from_generator") as caught:
        listed(data)
    assert isinstance(caught.value.__cause__, StopIteration)


@pytest.mark.parametrize("count", [2, 100, 1001])
def test_threads_pass_on_what_they_have_while_the_input_gives_no_more(count):
    data = Dataset.counter().filter(lambda x: x < count)
    assert listed(data.prefetch(1).take(count)) == list(range(count))
    assert listed(data.map(tf.negative, 2).take(count)) == list(range(0, -count, -1))


def test_a_gap_in_the_input_changes_no_random_number():
    def noise(calls):
        data = Dataset.range(1_000_000).filter(lambda x: x % 400_000 < 100)
        return listed(data.map(lambda _: tf.random.uniform([], seed=1), calls))

    tf.random.set_seed(1)
    expected = noise(None)
    tf.random.set_seed(1)
    found = noise(2)
    tf.random.set_seed(None)
    assert len(found) == 300 and found == expected


def test_ignore_errors_passes_an_interrupt_on():
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(through_python(interrupt, Dataset.range(2)).ignore_errors())


def test_a_generator_is_closed_with_its_iterator():
    events = []

    def numbers(first):
        try:
            yield from range(first, 100)
        finally:
            events.append("closed")

    data = Dataset.from_generator(numbers, args=[7], output_signature=SCALAR)
    iterator = iter(data)
    assert next(iterator) == 7 and not events
    del iterator
    assert events == ["closed"]


@pytest.mark.parametrize("value", [[1, 2], "text", 1.5, (1, 2), None])
def test_a_generator_must_fit_its_signature(value):
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
        list(Dataset.from_generator(lambda: [value], output_signature=SCALAR))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [(1.0, tf.int32), (1, tf.bool), (tf.constant(1), tf.float32), (tf.constant(1.0), tf.float64)],
)
def test_a_generator_may_yield_another_dtype_that_keeps_the_value(value, dtype):
    (element,) = Dataset.from_generator(lambda: [value], output_signature=tf.TensorSpec([], dtype))
    assert element.dtype == dtype and element.numpy() == 1


def test_the_experimental_names_of_methods():
    data = tf.data.experimental.Counter(1, 2, tf.int32).map(tf.range).take(3)
    (batch,) = data.apply(tf.data.experimental.dense_to_ragged_batch(2, True, tf.int32))
    assert batch.to_list() == [[0], [0, 1, 2]] and batch.row_splits.dtype == tf.int32


def test_callbacks_live_as_long_as_what_needs_them():
    def made():
        source = Dataset.from_generator(lambda: range(3), output_signature=SCALAR)
        return through_python(lambda x: x + 1, source)

    def captured(data):
        return tf.function(lambda: data.take(3))()

    others = {
        "iterator": iter(made()),
        "returned": tf.function(lambda data: data.take(3))(made()),
        "made in a trace": tf.function(made)(),
        "nested": Dataset.from_tensors(made()).flat_map(lambda data: data),
        "inner": next(iter(Dataset.range(1).map(lambda _: made()))),
        "captured": captured(made()),
        "yielded": next(
            iter(Dataset.from_generator(lambda: [made()], output_signature=made()._type_spec))
        ),
    }
    gc.collect()
    for name, each in others.items():
        assert list(each) == [1, 2, 3], name


def optional_of(data):
    return iter(Dataset.from_tensors(data)).get_next_as_optional()


take_from_dict = tf.function(lambda given: [given["x"].take(1)])
take_next = tf.function(lambda iterator: next(iterator))
take_value = tf.function(lambda optional: optional.get_value())


@pytest.mark.parametrize(
    "derive",
    [
        tf.function(lambda data: data.batch(2)),
        tf.function(lambda data: data.batch(2)).get_concrete_function(tf.data.DatasetSpec(SCALAR)),
        lambda data: take_from_dict({"x": data})[0],
        lambda data: take_next(iter(data.window(1))),
        lambda data: take_value(optional_of(data)),
        lambda data: next(iter(Dataset.from_tensors(data))),
        lambda data: optional_of(data).get_value(),
    ],
    ids=["function", "concrete", "dict", "iterator", "passed optional", "element", "optional"],
)
def test_a_dataset_does_not_keep_the_callbacks_of_earlier_epochs(derive):
    train = tf.function(lambda data: data.reduce(0, lambda n, _: n + 1))
    generators = weakref.WeakSet()
    for _ in range(10):

        def numbers():
            yield 1

        generators.add(numbers)
        data = derive(Dataset.from_generator(numbers, output_signature=SCALAR))
        assert train(data) == 1
    gc.collect()
    assert len(generators) <= 2  # The last, and the one that was there for the traces.


@pytest.mark.parametrize("initial", [None, [0.9, 0.1, 0.0]])
def test_resampling_reaches_the_target_and_draws_anew_for_each_pass(initial):
    source = Dataset.range(10_000).shuffle(1000, seed=1)
    data = source.rejection_resample(lambda x: 1 if x % 10 == 0 else 0, [0.6, 0.4, 0], initial, 1)
    (labels, first), (_, second) = data.batch(10_000).repeat(2).as_numpy_iterator()
    assert labels.mean() == pytest.approx(0.4, abs=0.03)
    assert len(set(first)) == len(first) == pytest.approx(2500, rel=0.1)
    assert set(first) != set(second) and (labels == (first % 10 == 0)).all()


def test_resampling_refuses_classes_that_do_not_fit():
    with pytest.raises(ValueError, match="initial_dist"):
        Dataset.range(3).rejection_resample(lambda x: x, [0.5, 0.5], [1.0])
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(Dataset.range(3).rejection_resample(lambda x: x, [0.5, 0.5]))


def test_an_object_that_feeds_its_own_dataset_is_freed():
    class Loader:
        def __init__(self):
            source = Dataset.from_generator(self.numbers, output_signature=SCALAR)
            self.iterator = iter(through_python(self.load, source))

        def numbers(self):
            yield from range(9)

        def load(self, x):
            return x

    loader = Loader()
    assert next(loader.iterator) == 0
    reference = weakref.ref(loader)
    del loader
    gc.collect()
    assert reference() is None


def test_an_iterator_resumes_from_a_checkpoint(tmp_path):
    def pipeline():
        data = Dataset.range(20).shuffle(8, seed=3).repeat(2)
        return data.map(lambda x: x * 2, 2).batch(3).prefetch(2)

    first, second = iter(pipeline()), pipeline().as_numpy_iterator()
    for _ in range(5):
        next(first)
    path = tf.train.Checkpoint(rows=first, data=pipeline()).save(tmp_path / "c")
    tf.train.Checkpoint(rows=second).restore(path).assert_consumed()
    rest = [each.numpy().tolist() for each in first]
    assert len(rest) == 9 and [each.tolist() for each in second] == rest


def test_options_merge_and_refuse_other_names():
    first, second = tf.data.Options(), tf.data.Options()
    first.experimental_deterministic = False
    second.threading.private_threadpool_size = 2
    options = Dataset.range(2).with_options(first).batch(2).with_options(second).options()
    assert (options.deterministic, options.threading.private_threadpool_size) == (False, 2)
    with pytest.raises(AttributeError, match="determinstic"):
        first.determinstic = True


def test_files_by_path_by_pattern_and_in_parallel(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.txt").write_text(f"{name},1\n{name},2\n")
    paths = sorted(tmp_path.iterdir())
    names = Dataset.list_files(tmp_path / "*.txt", shuffle=False)
    lines = [b"a,1", b"a,2", b"b,1", b"b,2"]
    assert listed(tf.data.TextLineDataset(paths)) == listed(tf.data.TextLineDataset(names)) == lines
    assert listed(tf.data.TextLineDataset(paths, num_parallel_reads=2)) == lines[::2] + lines[1::2]
    assert listed(tf.data.FixedLengthRecordDataset(paths[0], 3, 1, 1)) == [b",1\n", b"a,2"]
    rows = tf.data.experimental.CsvDataset(paths[1], [tf.string, 0])
    assert list(rows.as_numpy_iterator()) == [(b"b", 1), (b"b", 2)]
    with pytest.raises(tf.errors.InvalidArgumentError, match="No files matched"):
        Dataset.list_files(tmp_path / "*.csv")
