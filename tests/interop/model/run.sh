#!/usr/bin/env bash
# Runs Transom against a real model, served on loopback by llama.cpp.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../../deploy/setup.sh"

LLAMA_VERSION=9222
prefix=$CACHE/interop/llama.cpp-$LLAMA_VERSION

if [[ ! -e $prefix/complete ]]; then
  command -v micromamba >/dev/null ||
    fail "this test installs llama.cpp from conda-forge with micromamba, which is not on PATH." \
      "Install micromamba, then run this again."
  step "Installing llama.cpp into $prefix"
  micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
    "llama.cpp=$LLAMA_VERSION=cpu*"
  touch "$prefix/complete"
fi

build_programs
install_packages git python3-pytest
make_venv tests/interop/model/requirements.txt

step "Fetching a model"
model=$("$VENV/bin/python" tests/interop/model/fetch_model.py "$CACHE/interop/models" \
  ${TRANSOM_INTEROP_MODEL:+"$TRANSOM_INTEROP_MODEL"})

step "Testing with $model"
LLAMA_SERVER=$prefix/bin/llama-server LLAMA_MODEL=$model \
  /usr/bin/python3 -m pytest --capture=no --verbose tests/interop/model
