"""Programs with tables, for tracefn and for TensorFlow. As a script, it is TensorFlow's half."""

import inspect
import json
import pathlib
import sys

import numpy as np

WORDS = ["b", "zz", "a", "", "c"]
CLASSES = """StaticHashTable StaticVocabularyTable KeyValueTensorInitializer TextFileInitializer
experimental.MutableHashTable experimental.DenseHashTable""".split()


def plain(value):
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(each) for each in value]
    if isinstance(value, (bytes, int, float, str)):
        return value.decode() if isinstance(value, bytes) else value
    return plain(np.asarray(value).tolist())


def parameters(tf):
    found = {}
    for path in CLASSES:
        cls = getattr(tf.lookup, path, None) or getattr(tf.lookup.experimental, path.split(".")[1])
        for name in ("__init__", "lookup", "insert", "remove", "size"):
            if hasattr(cls, name):
                found[f"{path}.{name}"] = str(
                    [
                        (p.name, p.default)
                        for p in inspect.signature(getattr(cls, name)).parameters.values()
                    ]
                )
    return found


def from_file(tf, path, *indices, **options):
    indices = indices or (tf.string, -2, tf.int64, -1)
    return tf.lookup.TextFileInitializer(str(path), *indices, **options)


def behaviours(tf, folder):
    """What each of many small programs gives, or the class of its error."""
    lookup, words = tf.lookup, tf.constant(WORDS)
    pairs, static = lookup.KeyValueTensorInitializer, lookup.StaticHashTable
    mutable, dense = lookup.experimental.MutableHashTable, lookup.experimental.DenseHashTable
    ids = tf.constant([[3, -4], [5, 2**40]], tf.int64)
    files = iter(range(100))

    def file(text, *indices, **options):
        path = folder / f"{tf.__name__}{next(files)}.txt"
        path.write_bytes(text)
        return from_file(tf, path, *indices, **options)

    def changed(table, keys, values):
        table.insert(keys, values)
        table.remove(keys[:1])
        return table.size(), table.lookup(keys)

    def buckets(table, keys):
        table.insert(keys, tf.range(keys.shape[0], dtype=tf.int64))
        return table.export()

    columns = (tf.string, 1, tf.float32, 0)
    programs = {
        "matrix": lambda: static(pairs(ids[:, 0], ["x", "y"]), "?")[ids],
        "scalar": lambda: static(pairs(["a"], [0.5]), -1).lookup(tf.constant("a")),
        "no keys": lambda: static(pairs(["a"], [1]), -1).lookup(words[:0]),
        "int32 offset": lambda: static(file(b"a\t1", tf.string, 0, tf.int32, 1, value_index_offset=4), -1)[words],
        "int64 offset": lambda: static(file(b"a\t1", tf.string, 0, tf.int64, 1, value_index_offset=4), -1)[words],
        "repeat": lambda: static(pairs(["a", "a"], [1, 1]), -1).size(),
        "two values": lambda: static(pairs(["a", "a"], [1, 2]), -1),
        "fewer values": lambda: static(pairs(["a", "b"], [1]), -1),
        "other keys": lambda: static(pairs(["a"], [1]), -1).lookup(ids),
        "vector default": lambda: static(pairs(["a"], [1]), [1, 2]),
        "ragged": lambda: static(pairs(["a"], [1]), 0).lookup(tf.RaggedTensor.from_row_splits(words, [0, 2, 5])).to_list(),
        "sparse": lambda: static(pairs(["a"], [1]), 0).lookup(tf.SparseTensor([[1], [4]], ["a", "q"], [6])).values,
        "buckets": lambda: lookup.StaticVocabularyTable(file(b"a\nb\n"), 7).lookup(words),
        "only buckets": lambda: lookup.StaticVocabularyTable(None, 7).lookup(words),
        "buckets of numbers": lambda: lookup.StaticVocabularyTable(pairs(ids[0], ids[1]), 99, tf.int32).lookup(tf.range(-4, 4)),
        "size with buckets": lambda: lookup.StaticVocabularyTable(file(b"a\nb"), 7).size(),
        "columns": lambda: static(file(b"1.5,a\r\n-2e3,b,x", *columns, delimiter=","), 0)[words],
        "no column": lambda: static(file(b"1\ta\n2\n", *columns), 0),
        "no number": lambda: static(file(b"x\ta\n", *columns), 0),
        "blank line": lambda: static(file(b"a\n\nb\n"), 0),
        "first lines": lambda: static(file(b"a\nb\nc\n", vocab_size=2), -1)[words],
        "too few lines": lambda: static(file(b"a\n", vocab_size=2), -1),
        "offset": lambda: static(file(b"a\nb\n", value_index_offset=4), -1)[words],
        "reverse": lambda: static(file(b"a\nb c\n", tf.int64, -1, tf.string, -2), "")[ids[0] - 2],
        "no file": lambda: static(from_file(tf, folder / "none"), -1),
        "mutable": lambda: changed(mutable(tf.string, tf.float32, -1), words, tf.range(5.0)),
        "vectors": lambda: changed(mutable(tf.string, tf.int64, [0, 0]), words[:2], ids),
        "bad values": lambda: mutable(tf.string, tf.int64, [0, 0]).insert(words[:2], ids[0]),
        "defaults": lambda: mutable(tf.int64, tf.int64, 0).lookup(ids, ids + 1),
        "dense": lambda: changed(dense(tf.int64, tf.int64, 9, [0, 0], [1, 1]), ids, ids[0]),
        "empty key": lambda: dense(tf.int64, tf.int64, 9, 3, 1).lookup(ids[0]),
        "same markers": lambda: dense(tf.int64, tf.int64, 9, 1, 1),
        "buckets of words": lambda: buckets(dense(tf.string, tf.int64, 0, "-", "~", 8), words),
        "buckets of pairs": lambda: buckets(dense(tf.int64, tf.int64, 0, [0, 0], [1, 1], 8), ids),
    }  # fmt: skip
    results = {}
    for name, program in programs.items():
        try:
            results[name] = plain(program())
        except (tf.errors.OpError, TypeError, ValueError) as error:
            results[name] = type(error).__name__
    return results


