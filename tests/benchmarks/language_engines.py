"""Converts the examples' language models, or runs them under one engine, for language_models.py."""

import functools
import importlib
import pathlib
import shutil
import sys
import typing

import engines
import numpy as np

sys.path.append(str(pathlib.Path(__file__).resolve().parents[2] / "examples"))

TEXT = "The history of computing begins with devices that people made to help them count. " * 80


class Embed(typing.NamedTuple):
    batch: int
    length: int
    tolerance = 1e-4


class Generate(typing.NamedTuple):
    prompt: int
    count: int
    tolerance = 0


CASES = {
    "embed_1x16": Embed(1, 16),
    "embed_1x128": Embed(1, 128),
    "embed_32x32": Embed(32, 32),
    "generate_8+32": Generate(8, 32),
    "generate_128+1": Generate(128, 1),
}


@functools.cache
def example(kind, library):
    """The example's model. Its source runs unchanged under either library."""
    sys.modules["tracefn"] = importlib.import_module(library)
    if kind is Embed:
        return importlib.import_module("embeddings").Encoder()
    return importlib.import_module("generate").Generator()


def arguments_of(case, model):
    size = case.batch * case.length if isinstance(case, Embed) else case.prompt
    ids = np.resize(np.array(model.tokenizer.encode(TEXT).ids, np.int32), size)
    if isinstance(case, Embed):
        return ids.reshape(case), np.ones(case, np.int32)
    return ids, np.int32(case.count), np.float32(0)


def gpt2_onnx(model):
    """One step of GPT-2, in the fused operators to which ONNX Runtime's optimizer reduces it."""
    onnx = importlib.import_module("onnx")
    weights = {name: tensor.numpy() for name, tensor in model.weights.items()}
    weights |= {"head": weights["wte.weight"].T, "last": np.array([-1])}
    nodes = []

    def op(kind, *inputs, more=(), **attributes):
        domain = "com.microsoft" if kind in ("Attention", "FastGelu") else ""
        outputs = [f"value{len(nodes)}", *more]
        nodes.append(onnx.helper.make_node(kind, inputs, outputs, domain=domain, **attributes))
        return outputs[0]

    def pair(name):
        return f"{name}.weight", f"{name}.bias"

    def norm(x, name):
        return op("LayerNormalization", x, *pair(name), epsilon=model.config["layer_norm_epsilon"])

    def dense(x, name):
        return op("Add", op("MatMul", x, f"{name}.weight"), f"{name}.bias")

    layers = range(model.config["n_layer"])
    x = op("Add", op("Gather", "wte.weight", "tokens"), op("Gather", "wpe.weight", "places"))
    for i in layers:
        inputs = norm(x, f"h.{i}.ln_1"), *pair(f"h.{i}.attn.c_attn"), "", f"past{i}"
        y = op("Attention", *inputs, more=[f"cache{i}"], num_heads=model.heads, unidirectional=1)
        x = op("Add", x, dense(y, f"h.{i}.attn.c_proj"))
        matrix, bias = pair(f"h.{i}.mlp.c_fc")
        y = op("FastGelu", op("MatMul", norm(x, f"h.{i}.ln_2"), matrix), bias)
        x = op("Add", x, dense(y, f"h.{i}.mlp.c_proj"))
    logits = op("MatMul", norm(op("Gather", x, "last", axis=1), "ln_f"), "head")

    info, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    used = {name for node in nodes for name in node.input} & weights.keys()
    graph = onnx.helper.make_graph(
        nodes,
        "gpt2",
        [info(name, types.INT32, [1, "new"]) for name in ("tokens", "places")]
        + [info(f"past{i}", types.FLOAT, [2, 1, model.heads, "old", model.depth]) for i in layers],
        [info(name, types.FLOAT, None) for name in (logits, *(f"cache{i}" for i in layers))],
        [onnx.numpy_helper.from_array(weights[name], name) for name in sorted(used)],
    )
    sets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("com.microsoft", 1)]
    return onnx.helper.make_model(graph, opset_imports=sets, ir_version=9).SerializeToString()


def gpt2_litert(tf, model, case, size):
    """One step of GPT-2 on `size` tokens. The cache is in the inputs and outputs."""
    shape = [case.prompt + case.count, model.heads, model.depth]
    specs = [tf.TensorSpec([size], tf.int32, name) for name in ("tokens", "places")]
    specs += [tf.TensorSpec(shape, name=f"cache{i}") for i in range(2 * model.config["n_layer"])]

    def step(tokens, places, *parts):
        cache = list(zip(parts[::2], parts[1::2], strict=True))
        return tf.nest.flatten(model.predict(tokens, places, cache))

    return engines.to_litert(tf, tf.function(step), specs)


