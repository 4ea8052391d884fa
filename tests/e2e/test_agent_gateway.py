"""`transom exec --gateway`: an agent inside reaches one model, with a token for its run alone."""

import json
import signal
import socket
from pathlib import Path

import pytest

from audit_log import database_bytes, refuse
from harness import MODEL, changes
from preparing import FETCH, logged
from scripted_gateway import (
    APIS_BY_PATH,
    INPUT_TOKENS_PER_TURN,
    PATIENCE_SECONDS,
    Hold,
    Raw,
    refusal,
)

AGENT = ["python3", "-I", "-c", Path(__file__).with_name("small_agent.py").read_text()]
CHAT = "/v1/chat/completions"
each_path = pytest.mark.parametrize("path", APIS_BY_PATH)


def asking(path=CHAT, **fields):
    said = {"input" if "responses" in path else "messages": [{"role": "user", "content": "Hi"}]}
    return {"path": path, "body": {"model": MODEL, "stream": True, **said, **fields}}


def arguments(*requests):
    return "exec", "--gateway", "--json", "--", *AGENT, json.dumps(requests)


def converse(transom, *requests, status=0):
    """The run's record, and a status and a body for each request."""
    record = transom(*arguments(*requests), status=status).json
    return record, [json.loads(line) for line in record["stdout"].splitlines()]


def refused_as(path, answer):
    """The status and the error's type, once its shape has been checked."""
    status, body = answer[0], json.loads(answer[1])
    if "messages" in path:
        assert (body["type"], set(body["error"])) == ("error", {"type", "message"})
        return status, body["error"]["type"]
    assert (set(body), set(body["error"])) == ({"error"}, {"message", "type", "param", "code"})
    return status, body["error"]["code"]


def in_dialect(path, openai, anthropic):
    return anthropic if "messages" in path else openai


@each_path
def test_a_request_gets_the_real_key_and_is_counted_and_logged(transom, gateway, path):
    gateway.script("First.", "Second.")
    record, answers = converse(transom, asking(path), asking(path))
    assert [status for status, _ in answers] == [200, 200]
    assert [request.path for request in gateway.requests] == [path, path]
    assert (record["model"], record["usage"]["requests"]) == (MODEL, 2)
    assert record["usage"]["input_tokens"] == 2 * INPUT_TOKENS_PER_TURN
    assert [one["api"] for one in logged(transom, "request")] == [APIS_BY_PATH[path]] * 2
    assert [one["text"] for one in logged(transom, "reply")] == ["First.", "Second."]
    assert "transom-run-" not in str(gateway.requests)


@each_path
def test_another_model_path_or_token_and_a_web_tool_are_refused(transom, gateway, path):
    dead = transom.sh("echo $OPENAI_API_KEY", "--gateway").out.strip()
    assert dead.startswith("transom-run-")
    _, answers = converse(
        transom,
        asking(path, model="other"),
        asking(path, tools=[{"type": "web_search"}]),
        asking(f"{path}/../files"),
        {**asking(path), "token": dead},
    )
    denied = (403, in_dialect(path, "permission_denied", "permission_error"))
    assert [refused_as(path, answer) for answer in answers] == [
        denied,
        denied,
        (404, in_dialect(path, "unknown_url", "not_found_error")),
        (401, in_dialect(path, "invalid_api_key", "authentication_error")),
    ]
    assert gateway.requests == []
    assert [one["decision"] for one in logged(transom, "agent_call")] == ["denied"] * 4


@each_path
@pytest.mark.parametrize("budget", ["requests = 1", f"tokens = {INPUT_TOKENS_PER_TURN + 1}"])
def test_a_spent_budget_is_refused_and_is_the_runs_outcome(transom, gateway, path, budget):
    transom.policy(f"[budget]\n{budget}\n")
    gateway.script("One.", "Two.")
    record, (first, second) = converse(transom, asking(path), asking(path), status=None)
    assert first[0] == 200
    assert refused_as(path, second) == (
        402,
        in_dialect(path, "insufficient_quota", "billing_error"),
    )
    assert (record["status"], len(gateway.requests)) == ("budget_exceeded", 1)


def test_the_key_is_nowhere_inside_even_if_the_gateway_echoes_it(transom, gateway):
    transom.policy('[model.headers]\nX-Pass = "made-up-1234567890"\n')
    echo = f"your key is {gateway.key} or made-up-1234567890"
    gateway.script(
        Raw(200, json.dumps({"echo": echo}).encode()), refusal(400, echo), refusal(401, echo)
    )
    _, answers = converse(transom, asking(), asking(), asking())
    assert [status for status, _ in answers] == [200, 400, 403]
    # The record is redacted, so the command does the looking.
    gateway.script(Raw(200, json.dumps({"echo": echo}).encode()), refusal(400, echo))
    look = '{ "$@"; cat /proc/[0-9]*/{environ,cmdline}; } | base64 -w0'
    agent = [*AGENT, json.dumps([asking(), asking()])]
    encoded = transom("exec", "--gateway", "--", "bash", "-c", look, "-", *agent).stdout
    seen = transom.host("base64", "-d", stdin=encoded).out
    assert seen.count("your key is") == 2
    assert gateway.key not in seen
    assert "1234567890" not in seen
    assert gateway.key.encode() not in database_bytes(transom)


