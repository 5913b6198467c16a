#!/usr/bin/env bash
# Installs what the adapters' tests need on Debian 12, and prints the variables
# that switch those tests on:
#
#   variables=$(adapters/install_deps.sh) && eval "$variables"
#   tools/bazelw test --config=prebuilt_grpc //tests/adapters/...
#
# Boost and libcurl come from apt, which needs root if one is missing. gRPC comes from
# conda-forge, whose 1.83 is built on the Abseil version that tools/bazelw uses.
set -euo pipefail

grpc=${XDG_CACHE_HOME:-$HOME/.cache}/erelong-grpc-1.83

missing=()
[[ -e /usr/include/boost/asio/cancellation_signal.hpp ]] || missing+=(libboost1.81-dev)
compgen -G '/usr/include/*/curl/curl.h' >/dev/null || missing+=(libcurl4-openssl-dev)
[[ -e /usr/include/openssl/ssl.h ]] || missing+=(libssl-dev)
[[ -e /usr/include/zlib.h ]] || missing+=(zlib1g-dev)

{
  if ((${#missing[@]})); then
    apt-get -qq update
    apt-get -qq install -y --no-install-recommends "${missing[@]}"
  fi
  if [[ ! -e $grpc/bin/grpc_cpp_plugin ]]; then
    micromamba create -qy -p "$grpc" --override-channels -c conda-forge \
      libgrpc=1.83.1 libabseil=20260526.0
  fi
} >&2

# A new CC_TOOLCHAIN_NAME makes Bazel list the system's headers again. Without it,
# layering_check would reject a library that was installed after the first build.
echo 'export CC_TOOLCHAIN_NAME=with_adapters ERELONG_SYSTEM_BOOST=1 ERELONG_SYSTEM_CURL=1'
printf 'export ERELONG_GRPC_PREFIX=%q\n' "$grpc"