def convert(folder, name):
    """Writes what LiteRT and ONNX Runtime need for a case. The inputs come last."""
    tf, case = importlib.import_module("tensorflow"), CASES[name]
    model = example(type(case), "tensorflow")
    arguments = arguments_of(case, model)
    if isinstance(case, Embed):
        specs = [tf.TensorSpec(case, tf.int32, f"in{i}") for i in range(2)]
        function = tf.function(lambda *inputs: model.__call__.python_function(*inputs))
        (folder / f"{name}.tflite").write_bytes(engines.to_litert(tf, function, specs))
        find = importlib.import_module("pretrained").find
        shutil.copyfile(find("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "bert.onnx")
    else:
        for size in {case.prompt, 1} if case.count > 1 else {case.prompt}:
            (folder / f"{name}.{size}.tflite").write_bytes(gpt2_litert(tf, model, case, size))
        (folder / "gpt2.onnx").write_bytes(gpt2_onnx(model))
    np.savez(folder / name, **{f"in{i}": x for i, x in enumerate(arguments)})


def decoding(step, empty, prompt, count):
    """A greedy loop on the host around step(tokens, places, cache) -> logits, *cache."""

    def call():
        tokens, cache, start, result = prompt, empty, 0, []
        for _ in range(count):
            places = np.arange(start, start := start + len(tokens), dtype=np.int32)
            logits, *cache = step(tokens, places, cache)
            result.append(logits.argmax())
            tokens = np.array(result[-1:], np.int32)
        return np.array(result)

    return call


def litert_call(folder, name, inputs):
    if isinstance(case := CASES[name], Embed):
        return engines.litert_call(folder / f"{name}.tflite", inputs)
    steps = {}
    for path in folder.glob(f"{name}.*.tflite"):
        each = engines.litert_interpreter(path)
        feeds, results = each.get_input_details(), each.get_output_details()
        steps[feeds[0]["shape"][0]] = each, feeds, results

    def step(tokens, places, cache):
        interpreter, feeds, results = steps[len(tokens)]
        for feed, value in zip(feeds, (tokens, places, *cache), strict=True):
            interpreter.set_tensor(feed["index"], value)
        interpreter.invoke()
        return [interpreter.get_tensor(result["index"]) for result in results]

    empty = [np.zeros(feed["shape"], np.float32) for feed in feeds[2:]]
    return decoding(step, empty, inputs["in0"], case.count)


def ort_call(folder, name, inputs):
    is_bert = isinstance(case := CASES[name], Embed)
    session = engines.ort_session(folder / ("bert.onnx" if is_bert else "gpt2.onnx"))
    if is_bert:
        ids, mask = (inputs[key].astype(np.int64) for key in ("in0", "in1"))
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        shares = mask[:, None, :].astype(np.float32)

        def embed():
            sums = (shares @ session.run(None, feeds)[0])[:, 0]
            return sums / np.linalg.norm(sums, axis=1, keepdims=True)

        return embed
    names = [each.name for each in session.get_inputs()]

    def step(tokens, places, cache):
        return session.run(
            None, dict(zip(names, (tokens[None], places[None], *cache), strict=True))
        )

    shapes = [each.shape for each in session.get_inputs()[2:]]
    empty = [np.zeros([0 if n == "old" else n for n in shape], np.float32) for shape in shapes]
    return decoding(step, empty, inputs["in0"], case.count)


def prepare(engine, folder, name):
    """A call that gives the case's result as a NumPy array."""
    if engines.ENGINES[engine].suffix:
        inputs = dict(np.load(folder / f"{name}.npz"))
        return (litert_call if engine == "litert" else ort_call)(folder, name, inputs)
    library = "tracefn" if engine == "tracefn" else "tensorflow"
    tf, model = importlib.import_module(library), example(type(CASES[name]), library)
    arguments = [tf.constant(x) for x in arguments_of(CASES[name], model)]
    function = model.__call__
    if engine != "tracefn":  # It gains from a trace that knows the shapes.
        body = function.python_function
        function = tf.function(lambda *inputs: body(*inputs), jit_compile=engine == "xla")
    return lambda: function(*arguments).numpy()


if __name__ == "__main__":
    job, place, *names = sys.argv[1:]
    if job != "convert":
        engines.serve(job, pathlib.Path(place), prepare)
    for each in names:
        convert(pathlib.Path(place), each)
