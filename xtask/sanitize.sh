#!/usr/bin/env bash
# Runs the host and simulated suites under AddressSanitizer. It needs nightly Rust, and the packages of .ci/simulator.
set -euo pipefail
cd "$(dirname "$0")/.."

# Naming the target keeps the sanitizer out of build scripts and macros.
target=$(rustc --print host-tuple)
export RUSTFLAGS=-Zsanitizer=address RUSTUP_TOOLCHAIN=nightly CARGO_BUILD_TARGET=$target
. xtask/ci/install.sh
system_features=(--package syclone --package interop-tests --features interop-tests/cli,interop-tests/reference)

SYCLONE_DEVICE=host "$(program --test conformance)" --quiet "$@"
SYCLONE_DEVICE=cuda:1 "$(program --bin simulate)" "$(program --test conformance)" --quiet "$@"
cargo test "${system_features[@]}" --test hazards --test multi_gpu --test devices --test contract -- --quiet "$@"
