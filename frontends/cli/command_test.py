"""Each subcommand, on a GraphDef and on a SavedModel."""

import contextlib
import fcntl
import json
import os
import pathlib
import pty
import re
import struct
import subprocess
import termios

import numpy as np
import pytest

import tracefn as tf
from frontends.cli.testing import COMMAND, tracefn

PRODUCT = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
       attr { key: "shape" value { shape { dim { size: -1 } dim { size: 2 } } } } }
node { name: "w" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "product" op: "MatMul" input: ["x", "w"] }
node { name: "y" op: "Relu" input: "product" }
"""
FEEDS = ["--input", "x=x.npy", "--input", "w:0=w.npy"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pathlib.Path("model.pbtxt").write_text(PRODUCT)
    np.save("x.npy", np.float32([[1, 2]]))
    np.save("w.npy", np.float32([[1, -1], [2, -2]]))


def test_prints_the_results_that_it_finds():
    assert tracefn("run", "model.pbtxt", *FEEDS) == "y:0 float32[1, 2]\n[[5 0]]\n"


@pytest.mark.parametrize("flag", [["-i", ""], ["-i"], ["--input="]])
@pytest.mark.parametrize(("w", "y"), [("[[1, 2], [3, 4]]", "[[7 10]]"), ("[[11],[1]]", "[[13]]")])
def test_takes_literals_without_names(flag, w, y):
    def given(value):
        return [*flag[:-1], flag[-1] + value]

    assert tracefn("run", "model.pbtxt", *given("[[1,2]]"), *given(w)).endswith(f"\n{y}\n")


def test_takes_inputs_without_a_flag():
    assert tracefn("run", "model.pbtxt", "[[1,2]]", "w=[[11],[1]]").endswith("\n[[13]]\n")


def test_keeps_the_doubled_digits_of_a_literal():
    assert tracefn("run", "model.pbtxt", "-o", "w", "-i", "[[11]]").endswith("\n[[11]]\n")


def test_saves_any_tensor_and_takes_the_model_last():
    tracefn("run", *FEEDS, "--output", "product=größe = 1.npy", "model.pbtxt")
    assert np.load("größe = 1.npy").tolist() == [[5, -5]]


def test_a_timeout_stops_an_endless_loop_and_a_read_that_blocks():
    @tf.function
    def settle(x):
        while x > 0:
            x = x * 0.5 + 1
        return x

    tf.export_graph_def(settle.get_concrete_function(tf.constant(1.0)), "loop.pb")
    stopped = "tracefn: stopped after the --timeout of 0.2 s\n"
    for command in ("run", "bench"):
        assert tracefn(command, "loop.pb", "-i", "1", "--timeout", "0.2", code=1) == stopped
    os.mkfifo("silent.npy")
    assert tracefn("run", "loop.pb", "-i", "silent.npy", "--timeout", "0.2", code=1) == stopped
    assert tracefn("run", "loop.pb", "--input=-1", "--timeout", "1e300").endswith("\n-1\n")
    assert "--timeout" in tracefn("run", "loop.pb", "--timeout", "0", code=2)


def test_runs_on_the_chosen_device():
    explain = ["run", "model.pbtxt", *FEEDS, "--explain"]
    assert "/device:CPU:0" in tracefn(*explain)
    text = tracefn(*explain, "--device", "/device:REFERENCE:0")
    assert "matmul" in text
    assert "/device:CPU:0" not in text


def test_lists_devices():
    assert {"/device:CPU:0", "/device:REFERENCE:0"} <= set(tracefn("devices").split())


def test_help_and_version():
    assert "devices" in tracefn("--help")
    assert "FILE.npz" in tracefn("run", "--help")
    assert re.fullmatch(r"tracefn \d+\.\d+\.\d+\n", tracefn("--version"))


@pytest.mark.parametrize("arguments", [[], ["walk"], ["run"], ["devices", "--all"]])
def test_a_usage_error_gives_2(arguments):
    assert "help" in tracefn(*arguments, code=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-i", "z=x.npy"], "`z` is not in the graph. The graph's own inputs are `x`, `w`"),
        (["-i", "x=x.npy"], "need more inputs: `w`"),
        (["-i", "x="], "expected a file or value"),
        ([*FEEDS, "-i", "1"], "no input is left for 1"),
        (["-i", "x=1,2,3", "-i", "w=w.npy"], "must be float32[None, 2], but is float32[3]"),
        ([*FEEDS, "--signature", "main"], "has no signatures"),
        (["-i", "x=absent.npy", "-i", "w=w.npy"], "cannot read absent.npy: No such file"),
        ([*FEEDS, "-o", "z"], "own outputs are `y`"),
        ([*FEEDS, "-o", "y=absent/y.npy"], "cannot write absent/y.npy"),
        ([*FEEDS, "-o", "y=a.npy", "-o", "product=a.npy"], "both be saved as a.npy"),
        ([*FEEDS, "--device", "/device:ABACUS:0"], "ABACUS"),
        ([*FEEDS, "--plugin", "./absent.so"], "absent.so"),
        (["-i", "x=x.npy", "-i", "w=x.npy"], "MatMul `product`"),
        (["-i", "x=x.npy", "-i", "w=1,2"], "`w:0`, which was fed as float32[2]. --shape"),
    ],
)
def test_a_failure_gives_1_and_says_why(arguments, message):
    assert message in tracefn("run", "model.pbtxt", *arguments, code=1)


def test_names_the_file_of_an_input_that_does_not_fit():
    np.save("x.npy", [[1.0, 2.0, 3.0]])
    text = tracefn("run", "model.pbtxt", *FEEDS, code=1)
    assert "`x:0` must be float32[None, 2], but x.npy holds float64[1, 3]" in text


def test_inputs_without_names_go_in_order():
    np.savez("named.npz", w=np.load("w.npy"), x=np.load("x.npy"))
    np.savez("numbered.npz", np.load("x.npy"), np.load("w.npy"))
    for feeds in (["named.npz"], ["numbered.npz"], ["w.npy", "x=[[1,2]]"], ["x.npy", "w.npy"]):
        assert "[[5 0]]" in tracefn("run", "model.pbtxt", *(f"--input={each}" for each in feeds))


def test_saves_the_outputs_together():
    tracefn("run", "model.pbtxt", *FEEDS, "-o", "y", "-o", "product", "--save", "all.npz")
    saved = {name: array.tolist() for name, array in np.load("all.npz").items()}
    assert saved == {"y:0": [[5, 0]], "product:0": [[5, -5]]}


def test_inspects_a_graph():
    text = tracefn("inspect", "model.pbtxt")
    assert "input   x:0  float32[None, 2]" in text
    assert "2  Placeholder" in text
    report = json.loads(tracefn("inspect", "model.pbtxt", "--json", "-o", "product"))
    [function] = report["functions"]
    assert function["inputs"][1] == {"name": "w:0", "dtype": "float32", "shape": None}
    assert function["outputs"] == [{"name": "product:0", "dtype": "float32", "shape": [None, None]}]
    assert (function["error"], report["ops"]) == (None, {"MatMul": 1, "Placeholder": 2, "Relu": 1})


def test_inspects_what_it_cannot_run():
    pathlib.Path("model.pbtxt").write_text(PRODUCT.replace("Relu", "Abacus"))
    assert "unsupported: the op `Abacus` (node `y`)" in tracefn("inspect", "model.pbtxt")
    report = json.loads(tracefn("inspect", "model.pbtxt", "--json"))
    assert report["unsupported_ops"] == ["Abacus"]
    assert [port["name"] for port in report["functions"][0]["inputs"]] == ["x", "w"]
    check = [COMMAND, "inspect", "model.pbtxt", "--check"]
    done = subprocess.run(check, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (1, "tracefn: the model cannot run\n")
    assert "Abacus  (not supported)" in done.stdout


def test_an_op_that_nothing_needs_is_not_listed_as_unsupported():
    pathlib.Path("model.pbtxt").write_text(PRODUCT.replace("Relu", "Abacus"))
    check = ["inspect", "model.pbtxt", "--check", "-o", "product"]
    assert "supported" not in tracefn(*check)
    report = json.loads(tracefn(*check, "--json"))
    assert (report["unsupported_ops"], report["ops"]["Abacus"]) == ([], 1)


def test_times_a_model_on_inputs_that_it_makes_up():
    bench = ["bench", "model.pbtxt", "--seconds", "0"]
    assert "median" in tracefn(*bench, "-i", "w=w.npy")
    report = json.loads(tracefn(*bench, "--shape", "w=2,7", "--json"))
    assert report["calls"] == 1
    assert report["median_seconds"] > 0
    assert "does not give the shape of `w:0`" in tracefn(*bench, code=1)
    assert "inner sizes" in tracefn(*bench, "--shape", "w=3,7", code=1)


def test_times_several_callers_and_says_what_it_used():
    bench = ["bench", "model.pbtxt", "-i", "w=w.npy", "--threads", "3", "--callers", "4"]
    report = json.loads(tracefn(*bench, "--shape", "x=5,2", "--seconds", "0.1", "--json"))
    assert (report["threads"], report["callers"]) == (3, 4)
    assert report["inputs"] == [
        {"name": "w:0", "dtype": "float32", "shape": [2, 2], "made_up": False},
        {"name": "x:0", "dtype": "float32", "shape": [5, 2], "made_up": True},
    ]
    assert report["median_seconds"] <= report["p90_seconds"] <= report["p99_seconds"]
    assert 0 < report["calls_per_second"] and report["calls"] >= 4
    assert re.search(r"input +x:0 float32\[1, 2\], made up", tracefn(*bench, "--seconds", "0"))
    large = json.loads(tracefn(*bench, "--shape", "x=5000000,2", "--seconds", "0", "--json"))
    assert large["calls"] == 4
    assert 0 < report["peak_memory_bytes"] < large["peak_memory_bytes"] - 40_000_000


def test_profiles_a_model_by_kernel_and_node():
    bench = ["bench", "model.pbtxt", *FEEDS, "--seconds", "0"]
    text = tracefn(*bench, "--profile")
    assert re.search(r"% +2 .* CPU:0 +matmul float32\[1, 2\]", text)
    assert re.search(r"% +1 .* compile ", text)
    assert "MatMul `product`" in text
    assert json.loads(tracefn(*bench, "--json", "--trace", "trace.json"))["calls"] == 1
    events = json.loads(pathlib.Path("trace.json").read_text())["traceEvents"]
    assert [each["args"]["node"] for each in events if each.get("cat") == "kernel"].count(
        "product"
    ) == 2
    assert "would destroy the model" in tracefn(*bench, "--trace", "model.pbtxt", code=1)
    assert "excludes" in tracefn(*bench, "--json", "--profile", code=2)


def on_a_terminal(columns, *arguments):
    """Standard output, which is a pipe, and each state of the terminal's line."""
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    with subprocess.Popen([COMMAND, *arguments], stdout=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
            while more := terminal.read(4096):
                shown += more
        lines = [""]
        for text in shown.decode().split("\r"):
            lines.append((text + lines[-1][len(text) :]).rstrip())
        return process.stdout.read(), lines


@pytest.mark.parametrize("columns", [80, 30])
def test_shows_progress_on_a_terminal_and_leaves_none(columns):
    bench = ["bench", "model.pbtxt", *FEEDS, "--seconds", "0.4", "--json"]
    out, lines = on_a_terminal(columns, *bench)
    assert json.loads(out)["calls"] > 1
    assert "loading..." in lines and "first call..." in lines
    assert any(re.match(r"timing \[[# ]{20}\]", line) for line in lines)
    assert max(map(len, lines)) < columns and lines[-1] == ""


def test_an_error_replaces_the_progress():
    _, lines = on_a_terminal(80, "bench", "absent.pb")
    assert [line.split()[0] for line in lines if line][:2] == ["loading...", "tracefn:"]


def test_draws_a_model_between_any_ends():
    dot = tracefn("inspect", "model.pbtxt", "--dot")
    assert dot.startswith("digraph") and dot.count("->") == 4
    assert all(f">{text}<" in dot for text in ["MatMul", "product", "float32[None, 2]", "y:0"])
    assert "Relu" not in tracefn("inspect", "model.pbtxt", "--dot", "-o", "product")
    assert "excludes" in tracefn("inspect", "model.pbtxt", "--dot", "--json", code=2)


@pytest.fixture
def saved():
    model = tf.Module()
    model.scale = tf.Variable(2.0)
    spec = tf.TensorSpec([None], tf.float32)

    @tf.function(input_signature=[spec, spec])
    def serve(a, b):
        return {"sum": a + b, "größe": a * model.scale - b}

    @tf.function(input_signature=[])
    def grow():
        return model.scale.assign_add(1.0)

    tf.saved_model.save(model, "model/1", signatures={"serving_default": serve, "grow": grow})


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize("path", ["model", "model/1", "model/1/saved_model.pb"])
def test_runs_a_signature(path):
    text = tracefn("run", path, "-i", "b=[1]", "-i", "a=[5]", "-o", "größe")
    assert text == "größe float32[1]\n[9]\n"


@pytest.mark.usefixtures("saved")
def test_chooses_among_signatures():
    assert tracefn("run", "model", "--signature", "grow", "--tags", "serve").endswith("\n3\n")
    assert "grow" in tracefn("run", "model", "--signature", "train", code=1)
    assert "Its inputs are `a`, `b`" in tracefn("run", "model", "-i", "c=1", code=1)
    assert "more inputs: `b`" in tracefn("run", "model", "-i", "a=[1]", code=1)
    report = json.loads(tracefn("inspect", "model", "--json"))
    assert [each["signature"] for each in report["functions"]] == ["grow", "serving_default"]
    assert {port["name"] for port in report["functions"][1]["outputs"]} == {"sum", "größe"}


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize("graph", ["frozen.pb", "frozen.pbtxt"])
def test_freezes_a_signature(graph):
    assert "sum is sum:0" in tracefn("freeze", "model", graph)
    assert tracefn("run", graph, "-i", "a=5", "-i", "b=1", "-o", "sum").endswith("[6]\n")
    tracefn("freeze", "model", graph, "-o", "größe")
    assert tracefn("run", graph, "-i", "a=[5]", "-i", "b=[1]").endswith("[9]\n")


@pytest.mark.usefixtures("saved")
def test_does_not_freeze_a_write():
    assert "SavedModel" in tracefn("freeze", "model", "out.pb", "--signature", "grow", code=1)
    assert not pathlib.Path("out.pb").exists()


@pytest.mark.usefixtures("saved")
@pytest.mark.parametrize("model", ["model", "model/1/", "model/1/saved_model.pb"])
@pytest.mark.parametrize("part", ["saved_model.pb", "variables/../variables/variables.index"])
def test_does_not_freeze_over_the_model(model, part):
    before = (path := pathlib.Path("model/1", part)).read_bytes()
    assert "would destroy the model" in tracefn("freeze", model, str(path), code=1)
    assert path.read_bytes() == before
    tracefn("freeze", model, "model/1/frozen.pb")


@pytest.mark.parametrize("flag", ["--save=./model.pbtxt", "--output=y=model.pbtxt"])
def test_does_not_save_over_the_model(flag):
    assert "would destroy the model" in tracefn("run", "model.pbtxt", *FEEDS, flag, code=1)
    assert pathlib.Path("model.pbtxt").read_text() == PRODUCT
