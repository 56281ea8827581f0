#!/usr/bin/env bash
# Runs the host and simulated suites under AddressSanitizer. It needs the packages of .ci/simulator.
set -euo pipefail
cd "$(dirname "$0")/.."

# The simulator finds the sanitizer in the program that loads it, and must not look up its own functions: tests hide some.
export RUSTFLAGS="-Zsanitizer=address -Clink-arg=-Wl,--export-dynamic,-Bsymbolic"
# Naming the target keeps the sanitizer out of build scripts and macros.
export RUSTC_BOOTSTRAP=1 CARGO_BUILD_TARGET=host-tuple
. xtask/ci/install.sh
system_features=(--package syclone --package interop-tests --features interop-tests/cli,interop-tests/reference)

SYCLONE_DEVICE=host "$(program --test conformance)" --quiet "$@"
SYCLONE_DEVICE=cuda:1 CUDA_SIM_DEVICES=2 "$(program --bin simulate)" "$(program --test conformance)" --quiet "$@"
cargo test --no-fail-fast "${system_features[@]}" --test hazards --test multi_gpu --test devices --test contract -- --quiet "$@"
