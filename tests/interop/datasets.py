"""Pipelines that run in both TensorFlow and tracefn. As a script, it prints TensorFlow's results."""

import collections
import gzip
import inspect
import json
import operator

import numpy as np

Pair = collections.namedtuple("Pair", "x y")

# Expressions over `tf`, what `names` gives, and the files of `write_files`.
PIPELINES = """
    D.range(2, 11, 3, output_type=tf.float32)
    D.range(5, 0, -2).enumerate(3)
    D.counter(3, 2, tf.int32).take(3)
    D.from_tensors({"b": [1, 2], "a": (1.5, "text", None)})
    D.from_tensor_slices(([[1, 2], [3, 4]], {"x": np.float64([1, 2])}, Pair(["a", "b"], [True, False])))
    D.from_tensor_slices([(1, 2), (3, 4)])
    D.from_tensor_slices([D.range(2), D.range(3)]).flat_map(lambda d: d)
    D.from_tensor_slices(([1, 2], [1, 2, 3]))
    D.from_tensor_slices(3)
    D.from_generator(lambda n: ((i, [i] * i) for i in range(n)), (tf.int32, tf.float32), ([], [None]), [3])
    D.from_generator(lambda: [{"x": np.ones(2), "s": "a"}], {"x": tf.float32, "s": tf.string})
    D.from_generator(lambda: [(1, ragged)], output_signature=(tf.TensorSpec([], tf.int64), tf.RaggedTensorSpec([3, None], tf.int32)))
    D.from_generator(lambda: [[1, 2]], output_signature=tf.TensorSpec([3], tf.int32))
    D.from_generator(lambda: [1])
    D.zip((D.range(3), {"k": D.range(5).batch(2)}))
    D.zip(D.range(3), D.range(2))
    D.range(2).batch(2, True).concatenate(D.range(3).batch(3, True))
    D.range(2).concatenate(D.from_tensors(1.0))
    D.range(10).skip(2).shard(3, 1).repeat(2).take(5).cache().prefetch(2)
    D.range(10).shuffle(4, seed=7).repeat(2)
    D.range(10).shuffle(10, seed=7, reshuffle_each_iteration=False).repeat(2)
    D.range(3).shuffle(0)
    D.range(3).batch(0)
    D.range(3).take(1.5)
    D.range(9).take(np.ceil(2.5)).batch(np.int32(2))
    D.range(4).map(lambda x: [x, [x, x]])
    D.range(4).map(lambda x: (x, 1.5)).map(lambda a, b: {"a": a, "b": b, "c": None}, 2).batch(3)
    D.range(4).map(lambda x: Pair(x, -x)).map(lambda pair: pair.y)
    D.range(4).map(lambda x: tf.numpy_function(np.square, [x], tf.int64), tf.data.AUTOTUNE)
    D.range(6).map(collatz)
    D.range(9).filter(lambda x: x % 2 == 0).take_while(lambda x: x < 7)
    D.range(3).filter(lambda x: x)
    D.range(1, 5).interleave(lambda x: D.from_tensors(x).repeat(x), 2, 2)
    D.range(1, 5).interleave(lambda x: D.range(x), 3, num_parallel_calls=2)
    D.range(7).batch(3, drop_remainder=True).unbatch()
    D.range(7).batch(3).rebatch(2, drop_remainder=True)
    D.range(8).batch(4).rebatch([2, 1])
    D.range(3).unbatch()
    rows.batch(2)
    rows.padded_batch(2)
    rows.padded_batch(3, [6], np.int64(-1), drop_remainder=True)
    rows.padded_batch(2, 2)
    rows.map(lambda x: (x, {"s": tf.fill([tf.size(x)], "a"), "n": 1})).padded_batch(3, ([None], {"s": [5], "n": []}))
    rows.map(lambda x: (x, 1)).ragged_batch(3)
    D.range(1, 4).map(lambda n: tf.ones([n, 2, n])).ragged_batch(2)
    rows.ragged_batch(2).unbatch()
    rows.bucket_by_sequence_length(tf.size, [3], [2, 3])
    rows.bucket_by_sequence_length(tf.size, [3, 6], [2, 2, 2], pad_to_bucket_boundary=True)
    rows.apply(E.bucket_by_sequence_length(tf.size, [3], [2, 2], None, np.int64(9), drop_remainder=True))
    D.range(6).filter(lambda x: x > 0).enumerate().rejection_resample(lambda i, x: x % 2, [0.5, 0.5], [0.5, 0.5])
    D.range(6).map(lambda x: {"x": x}).apply(E.rejection_resample(lambda e: e["x"] % 2, [0.0, 1.0], [0.5, 0.5]))
    D.range(9).rejection_resample(lambda x: tf.cast(x % 3, tf.int32), [0, 1, 0], seed=2)
    E.make_csv_dataset("a.csv", 2, num_epochs=1, shuffle=False)
    E.make_csv_dataset("?.csv", 3, label_name="n", na_value="NA", shuffle_seed=3).take(5)
    E.make_csv_dataset(["b.csv", "a.csv"], 4, select_columns=["x", 0], num_epochs=2, shuffle=False, num_parallel_reads=2)
    E.make_csv_dataset("a.csv", 4, None, [tf.int64, ["?"]], "s", ["n", "s"], num_epochs=1, shuffle=False)
    E.make_csv_dataset("?.csv", 9, None, [["?"], tf.float64], "s", ["x", "s"], num_epochs=1, shuffle=False, ignore_errors=True)
    E.make_csv_dataset("b.csv", 4, list("abcd"), header=False, num_epochs=1, shuffle=False)
    E.make_csv_dataset("a.csv", 4, None, [0, "", 0.0, 0], num_epochs=1, shuffle=False, ignore_errors=True)
    E.make_csv_dataset("a.csv", 4, num_epochs=1, num_rows_for_inference=1)
    E.make_csv_dataset("kinds.gz", 2, field_delim=";", use_quote_delim=False, compression_type="GZIP", shuffle=False).take(1)
    E.make_csv_dataset("none*", 1)
    E.make_csv_dataset("a.csv", 1, header=False)
    E.make_csv_dataset("a.csv", 1, ["n", "s"])
    E.make_csv_dataset(["a.csv", "other"], 1)
    E.make_csv_dataset("a.csv", 1, select_columns=[4])
    E.make_csv_dataset("a.csv", 1, select_columns=[0, "n"])
    E.make_csv_dataset("a.csv", 1, select_columns=["s"], label_name="n")
    E.make_batched_features_dataset("examples", 2, features, num_epochs=1, shuffle=False).map(lambda f: (f["n"], f["v"]))
    E.make_batched_features_dataset("examples", 2, features, tf.data.TFRecordDataset, "n", [""], shuffle_seed=1).take(4).map(lambda f, n: ([*f], f["v"].values, n))
    E.make_batched_features_dataset("examples", 2, features, label_key="none")
    D.range(7).window(3, 2)
    D.range(7).enumerate().window(2, 1, 2, True).flat_map(lambda a, b: D.zip(a, b).batch(2))
    D.range(9).group_by_window(lambda x: x % 2, lambda _, window: window.batch(9), 3)
    D.range(4).scan(np.int64(0), lambda total, x: (total + x, total))
    D.range(3).scan(tf.zeros([0], tf.int64), lambda seen, x: (tf.concat([seen, [x]], 0), seen))
    D.range(3).scan(0, lambda _, x: (x, x))
    D.from_tensor_slices(["a", "b", "a"]).unique()
    D.range(3).map(lambda x: 6 // (x - 1)).ignore_errors()
    D.range(3).filter(lambda x: True).apply(tf.data.experimental.assert_cardinality(3))
    D.choose_from_datasets([D.range(3), D.range(10, 13)], D.range(2).repeat(2))
    D.sample_from_datasets([D.range(3), D.range(10, 13)], [0.0, 1.0], 1, True)
    D.from_tensors(D.range(5).reduce((np.int64(0), 1.0), lambda s, x: (s[0] + x, s[1] * 2)))
    D.from_tensors(D.range(4).batch(4).get_single_element())
    D.from_tensors(D.range(2).get_single_element())
    D.from_tensor_slices(ragged)
    D.from_tensor_slices(ragged).batch(2).map(lambda x: x * 2)
    D.from_tensors(ragged).repeat(2).batch(2)
    D.from_tensors(ragged).unbatch()
    D.from_tensor_slices(sparse)
    D.from_tensor_slices(sparse).batch(2).batch(1)
    D.from_tensors((sparse, [1, 2, 3])).unbatch().map(lambda x, y: tf.sparse.to_dense(x) * y)
    rows.map(tf.sparse.from_dense).batch(3).unbatch()
    D.from_tensor_slices((sparse, [1, 2, 3])).window(2).flat_map(lambda x, _: x.batch(2))
"""
PIPELINES = [line.strip() for line in PIPELINES.strip().splitlines()]


