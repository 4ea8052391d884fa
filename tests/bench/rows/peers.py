"""Other sandboxes, each running `true`. tests/bench/peers/install.sh says where they are."""

import os
import shutil
from contextlib import closing
from pathlib import Path

from rows.rig import Timer

DRIVERS = Path(__file__).parents[1] / "peers"
MISSING = "it is not installed, or does not work here"


def bubblewrap(rig, folder, overlay=False):
    """Every namespace, as Transom has, and no seccomp filter, Landlock or cgroup."""
    program = os.environ.get("BENCH_OVERLAY_BWRAP") if overlay else shutil.which("bwrap")
    links = [
        word for name in ("bin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", name)
    ]
    system = ["--ro-bind", "/usr", "/usr", *links, "--proc", "/proc", "--dev", "/dev"]
    copy = ["--overlay-src", folder, "--tmp-overlay"] if overlay else ["--bind", folder]
    walls = ["--unshare-all", "--new-session", "--die-with-parent", "--tmpfs", "/tmp"]
    return program and rig.spawn(program, *walls, *system, *copy, folder, "--chdir", folder, "true")


def sandlock(rig, stack):
    python = os.environ.get("BENCH_SANDLOCK_PYTHON")
    return python and driven(rig, stack, python, DRIVERS / "time_sandlock.py")


def sandbox_runtime(rig, stack):
    modules, node = os.environ.get("BENCH_NODE_MODULES"), shutil.which("node")
    library = f"{modules}/@anthropic-ai/sandbox-runtime/dist/index.js"
    driver = DRIVERS / "time_sandbox_runtime.mjs"
    return modules and node and driven(rig, stack, node, driver, library)


def codex(rig):
    """The native program, without the Node script that starts it."""
    modules = os.environ.get("BENCH_NODE_MODULES")
    found = modules and list(Path(modules).glob("@openai/codex-linux-*/vendor/*/bin/codex"))
    return found and rig.spawn("sh", "-c", 'exec "$0" sandbox -- true 2>/dev/null', found[0])


def driven(rig, stack, *command):
    return stack.enter_context(closing(Timer(rig.transom, *command))).time


def working(contenders):
    """Those that are there, and can run `true` on this machine."""

    def works(contender):
        try:
            return contender and contender(1)
        except (RuntimeError, OSError):
            return False

    return {name: contender for name, contender in contenders.items() if works(contender)}
