"""Archives of built files that run anywhere, without the toolchain."""

load("@bazel_tools//tools/cpp:toolchain_utils.bzl", "find_cpp_toolchain", "use_cpp_toolchain")

def _path_in_package(file):
    package = "/".join([part for part in [file.root.path, file.owner.workspace_root, file.owner.package] if part])
    return file.path.removeprefix(package).lstrip("/")

def _archive_impl(ctx):
    libraries = [
        library.resolved_symlink_dynamic_library or library.dynamic_library
        for linked in ctx.attr._cpuinfo[CcInfo].linking_context.linker_inputs.to_list()
        for library in linked.libraries
    ]
    members = {}
    inputs = []
    for target, place in ctx.attr.contents.items():
        for file in target.files.to_list():
            # tfn_plugins_beside brings these along, and here they go into `libs`.
            if file.basename not in [library.basename for library in libraries]:
                name = place + _path_in_package(file) if place.endswith("/") else place
                members[ctx.attr.folder + "/" + name] = file.path
                inputs.append(file)
    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode({
        "libraries": [library.path for library in libraries],
        "links": {ctx.attr.folder + "/" + name: target for name, target in ctx.attr.links.items()},
        "members": members,
        "patchelf": ctx.file._patchelf.path,
        "strip": find_cpp_toolchain(ctx).strip_executable,
    }))
    ctx.actions.run(
        executable = ctx.file._python,
        arguments = ["-I", ctx.file._script.path, manifest.path, ctx.outputs.out.path],
        inputs = inputs + libraries + [manifest, ctx.file._script, ctx.file._patchelf],
        outputs = [ctx.outputs.out],
        mnemonic = "Archive",
        progress_message = "Packing %{output}",
    )

tfn_archive = rule(
    _archive_impl,
    doc = "A tar file in which each program and shared library finds what it needs in `libs` beside it.",
    attrs = {
        "contents": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "The name of each file. After a final slash comes its path in its package.",
        ),
        "folder": attr.string(mandatory = True, doc = "The folder that holds everything."),
        "links": attr.string_dict(doc = "Symbolic links, and what each leads to."),
        "out": attr.output(mandatory = True, doc = "Compressed if its name ends in .gz."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_cpuinfo": attr.label(default = "@cpuinfo"),
        "_patchelf": attr.label(default = "@packaging_tools//:bin/patchelf", allow_single_file = True),
        "_python": attr.label(default = "@packaging_tools//:bin/python", allow_single_file = True),
        "_script": attr.label(default = ":make_archive.py", allow_single_file = True),
    },
    toolchains = use_cpp_toolchain(),
)
