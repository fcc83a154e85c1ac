"""What the stored pickles hold, one of each kind of object. They name this file's definitions.

To store those of a new format: tools/python -m tests.formats.pickled FILE
"""

import pickle
import sys
import tempfile

import tracefn as tf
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


if __name__ == "__main__":
    from tests.formats import pickled

    with open(sys.argv[1], "wb") as file:
        pickle.dump(pickled.objects(), file, protocol=5)
