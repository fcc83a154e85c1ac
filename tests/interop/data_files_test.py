"""Compares files of data and Examples with real TensorFlow's, which runs under $PEER_PYTHON."""

import ast

import pytest

import tracefn as tf
from tests.interop import data_files
from tests.interop.peer import run_peer


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("data_files")


@pytest.fixture(scope="module")
def peer(folder):
    data_files.write(tf, f"{folder}/ours")
    answers = ast.literal_eval(run_peer("data_files.py", folder).splitlines()[-1].decode())
    return dict(zip(("read", "messages", "outcomes"), answers, strict=True))


def test_records_pass_both_ways(peer, folder):
    assert peer["read"] == data_files.read(tf, folder / "theirs") == [True] * 3
    assert (folder / "ours/records").read_bytes() == (folder / "theirs/records").read_bytes()


def test_messages_have_the_same_bytes_and_text(peer):
    assert data_files.messages(tf) == peer["messages"]


def test_calls_on_files_end_alike(peer, tmp_path):
    ours, theirs = data_files.outcomes(tf, tmp_path), peer["outcomes"]
    calls = zip(data_files.CALLS, ours, theirs, strict=True)
    assert [each for each in calls if each[1] != each[2]] == []
