"""Settings of the whole process, and its devices."""

from tracefn._function.check import check_functions
from tracefn._function.function import functions_run_eagerly, run_functions_eagerly
from tracefn._values.devices import (
    LogicalDevice,
    PhysicalDevice,
    list_logical_devices,
    list_physical_devices,
)
from tracefn.config import experimental, threading

__all__ = [
    "LogicalDevice",
    "PhysicalDevice",
    "check_functions",
    "experimental",
    "functions_run_eagerly",
    "list_logical_devices",
    "list_physical_devices",
    "run_functions_eagerly",
    "threading",
]
