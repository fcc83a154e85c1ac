"""When results from a file count as TensorFlow's."""

import numpy as np


def assert_same(results, expected):
    assert not isinstance(results, str), results
    for result, wanted in zip(map(np.asarray, results), map(np.asarray, expected), strict=True):
        assert (result.dtype, result.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "fc":
            np.testing.assert_allclose(result, wanted, rtol=1e-5, atol=1e-5)
        else:
            assert result.tolist() == wanted.tolist()
