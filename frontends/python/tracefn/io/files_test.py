"""Files as people save them, damaged ones, and iterators that resume in them."""

import csv
import gzip
import io
import os
import random
import struct
import wave
import zlib

import numpy as np
import pytest

import tracefn as tf

PACK = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}
BOM = b"\xef\xbb\xbf"
compressions = pytest.mark.parametrize("kind", PACK)


@pytest.fixture
def file(tmp_path):
    def make(contents, name="data"):
        (tmp_path / name).write_bytes(contents)
        return str(tmp_path / name)

    return make


def listed(dataset):
    return list(dataset.as_numpy_iterator())


def table(path, *defaults, **options):
    return tf.data.experimental.CsvDataset(path, list(defaults), **options)


def records(path, *items):
    with tf.io.TFRecordWriter(path) as writer:
        for item in items:
            writer.write(item)
    with open(path, "rb") as stream:
        return stream.read()


# ---- Text


@pytest.mark.parametrize("start", [b"", BOM])
@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r", b"\r\r\n"])
@pytest.mark.parametrize("last", [0, 1])
def test_line_endings_and_marks(file, start, ending, last):
    path = file(start + ending.join([b'"n",s', b"", b"1,a", b'2,"b"']) + ending * last)
    assert listed(tf.data.TextLineDataset(path)) == [b'"n",s', b"", b"1,a", b'2,"b"']
    assert listed(table(path, 0, "", header=True)) == [(1, b"a"), (2, b"b")]
    assert [int(x) for x in tf.io.decode_csv(start + b"1,2" + ending * last, [0, 0])] == [1, 2]


@pytest.mark.parametrize(
    "contents, cause",
    [
        ("a\n".encode("utf-16"), "UTF-16"),
        ("\ufeffa\n".encode("utf-16-be"), "UTF-16"),
        ("a\n".encode("utf-32"), "UTF-32"),
        (gzip.compress(b"a\n"), "GZIP"),
    ],
)
def test_what_is_not_utf8_is_named(file, contents, cause):
    for dataset in tf.data.TextLineDataset(file(contents)), table(file(contents), ""):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"data is .*{cause}"):
            listed(dataset)


@compressions
def test_records_and_lines_cross_the_edges_of_buffers(file, kind):
    choose = random.Random(1)
    sizes = [choose.randrange(9) for _ in range(40_000)] + [200_000, 1]
    rows = [("".join(choose.choices('ab,"\r\n', k=size)), "x") for size in sizes]
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    path = file(PACK[kind](text.getvalue().encode()))
    got = listed(table(path, "", "", compression_type=kind).batch(len(rows)))
    assert [each.decode() for each in got[0][0]] == [first for first, _ in rows]
    lines = [b"a" * size for size in sizes]
    path = file(PACK[kind](b"\r\n".join(lines)))
    assert listed(tf.data.TextLineDataset(path, kind).batch(len(lines)))[0].tolist() == lines


def test_a_bad_csv_record_names_its_line_and_spoils_no_other(file):
    dataset = table(file(b'1,"a\nb"\nx,c\n2,d"\n3\n4,e\n5,"f'), 0, "")
    iterator = iter(dataset)
    next(iterator)
    for message in (
        'line 3: field 1, "x"',
        "line 4, field 2: it holds a quote",
        "line 5: expected 2",
    ):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"data, {message}"):
            next(iterator)
    assert int(next(iterator)[0]) == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match="line 7, field 2: .*never closed"):
        next(iterator)


def test_a_blank_line_is_a_record_only_of_one_column(file):
    assert listed(table(file(b"1,a\n  \n\n2,b\n\n"), 0, "")) == [(1, b"a"), (2, b"b")]
    assert listed(table(file(b"1\n\n2\n"), 9)) == [(1,), (9,), (2,)]


def test_joined_gzip_files_are_read_whole(file):
    path = file(gzip.compress(b"a\nb") + gzip.compress(b"c\n"))
    assert listed(tf.data.TextLineDataset(path, "GZIP")) == [b"a", b"bc"]


