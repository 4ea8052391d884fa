"""What grows with a project: snapshots, diffs, checkpoints and searches."""

import os
import shutil
import time

from rows.calls import compared, create_and_run
from rows.projects import NEEDLE, edit, edit_inside, make_project, spread
from rows.rig import interleave
from rows.table import Row, timed

MANY = 50_000
# Ten times the work may take ten times as long, and the same work as long. The rest is for noise.
TENFOLD = 12
LEVEL = 1.5


def between(before, contender, after=lambda: None):
    def with_steps_untimed(count):
        before()
        seconds = contender(count)
        after()
        return seconds

    return with_steps_untimed


def whole_copy(rig, project):
    copy = rig.transom.scratch / "copy"
    return between(os.sync, rig.spawn("cp", "-a", project, copy), lambda: shutil.rmtree(copy))


def snapshot(rig, project):
    """A whole CreateSandbox, so the sandbox's start is in it too."""
    return rig.call("CreateSandbox", lambda box: box.open, source={"path": str(project)})


def first_snapshot(rig):
    def first(files):
        return between(os.sync, snapshot(rig, make_project(rig.transom, files)), rig.close_all_but)

    copy = whole_copy(rig, make_project(rig.transom, MANY))
    samples = interleave({"ours": first(MANY), "`cp -a`": copy, "a tenth": first(MANY // 10)}, 5)
    measure = f"First snapshot of {MANY:,} files"
    yield compared(measure, samples, "`cp -a`", 1)
    yield compared(measure, samples, "a tenth", TENFOLD)


def next_snapshot(rig):
    def after_edits(project, files, contender):
        return between(lambda: (edit(project, spread(10, files)), time.sleep(0.05)), contender)

    large, small = make_project(rig.transom, MANY), make_project(rig.transom, MANY // 10)
    contenders = {
        "ours": after_edits(large, MANY, snapshot(rig, large)),
        "`git status`": after_edits(large, MANY, rig.spawn("git", "-C", large, "status")),
        "a tenth": after_edits(small, MANY // 10, snapshot(rig, small)),
    }
    samples = interleave(contenders, rounds=15)
    yield compared("Snapshot again after 10 edits", samples, "`git status`", 2)
    yield compared("Snapshot again after 10 edits", samples, "a tenth", TENFOLD)


def diff_of(rig, project, names):
    """Of an open sandbox, so its pause is in it too. The answer ends with the patch."""
    box = rig.open(project)
    diff = rig.call("GetDiff", lambda piece: b"+// edited" in piece.patch, run_id=box.id)
    return between(lambda: edit_inside(rig, box, names), diff)


def diff(rig):
    project, names = make_project(rig.transom, MANY), spread(10, MANY)
    against = "`git add -A && git diff`"
    git = rig.spawn("sh", "-c", 'cd "$0" && git add -A && git diff --cached --binary', project)
    contenders = {
        "ours": diff_of(rig, project, names),
        against: between(lambda: edit(project, names), git),
    }
    yield compared(f"Diff of 10 edits among {MANY:,}", interleave(contenders, 15), against, 1 / 10)
    contenders = {
        "ours": diff_of(rig, project, spread(1000, MANY)),
        "a tenth": diff_of(rig, project, spread(100, MANY)),
    }
    yield compared("Diff of 1,000 edits", interleave(contenders, 5), "a tenth", TENFOLD)


def checkpoint_and_fork(rig):
    project = make_project(rig.transom, MANY)
    box = rig.open(project)
    edit_inside(rig, box, spread(10, MANY))
    contenders = {
        "Checkpoint": (rig.call("CreateCheckpoint", sandbox_id=box.id), 10),
        "Fork": (rig.call("ForkSandbox", lambda fork: fork.open, sandbox_id=box.id), 10),
        "copy": whole_copy(rig, project),
    }
    samples = interleave(contenders, rounds=3, warm_up=False)
    for name in ("Checkpoint", "Fork"):
        measure = f"{name} with 10 changed among {MANY:,}"
        yield timed(measure, samples[name].median, "`cp -a`", samples["copy"].median, 1 / 100)


def search(rig):
    box = rig.open(make_project(rig.transom, MANY))
    for kind, pattern in (("a word", NEEDLE), ("a pattern", r"\w+_in_the_\w+")):
        contenders = {
            "ours": rig.tool(box.id, "search", NEEDLE, pattern=pattern),
            "ripgrep inside": rig.execute({"argv": ["rg", "-n", pattern]}, sandbox_id=box.id),
        }
        measure = f"`search` for {kind} in {MANY:,} files"
        yield compared(measure, interleave(contenders, rounds=9), "ripgrep inside", 1.5)


def peak_megabytes(transom, *arguments, **options):
    result = transom.host("time", "-f", "%M", transom.program, *arguments, timeout=600, **options)
    return int(result.err.split()[-1]) * 1024 / 1e6


def ten_times_the_files(rig):
    large, small = make_project(rig.transom, MANY), make_project(rig.transom, MANY // 10)
    ours, tenth = (peak_megabytes(rig.transom, "exec", "true", cwd=it) for it in (large, small))
    yield Row(f"Peak memory of `exec`, {MANY:,} files", ours, "MB", "a tenth", tenth, TENFOLD)
    contenders = {
        "ours": create_and_run(rig, rig.open(large)),
        "a tenth": create_and_run(rig, rig.open(small)),
    }
    measure = f"Create and run `true`, {MANY:,} files"
    yield compared(measure, interleave(contenders, rounds=30), "a tenth", LEVEL)
