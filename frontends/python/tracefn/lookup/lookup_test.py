"""Tables in traces, tapes, checkpoints and pickles. tests/interop compares them with TensorFlow."""

import concurrent.futures
import copy
import pickle
import random

import numpy as np
import pytest

import tracefn as tf

TEXT = tf.TensorSpec([None], tf.string)


def static(**entries):
    pairs = tf.lookup.KeyValueTensorInitializer(list(entries), list(entries.values()))
    return tf.lookup.StaticHashTable(pairs, -1)


def counter():
    return tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)


def from_file(path):
    return tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1), -1
    )


def values(table, *keys):
    return table.lookup(list(keys)).numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [b"a\nb\n", b"a\nb", b"a\r\nb\r\n", b"a\rb\r", b"\xef\xbb\xbfa\r\nb", b"a\nb\n\n\r\n"],
)
def test_a_vocabulary_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "v.txt").write_bytes(text)
    table = from_file(tmp_path / "v.txt")
    assert (values(table, "a", "b", ""), table.size()) == ([0, 1, -1], 2)


@pytest.mark.parametrize(
    "text, message",
    [
        (b"a\n\nb\n", r"v\.txt:2: the line is blank"),
        (b"a\nb\na\n", r'v\.txt: the key "a" has two values, 0 and 2'),
        ("a\nb\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_vocabulary_names_its_fault(tmp_path, text, message):
    (tmp_path / "v.txt").write_bytes(text)
    with pytest.raises(tf.errors.OpError, match=message):
        from_file(tmp_path / "v.txt")


@pytest.mark.parametrize("is_dense", [False, True])
def test_a_mutable_table_agrees_with_a_dict(is_dense):
    tables = tf.lookup.experimental
    arguments = (tf.int64, tf.string, "")
    table = (
        tables.DenseHashTable(*arguments, -1, -2)
        if is_dense
        else tables.MutableHashTable(*arguments)
    )
    held, choose = {}, random.Random(0)
    for step in range(200):
        keys = choose.choices(range(50), k=choose.randrange(1, 8))
        if choose.random() < 0.6:
            texts = [f"{step}.{i}".encode() for i in range(len(keys))]
            table.insert(keys, texts)
            held.update(zip(keys, texts, strict=True))
        else:
            table.remove(keys)
            held = {key: value for key, value in held.items() if key not in keys}
        assert values(table, *range(50)) == [held.get(key, b"") for key in range(50)]
        assert table.size() == len(held)


def test_effects_keep_their_order_through_calls_branches_and_loops():
    table = counter()
    add = tf.function(lambda table, word: table.insert(word, table.lookup(word) + 1))

    @tf.function
    def count(words):
        before = table.size()
        for word in words:
            if word == "reset":
                table.remove("a")
            else:
                add(table, word)
        return before, table.lookup(words)

    before, counts = count(tf.constant(["a", "b", "reset", "a", "b"]))
    assert (before, counts.numpy().tolist()) == (0, [1, 2, 0, 1, 2])
    concrete = count.get_concrete_function(TEXT)
    assert concrete.structured_outputs[1].shape == [None]
    assert not concrete.variables
    assert "LookupTableFindV2" in concrete.explain() or "table_find" in concrete.explain()


def test_a_table_that_a_trace_makes_from_its_arguments_is_checked_on_each_call():
    @tf.function
    def first(keys):
        return tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, [1, 2]), 0)["a"]

    assert first(tf.constant(["b", "a"])) == 2
    with pytest.raises(tf.errors.FailedPreconditionError, match="other entries"):
        first(tf.constant(["a", "b"]))


def test_derivatives_pass_a_table_by():
    table, w = static(a=2.0, b=3.0), tf.Variable(5.0)

    @tf.function
    def product(words):
        total = tf.constant(1.0)
        for word in words:
            if word != "":
                total *= w * table[word]
        return total

    words = tf.constant(["a", "", "b"])
    for function in (product, tf.recompute_grad(product)):
        with tf.GradientTape() as tape:
            y = function(words)
        assert [each is w for each in tape.watched_variables()] == [True]
        assert tape.gradient(y, w) == 60
    with tf.autodiff.ForwardAccumulator(w, tf.constant(1.0)) as accumulator:
        y = product(words)
    assert accumulator.jvp(y) == 60


def test_vectorized_map_gives_what_a_loop_does():
    fixed, table, words = static(a=2), counter(), tf.constant(["a", "b", "a"])

    def count(word):
        table.insert(word, table[word] + fixed[word])
        return table[word]

    assert tf.vectorized_map(fixed.lookup, words).numpy().tolist() == [2, -1, 2]
    with pytest.warns(Warning, match="changes an object"):
        assert tf.vectorized_map(count, words).numpy().tolist() == [2, -1, 4]


def test_the_check_mode_inserts_once_and_compares_the_entries():
    table, step = counter(), [1]
    add = tf.function(lambda: table.insert("a", table["a"] + step[0]))
    tf.config.check_functions(True)
    try:
        add()
        add()
        assert values(table, "a") == [2]
        step[0] = 5
        with pytest.raises(Exception, match=r"`table-values` at \[0\] is 7 eagerly but 3"):
            add()
    finally:
        tf.config.check_functions(False)


def test_the_check_mode_takes_one_element_of_a_dataset_that_uses_a_table():
    iterator = iter(
        tf.data.Dataset.from_tensor_slices(["b", "a", "c"]).map(static(a=1, b=2).lookup)
    )
    captures, takes = tf.function(lambda: next(iterator)), tf.function(lambda it: next(it))
    tf.config.check_functions(True)
    try:
        assert [captures(), takes(iterator), captures()] == [2, 1, -1]
    finally:
        tf.config.check_functions(False)


def test_threads_share_a_table():
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)

    def fill(start):
        keys = np.arange(start, start + 10_000)
        table.insert(keys, keys)
        return np.array_equal(table.lookup(keys), keys)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert all(pool.map(fill, range(0, 200_000, 10_000)))
    assert table.size() == 200_000


