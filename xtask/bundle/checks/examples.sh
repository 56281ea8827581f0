#!/usr/bin/env bash
# Each example checks its own answer, and fails if it is wrong.
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
shopt -s nullglob
# The cuDNN example also takes the copy that PyTorch brings.
LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$(python3 -c 'import nvidia.cudnn; print(*nvidia.cudnn.__path__)' 2>/dev/null || true)/lib
export LD_LIBRARY_PATH
status=0
for example in "$BUNDLE"/examples/*; do
  # mpi.sh starts the distributed one.
  [[ $example == *.so || $example == */distributed_cg ]] && continue
  echo "-- $(basename "$example")"
  "$example" || status=1
done
exit $status
