load("//tools/build:defs.bzl", "tfn_library")

package(default_visibility = ["//core:above_program"])

tfn_library(
    name = "complex",
    srcs = [
        "formulas.cc",
        "formulas.h",
        "products.cc",
        "products.h",
        "remove_complex.cc",
    ],
    hdrs = ["remove_complex.h"],
    deps = [
        "//core/program",
        "//core/program:program_builder",
        "//core/tensor",
        "@abseil",
    ],
)
