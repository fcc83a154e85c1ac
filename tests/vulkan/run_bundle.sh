#!/bin/sh
# Checks and measures a GPU. Usage: run [--quick] [N], for the device /GPU:N.
set -u

here=$(dirname "$(readlink -f "$0")")
quick=
index=0
for argument; do
  case $argument in
    --quick) quick=--quick ;;
    *[!0-9]* | '') echo "Usage: $0 [--quick] [N]" >&2 && exit 2 ;;
    *) index=$argument ;;
  esac
done

conformance() {
  "$here/conformance" --plugin="$here/libtracefn_vulkan.so" --device="$index" --require_float32 "$@"
}

status=0
"$here/benchmark" $quick "/GPU:$index" || status=1
if [ -n "$quick" ]; then
  conformance --sample=200 || status=1
else
  conformance || status=1
  conformance --large || status=1
fi
exit $status
