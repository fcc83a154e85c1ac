"""What generator_test.py does with a random generator, in tracefn and in TensorFlow alike.

TensorFlow's interpreter runs it as `generators.py FOLDER`. It then reads FOLDER/ours, fills
FOLDER/theirs, and prints what it drew.
"""

import inspect
import json
import sys

import numpy as np


def draws(tf, g):
    """One of each kind."""
    return [
        g.normal([3], 1.0, 2.0),
        g.normal([], dtype=tf.float64),
        g.truncated_normal([2, 9]),
        g.uniform([3], -1, 3),
        g.uniform([3], -5, 100, tf.int64),
        g.uniform([2], None, None, tf.int32),
        g.uniform_full_int([3]),
        g.uniform([0]),
        g.binomial([4, 2], [5.0, 300.0], 0.7),
        g.binomial([3], np.float64(1e12), np.float64(0.2), tf.int64),
        g.skip(2**40),
        g.make_seeds(2),
        g.key,
    ]


def numbers(tensors):
    return [each.numpy().tolist() for each in tensors]


def model(tf):
    module = tf.Module()
    module.g = g = tf.random.Generator.from_seed(11)
    g.normal([5])
    module.draw = tf.function(lambda: draws(tf, g), input_signature=[])
    return module


def write(tf, folder):
    module = model(tf)
    tf.saved_model.save(module, f"{folder}/model")
    tf.train.Checkpoint(g=module.g).write(f"{folder}/checkpoint")


def read(tf, folder):
    """The first draws from the checkpoint, and the first two from the model."""
    g = tf.random.Generator.from_seed(0)
    tf.train.Checkpoint(g=g).read(f"{folder}/checkpoint").assert_consumed()
    loaded = tf.saved_model.load(f"{folder}/model")
    return [numbers(draws(tf, g)), numbers(loaded.draw()), numbers(loaded.draw())]


def from_scratch(tf):
    """The draws of generators that are made in each way."""
    kind = tf.random.Generator
    seeds = 1, -1, 2**130 + 2**63, [3, 2**64 - 1], np.arange(5), np.int64(4), tf.constant([[6]])
    made = [kind.from_seed(seed) for seed in seeds]
    made += [kind.from_state([-300, 2, 3], "philox"), kind.from_key_counter(2**63, [1, 2], 1)]
    made += [kind(copy_from=made[0]), *made[1].split(2)]
    (
        made[2].reset([4, 5, 6]),
        made[3].reset_from_seed(2**70),
        made[4].reset_from_key_counter(1, [2, 3]),
    )
    return [numbers(draws(tf, g)) for g in [*made, *map(kind.from_seed, seeds[2:5])]]


def parameters(tf):
    kind = tf.random.Generator
    methods = {name: getattr(kind, name) for name in dir(kind) if name[0] != "_"}
    return {
        name: [[each.name, repr(each.default)] for each in inspect.signature(f).parameters.values()]
        for name, f in methods.items()
        if callable(f)
    }


if __name__ == "__main__":
    import tensorflow

    write(tensorflow, f"{sys.argv[1]}/theirs")
    found = read(tensorflow, f"{sys.argv[1]}/ours")
    print(json.dumps([found, from_scratch(tensorflow), parameters(tensorflow)]))
