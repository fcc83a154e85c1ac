"""A plugin of an earlier version still works, and the ABI has only been appended to."""

import pathlib
import re

import numpy as np
import pytest

import tracefn as tf

HERE = pathlib.Path("tests/plugin/frozen")
LIVE = pathlib.Path("core/plugin/abi.h").read_text()
FIRST = (HERE / "abi_1_0.h").read_text()
DEVICE = "/device:FROZEN:0"


def test_a_plugin_of_version_1_0_computes_fails_and_reports():
    assert [each.name for each in tf.load_plugin(HERE / "libplugin_1_0.so")] == [DEVICE]
    details = tf.config.experimental.get_device_details(DEVICE)
    assert details["device_name"] == "built for version 1.0" and details["threads"] >= 1
    with tf.device(DEVICE):
        v = tf.Variable([[8, 9], [-7, 6]])
        f = tf.function(lambda x: v // x)
        with tf.profiler.experimental.Profile() as profile:
            y = f(np.full((2, 2), 2, np.int32))
        assert y.device.endswith(DEVICE) and y.numpy().tolist() == [[4, 4], [-4, 3]]
        [timing] = [each for each in profile.events() if each.name == "frozen step"]
        assert timing.duration_ns == 7 and "frozen_test.py" in timing.source
        assert "frozen steps" in f.get_concrete_function(y).explain()
        with pytest.raises(tf.errors.InvalidArgumentError, match="frozen_test.py.*frozen division"):
            f(np.zeros((2, 2), np.int32))
        v.assign(tf.zeros_like(v))
    counters = tf.config.experimental.get_device_counters(DEVICE)
    assert sorted(counters) == ["runs", "waits", "weights_forgotten", "weights_seen"]
    assert all(counters.values()), counters


def declarations(header):
    """The value of each constant, the fields of each struct, and the text of all else."""
    text = re.sub(r"//.*", "", header)
    found = dict(re.findall(r"#define (TFN_\w+) (.+)", text))
    text = " ".join(re.sub(r"#(?!pragma).*", "", text).split())
    for body in re.findall(r"enum \{(.*?)\};", text):
        number = -1
        for name, given in re.findall(r"(\w+)(?: = ([^,]+))?\s*(?:,|$)", body):
            found[name] = number = int(given, 0) if given else number + 1
    for name, body in re.findall(r"struct (\w+) \{(.*?)\}", text):
        found[name] = [field.replace(" ", "") for field in body.split(";")[:-1]]
    rest = re.sub(r"(enum|struct \w+) \{.*?\}", r"\1", text)
    return found | {line.strip(): "present" for line in rest.split(";")}


def breaches(old, new):
    old, new = declarations(old), declarations(new)
    grew = int(new.pop("TFN_ABI_MINOR")) > int(old.pop("TFN_ABI_MINOR"))
    for name, was in old.items():
        now = new.get(name)
        # It has neither a size nor a stride, and lies inside others.
        if isinstance(was, list) and now and name != "tfn_buffer" and grew:
            now = now[: len(was)]
        if now != was:
            yield name
    if not grew:
        yield from new.keys() - old.keys()


@pytest.mark.parametrize("frozen", sorted(HERE.glob("abi_*.h")), ids=str)
def test_the_header_only_appends_and_then_has_a_new_minor_version(frozen):
    assert list(breaches(frozen.read_text(), LIVE)) == []


@pytest.mark.parametrize(
    ("old", "new", "culprit"),
    [
        ("  TFN_OP_SUB,", "  TFN_OP_NEW,\n  TFN_OP_SUB,", "TFN_OP_LIST_SET"),
        ("TFN_BOOL = 10", "TFN_BOOL = 11", "TFN_BOOL"),
        ("define TFN_PADDING 64", "define TFN_PADDING 32", "TFN_PADDING"),
        ("  size_t rank;", "  int32_t rank;", "tfn_value"),
        ("  size_t input_count;\n", "  size_t more;\n  size_t input_count;\n", "tfn_node"),
        ("  size_t offset;", "  size_t offset;\n  size_t more;", "tfn_buffer"),
        ("(*thread_count)(void)", "(*thread_count)(int)", "tfn_host"),
        ("typedef int32_t tfn_op", "typedef int64_t tfn_op", "typedef int32_t tfn_op"),
    ],
)
def test_a_breach_would_be_seen(old, new, culprit):
    later = FIRST.replace("TFN_ABI_MINOR 0", "TFN_ABI_MINOR 1")
    assert culprit in breaches(FIRST, later.replace(old, new))


def test_appending_needs_a_new_minor_version():
    longer = FIRST.replace("} tfn_call;", "  int more;\n} tfn_call;")
    longer = longer.replace("  TFN_OP_LIST_SET,", "  TFN_OP_LIST_SET,\n  TFN_OP_NEW,")
    assert set(breaches(FIRST, longer)) == {"tfn_call", "TFN_OP_NEW"}
    assert not set(breaches(FIRST, longer.replace("TFN_ABI_MINOR 0", "TFN_ABI_MINOR 1")))
