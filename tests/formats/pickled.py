"""What the stored pickles hold, one of each kind of object. They name this file's definitions.

To store those of a new format: tools/python -m tests.formats.pickled FILE objects|graphs
"""

import pathlib
import pickle
import sys
import tempfile

import tracefn as tf
from tests.formats.text_graphs import X, node
from tracefn._saving import load, records


class Model(tf.Module):
    def __init__(self):
        super().__init__(name="net")
        self.w = tf.Variable([1.0, 2.0], name="w", constraint=tf.abs)
        self.inner = tf.Module()
        self.inner.tied, self.inner.activation = self.w, tf.nn.relu

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def __call__(self, x):
        return self.inner.activation(x * self.w)


@tf.function
def decorated(x):
    return x + 1


def objects():
    model, optimizer = Model(), tf.optimizers.Adam(0.5, amsgrad=True)
    optimizer.apply([tf.ones([2])], [model.w])
    model.w.assign([1, 2])
    offset = tf.constant(10.0)

    def grow(n, by=2):
        rows = tf.TensorArray(tf.float32, n)
        for i in tf.range(n):
            rows = rows.write(i, model.w.assign(model.w * by) + offset)
        return {"rows": rows, "none": None}

    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(model, folder)
        loaded = tf.saved_model.load(folder)
    older_optimizer = load._LoadedOptimizer()
    older_optimizer._tracefn_slots = {(loaded.w.ref(), "m"): tf.Variable(7)}
    return {
        "tensors": [tf.constant([[1.5], [-2]], tf.bfloat16), tf.constant(["a\0"]), tf.range(1100)],
        "descriptions": [tf.int8, tf.TensorShape([None, 2]), tf.TensorSpec(None, tf.bool, "x")],
        "error": tf.errors._from_status(3, "no good", False, True),
        "checkpoint": tf.train.Checkpoint(model=model, optimizer=optimizer),
        "functions": [decorated, model.__call__, tf.function(tf.negative, jit_compile=True)],
        "concrete": tf.function(grow).get_concrete_function(tf.TensorSpec([], tf.int32)),
        "loaded": loaded,
        "parts": [older_optimizer, load._LoadedGraph(), records.Unsupported("a table")],
        "asset": tf.saved_model.Asset("words.txt"),
    }


def graphs():
    """What a pickle has held since 0.2: a custom gradient, a device and a graph to prune."""

    @tf.custom_gradient
    def scaled(x):
        with tf.device("/device:REFERENCE:0"):
            y = 3 * x
        return y, lambda dy: dy * y

    scalar = {"dtype": "type: DT_FLOAT", "shape": "shape {}"}
    graph = X + node("w", "VariableV2", **scalar) + node("y", "Sub", "x", "w", T="type: DT_FLOAT")
    with tempfile.TemporaryDirectory() as folder:
        text = f"meta_graphs {{ graph_def {{ {graph} }} }}"
        pathlib.Path(folder, "saved_model.pbtxt").write_text(text)
        model = tf.saved_model.load(folder)
    model.variables[0].assign(2.0)
    return tf.function(scaled).get_concrete_function(tf.TensorSpec([])), model


def tables():
    """A table, and a loaded model whose function uses its own."""
    root = tf.Module()
    root.table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.string, "?", 0, -1, 4)
    root.table.insert([3], ["three"])
    root.find = tf.function(root.table.lookup, input_signature=[tf.TensorSpec([], tf.int64)])
    words = tf.lookup.StaticVocabularyTable(
        tf.lookup.KeyValueTensorInitializer(["a"], [0], value_dtype=tf.int64), 1
    )
    with tempfile.TemporaryDirectory() as folder:
        tf.saved_model.save(root, folder)
        return root.table, words, tf.saved_model.load(folder)


if __name__ == "__main__":
    from tests.formats import pickled

    with open(sys.argv[1], "wb") as file:
        pickle.dump(getattr(pickled, sys.argv[2])(), file, protocol=5)
