"""Datasets and iterators in traced functions."""

import pytest

import tracefn as tf

Dataset = tf.data.Dataset
SCALAR = tf.TensorSpec([], tf.int64)


def total(items):
    result = tf.constant(0, tf.int64)
    for item in items:
        result += item
    return result


def with_jumps(items):
    result = tf.constant(0, tf.int64)
    for i, item in enumerate(items, 1):
        if i % 2 == 0:
            continue
        if item > 6:
            break
        result += item * i
    return result


def zipped(items):
    result = tf.constant(0, tf.int64)
    for i, a, (j, b), c in zip(range(9), items, enumerate(Dataset.range(5, 99)), tf.range(4)):  # noqa: B905
        result += a * b + i + j + tf.cast(c, tf.int64)
    return result


def returning(items):
    for item in items:
        if item > 3:
            return item
    return tf.constant(-1, tf.int64)


def by_next(items):
    iterator, result = iter(items), tf.constant(0, tf.int64)
    for _ in tf.range(3):
        result += next(iterator) * iterator.get_next()
    return result + total(iterator)


def by_optional(items):
    iterator, result = iter(items), tf.constant(0, tf.int64)
    found = iterator.get_next_as_optional()
    while found.has_value():
        result += found.get_value()
        found = iterator.get_next_as_optional()
    return result


def by_default(items):
    iterator, result = iter(items), tf.constant(0, tf.int64)
    for _ in tf.range(12):
        result += next(iterator, 100)
    return result


def nested(items):
    result = tf.constant(0, tf.int64)
    for item in items:
        for window in Dataset.range(item).map(lambda x: x * item).window(2):  # noqa: B023
            result += total(window)
    return result


def comprehended(items):
    return tf.reduce_sum(tf.stack([x * x for x in items]))


@pytest.mark.parametrize("wrap", [lambda data: data, iter], ids=["dataset", "iterator"])
@pytest.mark.parametrize(
    "function",
    [total, with_jumps, zipped, returning, by_next, by_optional, by_default, nested, comprehended],
)
def test_a_trace_agrees_with_eager_code_and_serves_other_data(function, wrap):
    traced = tf.function(function)
    for data in Dataset.range(10), Dataset.range(2, 9).map(lambda x: x + 1).prefetch(1):
        assert traced(wrap(data)) == function(wrap(data))
    assert traced.experimental_get_tracing_count() == 1


def test_break_computes_no_further_element():
    seen = []
    data = Dataset.range(9).map(
        lambda x: tf.py_function(lambda x: seen.append(x) or x, [x], tf.int64)
    )
    iterator = iter(data)
    assert tf.function(returning)(iterator) == 4 and len(seen) == 5 and next(iterator) == 5


def test_the_check_mode_reads_each_element_once():
    iterator, step = iter(Dataset.range(9).shuffle(1).prefetch(2)), tf.function(lambda it: next(it))
    tf.config.check_functions(True)
    try:
        assert [step(iterator), step(iterator)] == [0, 1]
        assert tf.function(with_jumps)(Dataset.range(9)) == with_jumps(Dataset.range(9))
        assert list(tf.function(lambda data: data.take(1))(Dataset.range(9))) == [0]
    finally:
        tf.config.check_functions(False)
    assert next(iterator) == 2


def test_captures():
    data = Dataset.range(4)
    iterator = iter(data)
    whole, step = tf.function(lambda: total(data) + len(data)), tf.function(lambda: next(iterator))
    assert [whole(), whole(), step(), next(iterator), step(), step()] == [10, 10, 0, 1, 2, 3]
    with pytest.raises(tf.errors.OutOfRangeError):
        step()


def test_attributes_of_a_module(tmp_path):
    class Trainer(tf.Module):
        def __init__(self):
            self.data = Dataset.range(1, 5)
            self.rows = iter(self.data)
            self.sum = tf.Variable(0, dtype=tf.int64)

        @tf.function
        def step(self):
            return self.sum.assign_add(next(self.rows) * total(self.data))

    first, second = Trainer(), Trainer()
    assert [first.step(), first.step()] == [10, 30] and len(first.variables) == 1
    assert first.step.experimental_get_tracing_count() == 1
    tf.train.Checkpoint(second).read(tf.train.Checkpoint(first).write(tmp_path / "c"))
    assert second.step() == 60


def test_a_saved_model_leaves_datasets_and_iterators_out(tmp_path):
    module = tf.Module()
    module.data, module.v = Dataset.range(3), tf.Variable(2)
    module.rows = [iter(module.data)]
    tf.saved_model.save(module, tmp_path)
    assert tf.saved_model.load(tmp_path).v == 2
    module.step = tf.function(lambda: total(module.data), [])
    with pytest.raises(tf.errors.FailedPreconditionError, match="dataset"):
        tf.saved_model.save(module, tmp_path)


def test_another_spec_is_another_trace():
    count = tf.function(lambda data: data.reduce(0, lambda n, _: n + 1))
    numbers = Dataset.range(6)
    assert [count(numbers), count(numbers.batch(4)), count(numbers.take(1))] == [6, 2, 1]
    assert count.experimental_get_tracing_count() == 2


@pytest.mark.parametrize("kind, wrap", [("DatasetSpec", lambda data: data), ("IteratorSpec", iter)])
def test_signatures(kind, wrap):
    spec = getattr(tf.data, kind)(SCALAR)
    assert tf.type_spec_from_value(wrap(Dataset.range(1))) == spec
    for traced in tf.function(total, [spec]), tf.function(total).get_concrete_function(spec):
        assert traced(wrap(Dataset.range(4))) == 6
        with pytest.raises(TypeError):
            traced(wrap(Dataset.range(4).batch(2)))


def test_a_dataset_crosses_a_branch_and_is_returned():
    @tf.function
    def choose(data, flag):
        if flag:
            data = data.skip(2)
        return data.batch(9)

    assert choose(Dataset.range(4), tf.constant(True)).get_single_element().shape == [2]
    assert choose(Dataset.range(4), tf.constant(False)).get_single_element().shape == [4]


def test_gradients_pass_through_a_loop_over_a_dataset():
    w = tf.Variable(2.0)

    def loss(data):
        result = 1.0
        for x in data:
            result = result * w + x
        return result

    def gradient(function, data):
        with tf.GradientTape() as tape:
            value = function(data)
        return tape.gradient(value, w)

    data = Dataset.from_tensor_slices([1.0, 2.0, 3.0])
    assert gradient(loss, data) == gradient(tf.function(loss), data) == 18
    assert tf.function(gradient)(loss, data) == tf.function(gradient)(loss, iter(data)) == 18


def test_a_training_loop():
    w, optimizer = tf.Variable(0.0), tf.optimizers.SGD(0.1)

    @tf.function
    def train(data):
        for x, y in data:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((w * x - y) ** 2)
            optimizer.apply_gradients([(tape.gradient(loss, w), w)])

    train(Dataset.from_tensor_slices(([1.0, 2.0, 1.5], [3.0, 6.0, 4.5])).batch(2).repeat(20))
    assert float(w) == pytest.approx(3, abs=1e-3)


def test_an_unconverted_loop_is_refused():
    with pytest.raises(ValueError, match="AutoGraph"):
        tf.function(lambda data: [x for x in data], autograph=False)(Dataset.range(3))  # noqa: C416
