"""What one call, one new sandbox and one `transom exec` cost."""

import random
import shutil
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager

from harness import wait_for
from rows import peers
from rows.projects import make_project, text
from rows.rig import STOPWATCH, TRUE, Timer, interleave
from rows.table import Row, timed

GOOGLETEST = "/usr/src/googletest/googletest"
MAKEFILE = """
CXXFLAGS = -I. -Iinclude
OBJECTS = src/gtest-all.o src/gtest_main.o $(patsubst %,samples/sample%.o,\\
  1 1_unittest 2 2_unittest 3_unittest 4 4_unittest 5_unittest)
test: $(OBJECTS)
\t$(CXX) -o run $^ && ./run && rm run $^
"""


def compared(measure, samples, against, at_most=None):
    if against not in samples:
        return Row(measure, against=against, skipped=peers.MISSING)
    return timed(measure, samples["ours"].median, against, samples[against].median, at_most)


def after_a_rest(contender):
    """A model takes seconds between calls, so caches are cold and the cores asleep."""

    def rested(count):
        time.sleep(0.05)
        return contender(count)

    return rested


def true_in_an_open_sandbox(rig):
    project = make_project(rig.transom, 100)
    ours, bare = rig.execute(TRUE, sandbox_id=rig.open(project).id), rig.spawn("true")
    with ExitStack() as stack:
        others = {
            "bubblewrap": peers.bubblewrap(rig, project),
            "Sandlock": peers.sandlock(rig, stack),
            "sandbox-runtime": peers.sandbox_runtime(rig, stack),
            "Codex's sandbox": peers.codex(rig),
        }
        turns = {name: (peer, 3) for name, peer in peers.working(others).items()}
        samples = interleave({**turns, "a bare spawn": (bare, 100), "ours": (ours, 100)}, rounds=30)
    measure = "`true` in an open sandbox"
    yield compared(measure, samples, "a bare spawn", 2)
    for name in others:
        yield compared(measure, samples, name, 1 / 5 if name == "bubblewrap" else None)
    yield timed("Its p99", samples["ours"].p99, "its median", samples["ours"].median, 3)
    cold = interleave({"ours": after_a_rest(ours), "a bare spawn": after_a_rest(bare)}, rounds=50)
    yield compared("The same after 50 ms of rest", cold, "a bare spawn")


@contextmanager
def empty_call(rig):
    socket = rig.transom.scratch / "empty.sock"
    with subprocess.Popen([STOPWATCH, f"unix:{socket}"], env=rig.transom.env) as server:
        try:
            wait_for(socket.exists, "the empty server")
            step = {"target": f"unix:{socket}", "method": "/empty.Empty/Call", "request": ""}
            yield lambda count: rig.stopwatch.time(count, step)
        finally:
            server.kill()


def read_file(rig):
    box = rig.open(make_project(rig.transom, 100))
    content = text(random.Random(0), 4096)[:4096]
    rig.daemon.write(box.id, "read-me.c", content.encode())
    ours = rig.tool(box.id, "read_file", content.splitlines()[-1], path="read-me.c")
    with empty_call(rig) as empty:
        samples = interleave({"ours": (ours, 100), "an empty gRPC call": (empty, 100)}, rounds=30)
    yield compared("`read_file` of 4 KB", samples, "an empty gRPC call", 2.5)


def create_and_run(rig, first):
    create = rig.step("CreateSandbox", source={"snapshot": first.run.snapshot})
    return rig.execute(TRUE, after=[create])


def new_sandbox(rig):
    against = "bubblewrap with an overlay"
    for files in (100, 50_000):
        project = make_project(rig.transom, files)
        peer = peers.working({against: peers.bubblewrap(rig, project, overlay=True)})
        contenders = {"ours": create_and_run(rig, rig.open(project)), **peer}
        samples = interleave({name: after_a_rest(it) for name, it in contenders.items()}, rounds=60)
        yield compared(f"Create and run `true`, {files:,} files", samples, against, 1)


def one_shot(rig):
    project = make_project(rig.transom, 100)
    peer = peers.working({"bubblewrap": peers.bubblewrap(rig, project)})
    # A store of its own, which no daemon keeps open.
    alone = f"TRANSOM_HOME={rig.transom.scratch / 'alone'}"
    with closing(Timer(rig.transom, "env", alone, STOPWATCH)) as timer:
        step = {"spawn": [str(rig.transom.program), "exec", "-C", str(project), "--", "true"]}
        samples = interleave({"ours": lambda count: timer.time(count, step), **peer}, rounds=100)
    yield compared("`transom exec -- true`", samples, "bubblewrap", 5)


def compile_and_test(rig):
    project = shutil.copytree(GOOGLETEST, rig.transom.scratch / "googletest")
    (project / "Makefile").write_text(MAKEFILE)
    command = ["make", "-j2", "-C", str(project)]
    ours = rig.execute({"argv": command}, sandbox_id=rig.open(project).id)
    samples = interleave({"ours": ours, "outside": rig.spawn(*command)}, rounds=7)
    yield compared("Compile and test GoogleTest's samples", samples, "outside", 1.05)
