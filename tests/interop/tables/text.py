"""Strings, their hashes and the crosses of features."""

import numpy as np

from tests.interop.rows import COMPLEX, FLOATS, INTEGERS, Bad, Row, calls


def encoded(texts):
    return np.vectorize(lambda x: x.encode() if isinstance(x, str) else x, [object])(
        np.array(texts, object)
    ).tolist()


def parts(tf, value):
    """The tensors of a nest, with those inside its sparse and ragged ones."""
    return tf.nest.flatten(value, expand_composites=True)


def rows_of(tf, values):
    return tf.RaggedTensor.from_row_splits(values, [0, 1, 1, 4], validate=False)


def sparse_of(tf, values):
    return tf.SparseTensor([[0, 0], [0, 3], [2, 1], [2, 2]], values, [3, 4])


GIVEN = {
    "a": encoded([" Hello,  big wörld ", "", "a,,b;c, ", "€𝄞\tx\ny"]),
    "b": encoded([["to be", "or", ""], ["not", "a", "twenty-three characters"]]),
    "cased": encoded(["ÀİΣ ΑΣ Α'Σ. Σ ẞ ǅ ΑΣΑ", "àßŉǆﬁΐᾳᾈև"]),
    "broken": [
        b"a\xe2\x82b\xf0\x80\x80\xed\xa0\x80\xc0\xaf\xf4\x90",
        b"\xef\xbb\xbf\x01\x7f\xf0\x9f\x98",
    ],
    "wide": [b"\xff\xfea\0=\xd8\x01\xde", b"\xfe\xff\0a", b"\0a\xd8\0\0b\xdc\0\0", b""],
    "reals": encoded([" 1.5 ", "+2", "-1e3", "0x10", ".5", "5.", "1e99", "-Infinity", "nan"]),
    "whole": encoded([" 7 ", "+2", "007", "2147483647"]),
    "points": np.array([[97, 0xD800, 0x20AC], [0x1F600, -1, 0x110000]], np.int32),
    "ids": np.array([5, -3, 2**40, 0], np.int64),
    "parts": parts,
    "rows_of": rows_of,
    "sparse_of": sparse_of,
}
SPARSE = "indices=[[[0, 0], [0, 3], [2, 1], [2, 2]]] * 2, values=[a, ids], shapes=[[3, 4]] * 2"


def row(code, kind=Row, **options):
    return kind(code, "string", **GIVEN, **options)


def ragged(code):
    """A row whose result's structure depends on the ranks."""
    return row(f"parts(tf, [{code}])", skip="nothing")