def test_gfile_reads_text_in_pieces_and_leaves_bytes_alone(file):
    path = file(BOM + "é\r\nb".encode())
    with tf.io.gfile.GFile(path) as text:
        assert [text.read(1), text.readline(), text.read()] == ["é", "\n", "b"]
        text.seek(0)
        assert text.readlines() == ["é\n", "b"]
    assert tf.io.gfile.GFile(path, "rb").readline() == BOM + "é\r\n".encode()


# ---- TFRecords


@compressions
def test_each_damaged_or_missing_byte_gives_its_records_offset(file, kind):
    whole = records(file(b""), b"first", b"second")
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 0x40]) + whole[at + 1 :]
        for contents in [flipped, whole[:at]][: 1 if at in (0, 21) else 2]:
            iterator = iter(tf.data.TFRecordDataset(file(PACK[kind](contents)), kind))
            assert at < 21 or next(iterator) == b"first"
            with pytest.raises(
                tf.errors.DataLossError, match=f"offset {21 * (at >= 21)} of .*data"
            ):
                next(iterator)


def masked_crc(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x82F63B78 * (crc & 1)
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


@compressions
@pytest.mark.parametrize("length", [2**31 - 1, 2**40, 2**64 - 8])
def test_a_false_length_with_a_right_checksum(file, kind, length):
    header = struct.pack("<Q", length)
    path = file(PACK[kind](header + masked_crc(header) + bytes(99)))
    with pytest.raises(tf.errors.DataLossError, match=f"offset 0 .* claims {length} bytes"):
        listed(tf.data.TFRecordDataset(path, kind))


def test_a_wrong_or_cut_compression_is_named(file):
    packed = gzip.compress(records(file(b""), b"first", b"second"))
    with pytest.raises(tf.errors.DataLossError, match='compression_type="GZIP"'):
        listed(tf.data.TFRecordDataset(file(packed)))
    with pytest.raises(tf.errors.DataLossError, match="is not ZLIB data"):
        listed(tf.data.TFRecordDataset(file(packed), "ZLIB"))
    iterator = iter(tf.data.TFRecordDataset(file(packed[:-3]), "GZIP"))
    assert [next(iterator), next(iterator)] == [b"first", b"second"]
    with pytest.raises(tf.errors.DataLossError, match="offset 43 .*cut short"):
        next(iterator)


def test_after_damage_the_next_file_is_read(file):
    whole = records(file(b""), b"a", b"b")
    paths = [file(whole[:-1], "cut"), file(b"", "empty") + "?", file(whole)]
    assert listed(tf.data.TFRecordDataset(paths).ignore_errors()) == [b"a", b"a", b"b"]


@compressions
def test_a_writer_flushes_closes_once_and_is_closed_when_dropped(file, kind):
    path = file(b"old")
    writer = tf.io.TFRecordWriter(path, kind)
    writer.write("é")
    writer.flush()
    assert next(iter(tf.data.TFRecordDataset(path, kind))) == "é".encode()
    writer.write(b"last")
    del writer
    assert listed(tf.data.TFRecordDataset(path, kind)) == ["é".encode(), b"last"]
    with tf.io.TFRecordWriter(path, kind) as writer:
        writer.close()
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"")
    assert listed(tf.data.TFRecordDataset(path, kind)) == []


def test_a_writer_reports_what_it_cannot_write(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="none/r"):
        tf.io.TFRecordWriter(tmp_path / "none/r")
    with pytest.raises(tf.errors.InvalidArgumentError, match="level 12"):
        tf.io.TFRecordWriter(tmp_path / "r", tf.io.TFRecordOptions("GZIP", compression_level=12))
    with pytest.raises(tf.errors.ResourceExhaustedError):
        with tf.io.TFRecordWriter("/dev/full") as writer:
            writer.write(b"a")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_child_of_a_fork_does_not_repeat_records(file):
    path = file(b"")
    writer = tf.io.TFRecordWriter(path)
    writer.write(b"a")
    if (child := os.fork()) == 0:
        del writer
        os._exit(0)
    os.waitpid(child, 0)
    writer.close()
    assert listed(tf.data.TFRecordDataset(path)) == [b"a"]


