"""Runs each test on the CPU backend and the reference kernels, or else on TRACEFN_DEVICE."""

import os

import pytest

import tracefn as tf

CHOSEN = os.environ.get("TRACEFN_DEVICE")


@pytest.fixture(params=[CHOSEN] if CHOSEN else ["/CPU:0", "/device:REFERENCE:0"])
def device(request):
    def dispatches():
        return tf.config.experimental.get_device_counters(request.param)["dispatches"]

    before = dispatches() if "GPU" in request.param else None
    with tf.device(request.param):
        yield request.param
    assert before is None or dispatches() > before
