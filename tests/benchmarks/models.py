"""Times the loading and a call of stored models, under tracefn and TensorFlow.

Each FOLDER holds a `case.json` and an `io.npz`. The first has "model", the name of a GraphDef or a
SavedModel in the folder; "inputs" and "outputs", lists of names; and for a SavedModel,
"signature". The second has the inputs, as `in0`, `in1` and so on. Loading lasts until the first
results are there. TensorFlow's times are the better with oneDNN on and off.
"""

import argparse
import importlib
import json
import pathlib
import sys

import numpy as np
from engines import ENGINES
from side_by_side import run_python
from timing import agree, digest, figure, median_seconds, summary, table, timed


def load_session(tf, path, inputs, outputs):
    graph_def = tf.compat.v1.GraphDef()
    if path.suffix == ".pbtxt":
        importlib.import_module("google.protobuf.text_format").Parse(path.read_text(), graph_def)
    else:
        graph_def.ParseFromString(path.read_bytes())
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        session = tf.compat.v1.Session(config=tf.compat.v1.ConfigProto(allow_soft_placement=True))
        return session.make_callable(outputs, inputs)


def load_signature(tf, path, name, inputs, outputs):
    with tf.Graph().as_default():
        session = tf.compat.v1.Session()
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(path)).signature_def[name]
        feeds = [signature.inputs[key].name for key in inputs]
        return session.make_callable([signature.outputs[key].name for key in outputs], feeds)


def load(tf, folder):
    """A call that gives the model's results as NumPy arrays."""
    case = json.loads((folder / "case.json").read_text())
    path, inputs, outputs = folder / case["model"], case["inputs"], case["outputs"]
    with np.load(folder / "io.npz") as stored:
        arrays = [stored[f"in{i}"] for i in range(len(inputs))]
    if "signature" in case:
        try:
            model = tf.saved_model.load(str(path))
        except AttributeError:  # TensorFlow cannot revive an optimizer of Keras 2.
            run = load_signature(tf, path, case["signature"], inputs, outputs)
            return lambda: run(*arrays)
        feeds = dict(zip(inputs, map(tf.constant, arrays), strict=True))

        def call():
            results = model.signatures[case["signature"]](**feeds)
            return [results[name].numpy() for name in outputs]

        return call
    if tf.__name__ == "tensorflow":
        run = load_session(tf, path, inputs, outputs)
        return lambda: run(*arrays)
    run = tf.load_graph_def(str(path), inputs=inputs, outputs=outputs)
    return lambda: [result.numpy() for result in run(*arrays)]


def measure(tf, folder, seconds):
    try:
        call, loading = timed(lambda: load(tf, folder))
        results, first = timed(call)
        times = {"load": loading + first, "call": median_seconds(call, seconds)}
        return times | {"results": [digest(x) for x in results if x.dtype.kind in "biuf"]}
    except Exception as error:  # An engine that cannot run a model loses only that row.
        return {"error": summary(error)}


def compare(folders, seconds):
    runs = []
    for engine in ("tf", "onednn", "tracefn"):
        arguments = __file__, "--engine", engine, "--seconds", seconds, *folders
        printed = run_python(engine, *arguments, environment=ENGINES[engine].environment)
        runs.append(json.loads(printed.splitlines()[-1]))
    rows, problems = [], []
    for folder, (*peers, ours) in zip(folders, zip(*runs, strict=True), strict=True):
        if all("error" in peer for peer in peers):
            problems.append(f"TensorFlow has no time for {folder.name}: {peers[0]['error']}")
        peers = [peer for peer in peers if "error" not in peer]
        if "error" not in ours and peers and not agree(ours["results"], peers[0]["results"]):
            ours = {"error": "its result is wrong"}
        if "error" in ours:
            problems.append(f"tracefn has no time for {folder.name}: {ours['error']}")
        rows.append([f"`{folder.name}`"])
        for key, scale in [("load", 1e3), ("call", 1e6)]:
            times = min((peer[key] for peer in peers), default=None), ours.get(key)
            rows[-1] += [figure(time, scale) for time in times]
        rows[-1].append(figure(times[0] / times[1] if all(times) else None))
    header = "Model|Load, ms: TensorFlow|tracefn|A call, µs: TensorFlow|tracefn|Ratio"
    print(table(header.split("|"), rows), *problems, sep="\n")
    return int(bool(problems))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", metavar="FOLDER", type=pathlib.Path)
    parser.add_argument("--seconds", type=float, default=0.3, help="of timing, for each model")
    parser.add_argument("--engine", choices=["tf", "onednn", "tracefn"], help="only it, as JSON")
    options = parser.parse_args()
    if not options.engine:
        return compare(options.folders, options.seconds)
    tf = importlib.import_module("tracefn" if options.engine == "tracefn" else "tensorflow")
    print(json.dumps([measure(tf, folder, options.seconds) for folder in options.folders]))
    return 0


if __name__ == "__main__":
    sys.exit(main())
