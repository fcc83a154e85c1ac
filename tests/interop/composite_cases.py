"""A model whose functions take and give sparse and ragged tensors, written once for either `tf`."""

import numpy as np


def model(tf):
    root = tf.Module()
    root.table = tf.Variable(np.arange(12, dtype="f").reshape(6, 2))
    ids, counts = tf.RaggedTensorSpec([None, None], tf.int32), tf.SparseTensorSpec([None, 3])
    rows = tf.RaggedTensorSpec([None, 2], tf.float32, 0)

    def embed(ids, counts):
        vectors = tf.gather(root.table, ids)
        return {"vectors": vectors[::-1], "twice": counts * 2.0, "sum": tf.reduce_sum(vectors, 1)}

    def sums(ids):
        running = tf.map_fn(lambda x: tf.cumsum(tf.gather(root.table, x)), ids, dtype=rows)
        return running[:, -2:]

    root.embed = tf.function(embed, input_signature=[ids, counts])
    root.sums = tf.function(sums, input_signature=[ids])
    return root


def save(tf, root, path):
    tf.saved_model.save(root, str(path), {"embed": root.embed, "sums": root.sums})


def _inputs(tf):
    ids = tf.ragged.constant([[5, 0, 1], [], [2]])
    return ids, tf.SparseTensor([[0, 2], [1, 1]], [1.5, 2.5], [2, 3])


def _plain(tf, results):
    kinds = [type(each).__name__.replace("Eager", "") for each in tf.nest.flatten(results)]
    return kinds, [each.numpy().tolist() for each in tf.nest.flatten(results, True)]


def observe(tf, root):
    ids, counts = _inputs(tf)
    return _plain(tf, [root.embed(ids, counts), root.sums(ids)])


def observe_signatures(tf, root):
    parts = tf.nest.flatten(_inputs(tf), expand_composites=True)
    given = dict(zip(["ids", "ids_1", "counts", "counts_1", "counts_2"], parts, strict=True))
    sums = root.signatures["sums"](ids=given["ids"], ids_1=given["ids_1"])
    return _plain(tf, [root.signatures["embed"](**given), sums["output_0"]])
