# shellcheck shell=bash
# What the steps of CI share. Each installs what it needs, unless that is there.

# shellcheck disable=SC2034 # The steps use it.
cache=${XDG_CACHE_HOME:-$HOME/.cache}

# apt_install PACKAGE...
apt_install() {
  local installed
  installed=$(dpkg-query -Wf '${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) || true
  ((installed == $#)) && return
  apt-get -qq update && apt-get -qq install -y --no-install-recommends "$@" >/dev/null
}

# conda_install PREFIX PACKAGE...: starts afresh if the list of packages has changed.
conda_install() {
  [[ $(cat "$1/.packages" 2>/dev/null) == "${*:2}" ]] && return
  rm -rf "$1"
  micromamba create -qy -p "$1" --override-channels -c conda-forge "${@:2}" >&2 &&
    echo "${*:2}" >"$1/.packages"
}

install_clang() { apt_install clang-22 libclang-rt-22-dev lld-22 llvm-22; }

# Compilers that load the standard library precompiled. They are outside the checkout,
# since their paths are part of Bazel's cache keys.
quick=$cache/erelong-compilers

# wrap_compiler NAME COMPILER: writes $quick/NAME. It leaves alone the tests that a header
# compiles by itself, and layering_check, which must see every #include.
wrap_compiler() {
  mkdir -p "$quick"
  cp tools/precompile "$quick"
  cat >"$quick/$1" <<END
#!/usr/bin/env bash
case " \$* " in
  *" -fmodules-strict-decluse "* | */tests/headers/*) ;;
  *" -c "*.cc" "* | *" -c "*.cpp" "*)
    mapfile -t added < <(PRECOMPILED="$cache/erelong-bazel/precompiled" "$quick/precompile" "$2" "\$@") ;;
esac
exec "$2" "\${added[@]}" "\$@"
END
  chmod +x "$quick/$1"
}

bazel_test() { tools/bazelw test --keep_going --noshow_progress "$@"; }
