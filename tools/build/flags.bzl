"""The compiler's flags. They are here, not in .bazelrc, so that they hold in any workspace."""

COPTS = [
    "-Wall",
    "-Wextra",
    "-Werror",
    "-Wno-missing-designated-field-initializers",
    "-Wno-missing-field-initializers",
    "-Wno-unused-parameter",
    "-fvisibility=hidden",
    # Results must not depend on where the compiler chooses to fuse a multiply and an add.
    "-ffp-contract=off",
]

CXXOPTS = ["-std=c++20", "-fvisibility-inlines-hidden"]
