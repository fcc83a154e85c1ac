"""Text, tables, JSON, images and sounds as the command's inputs and outputs."""

import csv
import json
import pathlib
import subprocess
import wave

import numpy as np
import pytest

import tracefn as tf
from frontends.cli.testing import COMMAND, tracefn

N = None


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(**inputs):
    """Saves one that gives back its inputs, each of which is a dtype and a shape."""
    specs = {name: tf.TensorSpec(shape, dtype, name) for name, (dtype, shape) in inputs.items()}
    function = tf.function(lambda **given: {name: tf.identity(x) for name, x in given.items()})
    tf.saved_model.save(tf.Module(), "model", signatures=function.get_concrete_function(**specs))


def write(name, contents):
    pathlib.Path(name).write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return name


def run(*arguments, code=0):
    return tracefn("run", "model", *arguments, code=code)


def fed(*inputs, flags=()):
    return json.loads(run(*(f"--input={each}" for each in inputs), "--json", *flags))


def noted(*arguments):
    """Standard error of a run that succeeds."""
    done = subprocess.run([COMMAND, "run", "model", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("dtype", "shape", "typed", "expected"),
    [
        ("bool", [], "1", True),
        ("bool", [N], "0,True", [False, True]),
        ("float32", [N, 2], "1,2", [[1, 2]]),
        ("float32", [N, 2], "[1, 2]", [[1, 2]]),
        ("float32", [N, 2], "[1,2],[3,4]", [[1, 2], [3, 4]]),
        ("float32", [N, 1], "1 2.5", [[1], [2.5]]),
        ("int64", [N], "7", [7]),
        ("int32", [N], "12.0, 1e3", [12, 1000]),
        ("string", [], "1,2", "1,2"),
        ("string", [N, 1], "hello, wide world.", [["hello, wide world."]]),
        ("string", [N], "'tis a=b", ["'tis a=b"]),
        ("string", [N], "[CLS] größe", ["[CLS] größe"]),
        ("string", [N], "[a b, c]", ["a b", "c"]),
        ("string", [N], '"a","b"', ["a", "b"]),
        ("string", [N], '"cat.png"', ["cat.png"]),
        ("string", [N], "model", ["model"]),
    ],
)
def test_a_literal_as_people_type_it(dtype, shape, typed, expected):
    model(x=(dtype, shape))
    assert fed(f"x={typed}") == {"x": expected}


@pytest.mark.parametrize(
    ("dtype", "typed", "message"),
    [
        ("bool", "2", "`2` is no bool"),
        ("float64", "1e999", "`1e999` is no float64"),
        ("int64", "9007199254740993.0", "is no int64"),
        ("float32", "1,,2", "unexpected `,2`"),
        *(
            ("string", name, f"cannot read {name}: No such file")
            for name in ["my cat.png", "cat.jgp", "./cat"]
        ),
        ("string", "notes", "Write ./notes for the file"),
    ],
)
def test_a_doubtful_literal_is_refused(dtype, typed, message):
    model(x=(dtype, [N]))
    write("notes", "text")
    assert message in run("-i", f"x={typed}", code=1)


TABLE = "age,city\n31,Oslo\n42,Köln\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", TABLE),
        ("a.CSV", "\ufeff" + TABLE.replace("\n", "\r\n").rstrip()),
        ("a.csv", 'City ; id ; AGE;\n"Oslo";7;31.0;\n\n Köln ;8; 42;\n;;;\n'),
        ("a.tsv", TABLE.replace(",", "\t")),
        ("a.json", '\ufeff{"city": ["Oslo", "K\\u00f6ln"],\r\n"age": [31, 42.0]}'),
        ("a.json", '{"instances": [{"age": 31, "city": "Oslo"}, {"age": 42, "city": "Köln"}]}'),
        ("a.jsonl", '{"age": 31, "city": "Oslo", "id": null}\r\n\n{"age": 42, "city": "Köln"}'),
    ],
)
def test_one_file_feeds_several_inputs(name, text):
    model(age=("int32", [N, 1]), city=("string", [N]))
    expected = {"age": [[31], [42]], "city": ["Oslo", "Köln"]}
    assert fed(write(name, text)) == expected
    assert fed(f"age={name}", f"city={name}[city]") == expected


def test_an_object_on_the_command_line():
    model(a=("bool", []), b=("float32", [N]))
    assert fed('{"a": true, "b": [1, "-Infinity"]}') == {"a": True, "b": [1, "-Infinity"]}


