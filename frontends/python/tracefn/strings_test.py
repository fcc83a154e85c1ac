"""tf.strings against Python's own strings, and at its limits. The rows compare it with TensorFlow."""

import concurrent.futures
import os
import random
import subprocess
import sys
import unicodedata

import numpy as np
import pytest

import tracefn as tf

InvalidArgumentError = tf.errors.InvalidArgumentError


def texts(tensor):
    return [each.decode() for each in tensor.numpy()]


def test_each_character_changes_case_as_in_python():
    known = [c for c in map(chr, range(0x20000)) if unicodedata.category(c) not in ("Cn", "Cs")]
    if int(unicodedata.unidata_version.split(".")[0]) > 15:
        # This Python has changes made since tracefn's Unicode 15.1. Its only older table is 3.2.
        old, new = unicodedata.ucd_3_2_0.category, unicodedata.category
        known = [c for c in known if all(old(x) == new(x) for x in c + c.lower() + c.upper())]
    words = [*known, *(f"{c}Σ" for c in known[:0x2B0]), "ΑΣ.Α", "Α.Σ", "ΑΣ\u0301"]
    for ours, theirs in (tf.strings.lower, str.lower), (tf.strings.upper, str.upper):
        changed = texts(ours(words, "utf-8"))
        assert [w for w, got in zip(words, changed, strict=True) if got != theirs(w)] == []


def test_malformed_utf8_is_replaced_as_in_python():
    choose = random.Random(0).choices
    alphabet = b"\0a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    noise = [bytes(choose(alphabet, k=i % 8)) for i in range(20_000)]
    for errors in "replace", "ignore":
        decoded = tf.strings.unicode_transcode(noise, "UTF-8", "UTF-8", errors)
        assert texts(decoded) == [each.decode(errors=errors) for each in noise]


@pytest.mark.parametrize(
    "encoding, text",
    [
        ("UTF-16", "a€𝄞"),
        ("UTF-32", "a€𝄞"),
        ("UTF-32-LE", "a€𝄞"),
        ("cp1252", "é€"),
        ("cp1255", "אב"),
        ("Shift_JIS", "aあ漢"),
        ("ISO-2022-JP", "aあb漢"),
    ],
)
def test_other_encodings(encoding, text):
    points = tf.strings.unicode_decode([text.encode(encoding), b""] * 2, encoding, "strict")
    assert points.to_list() == [[*map(ord, text)], []] * 2


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda: tf.strings.to_number(["1", "x\n"]), r'"x\\n" \(element 1\) as float32'),
        (lambda: tf.strings.to_number("2147483648", tf.int32), "as int32"),
        (lambda: tf.strings.unicode_decode([b"", b"ab\xff"], "UTF-8", "strict"), "1 .* at byte 2"),
        (lambda: tf.strings.unicode_decode("a", ""), "is not known"),
        (lambda: tf.strings.unicode_decode("a", "latin1//IGNORE"), "is not known"),
        (lambda: tf.strings.unicode_encode([1], "UTF-8", replacement_char=0xD800), "no Unicode"),
        (lambda: tf.strings.regex_replace("a", "(a)", r"\2"), "cannot rewrite"),
        (lambda: tf.strings.regex_full_match("a", r"(a)\1"), "not valid in RE2"),
        (lambda: tf.strings.substr("abc", tf.constant(-(2**63), tf.int64), 1), "out of range"),
        (lambda: tf.as_string(1, width=2**40), "may be up to"),
        (
            lambda: tf.strings.ngrams(
                tf.RaggedTensor.from_row_splits(["a"], [0, 9], validate=False), 1
            ),
            "splits",
        ),
        (
            lambda: tf.sparse.cross([tf.SparseTensor([[1, 0], [0, 0]], ["a", "b"], [2, 1])]),
            "tf.sparse.reorder",
        ),
        (lambda: tf.sparse.cross([tf.SparseTensor([[2, 0]], ["a"], [2, 1])]), "in row 2"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InvalidArgumentError, match=message):
        call()


def test_shapes_that_a_trace_did_not_know_are_checked():
    anything = tf.TensorSpec(None, tf.string)
    for function in tf.strings.split, tf.strings.regex_full_match, lambda *x: tf.strings.join(x):
        concrete = tf.function(lambda x, y, f=function: f(x, y), [anything] * 2)
        with pytest.raises(InvalidArgumentError, match="shape"):
            concrete(["a", "b"], tf.zeros([0], tf.string))


def test_results_past_the_memory_limit_are_refused():
    script = """
import pytest, tracefn as tf
long, many = "a" * 2**20, tf.zeros([1000], tf.int32)
for call in (
    lambda: tf.strings.join([tf.as_string(many), long]),
    lambda: tf.strings.reduce_join(tf.as_string(many), separator=long),
    lambda: tf.strings.unsorted_segment_join(tf.as_string(many), many, 1, long),
    lambda: tf.strings.substr(long, many, many - 1),
    lambda: tf.strings.regex_replace(long, "", long),
    lambda: tf.strings.ngrams(["a"], 2**19, pad_values="pad"),
    lambda: tf.as_string(many, width=2**20),
    lambda: tf.sparse.cross_hashed([many[None]] * 9),
):
    with pytest.raises(tf.errors.ResourceExhaustedError, match="TRACEFN_MEMORY_LIMIT"):
        call()
"""
    env = {**os.environ, "TRACEFN_MEMORY_LIMIT": "32M", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], env=env, check=True, timeout=300)


def test_threads_share_more_patterns_than_are_kept():
    numbers = tf.as_string(tf.range(20_000))

    def matching(n):
        return np.flatnonzero(tf.strings.regex_full_match(numbers, f"0*{n % 100}")).tolist()

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert list(pool.map(matching, range(200))) == [[n % 100] for n in range(200)]


def test_a_row_has_the_same_ngrams_whatever_else_is_in_the_batch():
    for rows in [""], ["", "a"]:
        assert tf.strings.ngrams(tf.strings.split(rows), 2, pad_values="_")[0] == [b"_ _"]


def test_a_zero_byte_is_an_ordinary_character():
    assert tf.strings.upper("é\0é", "utf-8") == "É\0É"
    assert tf.as_string("a\0b", width=4) == " a\0b"
    assert texts(tf.strings.split("a\0b", "\0")) == ["a", "b"]


def test_each_string_has_its_own_byte_order():
    marked = [b"\xff\xfea\0", b"\xfe\xff\0a", b"\0a"]
    assert texts(tf.strings.unicode_transcode(marked, "UTF-16", "UTF-8")) == ["a"] * 3


def test_only_a_string_that_stands_alone_is_printed_without_quotes(capfd):
    word = tf.constant("a\tb")
    tf.print(word)
    tf.print("word", word)
    assert capfd.readouterr().err == 'a\tb\nword "a\\tb"\n'
