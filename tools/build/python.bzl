"""Python rules, for the interpreter that @tracefn_python chose."""

load("@tracefn_python//:interpreter.bzl", "INTERPRETER")
load(":cc.bzl", "shared_object")

_ImportsInfo = provider("How to import a library.", fields = {"paths": "Folders in the runfiles."})

def tfn_py_extension(name, deps = [], tags = [], **kwargs):
    """Builds <name>.so, a nanobind module. A name like `package/_module` puts it in a subfolder."""
    nanobind = Label("@nanobind")
    shared_object(
        name = name + ".so",
        exports = Label(":py_extension.lds"),
        precompiled = "nanobind",
        tags = tags + ["python"],
        deps = [dep for dep in deps if native.package_relative_label(dep) != nanobind] + [nanobind],
        **kwargs
    )
    native.alias(name = name, actual = name + ".so", tags = tags + ["python"], visibility = kwargs.get("visibility"))

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _launch(ctx, arguments):
    """Returns the providers of a script that runs Python with the target's files importable."""
    package = "%s/%s" % (ctx.label.workspace_name or ctx.workspace_name, ctx.label.package)
    paths = depset(
        [package if path == "." else package + "/" + path for path in ctx.attr.imports],
        transitive = [dep[_ImportsInfo].paths for dep in ctx.attr.deps if _ImportsInfo in dep],
    )
    launcher = ctx.actions.declare_file(ctx.label.name + ".python")
    ctx.actions.expand_template(template = ctx.file._launcher, output = launcher, is_executable = True, substitutions = {
        "%{command}": " ".join([_quote(word) for word in [INTERPRETER] + arguments]),
        "%{imports}": " ".join([_quote(path) for path in paths.to_list() + [ctx.workspace_name]]),
    })
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.data).merge_all([
        target[DefaultInfo].default_runfiles
        for target in ctx.attr.deps + ctx.attr.data
    ])
    return [DefaultInfo(executable = launcher, runfiles = runfiles), _ImportsInfo(paths = paths)]

def _attrs(imports):
    return {
        "data": attr.label_list(allow_files = True),
        "deps": attr.label_list(doc = "Python libraries and extensions."),
        "imports": attr.string_list(default = imports, doc = "This package's folders for sys.path."),
        "srcs": attr.label_list(allow_files = [".py", ".pyi"]),
        "_launcher": attr.label(default = ":py_launcher.sh", allow_single_file = True),
    }

def _py_library_impl(ctx):
    return _launch(ctx, [])

_py_library = rule(_py_library_impl, attrs = _attrs(imports = ["."]), executable = True)

def tfn_py_library(name, tags = [], **kwargs):
    """Python files. Running the target starts an interpreter that can import them."""
    _py_library(name = name, tags = tags + ["python"], **kwargs)

def _py_test_impl(ctx):
    pytest = ["-B", "-m", "pytest", "-q", "-p", "no:cacheprovider", "--import-mode=importlib", "--rootdir=."]
    env = {name: ctx.expand_location(value, ctx.attr.data) for name, value in ctx.attr.env.items()}
    return _launch(ctx, pytest + [src.short_path for src in ctx.files.srcs]) + [
        RunEnvironmentInfo(env, ctx.attr.env_inherit),
    ]

_py_test = rule(_py_test_impl, test = True, attrs = _attrs(imports = []) | {
    "env": attr.string_dict(doc = "Variables to set, with $(rootpath) expanded."),
    "env_inherit": attr.string_list(doc = "Variables to take from the caller."),
})

def tfn_py_test(name, tags = [], size = "small", **kwargs):
    """Runs pytest on `srcs`."""
    _py_test(name = name, size = size, tags = tags + ["python"], **kwargs)
