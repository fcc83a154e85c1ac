"""Repositories made from the pinned toolchain in the user's cache folder.

Actions name the toolchain's files by absolute path. That path holds a digest of the pins and is the
same for all of a user's clones, so action keys are both sound and shared.
"""

def _run(ctx, what, command, **kwargs):
    result = ctx.execute(command, **kwargs)
    if result.return_code:
        fail("cannot %s: %s" % (what, result.stderr))
    return result.stdout.strip()

def _prefix(ctx):
    ctx.watch(Label(":packages.txt"))
    for variable in ["TRACEFN_CACHE", "XDG_CACHE_HOME", "HOME"]:
        ctx.getenv(variable)
    return _run(ctx, "install the toolchain", [Label(":install")], timeout = 3600)

def _cc_toolchain_repository_impl(ctx):
    ctx.template("BUILD", Label(":toolchain.BUILD"), {
        "%{cc_config}": str(Label(":cc_config.bzl")),
        "%{prefix}": _prefix(ctx),
    }, executable = False)

cc_toolchain_repository = repository_rule(_cc_toolchain_repository_impl, doc = "The pinned Clang.")

def _toolchain_library_impl(ctx):
    prefix = _prefix(ctx)
    script = """
        for path in $(cd "$0" && echo $*); do
            mkdir -p "$(dirname "$path")" && cp --recursive --symbolic-link "$0/$path" "$path" || exit
        done
    """
    _run(ctx, "link to the toolchain's files", ["bash", "-c", script, prefix] + ctx.attr.paths)
    for addition, path in ctx.attr.append.items():
        text = ctx.read(prefix + "/" + path, watch = "no") + ctx.read(addition)
        ctx.delete(path)
        ctx.file(path, text, executable = False)
    ctx.template("BUILD.bazel", ctx.attr.build_file, {"%{prefix}": prefix}, executable = False)

toolchain_library = repository_rule(
    _toolchain_library_impl,
    doc = "One library of the toolchain, whose headers only its dependents can include.",
    attrs = {
        "append": attr.label_keyed_string_dict(doc = "Files to append, and the path each extends."),
        "build_file": attr.label(doc = "In this, %{prefix} stands for the toolchain's folder."),
        "paths": attr.string_list(doc = "Shell patterns for the library's files and folders."),
    },
)

_DESCRIBE_PYTHON = """
import json, platform, sys, sysconfig
if platform.python_implementation() != "CPython" or sys.version_info < (3, 10):
    sys.exit("tracefn needs CPython 3.10 or later, and this is " + sys.version)
print(json.dumps([sys.executable, sysconfig.get_path("include")]))
"""

def _python_repository_impl(ctx):
    chosen = ctx.getenv("TRACEFN_PYTHON") or _prefix(ctx) + "/bin/python"
    if not chosen.startswith("/"):
        ctx.getenv("PATH")
        found = None if "/" in chosen else ctx.which(chosen)
        if not found:
            fail("TRACEFN_PYTHON must be an absolute path or a program on PATH, not '%s'" % chosen)
        chosen = found
    described = _run(ctx, "use the Python at %s" % chosen, [chosen, "-c", _DESCRIBE_PYTHON])
    interpreter, include = json.decode(described)
    if not ctx.path(include + "/Python.h").exists:
        fail("%s has no Python.h in %s. Install its development files." % (chosen, include))
    ctx.symlink(include, "include")
    ctx.file("interpreter.bzl", "INTERPRETER = %r\n" % interpreter)
    ctx.symlink(Label("//third_party:python.BUILD"), "BUILD")

python_repository = repository_rule(
    _python_repository_impl,
    doc = "The interpreter that TRACEFN_PYTHON names, or else the toolchain's.",
)
