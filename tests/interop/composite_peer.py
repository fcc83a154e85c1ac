"""TensorFlow's half of composite_test.py: reads our model in a folder, and writes its own."""

import json
import pathlib
import sys

import composite_cases as cases
import tensorflow as tf

folder = pathlib.Path(sys.argv[1])
cases.save(tf, cases.model(tf), folder / "theirs")
ours = tf.saved_model.load(str(folder / "ours"))
found = {
    "expected": cases.observe(tf, cases.model(tf)),
    "objects": cases.observe(tf, ours),
    "signatures": cases.observe_signatures(tf, ours),
}

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    # A server finds the parts of an output by its TensorInfo.
    outputs = tf.compat.v1.saved_model.load(session, ["serve"], str(folder / "ours"))
    info = tf.compat.v1.saved_model.get_tensor_from_tensor_info
    served = outputs.signature_def["embed"].outputs
    found["served"] = [type(info(served[key])).__name__ for key in ("twice", "vectors")]

with tf.Graph().as_default(), tf.compat.v1.Session() as session:
    words = tf.compat.v1.ragged.placeholder(tf.float32, 1, [])
    results = {"longer": tf.concat([words, words], 1), "listed": words.to_sparse()}
    tf.compat.v1.saved_model.simple_save(session, str(folder / "graph"), {"words": words}, results)

(folder / "found.json").write_text(json.dumps(found))
