"""Converts workloads, or runs them under one engine, in a process that side_by_side.py starts."""

import hashlib
import importlib
import importlib.metadata
import inspect
import json
import os
import pathlib
import sys
import typing
from unittest import mock

import numpy as np
from science import SCIENCE
from timing import digest, median_seconds, summary, timed
from variety import VARIETY
from workloads import WORKLOADS

ALL = WORKLOADS | VARIETY | SCIENCE
CORES = len(os.sched_getaffinity(0))
LATER_CALL = 3  # Its result is checked too, which shows whether variables were updated.


class Engine(typing.NamedTuple):
    title: str
    package: str
    environment: tuple = ()
    suffix: str = ""  # Of the converted file that it runs, if it does not trace.


ENGINES = {
    "tf": Engine("TensorFlow", "tensorflow-cpu", (("TF_ENABLE_ONEDNN_OPTS", "0"),)),
    "onednn": Engine("with oneDNN", "tensorflow-cpu", (("TF_ENABLE_ONEDNN_OPTS", "1"),)),
    "xla": Engine("XLA", "tensorflow-cpu"),
    "litert": Engine("LiteRT", "ai-edge-litert", suffix=".tflite"),
    "ort": Engine("ONNX Runtime", "onnxruntime", suffix=".onnx"),
    "jax": Engine("JAX", "jax"),
    "tracefn": Engine("tracefn", ""),
}


def stem(folder, name):
    """Where a workload's converted files are, less the suffix. It changes with the source."""
    build = ALL[name].build
    source = inspect.getsource(getattr(build, "func", build)) + str(getattr(build, "keywords", ""))
    return pathlib.Path(folder, f"{name}-{hashlib.sha256(source.encode()).hexdigest()[:8]}")


def to_litert(tf, function, specs):
    concrete = function.get_concrete_function(*specs)
    return tf.lite.TFLiteConverter.from_concrete_functions([concrete]).convert()


def to_onnx(tf, function, specs):
    tf2onnx = importlib.import_module("tf2onnx")

    # TensorFlow's own uses erfc, which ONNX lacks. ONNX Runtime makes one kernel of this form.
    def gelu(x):
        return x * 0.5 * (tf.math.erf(x / 2**0.5) + 1.0)

    with mock.patch.object(tf.nn, "gelu", gelu):
        return tf2onnx.convert.from_function(function, specs, opset=18)[0].SerializeToString()


def convert(folder, name):
    """Writes the converted files, which are empty where a converter fails, and the inputs."""
    tf = importlib.import_module("tensorflow")
    build = ALL[name].build
    arguments = build(tf)[1]
    specs = [tf.TensorSpec(x.shape, x.dtype, f"in{i}") for i, x in enumerate(arguments)]
    for suffix, converter in [(".tflite", to_litert), (".onnx", to_onnx)]:
        # Weights that are made in the trace are constants of it. Captured, they would become inputs
        # of the ONNX model.
        frozen = tf.function(lambda *inputs: tf.function(build(tf)[0])(*inputs), autograph=False)
        try:
            model = converter(tf, frozen, specs)
        except Exception:
            model = b""
        stem(folder, name).with_suffix(suffix).write_bytes(model)
    np.savez(stem(folder, name), **{f"in{i}": x.numpy() for i, x in enumerate(arguments)})


def litert_interpreter(path):
    module = importlib.import_module("ai_edge_litert.interpreter")
    interpreter = module.Interpreter(str(path), num_threads=CORES)
    interpreter.allocate_tensors()
    return interpreter


def litert_call(path, inputs):
    interpreter = litert_interpreter(path)
    feeds = [(d["index"], inputs[d["name"]]) for d in interpreter.get_input_details()]
    result = interpreter.get_output_details()[0]["index"]

    def call():
        for index, value in feeds:
            interpreter.set_tensor(index, value)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return call


def ort_session(path):
    onnxruntime = importlib.import_module("onnxruntime")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    return onnxruntime.InferenceSession(path, options)


def ort_call(path, inputs):
    session = ort_session(path)
    return lambda: session.run(None, inputs)[0]


def can_run(engine, name):
    """Whether the workload has a form for the engine."""
    if engine == "jax":
        return ALL[name].build_jax is not None
    return ALL[name].converts or not ENGINES[engine].suffix


def jax_call(name):
    jax = importlib.import_module("jax")
    importlib.import_module("jax.scipy.linalg")
    body, arguments = ALL[name].build_jax(jax, jax.numpy)
    function = jax.jit(body)
    return lambda: np.asarray(function(*arguments))


def prepare(engine, folder, name):
    """A call that gives the workload's result as a NumPy array."""
    if not can_run(engine, name):
        raise NotImplementedError("the program has no form for it")
    if engine == "jax":
        return jax_call(name)
    if suffix := ENGINES[engine].suffix:
        path = stem(folder, name).with_suffix(suffix)
        if not path.stat().st_size:
            raise NotImplementedError("it cannot be converted")
        inputs = dict(np.load(path.with_suffix(".npz")))
        return (litert_call if engine == "litert" else ort_call)(path, inputs)
    tf = importlib.import_module("tracefn" if engine == "tracefn" else "tensorflow")
    body, arguments = ALL[name].build(tf)
    function = tf.function(body, jit_compile=engine == "xla")
    return lambda: function(*arguments).numpy()


def serve(engine, folder, prepare=prepare):
    """Answers each line of standard input, a workload to start or seconds to time it for, in JSON."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The engines print too.
    package = ENGINES[engine].package
    version = package and f"{package} {importlib.metadata.version(package)}"
    call = None
    for request in map(json.loads, sys.stdin):
        try:
            if isinstance(request, str):
                call = prepare(engine, folder, request)
                result, first = timed(call)
                results = [digest(result), digest([call() for _ in range(LATER_CALL - 1)][-1])]
                answer = {"first": first, "results": results}
            else:
                answer = {"seconds": median_seconds(call, request)}
        except Exception as error:  # An engine that cannot run a workload loses only that row.
            answer = {"error": summary(error)}
        print(json.dumps(answer | {"version": version}), file=answers, flush=True)


if __name__ == "__main__":
    job, place, *names = sys.argv[1:]
    if job != "convert":
        serve(job, place)
    for each in names:
        convert(place, each)
