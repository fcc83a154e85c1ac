"""TensorFlow's half of tensorflow_test.py, which runs it with a folder as its argument.

It runs each graph in the folder's `ours`, and writes its own graph of each program to `theirs`.
`results.pickle` maps each of those files to TensorFlow's outputs, or to the text of its error.
"""

import pathlib
import pickle
import sys
from typing import Any

import cases
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def run(path: pathlib.Path) -> Any:
    graph_def = tf.compat.v1.GraphDef()
    if path.suffix == ".pbtxt":
        text_format.Parse(path.read_text(), graph_def)
    else:
        graph_def.ParseFromString(path.read_bytes())
    feeds = {f"{n.name}:0": cases.ARRAYS[n.name] for n in graph_def.node if n.op == "Placeholder"}
    used = {name for node in graph_def.node for name in node.input}
    unused = {node.name for node in graph_def.node} - used
    fetches = ["Identity:0"]
    while f"Identity_{len(fetches)}" in unused:
        fetches.append(f"Identity_{len(fetches)}:0")
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        with tf.compat.v1.Session() as session:
            return session.run(fetches, feeds)


def write(program: cases.Program, sizes_known: bool, path: pathlib.Path) -> Any:
    concrete = cases.trace(tf, program, sizes_known)
    results = concrete(*map(tf.constant, cases.arguments(program).values()))
    if concrete.captured_inputs:
        concrete = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
    graph_def = concrete.graph.as_graph_def()
    path.write_bytes(
        str(graph_def).encode() if path.suffix == ".pbtxt" else graph_def.SerializeToString()
    )
    return [tensor.name for tensor in concrete.outputs], [result.numpy() for result in results]


def main(folder: pathlib.Path) -> None:
    results = {}
    for path in (folder / "ours").iterdir():
        try:
            results[path] = run(path)
        except (tf.errors.OpError, ValueError, text_format.ParseError) as error:
            results[path] = str(error)
    (folder / "theirs").mkdir()
    for name, program in cases.programs(tf).items():
        for suffix, sizes_known in ((".pb", True), (".pbtxt", False)):
            path = folder / "theirs" / (name + suffix)
            results[path] = write(program, sizes_known, path)
    (folder / "results.pickle").write_bytes(pickle.dumps({str(k): v for k, v in results.items()}))


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