def model(tf, folder):
    folder.mkdir(exist_ok=True)
    (folder / "vocabulary.txt").write_text("a\nb\n")
    lookup, root = tf.lookup, tf.Module()
    root.names = lookup.StaticHashTable(lookup.KeyValueTensorInitializer(["a", "c"], [1.5, 2]), 0)
    root.ids = lookup.StaticVocabularyTable(from_file(tf, folder / "vocabulary.txt"), 5)
    root.counts = lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
    root.pairs = lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, -1.0])
    root.dense = lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "-", "~", 4)

    def step(words):
        counts = root.counts.lookup(words) + 1
        root.counts.insert(words, counts)
        found = {name: getattr(root, name).lookup(words) for name in ("names", "ids", "pairs")}
        return found | {"counts": counts, "dense": root.dense.lookup(words)}

    root.step = tf.function(step, input_signature=[tf.TensorSpec([None], tf.string)])
    return root


def write(tf, folder):
    root = model(tf, folder)
    root.pairs.insert(["a"], [[1.0, 2.0]])
    root.dense.insert(tf.constant(WORDS), tf.range(5, dtype=tf.int64))
    root.dense.remove(tf.constant(["zz"]))
    root.step(tf.constant(["a"]))
    tf.saved_model.save(root, str(folder / "model"), root.step)
    tf.train.Checkpoint(model=root).write(str(folder / "ckpt"))
    (folder / "vocabulary.txt").unlink()
    return plain(root.step(tf.constant(WORDS)))


def read(tf, folder):
    """Each result should be that of `write`. Leaves the model saved again."""
    words, fresh = tf.constant(WORDS), model(tf, folder)
    tf.train.Checkpoint(model=fresh).read(str(folder / "ckpt")).assert_consumed()
    loaded = tf.saved_model.load(str(folder / "model"))
    tf.saved_model.save(loaded, str(folder / "again"), loaded.signatures)
    again = tf.saved_model.load(str(folder / "again")).signatures["serving_default"]
    return plain([fresh.step(words), loaded.step(words), again(words=words)])


def keys_in(tf, folder):
    return sorted(name for name, _ in tf.train.list_variables(str(folder / "ckpt")))


def serve(tf, path):
    """Runs a model as TensorFlow Serving does, by its graph."""
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        meta = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
        signature = meta.signature_def["serving_default"]
        outputs = {key: info.name for key, info in signature.outputs.items()}
        return plain(session.run(outputs, {signature.inputs["words"].name: WORDS}))


def run_frozen(tf, path):
    graph = tf.compat.v1.GraphDef.FromString(path.read_bytes())
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(graph, name="")
        return plain([session.run("Identity:0", {"words:0": WORDS}) for _ in range(2)])


