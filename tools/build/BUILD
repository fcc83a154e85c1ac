exports_files([
    "plugin.lds",
    "py_extension.lds",
    "py_launcher.sh",
])
