"""What data_files_test.py does with files and messages, in tracefn and in TensorFlow alike.

TensorFlow's interpreter runs it as `data_files.py FOLDER`. It then reads FOLDER/ours, fills
FOLDER/theirs, and prints what it found.
"""

import os
import random
import sys

COMPRESSIONS = ["", "GZIP", "ZLIB"]
RECORDS = [b"", b"a\0\xff", random.Random(0).randbytes(300_000), *(b"%d" % i for i in range(99))]


def write(tf, folder):
    tf.io.gfile.makedirs(folder)
    for kind in COMPRESSIONS:
        options = tf.io.TFRecordOptions(kind, compression_level=3)
        with tf.io.TFRecordWriter(f"{folder}/records{kind}", options) as writer:
            for record in RECORDS:
                writer.write(record)
                if len(record) == 3:
                    writer.flush()


def read(tf, folder):
    """Whether each file has the records."""
    datasets = [tf.data.TFRecordDataset(f"{folder}/records{kind}", kind) for kind in COMPRESSIONS]
    return [list(each.as_numpy_iterator()) == RECORDS for each in datasets]


def messages(tf):
    """The bytes and the text of each."""
    train = tf.train
    numbers = train.FloatList(value=[0.1, 2, 1e20, 1e50, 1 / 3, tf.constant(4.0)])
    changed = train.Feature(float_list=numbers)
    changed.int64_list.value.extend([-1, 2**63 - 1, 128])
    looked_at = train.Example()
    assert not looked_at.features.feature
    deep = train.SequenceExample()
    deep.context.feature["a"].bytes_list.value.append(b"\"'\n\\\xff~")
    steps = deep.feature_lists.feature_list["b"].feature
    steps.extend([changed, train.Feature(bytes_list=train.BytesList())])
    steps.add()
    merged = train.Feature(float_list=numbers)
    merged.MergeFrom(train.Feature(float_list={"value": [7]}))
    made = [numbers, changed, looked_at, train.Example(features=train.Features()), deep, merged]
    made += [type(each).FromString(each.SerializeToString()) for each in made]
    return [(each.SerializeToString(deterministic=True), str(each)) for each in made]


CALLS = r"""
    gfile.makedirs("a/b"), gfile.makedirs("a/b"), gfile.mkdir("a")
    gfile.mkdir("q/r")
    tf.io.write_file("a/c/f", "x\r\né") and None, gfile.GFile("a/.h", "w").close()
    tf.io.read_file("a/c/f").numpy()
    tf.io.read_file("none")
    tf.io.read_file("a")
    tf.io.matching_files(["a/c/?", "a/*", "none/*"]).numpy().tolist()
    sorted(gfile.glob("a/*")), gfile.glob(["a/[c]/f", "none"]), sorted(gfile.listdir("a"))
    gfile.listdir("a/c/f")
    sorted((top, sorted(a), sorted(b)) for top, a, b in gfile.walk("a")), list(gfile.walk("none"))
    gfile.exists("a"), gfile.exists("none"), gfile.isdir("a"), gfile.isdir("a/c/f")
    gfile.stat("a/c/f").length, gfile.stat("a").is_directory, gfile.join("a", "b")
    gfile.exists("scheme://x")
    "file" in gfile.get_registered_schemes(), gfile.exists("file://" + os.path.abspath("a"))
    gfile.makedirs("a/c/f")
    gfile.GFile("a/c/f").read(), list(gfile.GFile("a/c/f")), gfile.GFile("a/c/f", "rb").read(2)
    gfile.GFile("a/c/f").size(), gfile.GFile("none").mode
    gfile.GFile("none").read()
    gfile.GFile("a").read()
    gfile.GFile("a/c/f").write("x")
    gfile.GFile("new", "w").read()
    gfile.GFile("new", "x")
    gfile.copy("a/c/f", "a/.h")
    gfile.copy("a/c/f", "a/.h", True), gfile.rename("a/.h", "g"), gfile.GFile("g", "a").write(b"!")
    gfile.rename("g", "a/c/f")
    gfile.GFile("g").readlines()
    gfile.remove("a")
    gfile.remove("g"), gfile.rmtree("a"), gfile.exists("g"), gfile.exists("a")
    gfile.rmtree("a")
    tf.io.write_file("t", 'n,s,x\n1,"a,\n""b",\n,NA,2.5\n') and None
    list(tf.data.TextLineDataset(["t", "t"]).as_numpy_iterator())
    list(tf.data.FixedLengthRecordDataset("t", 7, 3, 2).as_numpy_iterator())
    list(tf.data.FixedLengthRecordDataset("t", 5).as_numpy_iterator())
    rows(csv("t", [70, "-", 0.5], header=True, na_value="NA"))
    rows(csv("t", [tf.string], select_cols=[1])), rows(csv("t", ["", ""], exclude_cols=[1]))
    rows(csv("t", [tf.int32, "", 0.5], header=True))
    rows(csv("t", ["", ""]))
    list(tf.data.TFRecordDataset("t"))
    list(tf.data.TextLineDataset("none"))
""".strip().splitlines()


def outcomes(tf, folder):
    """The value of each call in turn, or the class of its error."""
    names = {"tf": tf, "gfile": tf.io.gfile, "os": os, "csv": tf.data.experimental.CsvDataset}
    names["rows"] = lambda dataset: [[x.numpy() for x in row] for row in dataset]
    before, found = os.getcwd(), []
    os.chdir(folder)
    for call in CALLS:
        try:
            found.append(repr(eval(call, names)))
        except tf.errors.OpError as error:
            found.append(type(error).__name__)
    os.chdir(before)
    return found


if __name__ == "__main__":
    import tensorflow as tf

    ours, theirs = f"{sys.argv[1]}/ours", f"{sys.argv[1]}/theirs"
    write(tf, theirs)
    print((read(tf, ours), messages(tf), outcomes(tf, theirs)))
