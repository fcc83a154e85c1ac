#!/usr/bin/env bash
# Runs Python with a target's runfiles importable, also in the processes that it starts.
set -eu

if [[ -d $0.runfiles ]]; then
  runfiles=$(readlink -f "$0.runfiles")
else
  runfiles=$RUNFILES_DIR
fi
imports=
for path in %{imports}; do imports+=$runfiles/$path:; done
export PYTHONPATH=${imports%:}${PYTHONPATH:+:$PYTHONPATH}
exec %{command} "$@"
