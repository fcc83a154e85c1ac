"""What each side saves and what it then finds, written once for either `tf`."""

import collections

import numpy as np

Pair = collections.namedtuple("Pair", ["second", "first"])
X = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
IMAGES = np.sin(np.arange(100, dtype=np.float32)).reshape(1, 5, 5, 4)


def model(tf):
    """A module with most kinds of attribute and function."""

    class Layer(tf.Module):
        def __init__(self, size):
            self.kernel = tf.Variable(np.linspace(-1, 1, 3 * size, dtype="f").reshape(3, size))
            self.bias = tf.Variable(tf.zeros([size]), name="bias")

        @tf.function(input_signature=[tf.TensorSpec([None, 3])])
        def __call__(self, x):
            return tf.tanh(tf.matmul(x, self.kernel) + self.bias)

    class Model(tf.Module):
        def __init__(self):
            self.layers = [Layer(3), Layer(2)]
            self.extra = {"a/b.c": (tf.Variable([b"one", b""], trainable=False),)}
            self.calls = tf.Variable(0, dtype=tf.int64, trainable=False)
            self.scale = tf.constant([2.0, 3.0])

        @tf.function
        def __call__(self, x, training=False):
            y = self.layers[1](self.layers[0](x)) * self.scale
            return -y if training else y

        @tf.function
        def nests(self, parts, *, power=2):
            return {"z": parts["z"] ** power, "pair": Pair(parts["a"] + 1, None)}

        @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([], tf.int32, "N")])
        def unroll(self, x, n):
            rows = tf.TensorArray(tf.float32, size=n)
            for i in tf.range(n):
                if i % 2 == 0:
                    self.calls.assign_add(1)
                    x = self.layers[0](x)
                rows = rows.write(i, x)
            return {"rows": rows.stack(), "calls": self.calls + 0}

        @tf.function(input_signature=[tf.TensorSpec([None, 3])])
        def grow(self, x):
            while tf.reduce_sum(x) < 20:
                x = x + tf.square(self.layers[0](x)) + 1
            return x

    root = Model()
    for training in (False, True):
        root.__call__.get_concrete_function(tf.TensorSpec([None, 3]), training)
    root.nests({"z": tf.constant(1.0), "a": tf.constant(1)})
    root.nests({"z": tf.constant(1.0), "a": tf.constant(1)}, power=3)
    root.plain = tf.function(lambda x, y: x - y).get_concrete_function(*[tf.TensorSpec([])] * 2)
    return root


def save_model(tf, root, folder):
    """With two signatures."""
    serve = root.__call__.get_concrete_function(tf.TensorSpec([None, 3]), False)
    tf.saved_model.save(root, folder, {"serving_default": serve, "unroll": root.unroll})


def observe(tf, root):
    """All that can be asked of the model, saved or not."""
    x, parts = tf.constant(X), {"a": tf.constant(4), "z": tf.constant(2.0)}
    with tf.GradientTape() as tape:
        y = root(x)
    found = [y, tape.gradient(y, root.layers[0].kernel), root(x, training=True)]
    found += [root.nests(parts)["pair"].second, root.nests(parts, power=3)["z"]]
    found += [root.plain(tf.constant(5.0), y=tf.constant(1.0)), root.extra["a/b.c"][0]]
    found += [*tf.nest.flatten(root.unroll(x, tf.constant(3))), root.calls]
    with tf.GradientTape() as tape:
        y = root.grow(x)
    found += [y, tape.gradient(y, root.layers[0].bias)]
    return [np.array(each.numpy()) for each in found]


def observe_signatures(tf, loaded):
    """As `observe`, for what a server would call."""
    x, signatures = tf.constant(X), loaded.signatures
    found = signatures["serving_default"](x), signatures["unroll"](x=x, N=tf.constant(3))
    return [each.numpy() for each in tf.nest.flatten(found)]


def convolutions(tf):
    """A module whose function `f` TensorFlow's own kernels for the CPU cannot run."""
    root = tf.Module()
    root.kernel = tf.Variable(np.cos(np.arange(48, dtype=np.float32)).reshape(2, 2, 2, 6))

    def f(images):
        with tf.GradientTape() as tape:
            tape.watch(images)
            grouped = tf.nn.bias_add(tf.nn.conv2d(images, root.kernel, 1, "SAME"), tf.ones([6]))
            dilated = tf.nn.conv2d(images[..., :2], root.kernel, 1, "SAME", dilations=2)
        unknown = tf.reshape(images, tf.shape(images) + tf.cast(images[0, 0, 0, 0] * 0, tf.int32))
        unknown = tf.nn.bias_add(tf.nn.conv2d(unknown, root.kernel, 1, "SAME"), tf.ones([6]))
        return [grouped, unknown, *tape.gradient([grouped, dilated], [images, root.kernel])]

    root.f = tf.function(f, input_signature=[tf.TensorSpec([None, 5, 5, 4])])
    return root


def embedding(tf):
    """A module whose functions take and give IndexedSlices."""
    root = tf.Module()
    table = root.table = tf.Variable(X.T + 1)
    ids = tf.TensorSpec([None], tf.int32)
    slices = tf.IndexedSlicesSpec([3, 2], tf.float32, tf.int32, tf.int32)

    def look_up(ids):
        h = table.sparse_read(0) * table.gather_nd([[1]])[0]
        for i in ids:
            h = tf.sin(h + tf.gather(table, i))
        return h

    def gradient(ids):
        with tf.GradientTape() as tape:
            h = root.look_up(ids)
        return tape.gradient(h, table)

    def scatter(g):
        found = []
        for how in ("add", "sub", "mul", "div", "max", "min", "nd_sub", "nd_max", "nd_min"):
            given = (g.indices[:, None], g.values) if "nd" in how else [g]
            found.append(getattr(table, f"scatter_{how}")(*given) + 0)
        return [*found, table.scatter_update(tf.IndexedSlices(7.0, g.indices)) + 0]

    root.look_up = tf.function(look_up, input_signature=[ids])
    root.gradient = tf.function(gradient, input_signature=[ids])
    root.scatter = tf.function(scatter, input_signature=[slices])
    return root


def observe_embedding(tf, root, optimizers):
    """With steps of SGD on slices that have an index twice."""
    ids = tf.constant([2, 0, 2])
    with tf.GradientTape() as tape:
        h = root.look_up(ids)
    found = [h, tape.gradient(h, root.table), root.gradient(ids)]
    g = tf.IndexedSlices(tf.constant(X.T + 0.5), ids, tf.constant([3, 2]))
    found += root.scatter(g)
    for momentum in (0.0, 0.5):
        optimizers.SGD(0.25, momentum).apply_gradients([(g, root.table)])
        found.append(root.table + 0)
    return [tf.convert_to_tensor(each).numpy() for each in found]


def training(tf, optimizers, name):
    """A checkpoint, and a step that returns the variables."""
    root = tf.Module()
    root.z, root.a = tf.Variable([1.0, 2.0]), tf.Variable(3.0)
    options = {"SGD": {"momentum": 0.9}, "Adam": {"amsgrad": True}}[name]
    optimizer = getattr(optimizers, name)(0.125, **options)

    def step():
        optimizer.apply_gradients([(each * each, each) for each in (root.a, root.z)])
        return [root.a.numpy(), root.z.numpy()]

    return tf.train.Checkpoint(model=root, optimizer=optimizer), step
