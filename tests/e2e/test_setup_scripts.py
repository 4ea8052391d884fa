"""deploy/setup.sh, with stand-ins for dpkg, apt and sudo that only write down their arguments."""

import shutil

import pytest

import trees
from harness import SOURCE

STAND_INS = {
    "dpkg-query": 'case $3 in have-*) echo "[installed]" ;; gone-*) echo "[config-files]" ;; esac',
    "apt-get": 'echo "apt-get $*" >>"$HOME/calls"',
    "sudo": 'echo "sudo $1" >>"$HOME/calls"; "$@"',
}


@pytest.fixture
def install(transom):
    """Returns a function that gives the result of install_packages and the calls that it made."""
    tools = transom.scratch / "bin"
    scripts = {name: trees.Executable(f"#!/bin/sh\n{body}\n") for name, body in STAND_INS.items()}
    links = {name: trees.Link(shutil.which(name)) for name in ("dirname", "env")}
    trees.write_tree(tools, {**scripts, **links})
    transom.write({"deploy/setup.sh": (SOURCE / "deploy/setup.sh").read_text()})
    (transom.home / "calls").touch()

    def run(packages, debian=True, status=0, **env):
        script = (
            "set -euo pipefail; source deploy/setup.sh;"
            f"is_debian_12() {{ {'true' if debian else 'false'}; }}; install_packages {packages}"
        )
        result = transom.host("/bin/bash", "-c", script, env={"PATH": tools, **env}, status=status)
        return result, (transom.home / "calls").read_text().splitlines()

    return run


@pytest.mark.parametrize("debian", [True, False])
def test_nothing_is_called_when_nothing_is_missing(install, debian):
    assert install("have-a have-b", debian=debian)[1] == []


def test_only_what_is_missing_is_installed_and_only_a_user_needs_sudo(install, transom):
    _, calls = install("have-a absent-b gone-c")
    update, installation = (call for call in calls if call.startswith("apt-get"))
    assert update.endswith(" update")
    assert installation.endswith(" --no-install-recommends absent-b gone-c")
    assert calls.count("sudo env") == (0 if transom.is_root else 2)


def test_a_user_without_sudo_is_given_the_command_for_an_administrator(install, transom):
    if transom.is_root:
        pytest.skip("root needs no sudo")
    (transom.scratch / "bin/sudo").unlink()
    result, calls = install("absent-b", status=1)
    assert "apt-get install --no-install-recommends absent-b" in result.err
    assert calls == []


def test_another_system_is_told_what_it_needs_and_how_to_go_on(install):
    result, calls = install("absent-b", debian=False, status=1)
    assert "absent-b" in result.err
    assert "TRANSOM_SKIP_INSTALL=1" in result.err
    assert calls == []
    assert install("absent-b", debian=False, TRANSOM_SKIP_INSTALL="1")[1] == []
