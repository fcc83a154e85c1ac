"""Run by TensorFlow's interpreter: reads what is in FOLDER/ours, and fills FOLDER/theirs."""

import pathlib
import pickle
import shutil
import sys
import traceback

import custom_gradients
import numpy as np
import saving_cases as cases
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

v1 = tf.compat.v1
OURS, THEIRS = (f"{sys.argv[1]}/{side}" for side in ("ours", "theirs"))


def copy_as_text(source, target):
    """Not with the builder's `as_text`, which can leave quotes in bytes unescaped."""
    binary = pathlib.Path(
        shutil.copytree(f"{THEIRS}/{source}", f"{THEIRS}/{target}"), "saved_model.pb"
    )
    text = text_format.MessageToString(SavedModel.FromString(binary.read_bytes()), as_utf8=False)
    binary.with_suffix(".pbtxt").write_text(text)
    binary.unlink()


def objects():
    return cases.observe(tf, tf.saved_model.load(f"{OURS}/model"))


def signatures():
    return cases.observe_signatures(tf, tf.saved_model.load(f"{OURS}/model"))


def session():
    """As TensorFlow Serving loads and calls a model."""
    with tf.Graph().as_default(), v1.Session() as sess:
        meta = v1.saved_model.load(sess, ["serve"], f"{OURS}/model")
        found = []
        for name, feeds in (
            ("serving_default", {"x": cases.X}),
            ("unroll", {"x": cases.X, "N": 3}),
        ):
            signature = meta.signature_def[name]
            fetches = [info.name for _, info in sorted(signature.outputs.items())]
            found += sess.run(fetches, {signature.inputs[k].name: x for k, x in feeds.items()})
        saver = meta.saver_def
        sess.run(saver.save_tensor_name, {saver.filename_tensor_name: f"{THEIRS}/by_saver"})
        return found


def write_model():
    cases.save_model(tf, cases.model(tf), f"{THEIRS}/model")
    copy_as_text("model", "model_text")
    return []


def write_gradients():
    """Custom ones: with nothing from the function, with a value from it, and TensorFlow's own."""

    @tf.custom_gradient
    def rounded(x):
        return tf.round(x), lambda dy: dy

    @tf.custom_gradient
    def odd(x):
        inner = tf.exp(x)
        return inner + 1, lambda dy: dy * inner * root.w

    root = tf.Module()
    root.w = tf.Variable(3.0, trainable=False)
    root.f = tf.function(lambda x: rounded(x) + odd(x) + tf.nn.silu(x))
    x = tf.constant(cases.X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = root.f(x)
    tf.saved_model.save(root, f"{THEIRS}/gradients")
    return [y.numpy(), tape.gradient(y, x).numpy()]


def gradients(name):
    """Through tracefn's model, and through TensorFlow's copy of that."""
    loaded = tf.saved_model.load(f"{OURS}/gradients/{name}")
    found = custom_gradients.derivatives(tf, loaded.f, [loaded.w], second=" in " not in name)
    if name not in custom_gradients.NOT_SAVED_AGAIN:
        tf.saved_model.save(loaded, f"{THEIRS}/copies/{name}")
    return found


def convolutions():
    loaded = tf.saved_model.load(f"{OURS}/convolutions")
    return [each.numpy() for each in loaded.f(cases.IMAGES)]


def one_graph():
    """Their functions have the same stems, and other meanings."""

    def outputs(name, feed, count):
        graph_def = v1.GraphDef.FromString(pathlib.Path(f"{OURS}/{name}.pb").read_bytes())
        names = ["Identity:0"] + [f"Identity_{i}:0" for i in range(1, count)]
        return tf.import_graph_def(graph_def, {k: tf.constant(x) for k, x in feed.items()}, names)

    with tf.Graph().as_default(), v1.Session() as sess:
        fetches = []
        for name in custom_gradients.NAMES:
            fetches += outputs(f"gradients/{name}", {"x": custom_gradients.X}, 1)
        return sess.run(fetches + outputs("convolutions", {"images": cases.IMAGES}, 4))


def write_graph():
    """TensorFlow 1's: both kinds of variable, one of them in parts, an asset and an init op."""
    with tf.Graph().as_default(), v1.Session() as sess:
        x = v1.placeholder(tf.float32, [None, 3], name="x")
        parts = v1.get_variable(
            "parts",
            [3, 200],
            initializer=v1.random_normal_initializer(seed=1),
            partitioner=v1.fixed_size_partitioner(3, axis=1),
            use_resource=False,
        )
        bias = v1.Variable(0.5, name="bias", use_resource=True)
        local = v1.get_local_variable("local", initializer=2.0, use_resource=False)
        y = tf.add(tf.matmul(x, tf.convert_to_tensor(parts), name="product") * local, bias, "y")
        sess.run([v1.global_variables_initializer(), local.initializer])
        builder = v1.saved_model.Builder(f"{THEIRS}/graph")
        signature = v1.saved_model.predict_signature_def({"in": x}, {"out": y})
        words = pathlib.Path(THEIRS, "words.txt")
        words.write_text("a b")
        builder.add_meta_graph_and_variables(
            sess,
            ["serve"],
            {"serving_default": signature},
            assets_collection=[tf.constant(str(words))],
            main_op=local.initializer,
        )
        builder.add_meta_graph(["train"])
        builder.save()
        copy_as_text("graph", "text")
        return sess.run([y, tf.convert_to_tensor(parts)], {x: cases.X})


def write_shards():
    values = {"a": tf.Variable(np.arange(600.0).reshape(20, 30)), "b": tf.Variable(["x", "yz"])}
    policy = tf.train.experimental.MaxShardSizePolicy(2000)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    tf.train.Checkpoint(**values).write(f"{THEIRS}/shards", options)
    return []


def embedding():
    tf.saved_model.save(cases.embedding(tf), f"{THEIRS}/embedding")
    loaded = tf.saved_model.load(f"{OURS}/embedding")
    return cases.observe_embedding(tf, loaded, tf.keras.optimizers)


def resume(name):
    """Takes a step from tracefn's checkpoint, and leaves one for tracefn."""
    checkpoint, step = cases.training(tf, tf.keras.optimizers, name)
    step()  # Keras makes its slots now.
    checkpoint.restore(tf.train.latest_checkpoint(f"{OURS}/{name}")).assert_consumed()
    found = step()
    checkpoint.save(f"{THEIRS}/{name}/c")
    return found


def attempt(task, *args):
    try:
        return task(*args)
    except Exception:
        return traceback.format_exc()


TASKS = objects, signatures, write_model, session, write_gradients, write_graph, write_shards
results = {task.__name__: attempt(task) for task in TASKS}
results |= {task.__name__: attempt(task) for task in (convolutions, one_graph, embedding)}
results |= {name: attempt(gradients, name) for name in custom_gradients.NAMES}
results |= {name: attempt(resume, name) for name in ("SGD", "Adam")}
with open(f"{sys.argv[1]}/results.pickle", "wb") as file:
    pickle.dump(results, file)
