"""Made-up git checkouts, the same on every run."""

import random
import time

WORDS = "return value index buffer if else for while const static name count size = + ( ) ;"
NEEDLE = "needle_in_the_tree"


def file_name(number):
    return f"src/part{number // 2000}/unit{number // 40}/file{number}.c"


def text(generator, size):
    lines = []
    while size > 0:
        lines.append(" ".join(generator.choices(WORDS.split(), k=8)) + "\n")
        size -= len(lines[-1])
    return "".join(lines)


def make_project(transom, files):
    """Forty files of 0.5 to 4 KB a folder, committed and packed. One has NEEDLE."""
    folder = transom.scratch / f"project-{files}"
    if folder.exists():
        return folder
    generator = random.Random(files)
    bodies = [text(generator, generator.randrange(512, 4096)) for _ in range(500)]
    for number in range(files):
        path = folder / file_name(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        mark = NEEDLE if number == files // 2 else number
        path.write_text(f"// {mark}\n{generator.choice(bodies)}")
    # Both git and Transom distrust a file that is as new as their last look at it.
    time.sleep(1)
    transom.git("init", "-q", "-b", "main", cwd=folder)
    transom.git("config", "gc.auto", "0", cwd=folder)
    one_pack = ("-c", "core.bigFileThreshold=1")
    transom.git(*one_pack, "add", "-A", cwd=folder, timeout=600)
    transom.git("commit", "-q", "-m", "Start", cwd=folder, timeout=600)
    transom.git("repack", "-q", "-d", cwd=folder, timeout=600)
    return folder


def spread(count, files):
    return [file_name(number * files // count) for number in range(count)]


def edit(folder, names):
    for name in names:
        with (folder / name).open("a") as file:
            file.write("// edited\n")


def edit_inside(rig, box, names):
    script = 'for name; do echo "// edited" >>"$name"; done'
    rig.daemon.execute(box.id, ["sh", "-c", script, "sh", *names])
