"""Real Aider, with its confirmations off, fixes a failing test from inside the sandbox."""

import json
import os
import shlex
import shutil
from contextlib import closing

import pytest

import trees
from audit_log import database_bytes, events
from harness import SPARE_ID, Transom, changes, installed_copy, made_up_key, scratch_folder
from scripted_gateway import ScriptedGateway

MODEL = "gpt-4o"
CHECK = "/usr/bin/python3 -B -m unittest -q"
PROJECT = {
    ".gitignore": ".aider*\n",
    "total.py": "def total(prices):\n    return sum(prices) + 1\n",
    "test_total.py": (
        "import unittest\nfrom total import total\n\n\nclass Test(unittest.TestCase):\n"
        "    def test_total(self):\n        self.assertEqual(total([1, 2]), 3)\n"
    ),
}
FIXED = "def total(prices):\n    return sum(prices)\n"
FLAGS = (
    f"--model openai/{MODEL} --edit-format whole --yes-always --no-auto-commits --no-pretty "
    "--no-check-update --no-analytics --no-show-release-notes --map-tokens 0"
)
# Encoded, so that no redaction of the record could hide a key.
SURROUNDINGS = "{ env; cat /proc/[0-9]*/{environ,cmdline}; find . ~ /tmp -type f -exec cat {} +; }"


@pytest.fixture(scope="module")
def venv():
    """A copy that every user can read, outside any home folder."""
    with scratch_folder() as folder:
        yield shutil.copytree(os.environ["AIDER_VENV"], folder / "venv", symlinks=True)


@pytest.fixture(params=["root", "user"])
def transom(request):
    is_root = os.geteuid() == 0
    if request.param == "root" and not is_root:
        pytest.skip("the tests are not running as root")
    uid = SPARE_ID if request.param == "user" and is_root else None
    with (
        installed_copy() as program,
        scratch_folder() as scratch,
        closing(ScriptedGateway(made_up_key())) as gateway,
        closing(Transom(program, scratch, gateway, uid)) as runner,
    ):
        yield runner


def test_aider_fixes_a_failing_test(transom, venv):
    gateway = transom.gateway
    gateway.script(f"The sum was one too high.\n\ntotal.py\n```\n{FIXED}```\n")
    transom.commit(PROJECT)
    transom.policy(f"[sandbox]\nmounts = [{{ source = {json.dumps(str(venv))} }}]\n")
    transom.hand_over()
    before = trees.fingerprint(transom.workspace)
    aider = f"{venv}/bin/python -m aider {FLAGS} --message {shlex.quote('Fix the test')} total.py"
    script = f"{aider} >&2 && {SURROUNDINGS} 2>/dev/null | gzip | base64"
    flags = ("--gateway", "--model", MODEL, "--check", CHECK)
    record = transom.record(script, *flags, timeout=300)

    assert changes(record) == {"total.py": "modified"}, record["stderr"]
    assert [(one["passed_before"], one["passed"]) for one in record["checks"]] == [(False, True)]
    (request,) = gateway.requests
    assert "sum(prices) + 1" in str(request.conversation)
    assert (record["usage"]["requests"], events(transom, "last").count("reply")) == (1, 1)
    inside = transom.host("sh", "-c", "base64 -d | gunzip", stdin=record["stdout"].encode()).out
    assert "OPENAI_API_KEY=transom-run-" in inside
    assert gateway.key not in inside
    assert gateway.key.encode() not in database_bytes(transom)

    assert trees.fingerprint(transom.workspace) == before
    transom("apply", record["id"])
    assert (transom.workspace / "total.py").read_text() == FIXED
