"""tf.io and tf.audio: Examples, CSV, raw bytes, base64, serialized tensors and WAV."""

import gzip
import zlib

import numpy as np

from tests.interop.rows import ALL, Bad, Row, calls


def examples(tf, which):
    """Some of three, which differ in what they lack."""

    def ints(*values):
        return {"int64_list": {"value": values}}

    def example(n, **more):
        feature = {
            "n": ints(n),
            "v": {"float_list": {"value": np.arange(4) / 3 + n}},
            "s": {"bytes_list": {"value": [b"a\0" * n, b""][: n + 1]}},
            "pairs": ints(*range(-2 * n, 2 * n)),
            "lengths": ints(*[[], [1, 0, 3], [8]][n]),
            "splits": ints(*[[0], [0, 1, 1, 4], [0, 8]][n]),
            "starts": ints(*[[], [0, 1, 1], [0]][n]),
            "limits": ints(*[[], [1, 1, 4], [8]][n]),
            "ids": ints(*[[], [0, 2, 2, 2], [0] * 8][n]),
            "places": ints(7, 1, 5 - n, 0),
        }
        return tf.train.Example(features={"feature": feature | more}).SerializeToString()

    rare = ints(2**63 - 1, -(2**63))
    return tf.gather([example(0, rare=rare), example(1, rare={}), example(2)], which)


def sequences(tf, which):
    def sequence(n):
        message = tf.train.SequenceExample()
        message.context.feature["n"].int64_list.value.extend([n] * (n + 1))
        message.context.feature["name"].bytes_list.value.append(b"x" * n)
        lists = message.feature_lists.feature_list
        lists.get_or_create("pair")
        for step in range(n * n):
            lists["pair"].feature.add().float_list.value.extend([step, n])
            lists["rare"].feature.add().bytes_list.value.append(b"r")
            lists["any"].feature.add().int64_list.value.extend(range(step))
            lists["lengths"].feature.add().int64_list.value.extend([0, step])
        return message.SerializeToString()

    return tf.gather([sequence(n) for n in range(3)], which)


def parts(tf, value):
    return tf.nest.flatten(value, expand_composites=True)


def wav(tf, audio):
    return tf.audio.encode_wav(audio, 8000)


def parsed(features, kind=Row, **options):
    """Of a batch, and of one."""
    features = features.replace("@", "tf.io.")
    for call in (
        "parse_example(examples(tf, [1, 0, 2] + 0 * i3)",
        "parse_single_example(examples(tf, i)",
    ):
        code = f"parts(tf, tf.io.{call}, {{{features}}}))"
        yield kind(code, i=np.int32(1), examples=examples, parts=parts, **options)


def partitioned(*partitions, options=""):
    listed = ", ".join(f"@RaggedFeature.{each}" for each in partitions)
    return f"'r': @RaggedFeature(tf.int64, 'pairs', [{listed}]{options})"


