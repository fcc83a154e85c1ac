filegroup(
    name = "installer",
    srcs = [
        "cache.sh",
        "install",
        "packages.txt",
    ],
    visibility = ["//tools:__pkg__"],
)
