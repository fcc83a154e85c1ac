"""Reads a model in Hugging Face's layout, from the hub or from a folder."""

import json
import pathlib
from typing import Any, NamedTuple

import huggingface_hub
import safetensors
import tokenizers

import tracefn as tf


class Pretrained(NamedTuple):
    """The contents of config.json, tokenizer.json and model.safetensors."""

    config: dict[str, Any]
    tokenizer: tokenizers.CompiledTokenizer
    weights: dict[str, tf.Tensor]


def find(model: str, file: str) -> str:
    """The path of one of a model's files. The hub's are downloaded on first use."""
    folder = pathlib.Path(model)
    return str(folder / file) if folder.is_dir() else huggingface_hub.hf_hub_download(model, file)


def load(model: str, kind: str) -> Pretrained:
    """Reads a model whose `model_type` is `kind`, with its weights as float32."""
    config = json.loads(pathlib.Path(find(model, "config.json")).read_text())
    if config.get("model_type") != kind:
        raise ValueError(f"{model} is of type {config.get('model_type')}, but this needs {kind}")
    with safetensors.safe_open(find(model, "model.safetensors"), "numpy") as file:
        # A model that was saved with a head has a prefix on the names of its body.
        weights = {
            name.removeprefix("transformer.").removeprefix("bert."): tf.cast(
                file.get_tensor(name), tf.float32
            )
            for name in file.keys()
        }
    tokenizer = tokenizers.Tokenizer.from_file(find(model, "tokenizer.json")).compile()
    return Pretrained(config, tokenizer, weights)
