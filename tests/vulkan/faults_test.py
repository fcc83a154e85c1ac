"""What is missing, too small, lost or damaged. Each case has a process of its own."""

import pytest

from tests.vulkan import lavapipe


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"TRACEFN_VULKAN_LOADER": "/absent/libvulkan.so"}, "no Vulkan loader"),
        ({"VK_DRIVER_FILES": "/absent.json"}, "no working driver"),
        ({"VK_LAYER_PATH": "/absent"}, "needs the layer"),
        ({"TRACEFN_VULKAN_SOFTWARE": ""}, "software driver.*TRACEFN_VULKAN_SOFTWARE=1"),
        (lavapipe.mock("ancient"), "lacks Vulkan 1.2"),
        ({"TRACEFN_VULKAN_MEMORY_MB": "lots"}, "positive whole number"),
    ],
)
def test_without_a_gpu_all_else_works_and_asking_for_it_says_why(settings, message):
    code = f"""
        assert float(tf.reduce_sum(tf.ones([8, 8]) @ tf.ones([8, 8]))) == 512
        assert "libtracefn_vulkan" not in open("/proc/self/maps").read()
        assert tf.config.list_physical_devices("GPU") == []
        with pytest.raises(tf.errors.OpError, match="{message}"), tf.device("/GPU:0"):
            pass
    """
    assert lavapipe.run_python(code, **settings) == ""


def test_real_gpus_come_before_software():
    code = """
        for device in tf.config.list_physical_devices("GPU"):
            print(tf.config.experimental.get_device_details(device)["device_name"])
    """
    first, second = lavapipe.run_python(code, **lavapipe.mock("second")).splitlines()
    assert "discrete GPU" in first and "software" in second


@pytest.mark.parametrize(
    "settings",
    [lavapipe.mock("twice"), lavapipe.mock("discrete twice") | {"TRACEFN_VULKAN_SOFTWARE": "0"}],
)
def test_a_device_that_two_drivers_show_is_listed_once(settings):
    lavapipe.run_python('assert len(tf.config.list_physical_devices("GPU")) == 1', **settings)


def test_a_large_product_runs_in_several_submits_and_a_signal_stops_a_huge_one():
    code = """
        import signal
        submits = lambda: tf.config.experimental.get_device_counters("/GPU:0")["submits"]
        x = np.random.default_rng(0).integers(-4, 4, (400, 400)).astype(np.float32)
        huge = tf.ones([4096, 4096])
        either = tf.function(
            lambda first, x, y: tf.cond(first, lambda: x @ x + 1, lambda: (y @ y)[:400, :400])
        )
        before = submits()
        np.testing.assert_array_equal(either(tf.constant(True), x, huge), x @ x + 1)
        assert submits() - before > 2

        def stop_once_it_runs(*_):
            if submits() > before + 8:
                signal.setitimer(signal.ITIMER_REAL, 0)
                raise TimeoutError

        before = submits()
        signal.signal(signal.SIGALRM, stop_once_it_runs)
        signal.setitimer(signal.ITIMER_REAL, 0.05, 0.05)
        with pytest.raises(TimeoutError):
            huge @ huge
        assert submits() - before < 100
        np.testing.assert_array_equal(tf.matmul(x[:9], x), x[:9] @ x)
    """
    lavapipe.run_python(code, TRACEFN_DEVICE="/GPU:0", TRACEFN_STRICT_PLACEMENT="1")


@pytest.mark.parametrize(
    ("settings", "word"),
    [
        ({"TRACEFN_VULKAN_MEMORY_MB": "64"}, ""),
        (lavapipe.mock(""), "full"),
        (lavapipe.mock(""), "crowded"),
    ],
)
def test_out_of_memory_is_an_error_that_leaves_variables_whole(settings, word):
    code = f"""
        v = tf.Variable([1.0, 2.0])

        @tf.function(input_signature=[tf.TensorSpec([None])])
        def step(x):
            v.assign_add([1.0, 1.0])
            return x[:, None] * x + v[0]

        step(tf.ones([4])).numpy()
        os.environ["MOCK_VULKAN"] = "{word}"
        with pytest.raises(tf.errors.ResourceExhaustedError, match="GPU:0: out of memory"):
            step(tf.ones([5000]))
        assert v.numpy().tolist() == [2, 3]
        os.environ["MOCK_VULKAN"] = ""
        # Spare buffers of other sizes make way.
        for size in [3000, 3300, 3600]:
            assert step(tf.ones([size])).numpy()[-1, -1] == v.numpy()[0] + 1
    """
    lavapipe.run_python(code, TRACEFN_DEVICE="/GPU:0", **settings)


