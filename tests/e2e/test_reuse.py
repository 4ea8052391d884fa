"""What is kept or shared for speed must not show: a sandbox's worker, and a snapshot's facts."""

import os
import signal

import pytest

from api_box import Box
from harness import changes, wait_for
from processes import descendants, is_running
from served import seconds

STATE = "ulimit -a; nice; nproc; ionice; chrt -p $$ | cut -d: -f2; pwd; umask; env"
TRACKED_THOUGH_IGNORED = {".gitignore": "*.log\n", "kept.log": "old\n"}


def worker_of(box):
    return int(box.out("echo $PPID"))


def test_calls_in_turn_share_a_worker_and_nothing_else(daemon):
    box = Box(daemon)
    worker, before = worker_of(box), box.out(STATE)
    command = {"shell": "echo $A $HOME $PWD", "directory": "/tmp", "env": {"A": "1", "HOME": "/x"}}
    assert box.out(command) == "1 /x /tmp\n"
    assert box.execute({"argv": ["true"], "env": {"PATH": "/none"}}, code=127).exit.spawn_errno
    assert not box.tool("write_file", {"path": "new", "content": "text"}).is_error
    box.write("other", b"bytes")
    assert box.read("new") == b"text"
    assert (worker_of(box), box.out(STATE)) == (worker, before)


@pytest.mark.parametrize(
    "meddling",
    [
        "renice -n 5 -p $PPID",
        "prlimit --nofile=64:64 --pid $PPID",
        "taskset -p -c 0 $PPID",
        "ionice -c 3 -p $PPID",
        "chrt --idle -p 0 $PPID",
        "kill -ALRM $PPID; kill -TERM $PPID",
    ],
)
def test_what_a_command_does_to_its_worker_does_not_reach_the_next(daemon, meddling):
    daemon.transom.write({"file": "text\n"})
    box = Box(daemon)
    before = box.out(STATE)
    box.execute(meddling)
    assert box.tool("read_file", {"path": "file"}).text == "1\ttext\n"
    assert box.out(STATE) == before


def test_a_time_out_spares_what_an_earlier_call_left_running(daemon):
    box = Box(daemon)
    box.execute("true")
    box.execute("sleep 301 >/dev/null 2>&1 &")
    assert box.execute({"shell": "sleep 302", "timeout": seconds(0.1)}, code=124).exit.timed_out
    box.wait_for_sleepers("301")


def test_a_kill_for_a_process_that_has_ended_spares_the_next_call(daemon):
    box = Box(daemon)
    first = box.start("true")
    first.wait()
    second = box.start("cat")
    first.signal(signal.SIGKILL)
    second.write(b"alive", close_stdin=True)
    assert (second.wait().code, second.stdout) == (0, b"alive")


def test_an_idle_worker_that_is_killed_is_replaced(daemon):
    box = Box(daemon)
    before = set(descendants(daemon.process.pid))
    box.execute("true")
    (worker,) = set(descendants(daemon.process.pid)) - before
    os.kill(worker, signal.SIGKILL)
    wait_for(lambda: not os.path.exists(f"/proc/{worker}"), "the worker to be reaped")
    assert box.out("echo again") == "again\n"


def test_a_sandbox_that_is_refused_leaves_no_process(daemon):
    daemon.policy("workspace.max_files = 1")
    daemon.transom.write({"a": "", "b": "", "c": ""})
    source = {"path": str(daemon.transom.workspace)}
    for _ in range(3):
        assert daemon.refused("CreateSandbox", source=source).code == "workspace_too_large"

    def only_the_launcher():
        return len(list(filter(is_running, descendants(daemon.process.pid)))) == 1

    wait_for(only_the_launcher, "the unused processes to end")


def commit_an_ignored_file(transom):
    transom.commit(TRACKED_THOUGH_IGNORED)
    transom.git("add", "-f", "kept.log")


def test_what_git_tracks_is_still_known_once_the_first_run_is_discarded(daemon):
    commit_an_ignored_file(daemon.transom)
    first = daemon.create()
    second = daemon.create(source={"snapshot": first.run.snapshot})
    fork = daemon.call("ForkSandbox", sandbox_id=second.id)
    for box in (first, second):
        daemon.call("CloseSandbox", sandbox_id=box.id)
        daemon.call("DiscardRun", run_id=box.id)
    daemon.execute(fork.id, "echo new | tee kept.log other.log")
    assert daemon.diff(fork.id).changes == {"kept.log": "modified"}


def test_a_run_that_has_the_tracked_paths_among_its_facts_can_be_followed_up(transom):
    """As runs of store format 1 have."""
    commit_an_ignored_file(transom)
    first = transom.record("true")["id"]
    folder = transom.store / "runs" / first
    (folder / "tracked").unlink()
    (folder / "facts").write_bytes(b"\x0a\x0a.gitignore\x0a\x08kept.log")
    record = transom.record("echo new | tee kept.log other.log", "--from", first)
    assert changes(record) == {"kept.log": "modified"}


def test_a_run_that_has_lost_its_tracked_paths_is_refused(transom):
    commit_an_ignored_file(transom)
    first = transom.record("true")["id"]
    (transom.store / "runs" / first / "tracked").unlink()
    assert "tracked" in transom("exec", "--from", first, "true", status=125).err
