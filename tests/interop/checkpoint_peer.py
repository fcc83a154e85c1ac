"""Run by TensorFlow's interpreter: reads what is in FOLDER/ours, and fills FOLDER/theirs."""

import json
import pathlib
import sys

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
OURS, THEIRS = (pathlib.Path(sys.argv[1], side) for side in ("ours", "theirs"))


def go_on_managing():
    checkpoint = tf.train.Checkpoint(n=tf.Variable(0))
    manager = tf.train.CheckpointManager(checkpoint, OURS / "run", 2)
    found = [pathlib.Path(each).name for each in manager.checkpoints]
    manager.restore_or_initialize()
    manager.save()
    return found


def start_managing():
    checkpoint = tf.train.Checkpoint(n=tf.Variable(0))
    checkpoint.save(str(THEIRS / "run/ckpt"))
    manager = tf.train.CheckpointManager(checkpoint, THEIRS / "run", 2)
    for _ in range(3):
        manager.save()


def write_single_file():
    whole = np.arange(12, dtype="f").reshape(3, 4)
    with tf.Graph().as_default(), v1.Session() as session:
        v1.get_variable(
            "parts",
            [3, 4],
            initializer=lambda shape, dtype, partition_info: whole[
                :, partition_info.var_offset[1] :
            ][:, :2],
            partitioner=v1.fixed_size_partitioner(2, axis=1),
        )
        values = {"step": np.int64(7), "half": np.float16([0.5]), "words": ["a", ""], "on": True}
        for name, value in (values | {"none": np.zeros([0, 2]), "complex": 1j}).items():
            v1.Variable(value, name=name)
        session.run(v1.global_variables_initializer())
        (THEIRS / "single").mkdir()
        saver = v1.train.Saver(write_version=v1.train.SaverDef.V1)
        saver.save(session, str(THEIRS / "single/model.ckpt"))


def fingerprints():
    read = tf.saved_model.experimental.read_fingerprint(str(OURS / "model"))

    def hash_of(name):
        digest = tf.fingerprint([(OURS / "model" / name).read_bytes()])
        return int.from_bytes(digest.numpy().tobytes(), "little")

    return {
        "read": [read.saved_model_checksum, read.checkpoint_hash],
        "computed": [hash_of("saved_model.pb"), hash_of("variables/variables.index")],
        "singleprint": read.singleprint(),
    }


def load_interrupted():
    return [int(tf.saved_model.load(str(each)).w) for each in sorted(OURS.glob("interrupted *"))]


TASKS = go_on_managing, start_managing, write_single_file, fingerprints, load_interrupted
print(json.dumps({task.__name__: task() for task in TASKS}))
