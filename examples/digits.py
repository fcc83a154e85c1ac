"""Trains a convolutional network on scikit-learn's handwritten digits, and saves it.

serve_digits.cc and serve_digits_tensorflow.py run the saved model.
"""

import argparse
import pathlib

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from tqdm import trange

import tracefn as tf

BATCH = 32


def layer(*shape: int) -> tuple[tf.Variable, tf.Variable]:
    """Weights and a bias, as He initialises them."""
    weights = tf.random.normal(shape, stddev=(2 / np.prod(shape[:-1])) ** 0.5)
    return tf.Variable(weights), tf.Variable(tf.zeros(shape[-1]))


class Network(tf.Module):
    """Classifies images of 8x8 pixels, each from 0 to 16."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = [layer(3, 3, 1, 32), layer(3, 3, 32, 64)]
        self.head = layer(4 * 4 * 64, 10)

    def logits(self, images: tf.Tensor, training: bool = False) -> tf.Tensor:
        """A score for each digit."""
        x = images[..., None] / 16
        for filters, bias in self.convolutions:
            x = tf.nn.relu(tf.nn.conv2d(x, filters, 1, "SAME") + bias)
        x = tf.reshape(tf.nn.max_pool2d(x, 2, 2, "VALID"), [-1, 4 * 4 * 64])
        if training:
            x = tf.nn.dropout(x, 0.3)
        weights, bias = self.head
        return x @ weights + bias

    def loss(self, images: tf.Tensor, labels: tf.Tensor, training: bool = False) -> tf.Tensor:
        """The mean cross-entropy."""
        logits = self.logits(images, training)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))

    @tf.function(input_signature=[tf.TensorSpec([None, 8, 8], tf.float32)])
    def classify(self, images: tf.Tensor) -> dict[str, tf.Tensor]:
        """The likeliest digit for each image, and how likely it is."""
        shares = tf.nn.softmax(self.logits(images))
        return {"digit": tf.argmax(shares, 1), "probability": tf.reduce_max(shares, 1)}


def plot(losses: list[tuple[float, float]], path: pathlib.Path) -> None:
    """Draws each epoch's loss on the training and the held-out images."""
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    axes.semilogy(range(1, len(losses) + 1), losses, ".-", label=["training", "held out"])
    axes.set(xlabel="epoch", ylabel="cross-entropy", title="Loss on scikit-learn's digits")
    axes.locator_params("x", integer=True)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--output", type=pathlib.Path, default="digits", help="a folder (default: %(default)s)")
    add("--epochs", type=int, default=15, help="passes over the images (default: %(default)s)")
    add("--seed", type=int, default=0, help="of the split and the training (default: %(default)s)")
    options = parser.parse_args()
    if options.epochs < 1:
        parser.error("--epochs must be 1 or more")

    data = load_digits()
    images, test_images, labels, test_labels = train_test_split(
        data.images.astype(np.float32), data.target, stratify=data.target, random_state=options.seed
    )
    tf.random.set_seed(options.seed)
    network = Network()
    optimizer = tf.optimizers.Adam(0.003)

    @tf.function
    def train_step(images: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = network.loss(images, labels, training=True)
        variables = network.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    losses = []
    for _ in (progress := trange(options.epochs, desc="training", unit="epoch")):
        order = tf.random.shuffle(tf.range(len(images))).numpy()
        batches = order[: len(order) // BATCH * BATCH].reshape(-1, BATCH)
        loss = tf.reduce_mean([train_step(images[rows], labels[rows]) for rows in batches])
        losses.append((float(loss), float(network.loss(tf.constant(test_images), test_labels))))
        progress.set_postfix(loss=losses[-1][0], held_out=losses[-1][1])

    right = network.classify(test_images)["digit"].numpy() == test_labels
    print(f"{right.mean():.1%} of {len(right)} held-out images are classified correctly")

    tf.saved_model.save(network, options.output / "model", signatures=network.classify)
    plot(losses, options.output / "loss.png")
    np.savetxt(options.output / "images.txt", test_images.reshape(-1, 64), "%d")
    np.savetxt(options.output / "labels.txt", test_labels, "%d")
    print(f"{options.output} has the model, loss.png, and the held-out images.txt and labels.txt")


if __name__ == "__main__":
    main()
