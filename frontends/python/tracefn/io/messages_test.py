"""Examples as messages. tests/interop/data_files_test.py compares their bytes and text."""

import contextlib
import copy
import pickle
import random

import numpy as np
import pytest

import tracefn as tf


def sample():
    example = tf.train.Example()
    example.features.feature["f"].float_list.value.extend(np.arange(3) / 2)
    example.features.feature["i"].int64_list.value.append(np.int32(-300))
    example.features.feature["b"].bytes_list.value[:] = [b"x", b""]
    return example


def test_a_field_is_set_by_a_change_and_not_by_a_look():
    example = tf.train.Example()
    assert example.features.feature.get("k") is None and "k" not in example.features.feature
    assert not example.HasField("features") and example == tf.train.Example()
    feature = example.features.feature["k"]
    assert feature.float_list.value == [] and feature.WhichOneof("kind") is None
    assert example.HasField("features")
    feature.int64_list.value += [1]
    feature.bytes_list.value.append(b"a")
    assert feature.WhichOneof("kind") == "bytes_list"
    feature.int64_list.value.append(2)
    assert feature.int64_list.value == [2] and feature.bytes_list.value == []
    feature.ClearField("int64_list")
    assert not feature.HasField("kind")


def test_copies_are_equal_and_apart():
    example = sample()
    made = tf.train.Example(features=example.features)
    for other in made, copy.deepcopy(example), pickle.loads(pickle.dumps(example)):
        assert other == example
        other.features.feature["i"].int64_list.value[0] = 1
        assert other != example == sample()


def test_parsing_replaces_and_keeps_unknown_fields():
    sequence = tf.train.SequenceExample(feature_lists={"feature_list": {"a": {"feature": [{}]}}})
    example, data = sample(), sequence.SerializeToString()
    assert example.ParseFromString(data) == len(data)
    assert len(example.features.feature) == 0 and example.SerializeToString() == data


def test_numbers_need_not_be_packed():
    data = b"\n\x1f\n\x0b\n\x01i\x12\x06\x1a\x04\x08\x01\x08\x02"
    data += b"\n\x10\n\x01f\x12\x0b\x12\x09\r\0\0\x80?\x10\x01\n\0"
    features = tf.train.Example.FromString(data).features.feature
    assert (features["i"].int64_list.value, features["f"].float_list.value) == ([1, 2], [1])
    spec = {"i": tf.io.FixedLenFeature([2], tf.int64), "f": tf.io.FixedLenFeature([], tf.float32)}
    parsed = tf.io.parse_single_example(data, spec)
    assert (parsed["i"].numpy().tolist(), float(parsed["f"])) == ([1, 2], 1)


@pytest.mark.parametrize(
    "error, mistake",
    [
        (TypeError, lambda: tf.train.Int64List(value=[1.0])),
        (ValueError, lambda: tf.train.Int64List(value=[2**63])),
        (TypeError, lambda: tf.train.BytesList(value=["a"])),
        (TypeError, lambda: tf.train.BytesList(value=b"ab")),
        (TypeError, lambda: tf.train.FloatList(value=np.ones((2, 2)))),
        (TypeError, lambda: tf.train.Feature(int64_list=tf.train.FloatList())),
        (ValueError, lambda: tf.train.Example(feature={})),
        (ValueError, lambda: tf.train.Example.FromString(b"abc")),
        (AttributeError, lambda: setattr(sample(), "features", tf.train.Features())),
        (AttributeError, lambda: setattr(sample(), "feature", 1)),
        (ValueError, lambda: sample().features.feature.update(k=tf.train.Feature())),
    ],
)
def test_mistakes(error, mistake):
    with pytest.raises(error):
        mistake()


def test_damaged_bytes_are_refused_or_read_as_the_op_reads_them():
    choose, whole, compared = random.Random(0), sample().SerializeToString(), 0
    for _ in range(2000):
        data = bytearray(whole)
        data[choose.randrange(len(data))] = choose.choice([0, 1, 2, 8, 10, 18, 26, 128, 255])
        with contextlib.suppress(ValueError, tf.errors.InvalidArgumentError):
            parsed = tf.io.parse_single_example(bytes(data), {"i": tf.io.VarLenFeature(tf.int64)})
            feature = tf.train.Example.FromString(data).features.feature["i"]
            assert parsed["i"].values.numpy().tolist() == feature.int64_list.value
            compared += 1
    assert compared > 100
