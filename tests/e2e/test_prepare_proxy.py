"""The prepare stage's proxy, with real package managers and registries of the test's own."""

import base64
import json
import os
import shutil
from contextlib import closing

import pytest

from audit_log import database_bytes, refuse
from harness import made_up_key
from loopback_proxy import LoopbackProxy
from preparing import FETCH, logged, prepare_table, stage_failure
from registries import make_certificate

# All that a command could read of the stage, for later.
KEEP_SURROUNDINGS = "cat /proc/[0-9]*/{environ,cmdline} /etc/transom-* >~/surroundings; true"


def fetched(transom, requests, *allowed, **keys):
    """What FETCH printed in a stage, for each request."""
    command = "\n".join(f"{FETCH} {request} >>~/fetched" for request in requests)
    transom.policy(prepare_table(command, *allowed, **keys))
    return transom.sh("cat ~/fetched").out.splitlines()


def decisions(transom):
    return [(one["destination"], one["decision"]) for one in logged(transom, "egress")]


def credential(url, user=""):
    login = f'user = "{user}"\n' if user else ""
    return f'[[prepare.credentials]]\nurl = "{url}"\n{login}key_env = "REGISTRY_KEY"\n'


@pytest.fixture
def key(transom):
    transom.env["REGISTRY_KEY"] = made_up_key()
    return transom.env["REGISTRY_KEY"]


def assert_nowhere(transom, *secrets):
    stored = [path for path in transom.store.rglob("*") if path.is_file() and not path.is_symlink()]
    assert any(path.name == "surroundings" for path in stored)
    for secret in secrets:
        assert secret.encode() not in database_bytes(transom)
        assert [path for path in stored if secret.encode() in path.read_bytes()] == []


def test_pip_installs_from_a_private_registry_with_a_credential_that_it_never_sees(
    transom, registry, key
):
    login = base64.b64encode(f"builder:{key}".encode()).decode()
    certificate = make_certificate(transom.scratch)
    index = registry(authorization=f"Basic {login}", certificate=certificate)
    index.add_wheel("answer", "VALUE = 42\n")
    transom.commit({".gitignore": ".venv\n", "requirements.txt": "answer\n"})
    pip = f".venv/bin/pip install --retries 0 --index-url {index.url}/simple -r requirements.txt"
    command = f"python3 -m venv .venv && {pip} && {{ {KEEP_SURROUNDINGS}; }}"
    more = credential(index.url, user="builder")
    transom.policy(prepare_table(command, index, ca_file=str(certificate), more=more))
    use = ".venv/bin/python -c 'import answer; print(answer.VALUE)'"
    record = transom.record(use, "--check", use)
    assert (record["stdout"], record["files"], record["checks"][0]["passed"]) == ("42\n", [], True)
    assert ("/simple/answer/", True) in [
        (e["path"], e["credential"]) for e in logged(transom, "egress")
    ]
    assert_nowhere(transom, key, login)


@pytest.mark.parametrize("private", [False, True])
def test_npm_installs_and_an_install_script_reaches_nothing_else(transom, registry, key, private):
    if not (npm := shutil.which("npm")):
        pytest.skip("npm is not installed")
    transom.env["PATH"] += f":{os.path.dirname(npm)}"
    certificate = make_certificate(transom.scratch) if private else None
    source = registry(authorization=f"Bearer {key}" if private else None, certificate=certificate)
    allow = [source.address]
    if private:  # Through a proxy, npm cannot check the certificate of a bare address.
        source.url = source.url.replace("127.0.0.1", "localhost")
        allow.append(source.url.removeprefix("https://"))
    beside = registry()
    tries = f"{FETCH} {beside.url}/ >tried\nno_proxy='*' {FETCH} {beside.url}/ >>tried\n"
    files = {"index.js": "module.exports = 42", "try.sh": tries}
    source.add_npm_package("answer", files, scripts={"postinstall": "sh try.sh"})
    manifest = json.dumps({"dependencies": {"answer": "1.0.0"}})
    transom.commit({".gitignore": "node_modules\n", "package.json": manifest})
    flags = "--no-package-lock --no-audit --no-update-notifier --fetch-retries 0"
    command = f"npm install {flags} --registry {source.url} && {{ {KEEP_SURROUNDINGS}; }}"
    keys = {"ca_file": str(certificate), "more": credential(source.url)} if private else {}
    transom.policy(prepare_table(command, allow=allow, **keys))
    record = transom.record("node -p 'require(\"answer\")'; cat node_modules/answer/tried")
    refusal = f"403 Transom: {beside.address} is not in prepare.allow."
    assert (record["stdout"].splitlines(), record["files"]) == (["42", refusal, "failed"], [])
    assert set(decisions(transom)) == {(allow[-1], "allowed"), (beside.address, "denied")}
    assert beside.requests == []
    assert_nowhere(transom, key)


def test_after_the_stage_the_same_request_fails(transom, registry):
    source = registry()
    request = f"{FETCH} {source.url}/"
    transom.policy(prepare_table(f"{request} >~/then; echo $http_proxy >~/proxy", source))
    again = f"{request}; http_proxy=$(cat ~/proxy) {request}"
    record = transom.record(f"cat ~/then; {again}; ! env | grep -i proxy", "--check", again)
    assert record["stdout"].splitlines() == ["200 hello", "failed", "failed"]
    assert record["checks"][0]["output"].split() == ["failed", "failed"]
    assert len(source.requests) == 1