@pytest.mark.parametrize(
    ("source", "text", "shape", "expected"),
    [
        ("a.csv", "1,2\n3,4\n", [N, 2], [[1, 2], [3, 4]]),
        ("a.csv", "p,q\n1,2\n", [N, 2], [[1, 2]]),
        ("a.csv", "x,y\n1,2\n3,4\n", [N, 2], [[1, 2], [3, 4]]),
        ("a.csv", "x,y\n1,2\n3,4\n", [N], [1, 3]),
        ("a.csv[r,p]", "p,q,r\n1,z,3\n", [N, 2], [[3, 1]]),
        ("a.csv", "1,2\n", [2], [1, 2]),
        ("a.csv", "1,2,3,4\n", [N, 2, 2], [[[1, 2], [3, 4]]]),
        ("a.csv", "1,2\n3,4\n", [N, N, 2], [[[1, 2], [3, 4]]]),
        ("a.txt", "# NumPy's header\n1  2\r\n3\t4", [N, 2], [[1, 2], [3, 4]]),
        ("a.txt", "5\n", [], 5),
        ("a.json", "[[1, 2]]", [N, 2], [[1, 2]]),
    ],
)
def test_a_table_of_numbers(source, text, shape, expected):
    model(x=("float32", shape))
    write(source.split("[")[0], text)
    for argument in (source, f"x={source}"):
        note = noted("-i", argument, "-o", "out.npy")
        assert np.load("out.npy").tolist() == expected
        assert ("`p`, `q` of a.csv are fed in that order" in note) == text.startswith("p,q\n")


@pytest.mark.parametrize(
    ("dtype", "piped", "expected"),
    [
        ("string", b"a b\nc\n", ["a b", "c"]),
        ("string", b"\n\x01a\n", ["\n\x01a\n"]),
        ("int32", b"1 2\n", [1, 2]),
        ("int32", b'{"x": [3]}', [3]),
    ],
)
def test_standard_input(dtype, piped, expected):
    model(x=(dtype, [N]))
    printed = subprocess.check_output([COMMAND, "run", "model", "-i", "-", "--json"], input=piped)
    assert json.loads(printed) == {"x": expected}


