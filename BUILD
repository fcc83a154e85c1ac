exports_files([
    ".clang-tidy",
    "LICENSE",
    "docs/ops.md",
])

filegroup(
    name = "manual",
    srcs = ["README.md"] + glob(["docs/*.md"]),
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "reference",
    srcs = glob(["docs/reference/*.md"]),
    visibility = ["//tools/api:__pkg__"],
)
