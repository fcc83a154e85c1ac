"""The encoder gives ONNX Runtime's embeddings, for any batch and length, from one trace."""

import pathlib
import sys

import embeddings
import numpy as np
import onnxruntime
import pretrained
import pytest

STORY = "Rain fell on the harbour while the fishermen mended their nets and argued about prices. "


@pytest.fixture(scope="module")
def encoder():
    return embeddings.Encoder()


def test_it_matches_onnx_runtime_under_one_trace(encoder):
    path = pretrained.find("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    session = onnxruntime.InferenceSession(path)
    shapes = set()
    for batch in [
        [""],
        ["Ünïcödé, 漢字 and 🙂"],
        embeddings.SENTENCES,
        [STORY[:n] for n in range(1, len(STORY), 5)],
        [STORY * 40, "Short."],
    ]:
        ids, mask = (x.numpy().astype(np.int64) for x in encoder.tokenize(batch))
        feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        sums = (session.run(None, feeds)[0] * mask[..., None]).sum(1)
        expected = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        np.testing.assert_allclose(encoder(*encoder.tokenize(batch)), expected, rtol=0, atol=1e-5)
        shapes.add(ids.shape)
    assert len(shapes) == 5 and {(1, 2), (2, 512)} < shapes
    assert encoder.__call__.experimental_get_tracing_count() == 1


def test_the_command_ranks_sentences_with_a_model_from_a_folder(encoder, monkeypatch, capsys):
    folder = pathlib.Path(pretrained.find(embeddings.MODEL, "config.json")).parent
    monkeypatch.setattr(sys, "argv", ["embeddings.py", "--model", str(folder)])
    monkeypatch.delattr(pretrained, "huggingface_hub")
    embeddings.main()
    first, second, *rest = capsys.readouterr().out.splitlines()
    assert first.split()[0] == "1.000" and "Profile the code" in second and len(rest) == 2


def test_another_kind_of_model_is_refused(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(ValueError, match="is of type gpt2, but this needs bert"):
        embeddings.Encoder(str(tmp_path))
