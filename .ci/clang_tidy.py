"""Runs clang-tidy on the given files, but not on those that already passed as they are now.

It checks the sources that the build compiles, so in a unity build it checks a folder at a time.

A pass is remembered under a digest of all that decides it: the tool, its configuration, the compile
flags, and the bytes of the source and of every header it includes. The checkout's own path is left
out, so that a fresh clone shares the cache. Run it from the root of the checkout.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

CLANG_TIDY = "clang-tidy-19"
SCAN_DEPS = "clang-scan-deps-19"
CLANG = "/usr/bin/clang++-19"  # Named in full so that the scanner finds clang's own headers.
GCC_ONLY_FLAGS = {"-Wno-restrict", "-Wno-subobject-linkage"}
# libstdc++ 12's stable_sort calls a function that it deprecates. GCC still checks our own calls.
CLANG_FLAGS = ("-Wno-deprecated-declarations",)
UNUSED_ENTRY_SECONDS = 30 * 24 * 3600
JOBS = len(os.sched_getaffinity(0))
ROOT = Path.cwd()
CONFIG = ROOT / ".clang-tidy"


@dataclass(frozen=True)
class Source:
    path: Path
    directory: str
    arguments: tuple[str, ...]


def load_sources(build: Path) -> list[Source]:
    sources = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        flags = [flag for flag in shlex.split(entry["command"])[1:] if flag not in GCC_ONLY_FLAGS]
        sources.append(
            Source(Path(entry["file"]).resolve(), entry["directory"], (CLANG, *flags, *CLANG_FLAGS))
        )
    return sources


def select(
    sources: list[Source], inputs: dict[Path, list[Path]], files: list[Path]
) -> list[Source]:
    """The sources that are or that include one of `files`."""
    wanted = {file.resolve() for file in files}
    if unbuilt := wanted.difference(*inputs.values()):
        sys.exit(
            f"{min(unbuilt)} is not built, so it cannot be checked. Add it to a CMakeLists.txt."
        )
    return [source for source in sources if not wanted.isdisjoint(inputs[source.path])]


def write_database(folder: Path, sources: list[Source]) -> Path:
    entries = [
        {"file": str(source.path), "directory": source.directory, "arguments": source.arguments}
        for source in sources
    ]
    database = folder / "compile_commands.json"
    database.write_text(json.dumps(entries))
    return database


def find_inputs(database: Path) -> dict[Path, list[Path]]:
    """Maps each source to the files that compiling it reads, itself included."""
    command = [SCAN_DEPS, f"-compilation-database={database}", "-format=experimental-full"]
    scan = subprocess.run([*command, "-j", str(JOBS)], stdout=subprocess.PIPE, check=False)
    if scan.returncode != 0:
        sys.exit("Could not list the included headers. Fix the error above, or build first.")
    resolve = functools.cache(lambda name: Path(name).resolve())
    return {
        resolve(job["input-file"]): [resolve(name) for name in job["file-deps"]]
        for unit in json.loads(scan.stdout)["translation-units"]
        for job in unit["commands"]
    }


@functools.cache
def describe(path: Path) -> str:
    # A unity source names its files in full.
    content = path.read_bytes().replace(bytes(ROOT) + b"/", b"<root>/")
    return f"{path} {hashlib.sha256(content).hexdigest()}"


def tool_version() -> str:
    # The other lines name the processor, which decides nothing.
    lines = subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()
    return " ".join(line for line in lines if "version" in line)


def cache_key(source: Source, inputs: list[Path], version: str) -> str:
    parts = [version, *source.arguments, *map(describe, [Path(__file__), CONFIG, *inputs])]
    # The added slash makes a flag that ends in the root, such as -I, match too.
    portable = [f"{part}/".replace(f"{ROOT}/", "<root>/") for part in parts]
    return hashlib.sha256("\0".join(portable).encode()).hexdigest()


def check(source: Source, database: Path, stamp: Path) -> bool:
    started = time.monotonic()
    command = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", f"-p={database.parent}"]
    command.append(str(source.path))
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    passed = result.returncode == 0
    report = f"{'ok' if passed else 'FAILED'} {os.path.relpath(source.path)}"
    report += f" ({time.monotonic() - started:.0f} s)\n"
    print(report if passed else report + result.stdout + result.stderr, end="", flush=True)
    if passed:
        stamp.touch()
    return passed


def drop_unused_entries(cache: Path) -> None:
    for stamp in cache.iterdir():
        if stamp.stat().st_mtime < time.time() - UNUSED_ENTRY_SECONDS:
            stamp.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the CMake build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where passes are remembered")
    parser.add_argument("files", type=Path, nargs="+")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)

    sources = load_sources(options.build)
    version = tool_version()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(JOBS) as pool:
        database = write_database(Path(folder), sources)
        inputs = find_inputs(database)
        sources = select(sources, inputs, options.files)
        stamps = {s: options.cache / cache_key(s, inputs[s.path], version) for s in sources}
        checks = []
        # The heaviest first, so that no core idles at the end.
        for source in sorted(sources, key=lambda s: len(inputs[s.path]), reverse=True):
            if stamps[source].exists():
                stamps[source].touch()
            else:
                checks.append(pool.submit(check, source, database, stamps[source]))
        try:
            failures = sum(not finished.result() for finished in as_completed(checks))
        finally:
            pool.shutdown(cancel_futures=True)  # Ctrl-C must not start the rest.

    drop_unused_entries(options.cache)
    cached = len(sources) - len(checks)
    print(f"clang-tidy: {len(checks)} checked, {cached} unchanged, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
