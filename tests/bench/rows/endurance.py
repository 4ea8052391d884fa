"""What many sandboxes, much output and a long life cost."""

import os
import time
from concurrent.futures import ThreadPoolExecutor

from rows import usage
from rows.calls import compared, create_and_run
from rows.files import LEVEL, peak_megabytes
from rows.projects import file_name, make_project
from rows.rig import TRUE, interleave, new_rig
from rows.table import Row

IDLE = 1000
IDLE_SECONDS = 10
NEEDS_ROOT = "only root can read this of a process that is not dumpable"
NO_CGROUPS = "Transom can make none here"
IS_ROOT = os.geteuid() == 0


def idle_sandboxes(rig):
    daemon = rig.daemon.process.pid

    def proportional_megabytes():
        return usage.megabytes(usage.family(daemon), "Pss", "smaps_rollup") if IS_ROOT else 0

    box = rig.open(make_project(rig.transom, 100))
    memory, kernel = proportional_megabytes(), usage.kernel_megabytes()
    threads = usage.threads(daemon)
    create_and_run(rig, box)(IDLE)
    time.sleep(2)
    measure = f"{IDLE:,} idle sandboxes"
    each = (proportional_megabytes() - memory) / IDLE
    skipped = "" if IS_ROOT else NEEDS_ROOT
    yield Row(f"{measure}: PSS of each", each, "MB", at_most=2, skipped=skipped)
    yield Row(f"{measure}: kernel memory of each", (usage.kernel_megabytes() - kernel) / IDLE, "MB")
    added = (usage.threads(daemon) - threads) / IDLE
    yield Row(f"{measure}: controller threads for each", added, at_most=0.02)
    everyone = usage.family(daemon)
    start = usage.cpu_seconds(everyone)
    time.sleep(IDLE_SECONDS)
    share = 100 * (usage.cpu_seconds(everyone) - start) / IDLE_SECONDS
    skipped = "" if start else "this kernel has no schedstat"
    yield Row(f"{measure}: CPU of all", share, "% of a core", at_most=0.1, skipped=skipped)
    with new_rig(rig.transom.program) as quiet:
        alone = quiet.execute(TRUE, sandbox_id=quiet.open(make_project(quiet.transom, 100)).id)
        contenders = {
            "ours": (rig.execute(TRUE, sandbox_id=box.id), 100),
            "with none": (alone, 100),
        }
        yield compared(f"{measure}: `true`", interleave(contenders, rounds=20), "with none", 1.2)


def peaks_during(contender, processes):
    """The resident megabytes of the first of `processes()`, and of the rest."""
    controller = runner = 0
    with ThreadPoolExecutor(1) as pool:
        going = pool.submit(contender, 1)
        while not going.done():
            pids = processes()
            controller = max(controller, usage.megabytes(pids[:1], "VmRSS"))
            runner = max(runner, usage.megabytes(pids[1:], "VmRSS"))
            time.sleep(0.01)
        going.result()
    return controller, runner


def much_output(rig):
    box = rig.open(make_project(rig.transom, 100))

    def through_exec(line):
        contender = rig.spawn(rig.transom.program, "exec", "--", "sh", "-c", line)
        return peaks_during(contender, lambda: usage.family(rig.stopwatch.process.pid)[1:])

    def to_a_model(line):
        contender = rig.tool(box.id, "run_command", "exit code 0", command=line)
        return peaks_during(contender, lambda: usage.family(rig.daemon.process.pid))

    for way, peaks in (("`exec`", through_exec), ("`run_command`", to_a_model)):
        small, large = (peaks(f"yes | head -c {size}") for size in ("200MB", "2GB"))
        for who, before, after in zip(("controller", "runner"), small, large, strict=True):
            yield Row(f"2 GB of output from {way}: {who}", after, "MB", "a tenth", before, 1.1)


def holdings(rig):
    time.sleep(1)
    everyone = usage.family(rig.daemon.process.pid)
    return {
        "memory": usage.megabytes(everyone, "RssAnon"),
        "descriptors": usage.descriptors(everyone) if IS_ROOT else None,
        "mounts": usage.mounts(everyone),
        "cgroups": usage.cgroups(rig.transom.store),
        "processes": len(everyone),
    }


def growth(measure, before, after):
    """`before` is after a tenth of the work, when the caches have filled."""
    yield Row(f"{measure}: memory", after["memory"], "MB", "a tenth", before["memory"], 1.1)
    for name in ("descriptors", "mounts", "cgroups", "processes"):
        if after[name] is None:
            yield Row(
                f"{measure}: more {name}", skipped=NO_CGROUPS if name == "cgroups" else NEEDS_ROOT
            )
        else:
            yield Row(f"{measure}: more {name}", after[name] - before[name], at_most=0)


def many_calls(rig):
    box = rig.open(make_project(rig.transom, 100))
    kinds = (
        rig.tool(box.id, "read_file", "// 0", path=file_name(0)),
        rig.execute(TRUE, sandbox_id=box.id),
    )

    def make_calls(count):
        interleave({kind: (kind, 500) for kind in kinds}, rounds=count // 1000, warm_up=False)
        return holdings(rig)

    yield from growth("100,000 calls", make_calls(10_000), make_calls(90_000))


def many_sandboxes(rig):
    def cycle(on):
        first = on.open(make_project(on.transom, 100))
        create = on.step("CreateSandbox", source={"snapshot": first.run.snapshot})
        return on.call("CloseSandbox", lambda box: box.run.status == "completed", after=[create])

    def uses(on):
        project = make_project(on.transom, 100)
        return {
            "Create and close": cycle(on),
            "`exec`": on.spawn(on.transom.program, "exec", "-C", project, "true"),
            "`show last`": on.spawn(on.transom.program, "show", "-C", project, "last"),
            "`ListRuns`": on.call("ListRuns", lambda page: len(page.runs) > 0),
        }

    with new_rig(rig.transom.program) as tenth:
        ours, theirs = uses(rig), uses(tenth)
        for each in (ours, theirs):
            each["Create and close"](500)
        before = holdings(rig)
        ours["Create and close"](4500)
        yield from growth("5,000 create-close cycles", before, holdings(rig))
        for name in ours:
            samples = interleave({"ours": ours[name], "a tenth": theirs[name]}, rounds=30)
            yield compared(f"{name} with 5,000 stored runs", samples, "a tenth", LEVEL)
        large, small = (peak_megabytes(on.transom, "exec", "true") for on in (rig, tenth))
        yield Row("Peak memory of `exec`, 5,000 stored runs", large, "MB", "a tenth", small, LEVEL)
