"""What devices can do, and what they have done."""

from tracefn._values.devices import (
    get_device_counters,
    get_device_details,
    get_memory_growth,
    get_memory_info,
    list_logical_devices,
    list_physical_devices,
    set_memory_growth,
)

__all__ = [
    "get_device_counters",
    "get_device_details",
    "get_memory_growth",
    "get_memory_info",
    "list_logical_devices",
    "list_physical_devices",
    "set_memory_growth",
]
