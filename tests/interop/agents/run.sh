#!/usr/bin/env bash
# Runs real Aider under `transom exec --gateway`, against a scripted model on loopback.
set -euo pipefail
# shellcheck source=deploy/setup.sh
source "$(dirname -- "${BASH_SOURCE[0]}")/../../../deploy/setup.sh"

build_programs
install_packages git python3-pytest
make_venv tests/interop/agents/requirements.txt

step "Testing with Aider"
AIDER_VENV=$VENV /usr/bin/python3 -m pytest --verbose tests/interop/agents