@pytest.mark.parametrize(
    ("source", "text", "message"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "p,q\n", "no rows below `p`, `q`"),
        ("a.csv", "p,q\n1,2\n3\n", "line 3 has 1 value"),
        ("a.csv", "p,q\n1,\n", "line 2, column `q`: a value is missing"),
        ("a.csv", "p;q\n1,5;2\n", "`1,5` is no float32. Write numbers with a decimal point"),
        ("a.csv", "1.5x\n2\n", "line 1, column 1: `1.5x`"),
        ("a.csv", ",p\n0,5\n", "first column has no name"),
        ("a.csv", "x,x\n0,5\n", "several columns `x`"),
        ("a.csv[z]", "p,q\n1,2\n", "no column `z`. Its first row has `p`, `q`"),
        ("a.csv", "1,2\n".encode("utf-16"), "UTF-16"),
        ("a.json", "[1,\n2,]", "line 2"),
        ("a.json", "[1, NaN]", "need quotes"),
        ("a.json", "[1, null]", "null in place of a value"),
        ("a.json", "[1]\0[2]", "zero byte"),
        ("a.json", "[[1], [2, 3]]", "differ in shape"),
        ("a.json", "[" * 200_000 + "]" * 200_000, "more than 64 deep"),
        ("a.json", '[{"x": 1}, {"y": 2}]', "`x` of row 2: it is missing"),
        ("a.json", '{"p": 1, "q": 2}', "no member `x`, only `p`, `q`"),
        ("a.png", "text", "JPEG"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_file_is_named_with_the_cause(source, text, message):
    model(x=("float32", None))
    name = write(source.split("[")[0], text)
    error = run("-i", f"x={source}", code=1)
    assert name in error and message in error


def test_text_is_a_batch_of_lines_or_one_string():
    write("a.txt", "\ufeffone, two \r\n\r\n007")
    model(x=("string", [N, 1]))
    assert fed("a.txt") == {"x": [["one, two"], ["007"]]}
    model(x=("string", []))
    assert fed("a.txt") == {"x": "one, two \n\n007"}


def test_a_possible_header_above_strings_is_noted():
    model(x=("string", [N]))
    assert "fed as data" in noted("-i", write("a.csv", "review\ngood\n"))
    assert fed("a.csv[review]") == {"x": ["good"]}


@pytest.mark.parametrize("extension", ["csv", "tsv", "json", "txt", "npz"])
@pytest.mark.parametrize("code", ["f2", "f4", "f8", "c8", "i8", "u8", "i1"])
def test_numbers_come_back_exactly(extension, code):
    array = np.frombuffer(np.random.default_rng(0).bytes(4800), code).reshape(-1, 3).copy()
    if array.dtype.kind in "fc":
        array[np.isnan(array)] = np.nan
        array[0] = [-0.0, np.inf, -np.inf]
    model(x=(array.dtype.name, [N, 3]))
    np.save("in.npy", array)
    run("-i", "in.npy", "-o", f"x=out.{extension}")
    run("-i", f"x=out.{extension}", "-o", "x=back.npy")
    assert np.load("back.npy").tobytes() == array.tobytes()


def test_strings_come_back_exactly():
    texts = ["x", "007", "", " a ", 'b,"c";', "d\r\ne", "\0ü😀"]
    model(x=("string", [N]))
    write("in.json", json.dumps([*texts, {"b64": "/w=="}]))
    for name in ("out.csv", "out.json"):
        run("-i", "in.json", "--save", name)
        assert fed(name) == {"x": [*texts, {"b64": "/w=="}]}
    assert "has several lines" in run("-i", "in.json", "-o", "x=out.txt", code=1)
    run("-i", "[ü, b]", "-o", "x=out.txt")
    assert pathlib.Path("out.txt").read_bytes() == "ü\nb\n".encode()


def test_other_programs_read_what_is_saved():
    model(a=("float32", [N, 2]), b=("string", [N]))
    inputs = ["-i", "a=[[0.1, 2], [3, 4]]", "-i", "b=['p,q', r]"]
    run(*inputs, "--save", "all.csv")
    with open("all.csv", newline="") as file:
        assert list(csv.reader(file)) == [
            ["a_0", "a_1", "b"],
            ["0.1", "2.0", "p,q"],
            ["3.0", "4.0", "r"],
        ]
    assert run(*inputs, "-o", "a=a.csv", "-o", "b", "--json") == '{"b": ["p,q", "r"]}\n'
    assert np.loadtxt("a.csv", delimiter=",").tolist() == [[0.1, 2], [3, 4]]
    run(*inputs, "-o", "a", "-o", "only.csv")
    assert pathlib.Path("only.csv").read_text() == "0.1,2.0\n3.0,4.0\n"


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        (["-o", "b=absent/b.csv"], "cannot write absent/b.csv"),
        (["-o", "b=b.png"], "does not hold one PNG file"),
        (["-o", "b=b.xlsx"], "must be one of .npy .npz .csv"),
        (["-o", "b=./kept.csv"], "both be saved"),
        (["-o", "b.csv", "-o", "c.csv"], "say which output goes to c.csv"),
        (["-o", "a", "-o", "b", "--save", "all.npy"], "holds one output, not 2"),
        (["-o", "a", "-o", "b", "--save", "all.csv"], "`b` has 1 rows, but `a` has 2"),
    ],
)
def test_a_failed_run_leaves_every_file_as_it_was(outputs, message):
    model(a=("float32", [N]), b=("string", [N]))
    write("kept.csv", "old")
    assert message in run("-i", "a=1,2", "-i", "b=text", "-o", "a=kept.csv", *outputs, code=1)
    assert pathlib.Path("kept.csv").read_text() == "old"
    assert sorted(path.name for path in pathlib.Path().iterdir()) == ["kept.csv", "model"]


PIXELS = np.random.default_rng(0).integers(0, 256, (5, 6, 3), np.uint8)
GREY = PIXELS[..., :1]


def png(pixels, name="a.png"):
    return write(name, tf.io.encode_png(pixels).numpy())


def image_in(name):
    return tf.io.decode_image(pathlib.Path(name).read_bytes()).numpy()


@pytest.mark.parametrize(
    ("pixels", "shape", "expected"),
    [
        (PIXELS, [N, 5, 6, 3], PIXELS[None]),
        (PIXELS, [N, N, 3], PIXELS),
        (PIXELS, None, PIXELS[None]),
        (PIXELS, [N, N, N, N], PIXELS[None]),
        (PIXELS, [N, 3, N, N], PIXELS.transpose(2, 0, 1)[None]),
        (PIXELS, [N, 90], PIXELS.reshape(1, 90)),
        (np.dstack([PIXELS, GREY]), [1, 5, 6, 3], PIXELS[None]),
        (GREY, [N, N, N, 3], GREY.repeat(3, 2)[None]),
        (GREY, [N, 5, 6], GREY.reshape(1, 5, 6)),
    ],
)
def test_an_image_takes_the_layout_of_the_input(pixels, shape, expected):
    model(x=("uint8", shape))
    assert fed(png(pixels)) == {"x": expected.tolist()}


