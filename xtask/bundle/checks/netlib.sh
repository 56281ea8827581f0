#!/usr/bin/env bash
# Runs Netlib's BLAS testers on the device that SYCLONE_DEVICE selects: netlib.sh [SHIM TESTERS]
set -euo pipefail
shim=${1:-$BUNDLE/examples/libnetlib_shim.so}
testers=${2:-$BUNDLE/netlib}
[ -x "$testers/xblat1s" ] || { echo "Netlib's testers are not in $testers: install libblas-test" >&2; exit 1; }

cd "$(mktemp -d)"
trap 'rm -r "$PWD"' EXIT
# The shim takes the place of the whole library, so no call can reach another BLAS.
ln -s "$shim" libblas.so.3

# Runs one tester, whose report must show this many passes. The testers exit with 0 whatever they find.
check() {
  local program=$1 input=$2 expected=$3
  mkdir "$program"
  (
    cd "$program"
    # Bad arguments are errors of ours, not calls to xerbla.
    sed '/TEST ERROR EXITS/s/^T/F/' "$input" | LD_LIBRARY_PATH=..:${LD_LIBRARY_PATH:-} "$testers/$program" >output 2>calls ||
      echo "FATAL: exit status $?" >>output
    cat output ./*.out >report 2>/dev/null || true
    passes=$(grep -cE 'PASSED THE .*COMPUTATIONAL|- PASS -' report || true)
    routines=$(grep -c '^syclone ran' calls || true)
    if grep -qE 'FAIL|FATAL|SUSPECT|ABANDON' report || [ "$passes" -ne "$expected" ] || [ "$routines" -eq 0 ]; then
      echo "$program FAILED with $passes of $expected passes:"
      grep -v '^ *$' report calls | grep -v 'PASSED\|syclone ran' | tail -n 20
      touch ../failed
    else
      awk -v name="$program" -v passes="$passes" '/^syclone ran/ { calls += $4; sub(/.* times on /, ""); device = $0 }
        END { print name ": " passes " passes, " calls " calls on " device }' calls
    fi
  )
}

# One at a time, since processes that share a GPU take turns slowly.
# The counts are the routines in each level, for Fortran and then for CBLAS, whose levels 2 and 3 run in both layouts.
for type in s d c z; do
  case $type in
    s | d) counts=(13 16 6 10 32 12) ;;
    *) counts=(10 17 9 10 34 18) ;;
  esac
  check "xblat1$type" /dev/null "${counts[0]}"
  check "x${type}cblat1" /dev/null "${counts[3]}"
  for level in 2 3; do
    check "xblat$level$type" "$testers/${type}blat$level.in" "${counts[level - 1]}"
    check "x${type}cblat$level" "$testers/${type}in$level" "${counts[level + 2]}"
  done
done
[ "$(ls -d x*/ | wc -l)" -eq 24 ] && [ ! -e failed ]
