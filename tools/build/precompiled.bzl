"""Precompiled headers of the libraries that most sources include, which halve the time of a build."""

load("@bazel_tools//tools/build_defs/cc:action_names.bzl", "ACTION_NAMES")
load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")
load(":flags.bzl", "COPTS", "CXXOPTS")

def _precompiled_header_impl(ctx):
    toolchain = find_cpp_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    libraries = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    context = libraries.compilation_context
    output = ctx.actions.declare_file(ctx.label.name + ".pch")
    variables = cc_common.create_compile_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        include_directories = context.includes,
        output_file = output.path,
        preprocessor_defines = context.defines,
        quote_include_directories = depset([ctx.label.workspace_root or "."], transitive = [context.quote_includes]),
        source_file = ctx.file.header.path,
        system_include_directories = context.system_includes,
        user_compile_flags = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts + COPTS + CXXOPTS + ctx.attr.copts,
    )
    action = {"action_name": ACTION_NAMES.cpp_compile, "feature_configuration": features}
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = [
            "-xc++-header",
            "-fpch-instantiate-templates",
            "-Xclang=-fno-pch-timestamp",
        ] + cc_common.get_memory_inefficient_command_line(variables = variables, **action),
        # Clang records where each header lies. Spelled so, that holds in any clone and any sandbox.
        env = {"PWD": "/proc/self/cwd"},
        inputs = depset([ctx.file.header] + ctx.files.includes, transitive = [context.headers, toolchain.all_files]),
        outputs = [output],
        mnemonic = "CppPrecompile",
        progress_message = "Precompiling %{input}",
    )
    files = depset([output, ctx.file.header] + ctx.files.includes)
    own = CcInfo(compilation_context = cc_common.create_compilation_context(headers = files))
    return [DefaultInfo(files = depset([output])), cc_common.merge_cc_infos(cc_infos = [own, libraries])]

precompiled_header = rule(
    _precompiled_header_impl,
    attrs = {
        "copts": attr.string_list(doc = "Flags that its users have too."),
        "deps": attr.label_list(providers = [CcInfo]),
        "header": attr.label(allow_single_file = True),
        "includes": attr.label_list(allow_files = True, doc = "The project's headers that it includes."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cpp_toolchain(),
)

def use_precompiled(name):
    """Returns the C++ flags and the dependencies that make Clang start from the header `name`."""
    header = Label("//tools/build/precompiled:" + name)
    path = "/".join([part for part in ["$(BINDIR)", header.workspace_root, header.package, name] if part])
    clang = Label("//tools/build/precompiled:clang")
    return (
        select({clang: ["-include-pch", path + ".pch", "-fmodule-file-deps"], "//conditions:default": []}),
        select({clang: [header], "//conditions:default": []}),
    )
