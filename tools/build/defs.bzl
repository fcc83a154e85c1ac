"""The rules that tracefn's BUILD files use. docs/building.md describes them."""

load(":cc.bzl", _binary = "tfn_binary", _library = "tfn_library", _proto_library = "tfn_proto_library", _test = "tfn_test")
load(":plugin.bzl", _plugin = "tfn_plugin", _plugins_beside = "tfn_plugins_beside")
load(":python.bzl", _py_extension = "tfn_py_extension", _py_library = "tfn_py_library", _py_test = "tfn_py_test")

tfn_binary = _binary
tfn_library = _library
tfn_plugin = _plugin
tfn_plugins_beside = _plugins_beside
tfn_proto_library = _proto_library
tfn_py_extension = _py_extension
tfn_py_library = _py_library
tfn_py_test = _py_test
tfn_test = _test
