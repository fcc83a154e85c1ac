"""Runs clang-tidy as build actions, so that only changed files are checked again."""

_SCRIPT = """
if ! findings=$("$@" 2>&1); then
  echo "$findings" >&2
  exit 1
fi
touch '%s'
"""

def _clang_tidy_impl(target, ctx):
    if CcInfo not in target:
        return []
    sources = [file for file in getattr(ctx.rule.files, "srcs", []) if file.is_source]
    private_headers = [file for file in sources if file.extension not in ["c", "cc"]]
    passed = []
    for action in target.actions:
        if action.mnemonic != "CppCompile":
            continue
        compiler, flags = action.argv[0], action.argv[1:]
        for source in [file for file in sources if file.path == flags[flags.index("-c") + 1]]:
            passed.append(ctx.actions.declare_file("_tidy/%s/%s.ok" % (ctx.label.name, source.path)))
            ctx.actions.run_shell(
                command = _SCRIPT % passed[-1].path,
                arguments = [
                    compiler.rpartition("/")[0] + "/clang-tidy",
                    "--quiet",
                    "--config-file=" + ctx.file._config.path,
                    source.path,
                    "--",
                ] + [flag for flag in flags if flag != "-fmodule-file-deps"],
                inputs = depset([source, ctx.file._config] + private_headers, transitive = [
                    dep[CcInfo].compilation_context.headers
                    for dep in [target] + ctx.rule.attr.deps + getattr(ctx.rule.attr, "implementation_deps", [])
                ]),
                outputs = passed[-1:],
                mnemonic = "ClangTidy",
                progress_message = "Linting " + source.path,
            )
    return [OutputGroupInfo(clang_tidy = passed)]

clang_tidy = aspect(
    _clang_tidy_impl,
    attrs = {"_config": attr.label(default = "//:.clang-tidy", allow_single_file = True)},
)
