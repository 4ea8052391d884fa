"""Times `true` under Sandlock, as a warm library. It answers jobs as stopwatch.cc does."""

import json
import os
import sys
import time

from sandlock import Sandbox


def time_once():
    start = time.perf_counter()
    sandbox = Sandbox(fs_readable=["/usr", "/lib", "/lib64", "/bin"], fs_writable=[os.getcwd()])
    result = sandbox.run(["true"])
    taken = time.perf_counter() - start
    assert result.success, result
    return taken


for line in sys.stdin:
    seconds = [time_once() for _ in range(json.loads(line)["repeat"])]
    print(json.dumps({"seconds": seconds, "answers": []}), flush=True)
