# Sourced by tools/format and tools/lint: finds the files to work on and the tools to do it with.

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
prefix=$("$root/tools/toolchain/install")

cc_files='\.(c|cc|h|inc)$'
bazel_files='((^|/)(BUILD|WORKSPACE)|\.(BUILD|bzl))$'
python_files='\.pyi?$'

# The rules of Bazel 7 are built in, so they need no load statement.
buildifier_warnings=-warnings=-$(echo native-cc-{binary,import,library,test,common,info,toolchain} \
  native-cc-proto native-sh-{binary,test} function-docstring-{args,return} | sed 's/ /,-/g')

# Sets `paths` to the arguments (files, folders or Bazel labels) relative to the root, and goes there.
select_paths() {
  paths=()
  local path
  for path in "$@"; do
    if [[ $path == //* ]]; then
      path=${path%%:*}
      path=$root/${path%...}
    fi
    path=$(realpath --canonicalize-existing --relative-base="$root" -- "$path")
    if [[ $path == /* ]]; then
      echo "tracefn: $path is outside the repository" >&2
      exit 1
    fi
    paths+=("$path")
  done
  ((${#paths[@]})) || paths=(.)
  cd "$root"
}

# Prints the selected files, committed or new, whose names match a regular expression.
sources() {
  local file
  git -c core.quotePath=false ls-files --cached --others --exclude-standard -- "${paths[@]}" |
    while IFS= read -r file; do
      if [[ $file =~ $1 && -f $file ]]; then echo "$file"; fi
    done
}

# on_sources REGEX TOOL ARGS...: runs a tool of the toolchain on the matching files, if any.
on_sources() {
  sources "$1" | xargs --no-run-if-empty --delimiter='\n' "$prefix/bin/$2" "${@:3}"
}