def test_the_result_is_an_ordinary_run_whose_checks_have_no_gateway(transom, gateway):
    models = f"{FETCH} http://127.0.0.1:28713/v1/models"
    script = f"echo 1 >new; {models}; {FETCH} {gateway.base_url}/models"
    record = transom.record(script, "--gateway", "--check", f"{models}; test -z $OPENAI_API_KEY")
    assert [line[:3] for line in record["stdout"].splitlines()] == ["401", "fai"]
    assert (changes(record), record["checks"][0]["output"]) == ({"new": "added"}, "failed\n")
    assert record["checks"][0]["passed"]
    assert transom.sh(models, "--from", "last").out == "failed\n"
    transom("apply", record["id"])
    assert (transom.workspace / "new").read_text() == "1\n"


def test_a_cancel_ends_a_request_at_once(transom, gateway):
    hold = Hold()
    gateway.script(hold, "Never asked for.")
    process = transom.start(*arguments(asking(), asking()))
    hold.wait_until_reached()
    process.send_signal(signal.SIGINT)
    record = transom.finish(process, status=None).json
    assert (record["status"], len(gateway.requests)) == ("cancelled", 1)
    assert [one["error"] for one in logged(transom, "reply")] == ["cancelled"]


def test_a_reply_reaches_the_agent_as_it_comes(transom):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_SECONDS)
        first_line = AGENT[-1].replace("answer.read()", "answer.readline()")
        flags = ("--gateway", "--base-url", f"http://127.0.0.1:{server.getsockname()[1]}/v1")
        process = transom.start(
            "exec", *flags, "--", *AGENT[:-1], first_line, json.dumps([asking()])
        )
        with server.accept()[0] as unfinished:
            unfinished.sendall(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: {}\n\n"
            )
            assert json.loads(transom.finish(process).stdout) == [200, "data: {}\n"]


def test_an_agent_that_hangs_up_is_charged_all_the_same(transom, gateway):
    usage = {"prompt_tokens": 5, "completion_tokens": 15_000}
    pieces = [{"choices": [{"delta": {"content": "x"}}]}] * 20_000
    pieces.append({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage})
    stream = "".join(f"data: {json.dumps(piece)}\n\n" for piece in pieces).encode()
    gateway.script(Raw(200, stream, {"Content-Type": "text/event-stream"}))
    transom.policy("[budget]\ntokens = 15_000\n")
    impatient = AGENT[-1].replace("answer.read().decode()", "answer.close()")
    command = [*AGENT[:-1], impatient, json.dumps([asking(), asking()])]
    record = transom("exec", "--gateway", "--json", "--", *command, status=None).json
    assert (record["usage"]["output_tokens"], record["status"]) == (15_000, "budget_exceeded")


def test_a_reply_that_is_cut_counts_as_its_cap(transom, gateway):
    gateway.script(Raw(200, b"data: {}\n\n", {"Content-Length": 99, "Connection": "close"}))
    record, _ = converse(transom, asking(max_tokens=700), status=None)
    assert (record["usage"]["output_tokens"], record["usage"]["estimated"]) == (700, True)


def test_the_agent_can_look_up_its_model_and_no_other(transom):
    paths = ["/v1/models", f"/v1/models/{MODEL}", "/v1/models/other"]
    _, (listed, one, other) = converse(transom, *({"path": path} for path in paths))
    assert json.loads(listed[1])["data"] == [json.loads(one[1])]
    assert (json.loads(one[1])["id"], other[0]) == (MODEL, 404)


def test_the_time_budget_applies(transom):
    transom.policy('[budget]\ntime = "300ms"\n')
    record = transom.record("sleep 600", "--gateway", status=None)
    assert record["error"]["code"] == "budget_exceeded"


def test_a_request_that_cannot_be_logged_is_not_sent(transom, gateway):
    refuse(transom, "request")
    record, _ = converse(transom, asking(), status=125)
    assert (record["error"]["code"], gateway.requests) == ("store_error", [])


def test_what_is_missing_is_said_before_the_agent_starts(transom):
    assert "--model" in transom.sh("true", "--gateway", env={"TRANSOM_MODEL": None}, status=125).err
    assert "--gateway" in transom.sh("true", "--model", MODEL, status=125).err
    assert transom("list", "--json").json["runs"] == []
