"""The forms of the command's inputs and outputs, with NumPy as the oracle for its files."""

import io
import pathlib
import zipfile

import numpy as np
import pytest

from frontends.cli.testing import tracefn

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
    "c8": "COMPLEX64",
    "c16": "COMPLEX128",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def copy(data, dtype="FLOAT", code=0):
    """Passes the bytes of a file through a model that does nothing."""
    pathlib.Path("in.npy").write_bytes(data)
    return feed("in.npy", dtype, code)


def feed(value, dtype="FLOAT", code=0):
    pathlib.Path("copy.pbtxt").write_text(
        f'node {{ name: "x" op: "Placeholder" attr {{ key: "dtype" value {{ type: DT_{dtype} }} }} }}'
    )
    text = tracefn("run", "copy.pbtxt", "-i", f"x={value}", "-o", "x=out.npy", code=code)
    return text if code else np.load("out.npy")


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


@pytest.mark.parametrize(
    ("array", "dtype", "expected"),
    [
        ([0.1, -np.inf, np.nan], "FLOAT", np.float32([0.1, -np.inf, np.nan])),
        ([1, 2**24 + 1], "FLOAT", np.float32([1, 2**24])),
        ([0.1, 65504], "HALF", np.float16([0.1, 65504])),
        ([-(2**31), 7], "INT32", np.int32([-(2**31), 7])),
        ([255.0, -0.0], "UINT8", np.uint8([255, 0])),
        ([0.1, 2j], "COMPLEX64", np.complex64([0.1, 2j])),
        ([0, 1], "BOOL", np.array([False, True])),
        ([2**63 - 1], "UINT64", np.uint64([2**63 - 1])),
    ],
)
def test_an_array_takes_the_dtype_of_the_input(array, dtype, expected):
    np.testing.assert_array_equal(copy(npy(np.array(array)), dtype), expected, strict=True)


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        *[(1.5, "INT32"), (np.nan, "INT32"), (2**31, "INT32"), (2.0**63, "INT64")],
        *[(-1, "UINT64"), (2, "BOOL"), (1e39, "FLOAT"), (70000, "HALF")],
        *[(1j, "FLOAT"), (1e39j, "COMPLEX64")],
    ],
)
def test_a_value_that_the_input_cannot_hold_is_refused(value, dtype):
    assert "from in.npy: its element 1 is" in copy(npy(np.array([0, value])), dtype, code=1)


def test_complex_literals():
    assert feed("[1, -2j, 1e-1-2e+1j]", "COMPLEX128").tolist() == [1, -2j, 0.1 - 20j]
    assert feed("1+2j", "COMPLEX64") == 1 + 2j
    assert "`1j` is no float32" in feed("[1j]", code=1)
    assert "`1+j` is no complex64" in feed("[1+j]", "COMPLEX64", code=1)


def test_a_literal_does_not_become_infinite():
    assert "`1e39` is no float32" in feed("[1, 1e39]", code=1)


@pytest.mark.parametrize("dtype", ["<U5", ">U5"])
def test_text_becomes_utf8(dtype):
    words = ["", "a\0b", "é€😀"]
    assert copy(npy(np.array(words, dtype)), "STRING").tolist() == [w.encode() for w in words]


