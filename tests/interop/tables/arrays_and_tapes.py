"""The methods of TensorArray and GradientTape."""

from tests.interop.rows import Bad, Row, calls


def array(tf, x, size, **options):
    return tf.TensorArray(x.dtype, size, clear_after_read=False, **options)


def derivative(tf, method, function, x, **options):
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(x)
        y = function(x)
    return getattr(tape, method)(y, x, **options)


def with_a_pause(tf, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        with tape.stop_recording():
            square = x * x
        y = square * x
    return tape.gradient(y, x)


ARRAYS = """
    array(tf, x3, 2).write(1, x3).write(0, y3).stack()
    array(tf, x3, 0, dynamic_size=True).write(0, x3).write(1, y3).size()
    array(tf, x32, 3).unstack(x32).read(i)
    array(tf, x32, 3).unstack(x32).gather([2, 0])
    array(tf, x23, 2).scatter([1, 0], x23).stack()
    array(tf, x23, 2, infer_shape=False).write(0, x23).write(1, y13).concat()
"""
TAPES = """
    derivative(tf, 'jacobian', tf.nn.softmax, x23)
    derivative(tf, 'batch_jacobian', lambda a: tf.sin(a[:, ::-1]), x23)
    derivative(tf, 'gradient', tf.sin, x3, output_gradients=y3)
    derivative(tf, 'gradient', lambda a, b=(y2): b * 2, x3, unconnected_gradients='zero')
"""

ROWS = [
    *(
        Row(call, "float32 int64 string", skip="second static", array=array)
        for call in calls(ARRAYS)
    ),
    Bad("array(tf, x3, 2).write(2, x3)", array=array),
    Bad("array(tf, x3, 2).write(0, x3).write(1, y2)", array=array),
    *(Row(call, skip="gradient ranks", derivative=derivative) for call in calls(TAPES)),
    Row("with_a_pause(tf, x3)", skip="gradient", with_a_pause=with_a_pause),
    Bad("derivative(tf, 'batch_jacobian', lambda a: a[0], x23)", derivative=derivative),
]
