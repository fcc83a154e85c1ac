"""The ops behind TensorArrays, as files hold them: TensorFlow 2's lists, and 1's arrays."""

from tests.interop.rows import V1, Row, calls

LIST = "tf.raw_ops.TensorListFromTensor(tensor=x32, element_shape=[2])"
EMPTY = (
    "tf.raw_ops.EmptyTensorList(element_shape=[2], max_num_elements=-1, element_dtype=tf.float32)"
)
ELEMENTS = "element_shape=[2], element_dtype=tf.float32"
# These give a list.
MAKERS = f"""
    TensorListPushBack(input_handle={EMPTY}, tensor=y2)
    TensorListPushBack(input_handle={LIST}, tensor=y2)
    TensorListPopBack(input_handle={LIST}, {ELEMENTS})[0]
    TensorListFromTensor(tensor=y32, element_shape=tf.raw_ops.TensorListElementShape(input_handle={LIST}, shape_type=tf.int32))
    TensorListResize(input_handle={LIST}, size=2)
    TensorListResize(input_handle={LIST}, size=i + 3)
    TensorListScatter(tensor=x32, indices=[3, 0, 1], element_shape=[2])
    TensorListScatterV2(tensor=x32, indices=[2, 0, 1], element_shape=[2], num_elements=5)
    TensorListScatterIntoExistingList(input_handle={LIST}, tensor=y22, indices=[2, 0])
    TensorListSplit(tensor=x4, element_shape=[2], lengths=[2, 2])
"""
READERS = f"""
    TensorListConcat(input_handle={LIST}, {ELEMENTS})
    TensorListGather(input_handle={LIST}, indices=i4, {ELEMENTS})
    TensorListPopBack(input_handle={LIST}, {ELEMENTS})[1]
"""
ARRAY = "tf.TensorArray(x32.dtype, 3, dynamic_size=True, clear_after_read=False, infer_shape=False)"


def closed(tf, array):
    value = array.read(1)
    with tf.control_dependencies([value]), tf.control_dependencies([array.close()]):
        return tf.identity(value)


ROWS = [
    *(
        Row(
            f"tf.raw_ops.TensorListStack(input_handle=tf.raw_ops.{call}, {ELEMENTS})",
            skip="gradient",
        )
        for call in calls(MAKERS)
    ),
    *(Row(f"tf.raw_ops.{call}", skip="gradient") for call in calls(READERS)),
    *(
        V1(f"{ARRAY}.{use}", "float32 int64", holds=" ".join(f"TensorArray{op}V3" for op in ops))
        for use, *ops in [
            ("write(1, x32).read(1)", "", "Write", "Read"),
            ("scatter([2, 0, 1], x32).gather([1, 2])", "Scatter", "Gather"),
            ("split(x32, [2, 0, 1]).concat()", "Split", "Concat"),
            ("unstack(x32).size()", "Size"),
        ]
    ),
    V1(f"closed(tf, {ARRAY}.unstack(x32))", holds="TensorArrayCloseV3", closed=closed),
]
