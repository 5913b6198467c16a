#!/usr/bin/env bash
# Installs what the adapters' tests need on Debian 12, and prints the variables
# that switch those tests on:
#
#   variables=$(adapters/install_deps.sh) && eval "$variables"
#   tools/bazelw test //tests/adapters/...
#
# Boost comes from apt, which needs root if it is missing. gRPC comes from
# conda-forge, whose 1.67 is built on the Abseil version that tools/bazelw uses.
set -euo pipefail

grpc=${XDG_CACHE_HOME:-$HOME/.cache}/erelong-grpc

{
  if [[ ! -e /usr/include/boost/asio/cancellation_signal.hpp ]]; then
    apt-get -qq update
    apt-get -qq install -y --no-install-recommends libboost1.81-dev
  fi
  if [[ ! -e $grpc/bin/grpc_cpp_plugin ]]; then
    micromamba create -qy -p "$grpc" --override-channels -c conda-forge \
      libgrpc=1.67 libabseil=20240722.0
  fi
} >&2

# A new CC_TOOLCHAIN_NAME makes Bazel list the system's headers again. Without it,
# layering_check would reject a Boost that was installed after the first build.
printf 'export CC_TOOLCHAIN_NAME=with_boost ERELONG_SYSTEM_BOOST=1 ERELONG_GRPC_PREFIX=%q\n' "$grpc"
