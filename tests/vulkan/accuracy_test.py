"""The shaders' own functions over their range, on the loosest hardware that Vulkan allows."""

from tests.vulkan import lavapipe


def test_functions_are_accurate_from_tiny_to_huge():
    code = """
        rng = np.random.default_rng(0)
        # The most error, in epsilons. The first three are exact.
        ALLOWED = dict(divide=0, sqrt=0, floormod=0, pow=16)
        NAMES = "exp expm1 log log1p rsqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh"
        for dtype in [np.float32, np.float64]:
            info = np.finfo(dtype)
            # A remainder of smaller numbers could be subnormal.
            exponents = rng.integers(info.minexp + info.nmant + 16, info.maxexp, 4001)
            wide = np.ldexp(rng.uniform(-1, 1, 4001), exponents)
            moderate = np.ldexp(rng.uniform(-1, 1, 12000), rng.integers(-3, 11, 12000))
            x = np.concatenate([wide, moderate]).astype(dtype)
            y = rng.permutation(x)
            for name in f"{NAMES} atanh sigmoid erf erfc atan2".split() + list(ALLOWED):
                function = getattr(tf.math, name)
                operands = (x, y) if name in ("atan2", "divide", "floormod", "pow") else (x,)
                with tf.device("/GPU:0"):
                    got = function(*operands).numpy()
                with tf.device("/device:REFERENCE:0"):
                    want = function(*operands).numpy()
                rtol = ALLOWED.get(name, 8) * info.eps
                np.testing.assert_allclose(got, want, rtol, info.tiny, err_msg=f"{name} {dtype}")
        assert tf.config.experimental.get_device_counters("GPU")["dispatches"] >= 50
    """
    lavapipe.run_python(code, **lavapipe.mock("loose"))