def collatz(x):
    steps = 0
    while x > 1:
        x = x // 2 if x % 2 == 0 else 3 * x + 1
        steps += 1
    return steps


FILES = {
    "a.csv": b'n,s,x,e\n1,"a,\n""b",2,\n,c,2.5,NA\n3,,,\n',
    "b.csv": b"n,s,x,e\r\n4,d,1e3,7\r\n5,e,-1,8",
    "other": b"n,s,x,f\n",
    "kinds.gz": gzip.compress(
        b'a;b;c;d;e;f;g;h\n2147483647;2147483648;1e39;nan;-inf;;"1";99999999999999999999\n'
        b"-2147483648;1;1;1;1;;1;1\n"
    ),
}


def write_files(tf, folder):
    for name, contents in FILES.items():
        (folder / name).write_bytes(contents)
    with tf.io.TFRecordWriter(str(folder / "examples")) as writer:
        for n in range(5):
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.append(n)
            example.features.feature["v"].int64_list.value.extend(range(n + 1))
            writer.write(example.SerializeToString())


def names(tf):
    return {
        "tf": tf,
        "D": tf.data.Dataset,
        "E": tf.data.experimental,
        "features": {"n": tf.io.FixedLenFeature([], tf.int64), "v": tf.io.VarLenFeature(tf.int64)},
        "rows": tf.data.Dataset.range(1, 6).map(tf.range),
        "ragged": tf.ragged.constant([[1, 2], [], [3]]),
        "sparse": tf.SparseTensor([[0, 1], [2, 0], [2, 3]], [1, 2, 3], [3, 4]),
    }


