#!/usr/bin/env bash
# Runs the message tests and the distributed example with 1, 2 and 4 ranks on this machine. Needs Open MPI.
# Without arguments it takes both programs from the bundle.
set -euo pipefail
[ $# -gt 0 ] || set -- "$BUNDLE/tests/messages" "$BUNDLE/examples/distributed_cg"
[ -x "$1" ] || { echo "NOT RUN: the bundle was built without --features mpi"; exit 0; }
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
# Shared memory and loopback only, no remote shell, and ranks that give way when they outnumber the cores.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_plm=isolated OMPI_MCA_mpi_yield_when_idle=1
for ranks in 1 2 4; do
  for program in "$@"; do
    echo "-- $(basename "$program") on $ranks"
    timeout 600 mpirun --host "localhost:$ranks" --oversubscribe --bind-to none -n "$ranks" "$program"
  done
done