DENSE = """
    'n': @FixedLenFeature([], tf.int64), 'v': @FixedLenFeature([2, 2], tf.float32)
    'rare': @FixedLenFeature([2], tf.int64, [4, 5]), 'none': @FixedLenFeature([1, 1], tf.string, 'd')
    's': @FixedLenSequenceFeature([], tf.string, True, '-'), 'none': @FixedLenSequenceFeature([3], tf.float32, True)
    'pairs': @FixedLenSequenceFeature([2], tf.int64, True, 9)
    's': @VarLenFeature(tf.string), 'n': @FixedLenFeature([1], tf.int64), 'none': @VarLenFeature(tf.float32)
    'x': @SparseFeature('places', 'v', tf.float32, 8), 'y': @SparseFeature(['places', 'places'], 'v', tf.float32, [8, 9])
"""
RAGGED = [
    "'s': @RaggedFeature(tf.string), 'v': @RaggedFeature(tf.float32, row_splits_dtype=tf.int64), "
    "'rare': @VarLenFeature(tf.int64)",
    partitioned("UniformRowLength(2)"),
    partitioned("RowLengths('lengths')", options=", validate=True"),
    partitioned("RowSplits('splits')", options=", tf.int64, True"),
    partitioned("RowStarts('starts')"),
    partitioned("RowLimits('limits')"),
    partitioned("ValueRowIds('ids')"),
]
MISFITS = """
    'rare': @FixedLenFeature([2], tf.int64)
    'v': @FixedLenFeature([3], tf.float32)
    'v': @VarLenFeature(tf.int64)
    'v': @FixedLenSequenceFeature([3], tf.float32, True)
    'v': @FixedLenSequenceFeature([], tf.float32)
    'n': @FixedLenFeature([], tf.int32)
    'n': @FixedLenFeature([None], tf.int64)
    'n': tf.int64
"""
SEQUENCE = (
    "{'n': @VarLenFeature(tf.int64), 'name': @FixedLenFeature([], tf.string)}, "
    "{'pair': @FixedLenSequenceFeature([2], tf.float32), 'any': @VarLenFeature(tf.int64), "
    "'rare': @FixedLenSequenceFeature([], tf.string, True)}",
    "{'n': @RaggedFeature(tf.int64)}, {'pair': @RaggedFeature(tf.float32), "
    "'r': @RaggedFeature(tf.int64, 'any', [@RaggedFeature.RowLengths('lengths')])}",
)
OLDER = "dense_defaults=[[0.0] * 4], sparse_types=[tf.string], dense_shapes=[[4]]"
OLDER_LISTS = (
    "context_sparse_keys=['n'], context_dense_keys=['name'], context_dense_defaults=[''], "
    "feature_list_sparse_keys=['any'], feature_list_dense_keys=['pair', 'rare'], "
    "context_sparse_types=[tf.int64], context_dense_shapes=[[]], "
    "feature_list_sparse_types=[tf.int64], feature_list_dense_types=[tf.float32, tf.string], "
    "feature_list_dense_shapes=[[2], []], feature_list_dense_missing_assumed_empty=['rare']"
)
LINES = ['1,2.5,"a,""b""\nc",', " -7 ,,NA,1e3", '"+3",nan,,-inf']
BYTES = ["abcdefghijklmnop", "0123456789:;<=>?"]

