#!/usr/bin/env bash
# Runs syclone's tests or benchmarks on a GPU host that has no Rust toolchain.
set -euo pipefail

usage() {
  echo "usage: run.sh test|bench [FILTER]... | run.sh exec PROGRAM [ARGUMENT]..." >&2
  echo "  PROGRAM is a path inside the bundle, such as examples/solve or tests/conformance" >&2
  exit 2
}

[ $# -ge 1 ] || usage
command=$1
shift
archive=$(dirname "$(realpath "$0")")/bundle.tar.xz
export BUNDLE=${XDG_CACHE_HOME:-$HOME/.cache}/syclone/bundle-$(cksum <"$archive" | cut -d' ' -f1)
if [ ! -d "$BUNDLE" ]; then
  mkdir -p "$BUNDLE.$$"
  tar --extract --file "$archive" --directory "$BUNDLE.$$"
  mv -T "$BUNDLE.$$" "$BUNDLE" 2>/dev/null || rm -r "$BUNDLE.$$"
fi
[ ! -e "$BUNDLE/lib/libclblast.so.1" ] || export SYCLONE_CLBLAST=${SYCLONE_CLBLAST:-$BUNDLE/lib/libclblast.so.1}
export CUDA_SIM_LIBRARY=$BUNDLE/tests/libcuda_sim.so
# Asking for the GPU makes its absence a failure.
export SYCLONE_DEVICE=${SYCLONE_DEVICE:-cuda}

failed=()
attempt() {
  echo "== ${1#"$BUNDLE"/}"
  "$@" || failed+=("${1#"$BUNDLE"/}")
}

shopt -s nullglob
case $command in
  test)
    for program in "$BUNDLE"/tests/*; do
      # checks/mpi.sh starts the message tests.
      [[ $program == *.so || $program == */messages ]] || attempt "$program" --quiet "$@"
    done
    for check in "$BUNDLE"/checks/*.sh; do
      if [ $# -eq 0 ] || [[ $(basename "$check") == *"$1"* ]]; then attempt "$check"; fi
    done
    ;;
  bench)
    for program in "$BUNDLE"/benches/*; do attempt "$program" "$@"; done
    # Needs a python3 that has PyTorch and CuPy.
    if [ $# -eq 0 ] || [[ " $* " == *" peers "* ]]; then attempt python3 "$BUNDLE/peers.py"; fi
    ;;
  exec) [ $# -ge 1 ] || usage; exec "$BUNDLE/$1" "${@:2}" ;;
  *) usage ;;
esac
[ ${#failed[@]} -eq 0 ] || { echo "FAILED: ${failed[*]}"; exit 1; }
