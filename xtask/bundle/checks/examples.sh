#!/usr/bin/env bash
# Each example checks its own answer, and fails if it is wrong.
set -euo pipefail
cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
shopt -s nullglob
status=0
for example in "$BUNDLE"/examples/*; do
  # mpi.sh starts the distributed one.
  [[ $example == *.so || $example == */distributed_cg ]] && continue
  echo "-- $(basename "$example")"
  "$example" || status=1
done
exit $status
