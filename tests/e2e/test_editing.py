"""An edit changes the bytes that it names and no others, whichever tool makes it."""

import pytest

from harness import changes
from scripted_gateway import call
from trees import Executable, Link


def edit_file(path, old, new):
    return call("edit_file", path=path, old_string="\n".join(old), new_string="\n".join(new))


def hunk(old, new):
    return "".join(f"-{line}\n" for line in old) + "".join(f"+{line}\n" for line in new)


def envelope(path, old, new):
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n{hunk(old, new)}*** End Patch\n"
    return call("apply_patch", patch=patch)


def unified_diff(path, old, new):
    header = f"--- a/{path}\n+++ b/{path}\n@@ -1,{len(old)} +1,{len(new)} @@\n"
    return call("apply_patch", patch=header + hunk(old, new))


every_editor = pytest.mark.parametrize("editor", [edit_file, envelope, unified_diff])

# Name: the file, its first lines, what replaces them, the file afterwards.
EDITS = {
    "crlf": (b"a\r\nb\r\n", ["a", "b"], ["a", "x", "b"], b"a\r\nx\r\nb\r\n"),
    "crlf-one-line": (b"a\r\nb\r\n", ["a"], ["a", "x"], b"a\r\nx\r\nb\r\n"),
    "mixed-endings": (b"a\nb\r\nc\n", ["a"], ["x"], b"x\nb\r\nc\n"),
    "latin-1": (b"n=1\ncaf\xe9\n", ["n=1"], ["n=2"], b"n=2\ncaf\xe9\n"),
    "shift-jis": (b"n=1\n\x93\xfa\x96\x7b\n", ["n=1"], ["n=é"], b"n=\xc3\xa9\n\x93\xfa\x96\x7b\n"),
    "byte-order-mark": (b"\xef\xbb\xbfa\nb\n", ["b"], ["x"], b"\xef\xbb\xbfa\nx\n"),
    "no-final-newline": (b"a\nb", ["a"], ["x"], b"x\nb"),
    "blank-last-line": (b"a\nb\n\n", ["a"], ["x"], b"x\nb\n\n"),
    "trailing-blanks": (b"a\n\tb  \n", ["a"], ["x"], b"x\n\tb  \n"),
    "dollars": (b"k=V;\n", ["k=V;"], [r"k=$& $$ $' \1 \0 %s;"], b"k=$& $$ $' \\1 \\0 %s;\n"),
    "pattern-characters": (b"a.*[b\nab\n", ["a.*[b"], ["x"], b"x\nab\n"),
}


@every_editor
def test_an_edit_leaves_every_other_byte_alone(transom, editor):
    transom.write({name: before for name, (before, _, _, _) in EDITS.items()})
    run = transom.play(*[editor(name, old, new) for name, (_, old, new, _) in EDITS.items()])
    transom("apply", run.record["id"])
    found = {name: (transom.workspace / name).read_bytes() for name in EDITS}
    assert found == {name: after for name, (_, _, _, after) in EDITS.items()}, run.results


def write_file(path, _old, new):
    return call("write_file", path=path, content="".join(f"{line}\n" for line in new))


@pytest.mark.parametrize("editor", [edit_file, envelope, unified_diff, write_file])
def test_an_edited_file_keeps_its_mode(transom, editor):
    transom.write({"run.sh": Executable("echo old\n"), "private": "echo old\n"})
    (transom.workspace / "private").chmod(0o600)
    run = transom.play(
        *[editor(name, ["echo old"], ["echo new"]) for name in ("run.sh", "private")]
    )
    assert "old mode" not in transom("diff", "last").out
    transom("apply", run.record["id"])
    for name, mode in {"run.sh": 0o755, "private": 0o600}.items():
        assert (transom.workspace / name).read_text() == "echo new\n"
        assert (transom.workspace / name).stat().st_mode & 0o777 == mode


@every_editor
def test_an_edit_through_a_link_changes_its_target_and_keeps_the_link(transom, editor):
    transom.write({"f": "one\ntwo\n", "l": Link("f")})
    run = transom.play(editor("l", ["one", "two"], ["one", "two", "three"]))
    assert changes(run.record) == {"f": "modified"}
    transom("apply", run.record["id"])
    assert (transom.workspace / "f").read_text() == "one\ntwo\nthree\n"
    assert (transom.workspace / "l").is_symlink()


def test_an_ambiguous_edit_changes_nothing_and_says_what_to_do(transom):
    transom.write({"f": "x x\n"})
    arguments = {"path": "f", "old_string": "x", "new_string": "xx"}
    refused = transom.play(call("edit_file", **arguments))
    assert "replace_all" in refused.results[0]
    assert refused.record["files"] == []

    transom.play(call("edit_file", **arguments, replace_all=True))
    transom("apply", "last")
    assert (transom.workspace / "f").read_text() == "xx xx\n"


def test_a_patch_that_fails_in_one_file_changes_none(transom):
    transom.write({"a": "1\n", "b": "2\n"})
    sections = "*** Update File: a\n@@\n-1\n+one\n*** Update File: b\n@@\n-absent\n+two\n"
    run = transom.play(call("apply_patch", patch=f"*** Begin Patch\n{sections}*** End Patch\n"))
    assert "No file was changed" in run.results[0]
    assert run.record["files"] == []


def test_a_read_numbers_the_lines_that_were_asked_for(transom):
    transom.write({"f": "alpha\nbeta\ngamma\ndelta\n"})
    (result,) = transom.play(call("read_file", path="f", offset=2, limit=2)).results
    assert [line.split() for line in result.splitlines()[:2]] == [["2", "beta"], ["3", "gamma"]]
    assert "delta" not in result
