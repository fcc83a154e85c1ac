"""How Bazel drives the pinned Clang."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")

_TRIPLE = "x86_64-conda-linux-gnu"
_COMPILES = [ACTION_NAMES.c_compile, ACTION_NAMES.cpp_compile, ACTION_NAMES.preprocess_assemble]
_LIBRARY_LINKS = [ACTION_NAMES.cpp_link_dynamic_library, ACTION_NAMES.cpp_link_nodeps_dynamic_library]
_LINKS = _LIBRARY_LINKS + [ACTION_NAMES.cpp_link_executable]

def _feature(name, compile = [], link = [], link_library = [], enabled = False):
    return feature(name = name, enabled = enabled, flag_sets = [
        flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])
        for actions, flags in [(_COMPILES, compile), (_LINKS, link), (_LIBRARY_LINKS, link_library)]
        if flags
    ])

def _sanitizer(name, checks, optimization):
    flags = ["-fsanitize=" + checks, "-fno-sanitize-recover=all"]
    return _feature(
        name,
        compile = flags + [optimization, "-gline-tables-only", "-fno-omit-frame-pointer", "-UNDEBUG"],
        link = flags,
        # A shared library finds the sanitizer's runtime in the program that loads it.
        link_library = ["-Wl,-z,undefs"],
    )

def _cc_config_impl(ctx):
    prefix = ctx.attr.prefix
    tools = {name: name for name in ["ar", "ld", "nm", "objcopy", "objdump", "strip"]}
    tools.update(cpp = "clang-cpp", gcc = "clang")
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "tracefn_clang",
        compiler = "clang",
        target_cpu = "k8",
        target_libc = "glibc",
        target_system_name = _TRIPLE,
        builtin_sysroot = "%s/%s/sysroot" % (prefix, _TRIPLE),
        # The second is how a precompiled header names the headers in it.
        cxx_builtin_include_directories = [prefix, "/proc/self/cwd"],
        tool_paths = [
            tool_path(name = name, path = "%s/bin/%s-%s" % (prefix, _TRIPLE, program))
            for name, program in tools.items()
        ],
        features = [
            # With -fPIC here and no supports_pic feature, programs and shared libraries are linked
            # from the same objects.
            _feature("default_compile_flags", enabled = True, compile = [
                "-fPIC",
                "-ffunction-sections",
                "-fdata-sections",
                "-fcolor-diagnostics",
                # Mangles templates as GCC does, which built the toolchain's libraries.
                "-fclang-abi-compat=17",
            ]),
            _feature("default_link_flags", enabled = True, link = [
                "--driver-mode=g++",
                "--ld-path=%s/bin/ld.lld" % prefix,
                "-pthread",
                "-Wl,--as-needed,--gc-sections,--enable-new-dtags,-z,relro,-z,now",
                # The driver would pick the static one, and Abseil would then use a second copy.
                "-nostdlib++",
                prefix + "/lib/libstdc++.so",
            ]),
            _feature("supports_start_end_lib", enabled = True),
            _feature("opt", compile = ["-O2", "-DNDEBUG"]),
            _feature("dbg", compile = ["-g"]),
            _feature("debug", compile = ["-O0", "-g", "-UNDEBUG"]),
            # Unoptimised, this builds in a third of the time and sees every access.
            _sanitizer("asan", "address,undefined", "-O0"),
            _sanitizer("fuzz", "address,undefined,fuzzer-no-link", "-O1"),
            _sanitizer("tsan", "thread", "-O1"),
        ],
    )

cc_config = rule(
    _cc_config_impl,
    attrs = {"prefix": attr.string(doc = "The toolchain's folder.")},
    provides = [CcToolchainConfigInfo],
)
