"""Image files, colours, geometry and boxes. Images are [batch, height, width, channels]."""

from tracefn._ops.generated import tf_image
from tracefn._ops.generated.tf_image import *

__all__ = ["ResizeMethod"]
__all__ += tf_image.__all__


class ResizeMethod:
    """The methods of `resize`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"
