"""The commands that read and manage runs and policies."""

import re

import pytest

from scripted_gateway import shell

COMMANDS = ["run", "exec", "demo", "list", "show", "diff", "apply", "discard", "policy"]


def listed(transom, *flags, **options):
    return [run["id"] for run in transom("list", "--json", *flags, **options).json["runs"]]


def test_version_and_help_need_no_state(transom):
    assert re.fullmatch(r"transom \d+\.\d+\.\d+\n", transom("--version").out)
    overview = transom("--help").out
    for command in COMMANDS:
        assert re.search(rf"^\s+{command}\s", overview, re.MULTILINE), command
    for command in [*COMMANDS, "policy init", "policy check"]:
        assert command in transom(*command.split(), "--help").out
    run_help = transom("run", "--help").out
    for flag in ["-C", "--policy", "--json", "--from", "--continue", "--model", "--key-file"]:
        assert flag in run_help
    assert list(transom.home.iterdir()) == []


def test_bad_usage_exits_2_with_a_message(transom, gateway):
    for arguments in [
        ["frobnicate"],
        ["run"],
        ["run", ""],
        ["run", "--bogus", "Go."],
        ["run", "--timeout", "soon", "Go."],
        ["run", "--api", "smoke-signals", "Go."],
        ["run", "--from", "last", "--continue", "last", "Go."],
        ["show"],
        ["policy", "frobnicate"],
    ]:
        result = transom(*arguments, status=2)
        assert (result.out, result.err[:9]) == ("", "transom: "), arguments
    assert transom("run", "--json", status=2).json["error"]["code"] == "usage"
    assert gateway.requests == []


def test_list_shows_this_workspaces_runs_newest_first(transom):
    assert listed(transom) == []
    other = transom.scratch / "other"
    other.mkdir()
    first, second = (transom.record("true")["id"] for _ in range(2))
    elsewhere = transom.record("true", "-C", other)["id"]

    assert listed(transom) == [second, first]
    assert listed(transom, "-C", other) == [elsewhere]
    assert listed(transom, "--all") == [elsewhere, second, first]
    table = transom("list").out
    assert (first in table, second in table, elsewhere in table) == (True, True, False)
    assert transom("show", "last", "--json").json["id"] == second


def test_an_id_may_be_a_prefix_and_an_unknown_one_is_named(transom):
    assert "transom: " in transom("show", "last", status=1).err
    run_id = transom.record("true")["id"]
    assert transom("show", run_id[:3], "--json").json["id"] == run_id
    for command in ["show", "diff", "apply", "discard"]:
        assert "no-such-run" in transom(command, "no-such-run", status=1).err
    for not_a_prefix in ["%", "_" * len(run_id), "../" + run_id]:
        assert (
            transom("show", not_a_prefix, "--json", status=1).json["error"]["code"] == "not_found"
        )
    assert "no-such-run" in transom("run", "--from", "no-such-run", "Go.", status=1).err
    assert "no-such-run" in transom("run", "--continue", "no-such-run", "Go.", status=1).err


def test_a_run_ends_by_naming_its_files_and_the_next_commands(transom, gateway):
    gateway.script(shell("touch made.txt"), "All finished.")
    result = transom("run", "Go.")
    (run_id,) = listed(transom)
    for expected in ["All finished.", "made.txt", f"transom apply {run_id}"]:
        assert expected in result.out + result.err


def test_show_summarises_a_run_and_can_add_its_transcript(transom):
    run_id = transom.play(shell("touch made.txt; echo $((6 * 7))-said"), task="My task.").record[
        "id"
    ]
    summary = transom("show", run_id).out
    for expected in [run_id, "completed", "made.txt"]:
        assert expected in summary
    assert "42-said" not in summary
    transcript = transom("show", run_id, "--transcript").out
    for expected in ["My task.", "run_command", "42-said", "Done."]:
        assert expected in transcript