GOOD = npy(np.zeros(4, np.float32))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no .npy file"),
        (b"PK\x03\x04", "damaged or cut short"),
        (GOOD[:40], "header is cut short"),
        (GOOD[:-1], "15 bytes of data, for 4 elements"),
        (GOOD.replace(b"\x01\x00", b"\x09\x00", 1), "version 9"),
        (GOOD.replace(b"(4,)", b"(-4)"), "header is damaged"),
        (GOOD.replace(b"(4,), }" + b" " * 10, b"(40000000000,), }"), "for 40000000000 elements"),
        (npy(np.array("a")).replace(b"a\0\0\0", b"\0\0\x11\0"), "not Unicode"),
        (npy(np.zeros(1, np.longdouble)), "'<f16'"),
        (npy(np.array([None])), "'|O'"),
        (npy(np.zeros(1, [("a", "f4")])), "records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_npy_file_is_named(data, message):
    text = copy(data, code=1)
    assert "cannot read in.npy" in text
    assert message in text


def npz(save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_only_array_or_the_named_one(save):
    large = np.random.default_rng(0).random(700_000, np.float32)
    np.testing.assert_array_equal(copy(npz(save, any=large)), large)
    assert copy(npz(save, w=np.float32(1), x=np.float32(2))) == 2
    assert feed("in.npy[w]") == 1
    assert "no array `v`, only `w`, `x`" in feed("in.npy[v]", code=1)


def test_an_archive_with_64_bit_fields(monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    assert copy(npz(a=np.float32(1), x=np.float32([2, 3]))).tolist() == [2, 3]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_archive_is_refused(save):
    data = npz(save, x=np.arange(9, dtype=np.float32))
    for size in range(2, len(data), 23):
        assert "cannot read in.npy" in copy(data[:size], code=1)
    place = data.rindex(b"PK\x01\x02") - 9
    assert "array `x`" in copy(data[:place] + b"\xff" + data[place + 1 :], code=1)


def zipped(method=zipfile.ZIP_STORED, **fields):
    """An archive of GOOD, whose directory has other values in `fields`."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as file:
        file.comment = b"Archivers may add one."
        file.writestr("x.npy", GOOD)
        for name, value in fields.items():
            setattr(file.infolist()[0], name, value)
    return stream.getvalue()


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"CRC": 1}, "checksum is wrong"),
        ({"file_size": len(GOOD) - 4}, "damaged"),
        ({"file_size": len(GOOD) + 4}, "damaged"),
        ({"file_size": 2**40}, "max_expanded_bytes"),
        ({"header_offset": 2**20}, "damaged"),
        ({"flag_bits": 1}, "encrypted"),
        ({"compress_type": zipfile.ZIP_BZIP2}, "not with deflate"),
    ],
    ids=str,
)
def test_a_member_that_cannot_be_read_is_named(method, fields, message):
    assert copy(zipped(method)).tolist() == [0] * 4
    text = copy(zipped(method, **fields), code=1)
    assert "array `x`" in text and message in text


def test_a_saved_archive_is_plain_and_has_no_date():
    feed("[1, 2]")
    tracefn("run", "copy.pbtxt", "-i", "x=[1, 2]", "-o", "x", "-o", "x", "--save", "out.npz")
    assert np.load("out.npz")["x:0"].tolist() == [1, 2]
    with zipfile.ZipFile("out.npz") as file:
        [member] = file.infolist()
    assert (member.compress_type, member.date_time) == (zipfile.ZIP_STORED, (1980, 1, 1, 0, 0, 0))
    tracefn("run", "copy.pbtxt", "-i", "x=1", "-o", "x=out.npy", "--save", "empty.npz")
    assert not np.load("empty.npz").files


@pytest.mark.parametrize(
    ("text", "dtype", "expected"),
    [
        ("-0.5", "FLOAT", np.float32(-0.5)),
        ("[[1, 2e1], [inf, 4],]", "DOUBLE", np.float64([[1, 20], [np.inf, 4]])),
        ("[[1 2]\n [3 4]]", "INT8", np.int8([[1, 2], [3, 4]])),
        ("18446744073709551615", "UINT64", np.uint64(2**64 - 1)),
        ("[[], []]", "HALF", np.float16([[], []])),
        ("[True,false]", "BOOL", np.array([True, False])),
        (r"""['a, ]', "\"=\x41"]""", "STRING", np.array([b"a, ]", b'"=A'])),
    ],
)
def test_a_literal_takes_the_dtype_of_the_input(text, dtype, expected):
    np.testing.assert_array_equal(feed(text, dtype), expected, strict=True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[1], [2, 3]]", "differ in shape"),
        ("[1, [2]]", "differ in shape"),
        ("[[], 1]", "differ in shape"),
        ("[" * 999, "more than 64 deep"),
        ("[1", "ends too soon"),
        ("[1]]", "unexpected `]`"),
        ("['a", "quote is left open"),
        ("1.5", "`1.5` is no int8"),
        ("300", "int8"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_literal_is_named(text, message):
    assert message in feed(text, "INT8", code=1)