def plain(tf, value):
    """An element or a spec, as JSON can hold it."""
    if isinstance(value, dict):
        return [[key, plain(tf, part)] for key, part in value.items()]
    if isinstance(value, tuple):
        return [type(value).__name__, *(plain(tf, part) for part in value)]
    if isinstance(value, tf.data.Dataset):
        return [plain(tf, element) for element in value]
    if isinstance(value, tf.data.DatasetSpec):
        return ["dataset", plain(tf, value.element_spec)]
    if isinstance(value, tf.SparseTensor):
        return plain(tf, (value.indices, value.values, value.dense_shape))
    if isinstance(value, tf.RaggedTensor):
        return ["ragged", value.ragged_rank, repr(value.to_list())]
    if isinstance(value, tf.Tensor):
        return [value.dtype.name, repr(np.asarray(value.numpy()).tolist())]
    if hasattr(value, "dtype"):
        return [type(value).__name__, value.dtype.name, str(value.shape)]
    return type(value).__name__


def outcome(tf, code):
    """The spec, the cardinality and the elements; or the classes of the error."""
    try:
        data = eval(code, globals() | names(tf))
        return [plain(tf, data.element_spec), int(data.cardinality()), plain(tf, data)]
    except Exception as error:
        return {"error": [kind.__name__ for kind in type(error).__mro__]}


def parameters(tf, paths):
    """The names of the parameters of the function at each of these `paths` below tf.data."""
    return {p: list(inspect.signature(operator.attrgetter(p)(tf.data)).parameters) for p in paths}


if __name__ == "__main__":
    import os
    import sys

    import tensorflow

    os.chdir(sys.argv[1])
    results = {code: outcome(tensorflow, code) for code in PIPELINES}
    print(json.dumps([results, parameters(tensorflow, sys.argv[2:])]))
