# shellcheck shell=bash
# Installs what speed.py compares Transom with, and says where in BENCH_* variables. A peer that
# cannot be installed is left out of the table, which says so.

BUBBLEWRAP_VERSION=0.11.1

# Debian 12 came with a bubblewrap that cannot mount an overlay.
install_newer_bubblewrap() {
  local prefix=$CACHE/bubblewrap-$BUBBLEWRAP_VERSION
  [[ -x $prefix/bin/bwrap ]] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "bubblewrap=$BUBBLEWRAP_VERSION" >&2
  echo "$prefix/bin/bwrap"
}

install_node_peers() {
  make_node_modules tests/bench/peers/package.json >&2
  echo "$MODULES"
}

install_sandlock() {
  make_venv tests/bench/peers/requirements.txt >&2
  echo "$VENV/bin/python"
}

# Exports the variable $1 as what the function $2 prints, or as nothing if that fails.
try_peer() {
  set +e
  declare -gx "$1=$(
    set -e
    "$2"
  )"
  set -e
}

install_packages bubblewrap make ripgrep socat time
try_peer BENCH_OVERLAY_BWRAP install_newer_bubblewrap
try_peer BENCH_NODE_MODULES install_node_peers
try_peer BENCH_SANDLOCK_PYTHON install_sandlock
