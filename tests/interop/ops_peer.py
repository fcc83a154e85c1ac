"""TensorFlow's half of ops_test.py: ops_peer.py QUESTIONS ANSWERS.

The first file is a pickled list of questions, each the name of a function here and its arguments.
The second gets the list of their answers.
"""

import pathlib
import pickle
import sys
from typing import Any

import numpy as np
import tensorflow as tf

sys.path.insert(0, str(pathlib.Path(__file__).parents[2]))

from tests.interop import rows, signatures

CONFIG = tf.compat.v1.ConfigProto(inter_op_parallelism_threads=-1, intra_op_parallelism_threads=1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True


def describe(error: Exception) -> dict[str, Any]:
    return {"error": type(error).__name__, "message": str(error)[:500]}


def _needed_ops(graph_def: Any, outputs: list[str]) -> set[str]:
    """Those of the nodes that lead to `outputs`, and of the functions that such nodes name."""
    library = {function.signature.name: function for function in graph_def.library.function}
    needed = tf.compat.v1.graph_util.extract_sub_graph(
        graph_def, [x.split(":")[0] for x in outputs]
    )
    ops, waiting = set(), list(needed.node)
    while waiting:
        node = waiting.pop()
        ops.add(node.op)
        for attr in node.attr.values():
            for name in {each.name for each in (attr.func, *attr.list.func)} & library.keys():
                waiting += library.pop(name).node_def
    return ops


def _describe_graph(level: str, graph: Any, inputs: Any, outputs: Any) -> dict[str, Any]:
    graph_def, names = graph.as_graph_def(), [each.name for each in outputs]
    return {
        "level": level,
        "bytes": graph_def.SerializeToString(),
        "inputs": [each.name for each in inputs],
        "outputs": names,
        "shapes": [each.shape.as_list() if each.shape else None for each in outputs],
        "ops": _needed_ops(graph_def, names),
    }


def _graph(case: rows.Case, levels: list[str], order: int) -> dict[str, Any] | None:
    """Its graph, at the first level at which TensorFlow can trace it."""
    for level in levels:
        try:
            concrete = case.trace(tf, level, order)
        except Exception:
            continue
        return _describe_graph(level, concrete.graph, concrete.inputs, concrete.outputs)
    return None


def _in_session(graph: Any, outputs: list[str], inputs: dict[str, rows.Array]) -> list[rows.Array]:
    with tf.compat.v1.Session(graph=graph, config=CONFIG) as session:
        values = session.run(outputs, {f"{name}:0": a for name, (_, a) in inputs.items()})
    dtypes = [graph.get_tensor_by_name(name).dtype.name for name in outputs]
    kinds = {"bfloat16": np.float32, "string": object}
    return [(t, np.asarray(v, kinds.get(t))) for t, v in zip(dtypes, values, strict=True)]


def _first_version(case: rows.Case) -> dict[str, Any]:
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            inputs = [tf.compat.v1.placeholder(t, a.shape, n) for n, (t, a) in case.inputs.items()]
            outputs = [tf.identity(each) for each in case.evaluate(tf, inputs, 0)[0]]
        values = _in_session(graph, [each.name for each in outputs], case.inputs)
    except Exception as error:
        return describe(error)
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return {"values": [values], "graphs": [_describe_graph("sizes", graph, inputs, outputs)]}


def reference(case: rows.Case) -> dict[str, Any]:
    """Its eager values, to as high an order as there are; for a first dtype, its graphs too."""
    if isinstance(case.row, rows.V1):
        return _first_version(case)
    for order in range(case.order, -1, -1):
        try:
            values = case.evaluate(tf, case.tensors(tf), order)
            break
        except Exception as error:
            if order == 0:
                return describe(error)
    graphs = []
    if case.is_first or case.row.only_imported:
        graphs.append(_graph(case, case.levels, min(order, 1)))
    if case.is_first and graphs[0] and graphs[0]["level"] != "sizes":
        graphs.append(_graph(case, ["sizes"], min(order, 1)))
    return {
        "values": [[rows.to_array(tf, each) for each in part] for part in values],
        "graphs": [graph for graph in graphs if graph],
    }


def run(graph: bytes, inputs: dict[str, rows.Array], count: int) -> dict[str, Any]:
    """The outputs of a graph that tracefn exported."""
    try:
        with tf.Graph().as_default() as imported:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph), name="")
        names = [f"Identity_{i}:0" if i else "Identity:0" for i in range(count)]
        return {"values": _in_session(imported, names, inputs)}
    except Exception as error:
        return describe(error)


def signature(path: str, modules: list[str]) -> dict[str, Any] | None:
    function = signatures.resolve(tf, path)
    if function is None:
        return None
    return {
        "parameters": signatures.parameters(function),
        "aliases": signatures.aliases(tf, path, modules),
    }


if __name__ == "__main__":
    tf.get_logger().setLevel("ERROR")
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.debugging.disable_traceback_filtering()
    questions = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
    answers = [globals()[name](*arguments) for name, *arguments in questions]
    pathlib.Path(sys.argv[2]).write_bytes(pickle.dumps(answers))