ROWS = [
    *(row for features in calls(DENSE) for row in parsed(features)),
    *(row for features in RAGGED for row in parsed(features, skip="nothing")),
    *(row for features in calls(MISFITS) for row in parsed(features, Bad)),
    Bad("tf.io.parse_example(['abc'], {'n': tf.io.VarLenFeature(tf.int64)})"),
    Bad("tf.io.parse_single_example([''], {'n': tf.io.VarLenFeature(tf.int64)})"),
    Row(
        "parts(tf, tf.io.parse_example(examples(tf, i0), {'s': tf.io.VarLenFeature(tf.string), "
        "'v': tf.io.FixedLenFeature([4], tf.float32)}))",
        examples=examples,
        parts=parts,
    ),
    # Messages that are joined are merged.
    Row(
        "tf.io.parse_single_example(examples(tf, 0) + examples(tf, 2), "
        "{'n': tf.io.FixedLenFeature([], tf.int64), 'rare': tf.io.FixedLenFeature([2], tf.int64)})",
        examples=examples,
    ),
    *(
        Row(
            f"parts(tf, tf.io.{call}, {features.replace('@', 'tf.io.')}))",
            skip="nothing",
            i=np.int32(2),
            sequences=sequences,
            parts=parts,
        )
        for features in SEQUENCE
        for call in (
            "parse_sequence_example(sequences(tf, [1, 0, 2] + 0 * i3)",
            "parse_single_sequence_example(sequences(tf, i)",
        )
    ),
    *(
        Bad(
            "tf.io.parse_sequence_example(sequences(tf, [0, 2]), None, "
            f"{{'{key}': tf.io.FixedLenSequenceFeature([], {dtype})}})",
            sequences=sequences,
        )
        for key, dtype in (("rare", "tf.string"), ("any", "tf.int64"))
    ),
    *(
        Row(f"tf.raw_ops.{call}", examples=examples)
        for call in (
            "ParseExample(serialized=examples(tf, [2, 0]), names=[], sparse_keys=['s'], "
            f"dense_keys=['v'], {OLDER})",
            "ParseExample(serialized=examples(tf, [2, 0]), names=['a', 'b'], sparse_keys=[], "
            "dense_keys=['v', 'n'], dense_defaults=[[0.0] * 4, np.int64(0)], sparse_types=[], "
            "dense_shapes=[[4], []])",
            "ParseSingleExample(serialized=examples(tf, 1), num_sparse=1, sparse_keys=['s'], "
            f"dense_keys=['v'], {OLDER})",
        )
    ),
    Row(
        "tf.io.decode_csv(x, [[0], 0.5, ['-'], np.float64([2])], na_value='NA')", "string", x=LINES
    ),
    *(
        Row(f"tf.raw_ops.{call}, {OLDER_LISTS})", sequences=sequences)
        for call in (
            "ParseSingleSequenceExample(serialized=sequences(tf, 0), debug_name=''",
            "ParseSingleSequenceExample(serialized=sequences(tf, 2), debug_name='a'",
            "ParseSequenceExample(serialized=sequences(tf, [2, 0]), debug_name=[], "
            "Ncontext_sparse=1, Ncontext_dense=1, Nfeature_list_sparse=1, Nfeature_list_dense=2",
        )
    ),
    Row("tf.io.decode_csv(x, [np.int64([]), ''], select_cols=[0, 2])", "string", x=LINES),
    Row("tf.io.decode_csv(x, ['', []], ';', False)", "string", x=[['"a;1'], ['b",;2']]),
    *(
        Bad(f"tf.io.decode_csv({arguments})")
        for arguments in calls("""
            '1,2', [0]
            '1.5', [0]
            '3000000000', [0]
            '1,', [0, []]
            'a"b', ['']
            '"a"b', ['']
            '"a', ['']
            '1', [[0, 0]]
            '1', [0], ',,'
            '1,2', [0, 0], select_cols=[1, 0]
        """)
    ),
    # A batch that may have no rows would not tell the length of its strings.
    *(
        Row(f"tf.io.decode_raw(x, tf.{dtype}, {is_little})", "string", "ranks", 0, x=BYTES)
        for dtype in "uint8 int16 int64 float16 float32 complex64 bool".split()
        for is_little in (True, False)
    ),
    Row("tf.io.decode_raw(x, tf.int16, False, 4)", "string", x=["", "abc", "abcdefg"]),
    Row("tf.io.decode_raw(x0, tf.int16)", "string"),
    Bad("tf.io.decode_raw('abc', tf.int16)"),
    Bad("tf.io.decode_raw(['a', 'ab'], tf.uint8)"),
    Bad("tf.io.decode_raw('abc', tf.int16, fixed_length=3)"),
    *(
        Row(f"tf.io.encode_base64(x, {pad})", "string", x=["", "a", "ab", "???>>>"])
        for pad in (False, True)
    ),
    Row("tf.io.decode_base64(x)", "string", x=["", "YQ", "YQ==", "-_8"]),
    Bad("tf.io.decode_base64('+/8=')"),
    Bad("tf.io.decode_base64('YWJjZ')"),
    Row(f"tf.io.decode_compressed([{gzip.compress(b'ab' * 9, mtime=0)}], 'GZIP')"),
    Row(f"tf.io.decode_compressed({zlib.compress(b'ab' * 9)}, 'ZLIB')"),
    Row("tf.io.decode_compressed(x2)", "string"),
    Bad("tf.io.decode_compressed('abcdefgh', 'ZLIB')"),
    Row("[tf.io.serialize_tensor(each) for each in (x, x23, x0)]", ALL, skip="gradient"),
    Row("tf.io.parse_tensor(tf.io.serialize_tensor(x23), x23.dtype)", ALL, skip="gradient"),
    # Three floats, of which one is spelled out.
    Row(r"tf.io.parse_tensor(b'\x08\x01\x12\x04\x12\x02\x08\x03*\x04\0\0\x80?', tf.float32)"),
    Bad("tf.io.parse_tensor(tf.io.serialize_tensor(1), tf.float32)"),
    Bad("tf.io.parse_tensor('abc', tf.float32)"),
    Row("tf.audio.encode_wav(x92, 44100)", skip="gradient"),
    *(
        Row(f"tf.audio.decode_wav(wav(tf, x52){sizes})", skip="gradient", tolerance=0, wav=wav)
        for sizes in ("", ", 1, 3", ", 3, 7")
    ),
    Bad("tf.audio.decode_wav('RIFF')"),
    Bad("tf.audio.encode_wav(x3, 8000)"),
    *(
        Row(f"tf.raw_ops.{call}", skip="gradient", tolerance=5)
        for call in calls("""
            AudioSpectrogram(input=x_99_2, window_size=21, stride=8)
            AudioSpectrogram(input=x_64_1, window_size=16, stride=20, magnitude_squared=True)
            AudioSpectrogram(input=x51, window_size=16, stride=2)
            Mfcc(spectrogram=u_2_3_257, sample_rate=16000)
            Mfcc(spectrogram=u_1_2_33, sample_rate=8000, lower_frequency_limit=300, upper_frequency_limit=3000, filterbank_channel_count=30, dct_coefficient_count=30)
        """)
    ),
]
