# Sourced by the scripts that keep an environment in the user's cache folder.

cache=${TRACEFN_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tracefn}

say() { echo "tracefn: $*" >&2; }

die() {
  say "$*"
  exit 1
}

[[ $cache == /* ]] || die "the cache folder must be an absolute path, not '$cache'. Set TRACEFN_CACHE."
[[ $cache != *[[:space:]]* ]] ||
  die "Bazel cannot work in '$cache', which has a space in it. Set TRACEFN_CACHE to another folder."

# Prints the lines of a file of pins, less comments and blanks.
pins() { grep -Ev '^(#|$)' "$1"; }

# Prints a short digest of standard input.
digest() { sha256sum | cut -c1-12; }

# install_once FOLDER COMMAND...: has COMMAND fill FOLDER, unless an earlier call finished doing so.
# Environments hold their own path and cannot be moved into place, so a marker that is written last
# tells a whole one from the remains of an interrupted install.
install_once() {
  local folder=$1 lock
  shift
  [[ ! -e $folder/.complete ]] || return 0
  mkdir -p "$cache" && [[ -w $cache ]] ||
    die "cannot write to $cache. Set TRACEFN_CACHE to a folder of your own."
  exec {lock}>"$folder.lock"
  if ! flock --nonblock "$lock"; then
    say "waiting for another process that is installing $folder"
    flock "$lock"
  fi
  if [[ ! -e $folder/.complete ]]; then
    if [[ -e $folder ]]; then
      say "removing the unfinished install in $folder"
      rm -rf "$folder"
    fi
    "$@" >&2 </dev/null
    touch "$folder/.complete"
  fi
  exec {lock}>&-
}
