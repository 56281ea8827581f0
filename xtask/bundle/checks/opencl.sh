#!/usr/bin/env bash
# The conformance suite on the GPU's OpenCL driver.
[ -e "$BUNDLE/lib/libclblast.so.1" ] || { echo "NOT RUN: the bundle was built without --features opencl"; exit 0; }
# A process compiles CLBlast's routines one at a time, for minutes in all, so each type gets a process of its own.
types=('::f32' '::f64' '<f32>' '<f64>')
printf '%s\n' "${types[@]}" "${types[*]/#/--skip }" |
  SYCLONE_DEVICE=opencl:gpu xargs --max-lines=1 --max-procs=0 "$BUNDLE/tests/conformance" --quiet
