import pytest

import tracefn as tf


def test_the_cpu_is_listed():
    assert tf.config.list_physical_devices("CPU") == [("/physical_device:CPU:0", "CPU")]
    assert tf.config.list_logical_devices("CPU") == [("/device:CPU:0", "CPU")]


def test_a_scope_places_ops():
    def f(x):
        with tf.device("/device:REFERENCE:0"):
            y = x @ x
            with tf.device(None):
                return y @ x

    concrete = tf.function(f).get_concrete_function(tf.TensorSpec([8, 8]))
    assert [op.device for op in concrete.graph.get_operations()] == ["", "/device:REFERENCE:0", ""]
    assert float(concrete(tf.ones([8, 8]))[0, 0]) == 64
    assert "REFERENCE" in concrete.explain() and "CPU" in concrete.explain()


def test_what_is_missing_is_named(tmp_path):
    with pytest.raises(tf.errors.OpError, match="ABSENT"), tf.device("/device:ABSENT:0"):
        pass
    with pytest.raises(tf.errors.OpError, match="libabsent"):
        tf.load_plugin(tmp_path / "libabsent.so")


def test_the_thread_count_is_fixed_once_it_is_used():
    tf.ones([512, 512]) @ tf.ones([512, 512])
    with pytest.raises(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(997)
    assert tf.config.threading.get_intra_op_parallelism_threads() == 0


def test_a_device_describes_itself():
    cpu = tf.config.list_physical_devices("CPU")[0]
    assert "XNNPACK" in tf.config.experimental.get_device_details(cpu)["device_name"]
    assert tf.config.experimental.get_device_counters("/device:REFERENCE:0") == {}
    with pytest.raises(ValueError, match="does not count"):
        tf.config.experimental.get_memory_info("REFERENCE:0")
    with pytest.raises(TypeError, match="its name"):
        tf.config.experimental.get_device_counters(0)
    with pytest.raises(ValueError, match="not among"):
        tf.config.experimental.set_memory_growth(cpu, True)
