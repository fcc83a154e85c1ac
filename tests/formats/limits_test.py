"""A file that passes a limit is refused early, and each limit can be changed.

With --test_arg=-s this shows the processor time and the memory of each refusal.
"""

import io
import os
import resource
import subprocess
import zipfile

import numpy as np
import pytest

import tracefn as tf
from frontends.cli.testing import COMMAND, tracefn
from tests.formats.text_graphs import X, const, func, function, inner, library, node, tensor

MB = 1 << 20
STORED = os.path.abspath("tests/formats/0.1")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(text, path="model"):
    with open(path, "w") as file:
        file.write(text)


def repeat(piece, count, start=b""):
    """In parts, as a child inherits this process's peak of memory."""
    with open("model", "wb") as file:
        file.write(start)
        for _ in range(count // 1000):
            file.write(piece * 1000)


def calls(depth, width, leaf=None):
    """Each function calls the one before it `width` times."""
    functions = [function("f0", leaf or "", "n:output:0" if leaf else "x")]
    for i in range(1, depth + 1):
        inputs = ["x", *(f"n{k}:y:0" for k in range(width))]
        nodes = "".join(inner(f"n{k}", f"f{i - 1}", inputs[k]) for k in range(width))
        functions.append(function(f"f{i}", nodes, inputs[-1]))
    return X + node("y", f"f{depth}", "x") + library(*functions)


def loops(depth, leaf):
    """Each loop starts from a shape that its body changes, and so is traced twice."""
    functions = [
        function("no", const("c", "BOOL", field="node_def"), "c:output:0", "BOOL"),
        function("f0", leaf, "n:output:0"),
    ]
    for i in range(1, depth + 1):
        nodes = const("c", "FLOAT", field="node_def")
        nodes += inner("w", "While", "c:output:0", cond=func("no"), body=func(f"f{i - 1}"))
        nodes += inner("n", "Pack", "w:output:0")
        functions.append(function(f"f{i}", nodes, "n:output:0"))
    return X + node("y", f"f{depth}", "x") + library(*functions)


def constants(count, size, dtype="FLOAT", values=""):
    names = [f"c{i}" for i in range(count)]
    text = "".join(const(name, dtype, [size], values) for name in names)
    return text + node("y", "Pack", *names)


def sparse_file():
    with open("model", "wb") as file:
        file.truncate(3 << 30)


def model_of_constants():
    os.mkdir("model")
    value = f"tensor_value {tensor('FLOAT', [100 * MB])[6:]}"
    trace = f"value {{ output_signature {{ list_value {{ {f'values {{ {value} }}' * 3} }} }} }}"
    objects = f"nodes {{}} concrete_functions {{ key: 'f' {trace} }}"
    write(f"meta_graphs {{ object_graph_def {{ {objects} }} }}", "model/saved_model.pbtxt")


def archive():
    """Its three arrays each claim 400 MiB."""
    write(X)
    with zipfile.ZipFile("in.npz", "w", zipfile.ZIP_DEFLATED) as file:
        for name in "abc":
            file.writestr(f"{name}.npy", bytes(MB))
            file.infolist()[-1].file_size = 400 * MB
    return ["-i", "in.npz"]


def many_branches():
    index = node("i", "Placeholder", dtype="type: DT_INT32")
    switch = node("s", "_SwitchN", "x", "i", num_outs="i: 2000000000")
    inner_switch = node("t", "_SwitchN", "x", "i", num_outs="i: 2000000000")
    write(X + index + switch + inner_switch + node("y", "Merge", "s:0", "t:1"))
    return ["-i", "x=1", "-i", "i=0", "-o", "y"]


FEED = ["-i", "x=1"]
NODE = b"\x0a\x1e\x0a\x04name\x12\x03Neg\x1a\x01x\x2a\x07\x0a\x01T\x12\x02\x30\x01\x22\x05/cpu0"
PAST = {
    "a large file": ("max_file_bytes", sparse_file),
    "a huge constant": ("max_expanded_bytes", lambda: write(constants(1, 1 << 40))),
    "large constants": ("max_expanded_bytes", lambda: write(constants(5, 60 * MB))),
    "a repeated string": (
        "max_expanded_bytes",
        lambda: write(constants(1, MB, "STRING", f"string_val: '{'a' * 2000}'")),
    ),
    "constants of a SavedModel": ("max_expanded_bytes", model_of_constants),
    "tiny messages": (
        "max_expanded_bytes",
        lambda: repeat(b"\x12\x42\x0a\x40\x2a\x3e\x12\x3c\x0a\x3a" + b"\x42\x00" * 29, 300_000),
    ),
    "a compressed archive": ("max_expanded_bytes", archive),
    "many nodes": ("max_nodes", lambda: repeat(NODE, 1_001_000)),
    "many empty nodes": ("max_nodes", lambda: repeat(b"\x0a\x00", 20_000_000)),
    "many nodes as text": ("max_nodes", lambda: repeat(b"{},", 2_000_000, b"node: [")),
    "calls that multiply": ("max_nodes", lambda: write(calls(60, 2)) or FEED),
    "long names in calls": (
        "max_nodes",
        lambda: (
            write(
                calls(14, 2, inner("n", "Identity", "x", "^" + "a" * MB) + inner("a" * MB, "NoOp"))
            )
            or FEED
        ),
    ),
    "many outputs in calls": (
        "max_nodes",
        lambda: write(calls(4, 2, inner("n", "Unpack", "x", num="i: 1000000"))) or FEED,
    ),
    "ops that become many": (
        "max_nodes",
        lambda: write(calls(8, 2, inner("n", "LRN", "x", depth_radius="i: 4000"))) or FEED,
    ),
    "loops that are traced again": (
        "max_nodes",
        lambda: write(loops(40, inner("n", "Pack", "x"))) or FEED,
    ),
    "loops around a fault": (
        "max_nodes",
        lambda: write(loops(40, inner("n", "Pack", "x", axis="i: 99"))) or FEED,
    ),
    "many branches": ("max_nodes", many_branches),
    "deep calls": ("max_nesting", lambda: write(calls(5000, 1)) or FEED),
    "deep messages": ("recursion limit", lambda: write("debug_info {" + "a {" * 100_000)),
    "deep lists": ("recursion limit", lambda: write("debug_info { a: " + "[" * 100_000)),
    "a high rank": (
        "limit of 64",
        lambda: write(const("c", "FLOAT", [1] * 65) + node("y", "Neg", "c")),
    ),
}


@pytest.mark.parametrize("name", PAST)
def test_a_refusal_is_cheap(name):
    limit, make = PAST[name]
    with subprocess.Popen(
        [COMMAND, "run", "model", *(make() or [])],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (20, 20)),
    ) as child:
        message = child.stderr.read().decode()
        _, status, usage = os.wait4(child.pid, 0)
    print(f"\n{name}: {usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss >> 10} MiB", end="")
    assert (os.waitstatus_to_exitcode(status), limit in message) == (1, True), message[-300:]
    assert usage.ru_maxrss * 1024 < 256e6


