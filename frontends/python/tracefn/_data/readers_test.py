"""make_csv_dataset on files as people save them. tests/interop compares it with TensorFlow."""

import gzip
import zlib

import pytest

import tracefn as tf

TEXT = '"id","full, name",price\n1,"Tea ""A""",2\n3000000000,Milk,\n4,,2.5\n'
COLUMNS = {
    "id": ("int64", [1, 3000000000, 4]),
    "full, name": ("string", [b'Tea "A"', b"Milk", b""]),
    "price": ("float32", [2, 0, 2.5]),
}


@pytest.fixture
def read(tmp_path):
    def read(contents, **options):
        (tmp_path / "table").write_bytes(contents)
        options |= {"num_epochs": 1, "shuffle": False}
        data = tf.data.experimental.make_csv_dataset(tmp_path / "table", 9999, **options)
        return {k: (x.dtype.name, x.numpy().tolist()) for k, x in data.get_single_element().items()}

    return read


@pytest.mark.parametrize(
    "kind, pack", [(None, bytes), ("GZIP", gzip.compress), ("ZLIB", zlib.compress)]
)
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace("\n", "\r"),
        TEXT.replace("\n", "\r\r\n"),
        TEXT.rstrip(),
        f"\n{TEXT} \n\n",
    ],
    ids=["plain", "Excel", "CR", "CR CR LF", "no last newline", "blank lines"],
)
def test_each_way_to_save_a_table_gives_the_same(read, text, kind, pack):
    assert read(pack(text.encode()), compression_type=kind) == COLUMNS


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_name_may_have_a_line_break(read, end):
    assert list(read(end.join([b'"a\nb",c', b"1,2"]))) == ["a\nb", "c"]


def test_the_encoding_is_that_of_the_names(read):
    assert read(b"caf\xe9\n\xe9", encoding="latin-1") == {"café": ("string", [b"\xe9"])}


@pytest.mark.parametrize(
    "field, column",
    [
        (b" +7 ", ("int32", [7])),
        (b"1_000", ("string", [b"1_000"])),
        (b"0x10", ("string", [b"0x10"])),
        (b"-1e50", ("float64", [-1e50])),
    ],
)
def test_a_field_keeps_its_value(read, field, column):
    assert read(b"x\n" + field) == {"x": column}


def test_all_rows_can_decide_the_dtype(read):
    contents = b"x\n" + b"1\n" * 2000 + b"0.5"
    assert read(contents, num_rows_for_inference=None)["x"][0] == "float32"
    with pytest.raises(tf.errors.InvalidArgumentError, match="line 2002"):
        read(contents)


def test_bad_rows_are_also_ignored_in_inference(read):
    assert read(b"a,b\nx\n1,2", ignore_errors=True) == {"a": ("int32", [1]), "b": ("int32", [2])}


@pytest.mark.parametrize(
    "contents, options, cause",
    [
        (b"\xef\xbb\xbf", {}, "is empty"),
        (b"caf\xe9\n1", {}, "`encoding`"),
        (b'"a,b\n1,2', {}, "quotes"),
        (b"a,b\n1,2\n3", {}, "line 3"),
        (b"a,a\n1,2", {}, "more than once"),
        (b"a;b\n1;2", {"label_name": "b"}, "a;b"),
        (b"a,b\n1,2", {"column_defaults": [0]}, "1 `column_defaults`"),
        (gzip.compress(b"a\n1"), {}, "compression_type"),
        ("a\n1".encode("utf-16"), {}, "UTF-16"),
    ],
)
def test_an_error_names_its_cause(read, contents, options, cause):
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=cause):
        read(contents, **options)


def test_it_can_be_made_in_a_trace(tmp_path):
    (tmp_path / "table").write_text(TEXT)

    @tf.function
    def total():
        data = tf.data.experimental.make_csv_dataset(tmp_path / "table", 2, num_epochs=2)
        return data.reduce(0.0, lambda so_far, batch: so_far + tf.reduce_sum(batch["price"]))

    assert total() == 9
