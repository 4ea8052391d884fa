#!/usr/bin/env bash
# Installs what is missing, builds Transom into build/ and runs its demo.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/setup.sh"

(($# == 0)) || fail "takes no arguments. It installs what is missing, builds and runs the demo."

build_programs
step "Running $PWD/build/bin/transom demo"
exec build/bin/transom demo
