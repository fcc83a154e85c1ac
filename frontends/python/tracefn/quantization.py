"""The ops that simulate quantization while a model is trained."""

from tracefn._ops.generated.tf_quantization import *
from tracefn._ops.generated.tf_quantization import __all__ as __all__
