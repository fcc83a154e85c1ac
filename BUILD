exports_files([
    ".clang-tidy",
    "LICENSE",
    "docs/ops.md",
])
