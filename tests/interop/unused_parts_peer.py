"""Run by TensorFlow's interpreter: writes models with parts that tracefn lacks into FOLDER."""

import sys

import tensorflow as tf

FOLDER = sys.argv[1]
X = tf.TensorSpec([None], tf.float32, "x")


class Queue(tf.saved_model.experimental.TrackableResource):
    """A resource of a kind that tracefn does not know."""

    def _create_resource(self):
        return tf.raw_ops.FIFOQueueV2(component_types=[tf.float32])


def lacking(x):
    return x + tf.cast(tf.strings.length(tf.raw_ops.Fact()), x.dtype)


def save(name, serve, **attributes):
    root = tf.Module()
    for key, value in attributes.items():
        setattr(root, key, value)
    function = tf.function(serve, input_signature=[X])
    tf.saved_model.save(root, f"{FOLDER}/{name}", signatures=function)


def some_outputs():
    w, calls, resource = tf.Variable(2.0), tf.Variable(0), Queue()
    inner = tf.function(lambda x: (lacking(x), x * w))

    def serve(x):
        calls.assign_add(1)
        label, scores = inner(x)
        tf.debugging.assert_positive(label)
        return {
            "branch": tf.cond(x[0] > 0, lambda: lacking(x * w), lambda: x),
            "calls": calls + 0,
            "host": tf.py_function(abs, [x], tf.float32),
            "label": label,
            "size": tf.raw_ops.QueueSizeV2(handle=resource.resource_handle),
            "scores": scores,
        }

    save("some_outputs", serve, w=w, calls=calls, resource=resource)


def hidden_write():
    count = tf.Variable(0)

    def serve(x):
        before = tf.raw_ops.ResourceCountUpTo(resource=count.handle, limit=9, T=tf.int32)
        return {"before": before, "count": count + 0}

    save("hidden_write", serve, count=count)


def unused():
    w = tf.Variable(3.0)
    traced = tf.function(lambda x, odd: lacking(x) if odd else x * w)
    traced.get_concrete_function(X, True), traced.get_concrete_function(X, False)
    rows = tf.data.Dataset.range(5).map(lambda i: i + 1)
    optional = tf.OptionalSpec(X)
    save(
        "unused",
        lambda x: {"y": x * w},
        w=w,
        traced=traced,
        concrete=tf.function(lacking).get_concrete_function(X),
        callback=tf.function(lambda x: tf.py_function(abs, [x], x.dtype), input_signature=[X]),
        takes_optional=tf.function(lambda o: o.get_value(), input_signature=[optional]),
        gives_dataset=tf.function(tf.data.Dataset.from_tensor_slices, input_signature=[X]),
        resource=Queue(),
        rows=rows,
        quantized=tf.Variable(tf.constant([1], tf.qint8), trainable=False),
        listed=[tf.Variable(1.0), Queue()],
    )


def graph():
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.float32, [None], "x")
        outputs = {"label": lacking(x), "scores": x * 2}
        v1.saved_model.simple_save(session, f"{FOLDER}/graph", {"x": x}, outputs)


for write in (some_outputs, hidden_write, unused, graph):
    write()
