"""TensorFlow's half of dataflow_test.py, which runs it with a folder as its argument.

It writes there a GraphDef for each program of dataflow_programs.py, and `results.pickle`, which
maps the file's name to its outputs and to their values for each feed.
"""

import pathlib
import pickle
import sys

import dataflow_programs as programs
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1


def first_version(program, path):
    """Also gives the gradient for `x`, where the program asks for it."""
    with tf.Graph().as_default() as graph:
        x = v1.placeholder(tf.float32, [None, 3], "x")
        n = v1.placeholder(tf.int32, [], "n")
        outputs = [tf.identity(y) for y in tf.nest.flatten(program(tf, x, n))]
        path.write_bytes(graph.as_graph_def().SerializeToString())
        fetches = list(outputs)
        if program in programs.DIFFERENTIATED:
            fetches.append(tf.convert_to_tensor(tf.gradients(outputs[0], x)[0]))
        config = v1.ConfigProto()
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        with v1.Session(config=config) as session:
            runs = [session.run(fetches, {x: a, n: b}) for a, b in programs.FEEDS]
    return [y.name for y in outputs], runs


def second_version(program, path, lowered):
    specs = [tf.TensorSpec([None, 3], tf.float32, "x"), tf.TensorSpec([], tf.int32, "n")]
    function = tf.function(lambda x, n: tf.nest.flatten(program(tf, x, n)), autograph=False)
    concrete = function.get_concrete_function(*specs)
    runs = [[y.numpy() for y in concrete(*map(tf.constant, feed))] for feed in programs.FEEDS]
    if lowered:
        concrete = convert_variables_to_constants_v2(concrete, lower_control_flow=True)
    path.write_bytes(concrete.graph.as_graph_def().SerializeToString())
    return [y.name for y in concrete.outputs], runs


def main(folder):
    results = {}
    for name, (form, program) in programs.FILES.items():
        if form == "v1":
            v1.disable_control_flow_v2()
            results[name] = first_version(program, folder / name)
            v1.enable_control_flow_v2()
        else:
            results[name] = second_version(program, folder / name, form == "lowered")
    (folder / "results.pickle").write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