def test_a_checkpoint_restores_a_table_that_is_made_later(tmp_path):
    old, new = tf.Module(), tf.Module()
    old.table, old.fixed, new.fixed = counter(), static(a=1), static(a=2)
    old.table.insert("a", 3)
    status = tf.train.Checkpoint(m=new).read(tf.train.Checkpoint(m=old).write(tmp_path / "c"))
    with pytest.raises(AssertionError, match="m/table"):
        status.assert_consumed()
    new.table = counter()
    status.assert_consumed()
    assert (values(new.table, "a"), values(new.fixed, "a")) == ([3], [2])
    new.other = counter()
    checkpoint = tf.train.Checkpoint(m=new)
    with pytest.raises(AssertionError, match="m/other"):
        checkpoint.read(tmp_path / "c").assert_existing_objects_matched()


def test_a_table_that_does_not_fit_restores_nothing(tmp_path):
    path = tf.train.Checkpoint(a=counter(), b=counter(), v=tf.Variable(1)).write(tmp_path / "c")
    table, v = counter(), tf.Variable(2)
    table.insert("kept", 1)
    other = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int32, 0)
    with pytest.raises(TypeError, match="cannot restore `b`: the table's keys are int64"):
        tf.train.Checkpoint(a=table, b=other, v=v).read(path)
    assert (values(table, "kept"), v.numpy()) == ([1], 2)


def test_a_model_holds_the_entries_if_their_file_has_changed(tmp_path):
    (tmp_path / "v.txt").write_text("a\nb\n")
    root = tf.Module()
    root.table = from_file(tmp_path / "v.txt")
    root.f = tf.function(root.table.lookup, input_signature=[TEXT])
    (tmp_path / "v.txt").write_text("b\na\n")
    tf.saved_model.save(root, tmp_path / "model")
    loaded = tf.saved_model.load(tmp_path / "model")
    assert (loaded.f(["a", "b"]).numpy().tolist(), loaded.table.size()) == ([0, 1], 2)


def test_a_file_that_is_an_asset_too_is_copied_once(tmp_path):
    (tmp_path / "v.txt").write_text("a\n")
    root = tf.Module()
    root.asset = tf.saved_model.Asset(tmp_path / "v.txt")
    root.table = from_file(root.asset)
    tf.saved_model.save(root, tmp_path / "model")
    assert [each.name for each in tmp_path.glob("model/assets/*")] == ["v.txt"]
    (tmp_path / "model/assets/v.txt").unlink()
    with pytest.raises(tf.errors.NotFoundError, match=r"`table`.*v\.txt"):
        tf.saved_model.load(tmp_path / "model")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_model_shares_one_new_table(tmp_path, clone):
    root = tf.Module()
    root.table, root.fixed = counter(), static(a=1)
    root.table.insert("a", 4)
    root.add = tf.function(lambda x: root.table.insert(x, root.fixed[x]), input_signature=[TEXT])
    tf.saved_model.save(root, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    other = clone(loaded)
    other.add(["b"])
    assert (loaded.table.size(), other.table.size()) == (1, 2)
    assert values(clone(root.table), "a", "b") == [4, 0]


def test_a_graph_def_freezes_a_table(tmp_path):
    table = counter()
    table.insert("a", 4)
    tf.export_graph_def(tf.function(table.lookup).get_concrete_function(TEXT), tmp_path / "f.pb")
    table.insert("a", 5)
    tf.export_graph_def(tf.load_graph_def(tmp_path / "f.pb"), tmp_path / "again.pb")
    assert np.ravel(tf.load_graph_def(tmp_path / "again.pb")(tf.constant(["a"]))).tolist() == [4]
    with pytest.raises(tf.errors.FailedPreconditionError, match="it changes a table"):
        tf.export_graph_def(tf.function(table.remove).get_concrete_function(TEXT), tmp_path / "g")
