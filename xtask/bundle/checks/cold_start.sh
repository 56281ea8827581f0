#!/usr/bin/env bash
# What a first call pays on a host whose driver has not yet compiled our kernels.
CUDA_CACHE_DISABLE=1 exec python3 "$BUNDLE/checks/cold_start.py" "$BUNDLE/ptx"