@pytest.mark.parametrize(
    ("limit", "text", "needed"),
    [
        ("max_file_bytes", calls(1, 1), len(calls(1, 1))),
        ("max_expanded_bytes", X + constants(2, 10) + node("z", "Mul", "x", "y"), 80),
        ("max_nodes", calls(10, 2), 4094),
        ("max_nesting", calls(150, 1), 151),
        ("max_rank", X + constants(2, 10) + node("z", "Mul", "x", "y"), 2),
    ],
    ids=lambda value: str(value)[:18],
)
def test_a_limit_can_be_changed(limit, text, needed):
    write(text)
    tf.load_graph_def("model", limits={limit: needed})(1.0)
    tracefn("run", "model", *FEED, "--limit", f"{limit}={needed}")
    words = f"passes the limit {limit} = {needed - 1}"
    with pytest.raises(tf.errors.ResourceExhaustedError, match=words):
        tf.load_graph_def("model", limits={limit: needed - 1})
    assert words in tracefn("run", "model", *FEED, "--limit", f"{limit}={needed - 1}", code=1)


def test_the_limits_of_a_saved_model_and_of_arrays():
    options = tf.saved_model.LoadOptions(limits={"max_nodes": 5})
    with pytest.raises(tf.errors.ResourceExhaustedError, match="max_nodes = 5"):
        tf.saved_model.load(f"{STORED}/model", options=options)
    assert "max_nodes" in tracefn("inspect", f"{STORED}/model", "--limit", "max_nodes=5", code=1)

    write(X + node("y", "Size", "x"))
    stream = io.BytesIO()
    np.savez_compressed(stream, x=np.zeros((100, 100), np.float32))
    with open("in.npz", "wb") as file:
        file.write(stream.getvalue())
    assert "10000" in tracefn("run", "model", "-i", "in.npz")
    for limit in ("max_expanded_bytes=30000", "max_rank=1", "max_file_bytes=200"):
        message = tracefn("run", "model", "-i", "in.npz", "--limit", limit, code=1)
        assert "in.npz" in message and limit.replace("=", " = ") in message


def test_the_deepest_nesting_runs():
    functions = [function("f0", "", "x")]
    for i in range(1, 490):
        branch = inner("n", "If", "x", "x", then_branch=func(f"f{i - 1}"), else_branch=func("f0"))
        functions.append(function(f"f{i}", branch, "n:output:0"))
    write(X + node("y", "f489", "x") + library(*functions))
    assert tf.load_graph_def("model", limits={"max_nesting": 500})(3.0)[0].numpy() == 3


def test_a_wrong_limit_is_named():
    write(X)
    with pytest.raises(ValueError, match=r"no limit `nodes`.*max_nodes"):
        tf.load_graph_def("model", limits={"nodes": 1})
    for value in (-1, 65, 10**30):
        with pytest.raises(ValueError, match="max_rank must be from 0 to 64"):
            tf.load_graph_def("model", limits={"max_rank": value})
    with pytest.raises(TypeError, match="must be like"):
        tf.load_graph_def("model", limits={"max_rank": 1.5})
    assert "expected NAME=NUMBER" in tracefn("run", "model", "--limit", "max_rank", code=1)
