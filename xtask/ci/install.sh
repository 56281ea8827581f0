# Sourced by the scripts in .ci.

# Installs those of the named Debian packages that are missing.
install_packages() {
  [ "$(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed)" -lt $# ] || return 0
  local as_root=()
  [ "$(id -u)" -eq 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
}

# One set for every script that needs system libraries, so that they share one build.
system_features=(--package syclone --package interop-tests --package macro-features
  --features interop-tests/cli,interop-tests/mpi,interop-tests/opencl,interop-tests/reference)
install_system_libraries() {
  install_packages libopenmpi-dev openmpi-bin libclang-dev pocl-opencl-icd ocl-icd-opencl-dev libclblast1 libblas3 liblapack3
}

# Builds one target with those features, and prints the path of its program. Naming a test as well keeps the
# dependencies' features the same for every kind of target.
program() {
  cargo build "${system_features[@]}" --test command "$@" --message-format=json-render-diagnostics |
    sed -n "s/.*\"executable\":\"\([^\"]*\/$2\(-[0-9a-f]*\)\?\)\".*/\1/p"
}
