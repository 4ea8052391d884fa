"""What a daemon and all its descendants hold, from /proc."""

from contextlib import suppress
from pathlib import Path

from processes import descendants


def family(pid):
    return [pid, *descendants(pid)]


def field(file, name):
    """The number after `name`, or 0 if the process has gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(file).read_text().splitlines():
            if line.startswith(f"{name}:"):
                return int(line.split()[1])
    return 0


def megabytes(pids, name, file="status"):
    return sum(field(f"/proc/{pid}/{file}", name) for pid in pids) * 1024 / 1e6


def kernel_megabytes():
    """The whole machine's, so only a large difference means anything."""
    names = ("SUnreclaim", "PageTables", "KernelStack", "Percpu")
    return sum(field("/proc/meminfo", name) for name in names) * 1024 / 1e6


def cpu_seconds(pids):
    """0 on a kernel that keeps no such count."""
    tasks = (file for pid in pids for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(file.read_text().split()[0]) for file in tasks) / 1e9


def threads(pid):
    return field(f"/proc/{pid}/status", "Threads")


def descriptors(pids):
    """Takes root, since Transom's processes are not dumpable."""
    return sum(len(list(Path(f"/proc/{pid}/fd").iterdir())) for pid in pids)


def mounts(pids):
    return sum(len(Path(f"/proc/{pid}/mountinfo").read_text().splitlines()) for pid in pids)


def cgroups(store):
    """Those of the runs that `store` has had. None, if even an open sandbox has none."""
    runs = {f"transom-{run.name}" for run in (store / "runs").iterdir()}
    return sum(folder.name in runs for folder in Path("/sys/fs/cgroup").rglob("transom-*")) or None
