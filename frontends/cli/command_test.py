"""Runs the command as a user would, with NumPy as the oracle for .npy files."""

import io
import os
import pathlib
import re
import subprocess

import numpy as np
import pytest

COMMAND = pathlib.Path(os.environ["TRACEFN_COMMAND"]).absolute()

DTYPES = {
    "?": "BOOL",
    "i1": "INT8",
    "i2": "INT16",
    "i4": "INT32",
    "i8": "INT64",
    "u1": "UINT8",
    "u2": "UINT16",
    "u4": "UINT32",
    "u8": "UINT64",
    "f2": "HALF",
    "f4": "FLOAT",
    "f8": "DOUBLE",
}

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


def tracefn(*arguments, code=0):
    """Returns standard output, or standard error for a failure."""
    done = subprocess.run([COMMAND, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stderr
    shown, silent = (done.stderr, done.stdout) if code else (done.stdout, done.stderr)
    assert not silent
    return shown


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def copy(data, dtype="FLOAT", code=0):
    """Passes the bytes of a .npy file through a model that does nothing."""
    pathlib.Path("in.npy").write_bytes(data)
    pathlib.Path("copy.pbtxt").write_text(
        f'node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_{dtype} }} }} }}'
    )
    text = tracefn("run", "copy.pbtxt", "-i", "x=in.npy", "-o", "x=out.npy", code=code)
    return text if code else np.load("out.npy")


def test_prints_the_results_that_it_finds():
    assert tracefn("run", "model.pbtxt", *FEEDS) == "y:0 float32[1, 2]\n[[5 0]]\n"


def test_saves_any_tensor_and_takes_the_model_last():
    tracefn("run", *FEEDS, "--output", "product=größe = 1.npy", "model.pbtxt")
    assert np.load("größe = 1.npy").tolist() == [[5, -5]]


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
    assert "NAME=FILE.npy" in tracefn("run", "--help")
    assert re.fullmatch(r"tracefn \d+\.\d+\.\d+\n", tracefn("--version"))


@pytest.mark.parametrize("arguments", [[], ["walk"], ["run"], ["devices", "--all"]])
def test_a_usage_error_gives_2(arguments):
    assert "help" in tracefn(*arguments, code=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-i", "z=x.npy"], "`z` is not in the graph. The graph's own inputs are `x`, `w`"),
        (["-i", "x=x.npy"], "need more inputs: `w`"),
        (["-i", "x.npy"], "expected NAME=FILE.npy"),
        (["-i", "x=absent.npy", "-i", "w=w.npy"], "cannot read absent.npy: No such file"),
        ([*FEEDS, "-o", "z"], "own outputs are `y`"),
        ([*FEEDS, "-o", "y=absent/y.npy"], "cannot write absent/y.npy"),
        ([*FEEDS, "-o", "y=a.npy", "-o", "product=a.npy"], "both be saved as a.npy"),
        ([*FEEDS, "--device", "/device:ABACUS:0"], "ABACUS"),
        ([*FEEDS, "--plugin", "./absent.so"], "absent.so"),
        (["-i", "x=x.npy", "-i", "w=x.npy"], "MatMul `product`"),
    ],
)
def test_a_failure_gives_1_and_says_why(arguments, message):
    assert message in tracefn("run", "model.pbtxt", *arguments, code=1)


def test_names_the_file_of_an_input_that_does_not_fit():
    np.save("x.npy", [[1.0, 2.0]])
    text = tracefn("run", "model.pbtxt", *FEEDS, code=1)
    assert "`x:0` must be float32[None, 2], but x.npy holds float64[1, 2]" in text


@pytest.mark.parametrize("code", DTYPES)
@pytest.mark.parametrize(("byte_order", "order"), ["<C", ">F"])
def test_every_dtype_in_every_order(code, byte_order, order):
    array = np.arange(24).reshape(2, 3, 4).astype(byte_order + code, order=order)
    result = copy(npy(array), DTYPES[code])
    assert result.dtype == np.dtype(code)
    assert result.tolist() == array.tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (3,), (2, 0, 3)])
def test_every_version_and_odd_shapes(version, shape):
    array = np.full(shape, 1.5, np.float32)
    result = copy(npy(array, version))
    assert (result.shape, result.tolist()) == (shape, array.tolist())


@pytest.mark.parametrize("dtype", ["<U5", ">U5"])
def test_text_becomes_utf8(dtype):
    words = ["", "a", "é€😀"]
    assert copy(npy(np.array(words, dtype)), "STRING").tolist() == [w.encode() for w in words]


GOOD = npy(np.zeros(4, np.float32))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no .npy file"),
        (b"PK\x03\x04", "ZIP archive"),
        (GOOD[:40], "header is cut short"),
        (GOOD[:-1], "15 bytes of data, for 4 elements"),
        (GOOD.replace(b"\x01\x00", b"\x09\x00", 1), "version 9"),
        (GOOD.replace(b"(4,)", b"(-4)"), "header is damaged"),
        (GOOD.replace(b"(4,), }" + b" " * 10, b"(40000000000,), }"), "for 40000000000 elements"),
        (npy(np.zeros(1, np.complex64)), "'<c8'"),
        (npy(np.array([None])), "'|O'"),
        (npy(np.zeros(1, [("a", "f4")])), "records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_npy_file_is_named(data, message):
    text = copy(data, code=1)
    assert "cannot read in.npy" in text
    assert message in text
