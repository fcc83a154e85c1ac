"""Rules that build plugins and put them where the loader looks."""

load(":cc.bzl", "shared_object")

_PluginInfo = provider("A plugin.", fields = {"files": "Its file, and the shared libraries it needs."})

def _plugin_impl(ctx):
    files = [ctx.file.library]
    for dep in ctx.attr.deps:
        for linked in dep[CcInfo].linking_context.linker_inputs.to_list():
            if linked.owner.workspace_name == Label("@abseil").workspace_name:
                fail("a plugin must stand alone, but %s brings in Abseil" % dep.label)
            files += [library.dynamic_library for library in linked.libraries if library.dynamic_library]
    return [
        DefaultInfo(files = depset([ctx.file.library]), runfiles = ctx.runfiles(files)),
        _PluginInfo(files = files),
    ]

_plugin = rule(_plugin_impl, attrs = {
    "deps": attr.label_list(providers = [CcInfo]),
    "library": attr.label(allow_single_file = True),
})

def tfn_plugin(name, srcs = [], deps = [], linkopts = [], **kwargs):
    """Builds lib<name>.so, which exports only tfn_plugin_init and needs nothing from its host."""
    library = "lib%s.so" % name
    shared_object(
        name = library,
        srcs = srcs,
        exports = Label(":plugin.lds"),
        linkopts = linkopts + ["-Wl,-z,defs", "-Wl,--undefined=tfn_plugin_init", "-Wl,-rpath,$$ORIGIN"],
        deps = deps,
        **kwargs
    )
    common = {key: kwargs[key] for key in ["tags", "testonly", "visibility"] if key in kwargs}
    _plugin(name = name, library = library, deps = deps, **common)

def _plugins_beside_impl(ctx):
    files = {file.basename: file for plugin in ctx.attr.plugins for file in plugin[_PluginInfo].files}
    folder = ctx.attr.directory + "/" if ctx.attr.directory else ""
    links = []
    for name, file in files.items():
        if not folder and file.owner == ctx.label.same_package_label(name):
            links.append(file)
        else:
            links.append(ctx.actions.declare_file(folder + name))
            ctx.actions.symlink(output = links[-1], target_file = file)
    return [DefaultInfo(files = depset(links), runfiles = ctx.runfiles(links))]

tfn_plugins_beside = rule(
    _plugins_beside_impl,
    doc = "Links plugins into this package's output folder. List it in the `data` of a program there.",
    attrs = {
        "directory": attr.string(doc = "A subfolder to put them in instead."),
        "plugins": attr.label_list(
            default = ["//plugins/vulkan:tracefn_vulkan", "//plugins/xnnpack:tracefn_xnnpack"],
            providers = [_PluginInfo],
            doc = "tfn_plugin targets.",
        ),
    },
)
