"""The ops that only gradients use, each called by itself."""

from tests.interop.rows import Row, calls

PLANE = "strides=[1, 2, 1, 1], padding='SAME'"
VOLUME = "strides=[1, 2, 1, 1, 1], padding='SAME'"
WINDOW = f"ksize=[1, 2, 3, 1], {PLANE}"
BLOCK = f"ksize=[1, 2, 2, 3, 1], {VOLUME}"
MAXIMA = f"orig_input=x1432, orig_output=tf.nn.max_pool2d(x1432, {WINDOW})"
MAXIMA_3D = f"orig_input=x14231, orig_output=tf.raw_ops.MaxPool3D(input=x14231, {BLOCK})"
BOXES = "grads=y2322, boxes=u24, box_ind=[1, 0]"
NORM = "y_backprop=y2223, x=x2223, scale=z3"
# In training, these two must be what the forward op has computed.
MOMENTS = "reserve_space_1=tf.reduce_mean(x2223, [0, 1, 2]), reserve_space_2=tf.math.reduce_variance(x2223, [0, 1, 2])"
CALLS = f"""
    AvgPoolGrad(orig_input_shape=[1, 4, 3, 2], grad=y1232, {WINDOW})
    AvgPool3DGrad(orig_input_shape=[1, 4, 2, 3, 1], grad=y12231, {BLOCK})
    Conv2DBackpropFilter(input=x1432, filter_sizes=[2, 2, 2, 3], out_backprop=y1233, {PLANE})
    Conv3DBackpropFilterV2(input=x14231, filter_sizes=[2, 2, 2, 1, 2], out_backprop=y12232, {VOLUME})
    CropAndResizeGradBoxes(image=x2452, {BOXES})
    CropAndResizeGradImage(image_size=[2, 4, 5, 2], T=tf.float32, {BOXES})
    DepthwiseConv2dNativeBackpropFilter(input=x1432, filter_sizes=[2, 2, 2, 2], out_backprop=y1224, strides=[1, 2, 2, 1], padding='SAME')
    DepthwiseConv2dNativeBackpropInput(input_sizes=[1, 4, 3, 2], filter=w2222, out_backprop=y1224, strides=[1, 2, 2, 1], padding='SAME')
    FusedBatchNormGrad({NORM}, {MOMENTS})[:3]
    FusedBatchNormGradV2({NORM}, reserve_space_1=w3, reserve_space_2=u3, is_training=False)[:3]
    FusedBatchNormGradV3({NORM}, {MOMENTS}, reserve_space_3=v3)[:3]
    LRNGrad(input_grads=y1227, input_image=x1227, output_image=tf.raw_ops.LRN(input=x1227))
    MaxPoolGrad({MAXIMA}, grad=y1232, {WINDOW})
    MaxPoolGradV2({MAXIMA}, grad=y1232, {WINDOW})
    MaxPoolGradGrad({MAXIMA}, grad=y1432, {WINDOW})
    MaxPoolGradGradV2({MAXIMA}, grad=y1432, {WINDOW})
    MaxPool3DGrad({MAXIMA_3D}, grad=y12231, {BLOCK})
    MaxPool3DGradGrad({MAXIMA_3D}, grad=y14231, {BLOCK})
    ResizeBicubicGrad(grads=y1722, original_image=x1452, half_pixel_centers=True)
    ResizeBilinearGrad(grads=y1722, original_image=x1452, align_corners=True)
    ResizeNearestNeighborGrad(grads=y1722, size=[4, 5])
    ScaleAndTranslateGrad(grads=y1722, original_image=x1452, scale=[1.5, 0.4], translation=[0.5, 0.0])
"""

ROWS = [Row(f"tf.raw_ops.{call}", skip="gradient") for call in calls(CALLS)]