def write_old(tf, folder):
    """Writes a model of TensorFlow 1 for each way to make and to fill a table, and its graph."""
    v1, raw = tf.compat.v1, tf.raw_ops
    vocabulary = folder / "words.txt"
    vocabulary.write_text("c\nb\n")
    types = {"key_dtype": tf.string, "value_dtype": tf.int64}
    lines = {"key_index": -2, "value_index": -1}

    def entries():
        return {"keys": ["c", "b"], "values": tf.constant([0, 1], tf.int64)}

    def asset():
        path = tf.constant(str(vocabulary))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        return path

    def text(path):
        table = raw.HashTableV2(**types)
        return table, raw.InitializeTableFromTextFileV2(table_handle=table, filename=path, **lines)

    def filled(make, fill, **more):
        table = make(**types)
        return table, fill(table_handle=table, **(more or entries()))

    def saved():
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
        v1.get_default_session().run(table.insert(**entries()))
        return table.resource_handle, tf.no_op()

    def computed():
        keys, ids = entries()["keys"], tf.cumsum(tf.constant([0, 1], tf.int64))
        return filled(raw.HashTableV2, raw.InitializeTableV2, keys=keys, values=ids)

    ways = {
        "asset": lambda: text(asset()),
        "old_asset": lambda: filled(raw.HashTable, raw.InitializeTableFromTextFile, filename=asset(), **lines),
        "old": lambda: filled(raw.HashTable, raw.InitializeTable),
        "old_import": lambda: filled(raw.MutableHashTable, raw.LookupTableImport),
        "old_insert": lambda: filled(raw.MutableHashTable, raw.LookupTableInsert),
        "computed": computed,
        "saved": saved,
        "outside": lambda: text(str(vocabulary)),
        "joined": lambda: text(tf.strings.join([asset(), ""])),
        "fed": lambda: text(v1.placeholder_with_default(str(vocabulary), ())),
    }  # fmt: skip
    for name, way in ways.items():
        with v1.Session(graph=tf.Graph()) as session:
            table, init = way()
            words = v1.placeholder(tf.string, [None], "words")
            find = raw.LookupTableFindV2 if table.dtype == tf.resource else raw.LookupTableFind
            ids = tf.identity(find(table_handle=table, keys=words, default_value=np.int64(-1)), "ids")  # fmt: skip
            outputs = {"ids": ids, "upper": words + "!"}
            builder = v1.saved_model.Builder(str(folder / name))
            builder.add_meta_graph_and_variables(
                session,
                ["serve"],
                {
                    "serving_default": v1.saved_model.predict_signature_def(
                        {"words": words}, outputs
                    )
                },
                v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
                **{"legacy_init_op" if name.startswith("old") else "main_op": tf.group(init)},
            )
            builder.save()
            (folder / f"{name}.pb").write_bytes(session.graph_def.SerializeToString())


def write_raw(tf, folder):
    """Writes a graph with the ops that no model above has. Returns its results."""
    raw, types = tf.raw_ops, {"key_dtype": tf.int64, "value_dtype": tf.int64}
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        keys, results = tf.constant([4, 7], tf.int64), []
        rows = tf.stack([keys, keys + 1])
        markers = {"empty_key": keys[0] * 0, "deleted_key": keys[0] * -1, "value_dtype": tf.int64}
        for table, values in [
            (raw.AnonymousHashTable(**types), keys),
            (raw.AnonymousMutableHashTable(**types), keys),
            (raw.AnonymousMutableHashTableOfTensors(**types, value_shape=[2]), rows),
            (raw.AnonymousMutableDenseHashTable(**markers), keys),
        ]:
            fill = raw.LookupTableInsertV2 if results else raw.LookupTableImportV2
            with tf.control_dependencies([fill(table_handle=table, keys=keys, values=values)]):
                found = raw.LookupTableFindV2(table_handle=table, keys=keys + [0, 1], default_value=-values[0])  # fmt: skip
            results.append(found)
        with tf.control_dependencies(results):
            with tf.control_dependencies([raw.LookupTableRemoveV2(table_handle=table, keys=keys[:1])]):  # fmt: skip
                results.append(raw.LookupTableSizeV2(table_handle=table))
        old = raw.MutableHashTableOfTensors(**types, value_shape=[2])
        insert = raw.LookupTableInsert(table_handle=old, keys=keys[:1], values=rows[:1])
        with tf.control_dependencies([insert]):
            results.append(raw.LookupTableSize(table_handle=old))
            results += raw.LookupTableExport(table_handle=old, Tkeys=tf.int64, Tvalues=tf.int64)
        results = [tf.identity(each, f"result{i}") for i, each in enumerate(results)]
        (folder / "raw.pb").write_bytes(session.graph_def.SerializeToString())
        return plain(session.run(results))


def main(folder):
    import tensorflow as tf

    write_old(tf, folder)
    wrapper = tf.Module()
    wrapper.old = tf.saved_model.load(str(folder / "asset"))
    tf.saved_model.save(wrapper, str(folder / "wrapped_asset"), dict(wrapper.old.signatures))
    marked = tf.saved_model.load(str(folder / "marked"))
    answers = {
        "parameters": parameters(tf),
        "behaviours": behaviours(tf, folder),
        "written": write(tf, folder / "theirs"),
        "keys": keys_in(tf, folder / "theirs"),
        "read": read(tf, folder / "ours"),
        "served": serve(tf, folder / "ours" / "model"),
        "marked": plain(marked.f(tf.constant(WORDS))),
        "frozen": run_frozen(tf, folder / "frozen.pb"),
        "raw": write_raw(tf, folder),
    }
    print(json.dumps(answers))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
