#!/usr/bin/env bash
# Needs a python3 that has PyTorch and CuPy.
exec python3 -W ignore::DeprecationWarning "$BUNDLE/checks/dlpack.py" "$BUNDLE/examples/libdlpack_bridge.so"