ROWS = [
    Row("tf.as_string(x23), tf.strings.as_string(x, width=9, fill='0')", f"{FLOATS} {INTEGERS}"),
    Row("tf.as_string(x23), tf.as_string(x3, width=4, fill='-')", f"{COMPLEX} bool string"),
    Row(
        "tf.as_string(a, 2, True), tf.as_string(a, shortest=True), tf.as_string(a, 0, fill='+')",
        "float32 float64",
        a=[1 / 3, -0.0, 1e20, np.inf, np.nan, 2.5],
    ),
    Bad("tf.as_string(i3, precision=2)"),
    Bad("tf.as_string(x3, scientific=True, shortest=True)"),
    Bad("tf.as_string(x3, fill='n')"),
    *map(
        row,
        calls(r"""
        tf.strings.to_number(reals), tf.strings.to_number(reals, tf.float64)
        [tf.strings.to_number(whole, t) for t in (tf.int32, tf.int64, tf.uint32, tf.uint64)]
        tf.strings.length(a), tf.strings.length(b), tf.strings.length(broken, 'UTF8_CHAR')
        tf.strings.strip(a), tf.strings.lower(a), tf.strings.upper(a)
        tf.strings.lower(cased, 'utf-8'), tf.strings.upper(cased, 'utf-8')
        tf.strings.upper(broken, 'utf-8')
        tf.strings.substr(cased, 2, 5), tf.strings.substr(cased, -4, -1), tf.strings.substr(a, 0, 3)
        tf.strings.substr(cased, -4, 2, 'UTF8_CHAR'), tf.strings.substr(cased, 1, 99, 'UTF8_CHAR')
        tf.strings.substr(cased, i32, j32), tf.strings.substr(cased, k, k + 1, 'UTF8_CHAR')
        tf.strings.join([a, x, y4], '--'), tf.strings.join([x]), tf.strings.join([b, b], b'\xff')
        tf.strings.reduce_join(b), tf.strings.reduce_join(b, 0, separator=', ')
        tf.strings.reduce_join(x232, [0, -1], True, '-'), tf.strings.reduce_join(x232, [2, 1])
        tf.strings.reduce_join(x20, 1), tf.strings.reduce_join(x23, []), tf.strings.reduce_join(x)
        tf.strings.unsorted_segment_join(b, [1, 1], 3, '-')
        tf.strings.unsorted_segment_join(x232, k23, 3)
        tf.strings.regex_full_match(a, '.*w.rld.*|')
        tf.strings.regex_full_match(x9, tf.constant('-.'))
        tf.strings.regex_replace(a, r'(\pL+)(,?)', r'\2<\1\\>'), tf.strings.regex_replace(b, '', '.')
        tf.strings.regex_replace(b, tf.constant('t'), '', False)
        tf.strings.regex_replace(broken, '.', '?')
        tf.raw_ops.StaticRegexReplace(input=a, pattern='o', rewrite='0', replace_global=False)
        tf.raw_ops.StaticRegexFullMatch(input=b, pattern='..')
        tf.raw_ops.StringSplit(input=a, delimiter=',;')
        tf.raw_ops.StringSplit(input=a, delimiter=',', skip_empty=False)
        tf.raw_ops.StringSplitV2(input=a, sep=', ')
        tf.raw_ops.UnicodeDecode(input=a, input_encoding='UTF-8', Tsplits=tf.int32)
        tf.strings.unicode_transcode(a, 'UTF-8', 'UTF-16-BE')
        tf.strings.unicode_transcode(broken, 'utf8', 'UTF-32-BE', replacement_char=63)
        tf.strings.unicode_transcode(broken, 'UTF-8', 'UTF-8', 'ignore', 63, True)
        [tf.strings.unicode_transcode(wide, e, 'UTF-8') for e in ('UTF-16-BE', 'utf-16le')]
        [tf.strings.unicode_transcode(cased, e, 'UTF-8') for e in ('latin-1', 'US-ASCII', 'KOI8-R')]
        tf.strings.to_hash_bucket(b, 2**62), tf.strings.to_hash_bucket_fast(b, 2**62 + 5)
        tf.strings.to_hash_bucket_strong(b, 2**62, [1, -2]), tf.strings.to_hash_bucket_fast(a, 7)
        tf.strings.format('{} and {}', (x9, y)), tf.strings.format('<%>', i33, '%', 1)
        tf.scatter_nd([[2], [0], [2]], x32, [4, 2])
        """),
    ),
    row("tf.strings.substr(cased, [1, 2], j2)", skip="export-ranks"),
    # TensorFlow's graph of these keeps ragged tensors in a list.
    row("tf.strings.format('{}, {}', [rows_of(tf, a), x])", skip="nothing import"),
    row("tf.strings.format('{}', rows_of(tf, i43), summarize=1)", skip="nothing import"),
    Row("tf.fingerprint(x23), tf.fingerprint(x3), tf.fingerprint(x21)", "string float32 int8 bool"),
    *map(
        ragged,
        calls("""
        tf.strings.split(a), tf.strings.split(a, ','), tf.strings.split(x0), tf.strings.split(a[0])
        [tf.strings.split(a, sep, most) for sep in (None, ',') for most in (0, 1, 2)]
        tf.strings.split(b), tf.strings.split(rows_of(tf, a), ' ')
        tf.strings.bytes_split(a), tf.strings.bytes_split(b), tf.strings.bytes_split(x)
        tf.strings.ngrams(a, 2), tf.strings.ngrams(b, (1, 3), '|'), tf.strings.ngrams(x223, 2)
        tf.strings.ngrams(rows_of(tf, a), [2, 3], pad_values=('<', '>'))
        tf.strings.ngrams(rows_of(tf, a), 4, '', '_', 1, True)
        tf.strings.ngrams(tf.strings.split(b), 2, preserve_short_sequences=True)
        tf.strings.unicode_decode(b, 'UTF-8'), tf.strings.unicode_decode(a[3], 'UTF-8')
        tf.strings.unicode_decode_with_offsets(broken, 'UTF-8', 'replace', 63, True)
        tf.strings.unicode_decode_with_offsets(wide[0], 'UTF-16', 'ignore')
        tf.strings.unicode_encode(points, 'UTF-8'), tf.strings.unicode_encode(i3, 'UTF-16-BE')
        tf.strings.unicode_encode(rows_of(tf, i4 + 97), 'UTF-32-BE')
        tf.strings.unicode_split(a, 'UTF-8'), tf.strings.unicode_split(a[0], 'UTF-8')
        tf.strings.unicode_split_with_offsets(rows_of(tf, a), 'UTF-8')
        tf.strings.upper(rows_of(tf, a)), tf.strings.join([rows_of(tf, a), x], '.')
        tf.strings.reduce_join(rows_of(tf, x4), 1, separator='.')
        tf.sparse.cross([x32, sparse_of(tf, a), sparse_of(tf, ids)])
        tf.sparse.cross([i32, x31], separator='+'), tf.sparse.cross([x30, y32])
        tf.sparse.cross_hashed([x32, sparse_of(tf, a), sparse_of(tf, ids), k31])
        tf.sparse.cross_hashed([i31, j31], 20), tf.sparse.cross_hashed([x31], 0, 7)
        tf.ragged.cross([x32, rows_of(tf, a), sparse_of(tf, ids)])
        tf.ragged.cross_hashed([sparse_of(tf, a), k32, rows_of(tf, ids)], 1000, 2**63 + 1)
        """),
    ),
    *map(
        row,
        [
            f"tf.raw_ops.SparseCrossHashed({SPARSE}, dense_inputs=[x32], num_buckets=0,"
            " strong_hash=True, salt=[3, 4])",
            f"tf.raw_ops.SparseCrossHashed({SPARSE}, dense_inputs=[x31, k32], num_buckets=99,"
            " strong_hash=False, salt=[3, 4])",
            f"tf.raw_ops.SparseCross({SPARSE}, dense_inputs=[], hashed_output=False, num_buckets=0,"
            " hash_key=0, out_type=tf.string, internal_type=tf.int64)",
        ],
    ),
    Row(
        "tf.raw_ops.Bucketize(input=a, boundaries=[0, 0.1, 1, 1, 7])",
        "float32 float64",
        a=[[-np.inf, 0, 0.1], [1, 7.5, np.nan]],
    ),
    Row("tf.raw_ops.Bucketize(input=x9, boundaries=[-2, 0.5, 3])", "int32 int64"),
    Row("tf.raw_ops.Bucketize(input=x, boundaries=[])"),
    *(
        row(code, Bad)
        for code in calls("""
        tf.strings.to_number(a)
        tf.strings.to_number(reals, tf.int32)
        tf.strings.lower(a, 'latin-1')
        tf.strings.substr(a, 1, 1)
        tf.strings.substr(cased, i2, j)
        tf.strings.join([x2, y1])
        tf.strings.reduce_join(b, [0, 0])
        tf.strings.unsorted_segment_join(x2, [0, 2], 2)
        tf.strings.unsorted_segment_join(x2, [0, 0, 0], 2)
        tf.strings.regex_full_match(a, '(')
        tf.strings.regex_replace(a, x2, y)
        tf.strings.ngrams(a, 0)
        tf.strings.ngrams(a, 2, padding_width=1)
        tf.strings.unicode_decode(broken, 'UTF-8', 'strict')
        tf.strings.unicode_decode(a, 'no such encoding')
        tf.strings.unicode_encode(points, 'UTF-8', 'strict')
        tf.strings.to_hash_bucket_fast(a, 0)
        tf.strings.to_hash_bucket_strong(a, 3, [1])
        tf.strings.format('{} {}', [x])
        tf.fingerprint(x)
        tf.fingerprint(x2, 'md5')
        tf.sparse.cross([x21, y31])
        """)
    ),
]
