#!/usr/bin/env bash
# What the owner of a host runs first.
set -euo pipefail
[ -x "$BUNDLE/bin/syclone" ] || { echo "NOT RUN: the bundle was built without --features cli"; exit 0; }
"$BUNDLE/bin/syclone" devices
"$BUNDLE/bin/syclone" doctor
"$BUNDLE/bin/syclone" check