def test_the_range_of_float_pixels():
    model(x=("float32", [N, N, N, 3]))
    notes = noted("-i", png(PIXELS), "-o", "x=out.npy", "-o", "x=out.png")
    assert "fed as 0 to 255" in notes and "255 as white" in notes
    np.testing.assert_array_equal(np.load("out.npy")[0], PIXELS)
    np.testing.assert_array_equal(image_in("out.png"), PIXELS)
    run("-i", "a.png", "--pixels", "-1,1", "-o", "x=out.npy", "-o", "x=out.png", "-o", "x=out.jpg")
    np.testing.assert_allclose(np.load("out.npy")[0], PIXELS / 127.5 - 1, atol=1e-7)
    np.testing.assert_array_equal(image_in("out.png"), PIXELS)
    assert image_in("out.jpg").shape == PIXELS.shape
    np.save("unit.npy", PIXELS / 255)
    assert "1 as white" in noted("-i", "unit.npy", "--save", "out.png")
    np.testing.assert_array_equal(image_in("out.png"), PIXELS)


def test_an_image_of_another_size_is_scaled_only_on_request():
    model(x=("float32", [N, 3, 2, 3]))
    assert "are [5, 6, 3], but the input is" in run("-i", png(PIXELS), code=1)
    scaled = fed("a.png", flags=["--resize", "--pixels", "0,255"])["x"]
    expected = tf.image.resize(PIXELS[None], [3, 2], antialias=True)
    np.testing.assert_allclose(scaled, expected, atol=1e-3)
    model(x=("uint8", [N, 16]))
    assert fed(png(np.full_like(GREY, 9)), flags=["--resize"]) == {"x": [[9] * 16]}


def test_repeated_inputs_are_a_batch_and_shape_fills_in_for_the_model():
    model(x=("uint8", None))
    files = [f"x={png(PIXELS)}", f"x={png(~PIXELS, 'b.png')}"]
    assert "no axis for a batch" in run("-i", files[0], "-i", files[1], code=1)
    batch = fed(*files, flags=["--shape", "x=-1,-1,-1,3"])
    assert batch == {"x": [PIXELS.tolist(), (~PIXELS).tolist()]}
    assert json.loads(run("a.png", "b.png", "--shape", "x=2,5,6,3", "--json")) == batch


def wav(samples):
    with wave.open("a.wav", "wb") as file:
        file.setparams((samples.shape[1], 2, 8000, 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return "a.wav"


SAMPLES = np.random.default_rng(0).integers(-(2**15), 2**15, (20, 2), np.int16)
MONO = SAMPLES[:, :1]


@pytest.mark.parametrize(
    ("samples", "dtype", "shape", "expected"),
    [
        (MONO, "float32", [N, N], MONO.T / 2**15),
        (MONO, "float32", [N, 20, 1], MONO[None] / 2**15),
        (MONO, "int16", [N], MONO[:, 0]),
        (SAMPLES, "float64", [N, 2], SAMPLES / 2**15),
    ],
)
def test_a_sound_passes_through_with_its_rate(samples, dtype, shape, expected):
    model(x=(dtype, shape))
    run("-i", wav(samples), "-o", "x=out.npy", "-o", "x=out.wav")
    np.testing.assert_array_equal(np.load("out.npy"), expected.astype(dtype), strict=True)
    with wave.open("out.wav") as file:
        assert (file.getframerate(), file.readframes(99)) == (8000, samples.tobytes())


def test_the_length_and_rate_of_a_sound():
    model(x=("int16", [N, 22]))
    assert "--resize cuts it" in run("-i", wav(MONO), code=1)
    assert fed("a.wav", flags=["--resize"]) == {"x": [[*MONO[:, 0], 0, 0]]}
    np.save("a.npy", np.arange(22))
    assert "16000 Hz" in noted("-i", "a.npy", "--save", "out.wav")
    run("-i", "a.npy", "--save", "out.wav", "--rate", "44100")
    with wave.open("out.wav") as file:
        assert file.getframerate() == 44100


def test_a_string_gets_the_bytes_of_an_image_or_a_sound():
    model(x=("string", [N]))
    for name in (png(PIXELS), wav(MONO)):
        run("-i", name, "--save", "copy of " + name)
        assert pathlib.Path("copy of " + name).read_bytes() == pathlib.Path(name).read_bytes()
    assert fed("x=a.png", "x=text")["x"][1] == "text"