# ---- Checkpoints and exports


@compressions
@pytest.mark.parametrize("form", ["records", "lines", "fixed", "csv"])
def test_an_iterator_resumes_at_each_element(file, tmp_path, kind, form):
    contents = records(file(b""), b"1", b"2") if form == "records" else BOM + b"0\r\n1\r\n2\r\n"
    paths = [file(PACK[kind](contents))] * 2
    make = {
        "records": lambda: tf.data.TFRecordDataset(paths, kind),
        "lines": lambda: tf.data.TextLineDataset(paths, kind),
        "fixed": lambda: tf.data.FixedLengthRecordDataset(paths, 2, 3, 1, compression_type=kind),
        "csv": lambda: table(paths, "", header=True, compression_type=kind).map(lambda x: x),
    }[form]
    everything, iterator = listed(make()), iter(make())
    assert len(everything) >= 4
    for done in range(len(everything) + 1):
        prefix = tf.train.Checkpoint(iterator=iterator).write(tmp_path / "saved")
        resumed = iter(make())
        tf.train.Checkpoint(iterator=resumed).read(prefix)
        assert [each.numpy() for each in resumed] == everything[done:]
        next(iterator, None)


def test_ops_on_files_keep_program_order_and_are_not_exported(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def swap(path):
        old = tf.io.read_file(path)
        tf.io.write_file(path, old + "!")
        return old, tf.io.read_file(path)

    path = str(tmp_path / "new/file")
    tf.io.write_file(path, "a")
    assert [x.numpy() for x in (*swap(path), *swap(path))] == [b"a", b"a!", b"a!", b"a!!"]
    with pytest.raises(tf.errors.FailedPreconditionError, match="ReadFile"):
        tf.export_graph_def(swap.get_concrete_function(), tmp_path / "graph.pb")


# ---- WAV


def riff(samples, tag=1, bits=16, extension=b"", before=b"", size=None):
    header = struct.pack("<HHIIHH", tag, 1, 8000, 1000 * bits, bits // 8, bits) + extension
    body = b"WAVE" + before + b"fmt " + struct.pack("<I", len(header)) + header
    body += b"data" + struct.pack("<I", len(samples) if size is None else size) + samples
    return b"RIFF" + struct.pack("<I", len(body)) + body


HALVES = struct.pack("<2h", 2**14, -(2**15))


@pytest.mark.parametrize(
    "contents",
    [
        riff(HALVES, before=b"LIST\3\0\0\0abc\0") + b"id3 \0\0\0\0",
        riff(HALVES, 0xFFFE, extension=struct.pack("<HHIH14x", 22, 16, 4, 1)),
        riff(HALVES, size=2**32 - 1),
        riff(b"\xc0\0", bits=8),
        riff(b"\0\0\x40\0\0\x80", bits=24),
        riff(struct.pack("<2i", 2**30, -(2**31)), bits=32),
        riff(struct.pack("<2f", 0.5, -1), 3, 32),
        riff(struct.pack("<2d", 0.5, -1), 3, 64),
    ],
)
def test_forms_of_wav(contents):
    decoded = tf.audio.decode_wav(contents)
    assert (decoded.audio.numpy().tolist(), int(decoded.sample_rate)) == ([[0.5], [-1]], 8000)


@pytest.mark.parametrize(
    "contents, cause",
    [
        (riff(b"ab", 7, 8), "mu-law"),
        (riff(HALVES)[:-1], "3 of 4 bytes"),
        (riff(HALVES)[:36], 'no "data" chunk'),
        (b"ID3\4" * 9, "starts with .ID3"),
    ],
)
def test_a_wav_that_cannot_be_read_says_why(contents, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        tf.audio.decode_wav(contents)


def test_python_reads_our_wav():
    contents = tf.audio.encode_wav([[0.5, 7], [np.nan, -7]], 22050).numpy()
    with wave.open(io.BytesIO(contents)) as sound:
        assert (sound.getnchannels(), sound.getframerate()) == (2, 22050)
        assert struct.unpack("<4h", sound.readframes(9)) == (16384, 32767, 0, -32768)