def test_diff_narrows_to_paths_and_summarises(transom):
    transom.record("mkdir src; seq 3 >src/a; seq 1 >src2; seq 1 >top")

    def files_in_diff(*paths):
        return re.findall(r"^\+\+\+ b/(.*)", transom("diff", "last", *paths).out, re.MULTILINE)

    assert files_in_diff() == ["src/a", "src2", "top"]
    assert files_in_diff("src") == files_in_diff("src/") == ["src/a"]
    assert files_in_diff("top", "./src/a") == ["src/a", "top"]
    summary = transom("diff", "last", "--stat").out
    assert re.search(r"src/a\b.*\b3\b", summary)
    assert "@@" not in summary


def test_discard_drops_the_files_and_keeps_the_record(transom):
    transom.write({"f": "1\n"})
    dropped = transom.record("echo 2 >>f")["id"]
    child = transom.record("touch g", "--from", dropped)["id"]
    transom("discard", dropped)

    assert transom("show", dropped, "--json").json["discarded"] is True
    for arguments in [["diff", dropped], ["apply", dropped], ["run", "--from", dropped, "Go."]]:
        assert "discarded" in transom(*arguments, status=1).err
    transom("apply", child)
    assert (transom.workspace / "f").read_text() == "1\n2\n"


def test_discard_frees_the_space(transom):
    def store_size():
        return sum(path.lstat().st_size for path in transom.store.rglob("*"))

    transom.record("head -c 2M /dev/urandom >big")
    before = store_size()
    transom("discard", "last")
    assert store_size() < before - (1 << 20)


@pytest.mark.parametrize(
    ("variable", "below"), [("TRANSOM_HOME", ""), ("XDG_STATE_HOME", "transom")]
)
def test_a_variable_moves_the_store(transom, variable, below):
    env = {variable: transom.scratch / "state"}
    run_id = transom.record("true", env=env)["id"]
    assert any((transom.scratch / "state" / below).iterdir())
    assert not transom.store.exists()
    assert listed(transom, env=env) == [run_id]


def test_policy_init_writes_a_starter_that_works(transom):
    starter = transom("policy", "init", "-").out
    assert not transom.default_policy.exists()
    transom("policy", "init")
    transom("policy", "init", "named.toml")
    assert transom.default_policy.read_text() == starter
    assert (transom.workspace / "named.toml").read_text() == starter

    transom("policy", "check")
    transom("policy", "check", "named.toml")
    transom.play(shell("true"))


def test_policy_init_never_overwrites(transom):
    transom.policy("# mine\n")
    result = transom("policy", "init", status=None)
    assert result.status in (1, 2)
    assert str(transom.default_policy) in result.err
    assert transom.default_policy.read_text() == "# mine\n"


def test_policy_check_reads_the_file_that_is_named(transom):
    transom.write({"bad.toml": "[budgett]\n"})
    transom("policy", "check")
    for arguments in [["bad.toml"], ["--policy", "bad.toml"]]:
        assert "budgett" in transom("policy", "check", *arguments, status=2).err


def test_a_policy_comes_from_the_operator_and_never_from_the_workspace(transom):
    def policy(source):
        return f'[sandbox]\nenv = {{ SOURCE = "{source}" }}\n'

    def source(*flags, **env):
        return transom.sh('printf %s "$SOURCE"', *flags, env=env).out

    planted = ["policy.toml", "transom.toml", ".transom/policy.toml", ".config/transom/policy.toml"]
    transom.write(dict.fromkeys(planted, policy("workspace")))
    assert source() == ""
    transom.policy(policy("default"))
    assert source() == "default"
    (transom.home / "named.toml").write_text(policy("variable"))
    assert source(TRANSOM_POLICY=transom.home / "named.toml") == "variable"
    assert (
        source("--policy", "policy.toml", TRANSOM_POLICY=transom.home / "named.toml") == "workspace"
    )
