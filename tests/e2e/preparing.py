"""What the tests of the prepare stage share."""

import json
import shlex
from contextlib import ExitStack, closing

import pytest

from audit_log import records
from registries import Registry

# `FETCH URL [METHOD]` prints the status and the body, or "failed". It heeds the proxy variables.
FETCH = "/usr/bin/python3 -I -c " + shlex.quote("""
import sys, urllib.error, urllib.request
url, method, *_ = *sys.argv[1:], "GET"
try:
    answer = urllib.request.urlopen(urllib.request.Request(url, method=method))
except urllib.error.HTTPError as refusal:
    answer = refusal
except OSError:
    sys.exit(print("failed"))
print(answer.status, answer.read().decode().strip())
""")


@pytest.fixture
def registry():
    """Starts a Registry with each call."""
    with ExitStack() as started:
        yield lambda **options: started.enter_context(closing(Registry(**options)))


def prepare_table(command, *allowed, more="", **keys):
    keys = {"command": command, "allow": [one.address for one in allowed], **keys}
    lines = [f"{name} = {json.dumps(value)}" for name, value in keys.items()]
    return "\n".join(["[prepare]", *lines, more, ""])


def logged(transom, event, run="last"):
    """Those records, each with its content as more fields."""
    found = [record for record in records(transom, run) if record["event"] == event]
    return [{**record, **record["content"]} for record in found]


def stage_failure(transom):
    record = transom.record("echo ran", status=125)
    assert (record["error"]["code"], record["stdout"], record["files"]) == (
        "prepare_failed",
        "",
        [],
    )
    return record["error"]["message"]
