#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../deploy/setup.sh"

# Each folder of tests/interop/ that has a run.sh is one suite.
suites=()
for script in tests/interop/*/run.sh; do
  suites+=("$(basename "$(dirname "$script")")")
done

usage() {
  cat <<END
Usage: tests/run.sh                   the unit and end-to-end tests
       tests/run.sh --interop [NAME]  tests against outside programs, which it installs first
       tests/run.sh --bench [NAME]    one or all of tests/bench/NAME.py
       tests/run.sh --bench speed MEASUREMENT...  some rows of the speed table
       tests/run.sh --fuzz [TARGET] [SECONDS]  one or all fuzz targets, for 300 seconds each
       tests/run.sh --sanitize address|thread  the tests under ASan and UBSan, or the broker's under TSan

NAME is one of: ${suites[*]}. Without it, all of them run.
END
}

run_tests() {
  local status=0
  install_npm
  build_everything ripgrep
  step "Unit tests"
  ctest --preset tests --parallel "$(nproc)" --no-tests=error || status=1
  step "End-to-end tests"
  /usr/bin/python3 -m pytest tests/e2e || status=1
  return "$status"
}

run_interop() {
  local suite status=0
  for suite in "$@"; do
    step "Interop: $suite"
    bash "tests/interop/$suite/run.sh" || status=1
  done
  return "$status"
}

# Takes a script and its arguments.
run_benchmark() {
  build_everything
  if [[ $1 == */speed.py ]]; then
    # shellcheck source=tests/bench/peers/install.sh
    source tests/bench/peers/install.sh
  fi
  step "Benchmark: $1"
  /usr/bin/python3 "$@"
}

if (($# == 0)); then
  run_tests
elif [[ $* == --interop ]]; then
  run_interop "${suites[@]}"
elif [[ $# == 2 && $1 == --interop && -f tests/interop/$2/run.sh ]]; then
  run_interop "$2"
elif [[ $* == --bench ]]; then
  for script in tests/bench/*.py; do run_benchmark "$script"; done
elif [[ $1 == --bench && -f tests/bench/$2.py ]]; then
  run_benchmark "tests/bench/$2.py" "${@:3}"
elif [[ $1 == --fuzz ]]; then
  bash tests/fuzz/run.sh "${@:2}"
elif [[ $1 == --sanitize ]]; then
  bash tests/sanitize.sh "${@:2}"
elif [[ $* == --help || $* == -h ]]; then
  usage
else
  usage >&2
  exit 2
fi