def test_a_redirect_is_judged_as_a_new_request_and_takes_no_credential(transom, registry, key):
    source, listed, unlisted = registry(), registry(), registry()
    source.pages.update({"/good": f"{listed.url}/", "/bad": f"{unlisted.url}/"})
    requests = [f"{source.url}/good", f"{source.url}/bad"]
    answers = fetched(transom, requests, source, listed, more=credential(source.url))
    assert [answer[:3] for answer in answers] == ["200", "403"]
    assert (listed.requests, unlisted.requests) == ([("GET", "/", None)], [])


def test_a_credential_only_fetches_beneath_its_path_and_is_not_echoed(transom, registry, key):
    source = registry()
    source.pages["/own/echo"] = lambda headers: headers["Authorization"].encode()
    paths = ["/own/echo", "/owner", "/own/../", "/own/%2e%2e/", "/own/echo PUT"]
    requests = [source.url + path for path in paths]
    answers = fetched(transom, requests, source, more=credential(f"{source.url}/own"))
    assert [offered for _, _, offered in source.requests] == [f"Bearer {key}", None, None, None]
    assert answers[0].startswith("200 Bearer ")
    assert key not in answers[0]
    assert "only for fetching" in answers[-1]


def test_no_range_cookie_or_compression_carries_a_credential_inside(transom, registry, key):
    source = registry()
    source.pages["/"] = lambda headers: f"range: {headers['Range']}".encode()
    source.headers["Set-Cookie"] = "session=1"
    request = f"GET {source.url}/ HTTP/1.0\\r\\nRange: bytes=0-9\\r\\n\\r\\n"
    command = f"exec 3<>/dev/tcp/127.0.0.1/28713; printf '{request}' >&3; cat <&3 >~/answer"
    transom.policy(prepare_table(command, source, more=credential(source.url)))
    answer = transom.sh("cat ~/answer").out
    assert answer.endswith("range: None")
    assert "session" not in answer
    source.headers["Content-Encoding"] = "gzip"
    (answer,) = fetched(transom, [source.url], source, more=credential(source.url))
    assert answer.startswith("502")
    assert "compressed" in logged(transom, "prepare_result")[0]["problems"]


def test_a_credential_that_is_missing_or_would_enter_the_sandbox_is_refused(transom, registry, key):
    source = registry()
    transom.policy(prepare_table("true", source, more=credential(source.url)))
    assert "REGISTRY_KEY" in transom.sh("true", env={"REGISTRY_KEY": None}, status=125).err
    assert "never enters" in transom.sh("true", "--env", "REGISTRY_KEY", status=125).err


def test_https_without_a_credential_is_a_tunnel(transom, registry):
    certificate = make_certificate(transom.scratch)
    source = registry(certificate=certificate)
    assert fetched(transom, [source.url], source, ca_file=str(certificate)) == ["200 hello"]
    assert [one["method"] for one in logged(transom, "egress")] == ["CONNECT"]


def test_a_credential_goes_to_no_server_that_is_not_trusted(transom, registry, key):
    source = registry(certificate=make_certificate(transom.scratch))
    (answer,) = fetched(transom, [source.url], source, more=credential(source.url))
    assert "prepare.ca_file" in answer
    assert source.requests == []


def test_a_name_that_leads_to_loopback_needs_that_address_listed(transom, registry):
    source = registry()
    name = f"localhost:{source.server_port}"
    (answer,) = fetched(transom, [f"http://{name}/"], allow=[name])
    assert "add it to prepare.internal" in answer
    assert source.requests == []
    assert fetched(transom, [f"http://{name}/"], allow=[name, source.address]) == ["200 hello"]


def test_it_chains_to_the_operators_proxy_whose_login_stays_outside(transom, registry):
    source = registry()
    with closing(LoopbackProxy(source.server_port, login=b"operator:made-up-password")) as proxy:
        transom.env["HTTPS_PROXY"] = f"http://operator:made-up-password@{proxy.address}"
        listed, other = "packages.invalid:80", "other.invalid:80"
        command = f"{FETCH} http://{listed}/; {FETCH} http://{other}/; env"
        transom.policy(prepare_table(f"({command}) >~/seen", allow=[listed]))
        seen = transom.sh("cat ~/seen").out
    assert [line[:3] for line in seen.splitlines()[:2]] == ["200", "403"]
    assert proxy.targets == [listed]
    assert "made-up-password" not in seen + transom("audit").out


@pytest.mark.parametrize("limit", [{"max_connections": 2}, {"max_bytes": "64KiB"}])
def test_a_limit_ends_the_stage(transom, registry, limit):
    source = registry()
    source.pages["/"] = b"x" * 30_000
    transom.policy(
        prepare_table(f"while :; do {FETCH} {source.url}/; done >/dev/null", source, **limit)
    )
    assert f"Raise prepare.{next(iter(limit))}" in stage_failure(transom)
    assert len(source.requests) == (2 if "max_connections" in limit else 3)


def test_an_attempt_that_cannot_be_logged_is_not_made(transom, registry):
    source = registry()
    transom.policy(prepare_table(f"{FETCH} {source.url}/", source))
    refuse(transom, "egress")
    assert transom.record("true", status=125)["error"]["code"] == "store_error"
    assert source.requests == []
