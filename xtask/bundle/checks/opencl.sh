#!/usr/bin/env bash
# The conformance suite on the GPU's OpenCL driver.
[ -e "$BUNDLE/lib/libclblast.so.1" ] || { echo "NOT RUN: the bundle was built without --features opencl"; exit 0; }
SYCLONE_DEVICE=opencl:gpu exec "$BUNDLE/tests/conformance" --quiet
