"""Embeds sentences with a BERT encoder, and ranks them by how like the first they are."""

import argparse

import numpy as np
import pretrained
from tokenizers import Padding, Truncation

import tracefn as tf

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "How do I make my program run faster?",
    "The soup needs more salt.",
    "Profile the code, then optimise its hottest loop.",
    "She trains for the marathon every morning.",
]


class Encoder(tf.Module):
    """BERT, with its outputs averaged over the tokens."""

    def __init__(self, model: str = MODEL) -> None:
        super().__init__()
        self.config, self.tokenizer, self.weights = pretrained.load(model, "bert")

    def dense(self, x: tf.Tensor, name: str) -> tf.Tensor:
        """A linear layer."""
        product = tf.matmul(x, self.weights[f"{name}.weight"], transpose_b=True)
        return product + self.weights[f"{name}.bias"]

    def norm(self, x: tf.Tensor, name: str) -> tf.Tensor:
        """Layer normalisation."""
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        x = (x - mean) * tf.math.rsqrt(variance + self.config["layer_norm_eps"])
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def attend(self, x: tf.Tensor, mask: tf.Tensor, name: str) -> tf.Tensor:
        """Self-attention, in which no token sees the padding."""
        heads = self.config["num_attention_heads"]
        depth = self.config["hidden_size"] // heads
        by_head = [tf.shape(x)[0], tf.shape(x)[1], heads, depth]
        query, key, value = [
            tf.reshape(self.dense(x, f"{name}.{part}"), by_head)
            for part in ("query", "key", "value")
        ]
        scores = tf.einsum("bqhd,bkhd->bhqk", query, key) * depth**-0.5
        shares = tf.nn.softmax(scores + (mask[:, None, None, :] - 1) * 1e9)
        return tf.reshape(tf.einsum("bhqk,bkhd->bqhd", shares, value), tf.shape(x))

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int32)] * 2)
    def __call__(self, ids: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
        """A unit vector for each row of tokens. One trace serves every batch size and length."""
        mask = tf.cast(mask, tf.float32)
        x = tf.gather(self.weights["embeddings.word_embeddings.weight"], ids)
        x += self.weights["embeddings.token_type_embeddings.weight"][0]
        x += self.weights["embeddings.position_embeddings.weight"][: tf.shape(ids)[1]]
        x = self.norm(x, "embeddings")
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            y = self.attend(x, mask, f"{layer}.attention.self")
            y = self.dense(y, f"{layer}.attention.output.dense")
            x = self.norm(x + y, f"{layer}.attention.output")
            y = tf.nn.gelu(self.dense(x, f"{layer}.intermediate.dense"))
            x = self.norm(x + self.dense(y, f"{layer}.output.dense"), f"{layer}.output")
        return tf.math.l2_normalize(tf.reduce_sum(x * mask[:, :, None], 1), 1)

    def tokenize(self, sentences: list[str]) -> tuple[tf.Tensor, tf.Tensor]:
        """The tokens, padded to the longest sentence, and a mask that is 0 on the padding."""
        limit = Truncation(self.config["max_position_embeddings"])
        rows = self.tokenizer.encode_batch(sentences, padding=Padding(), truncation=limit)
        ids, mask = [row.ids for row in rows], [row.attention_mask for row in rows]
        return tf.constant(ids), tf.constant(mask)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES, metavar="SENTENCE")
    parser.add_argument("--model", default=MODEL, help="a name or a folder (default: %(default)s)")
    options = parser.parse_args()

    encoder = Encoder(options.model)
    vectors = encoder(*encoder.tokenize(options.sentences)).numpy()
    cosines = vectors @ vectors[0]
    for i in np.argsort(-cosines):
        print(f"{cosines[i]:6.3f}  {options.sentences[i]}")


if __name__ == "__main__":
    main()