@pytest.mark.parametrize("moment", ["lost_at_submit", "lost_at_wait"])
def test_a_lost_device_is_an_error_from_then_on(moment):
    code = f"""
        x = np.eye(256, dtype=np.float32)
        with tf.device("/GPU:0"):
            before = tf.matmul(x, x)
            before.numpy()
            os.environ["MOCK_VULKAN"] = "{moment}"
            with pytest.raises(tf.errors.UnavailableError, match="the device is lost"):
                tf.matmul(x, x).numpy()
            os.environ["MOCK_VULKAN"] = ""
            with pytest.raises(tf.errors.UnavailableError, match="the device is lost"):
                tf.exp(x)
        assert float(tf.reduce_sum(tf.matmul(x, x))) == 256
    """
    # The layer knows that the device is not really lost.
    lavapipe.run_python(code, **lavapipe.mock(""), TRACEFN_VULKAN_VALIDATE="0")


def test_work_that_runs_on_after_a_failed_submit_keeps_its_commands():
    code = """
        def step(i, x):
            return i + 1, tf.tanh(x @ x)

        f = tf.function(lambda x: tf.while_loop(lambda i, _: i < 1000, step, [0, x])[1])
        os.environ["MOCK_VULKAN"] = "one_submit"
        with pytest.raises(tf.errors.UnavailableError, match="OUT_OF_HOST_MEMORY"):
            f(np.eye(32, dtype=np.float32))
        del f
        __import__("gc").collect()
    """
    lavapipe.run_python(code, **lavapipe.mock(""), TRACEFN_DEVICE="/GPU:0")


def test_no_buffer_is_larger_than_the_device_allows():
    code = """
        assert tf.config.experimental.get_device_details("GPU")["max_allocation_bytes"] == 2**20
        x = np.arange(300_000, dtype=np.float32)
        np.testing.assert_array_equal(tf.negative(x), -x)
        assert tf.config.experimental.get_device_counters("GPU")["peak_bytes_in_use"] < 2**20
    """
    lavapipe.run_python(code, **lavapipe.mock("small_buffers"), TRACEFN_DEVICE="/GPU:0")


def test_a_tensor_beyond_the_buffer_range_falls_back_visibly():
    code = """
        x = np.arange(300_000, dtype=np.float32)
        f = tf.function(lambda x: tf.sqrt(x)[-2:] * x[:2]).get_concrete_function(x)
        np.testing.assert_array_equal(f(x), np.sqrt(x)[-2:] * x[:2])
        assert "beyond the range of the device's buffers" in f.explain()
    """
    settings = lavapipe.mock("narrow") | {"TRACEFN_DEVICE": "/GPU:0"}
    lavapipe.run_python(code, **settings)
    with pytest.raises(AssertionError, match="beyond the range.*strict placement"):
        lavapipe.run_python(code, **settings, TRACEFN_STRICT_PLACEMENT="1")


def test_a_dtype_that_the_device_lacks_falls_back_visibly():
    code = """
        f = tf.function(lambda x: x * x).get_concrete_function(tf.TensorSpec([2], tf.float64))
        assert f(np.array([2.0, 3.0])).numpy().tolist() == [4, 9]
        assert "the device has no float64" in f.explain()
    """
    lavapipe.run_python(code, **lavapipe.mock("minimal"), TRACEFN_DEVICE="/GPU:0")


def test_staging_moves_more_than_its_buffers_hold():
    code = """
        x = np.arange(11_000_001, dtype=np.int32)
        np.testing.assert_array_equal(tf.negative(x), -x)
        assert tf.config.experimental.get_device_counters("GPU")["bytes_staged"] == 2 * x.nbytes
    """
    lavapipe.run_python(code, TRACEFN_VULKAN_STAGING="1", TRACEFN_DEVICE="/GPU:0")


def test_a_forked_child_gets_an_error_and_an_exit_waits_for_the_device():
    code = """
        x = tf.exp(np.zeros(4, np.float32))
        if os.fork() == 0:
            with pytest.raises(tf.errors.FailedPreconditionError, match="forked"):
                tf.exp(x)
            del x
            os._exit(7)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        pending = tf.math.erf(tf.sin(x))
    """
    lavapipe.run_python(code, TRACEFN_DEVICE="/GPU:0", PYTHONWARNINGS="ignore")


def test_pipelines_are_kept_on_disk_and_a_damaged_file_is_ignored(tmp_path):
    def bytes_loaded(folder=tmp_path / "new"):
        code = """
            assert tf.exp(np.zeros(2, np.float32)).numpy().tolist() == [1, 1]
            print(tf.config.experimental.get_device_counters("GPU")["pipeline_cache_bytes_loaded"])
        """
        settings = {"TRACEFN_DEVICE": "/GPU:0", "TRACEFN_VULKAN_CACHE": str(folder)}
        return int(lavapipe.run_python(code, **settings))

    assert bytes_loaded() == 0
    assert bytes_loaded() > 0
    [file] = (tmp_path / "new").iterdir()
    whole = file.read_bytes()
    for damaged in [whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1]), whole[:9]]:
        file.write_bytes(damaged)
        assert bytes_loaded() == 0
        assert file.read_bytes() == whole
    assert bytes_loaded(folder=file / "not a folder") == 0
