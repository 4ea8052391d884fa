"""An agent for `exec --gateway`. Its argument lists requests, and it prints a line for each."""

import json
import os
import sys
import urllib.error
import urllib.request


def ask(path, body=None, token=None):
    is_anthropic = "messages" in path
    base = os.environ["ANTHROPIC_BASE_URL"]
    token = token or os.environ["ANTHROPIC_API_KEY" if is_anthropic else "OPENAI_API_KEY"]
    headers = {"x-api-key": token} if is_anthropic else {"Authorization": f"Bearer {token}"}
    data = None if body is None else json.dumps(body).encode()
    try:
        return urllib.request.urlopen(urllib.request.Request(base + path, data, headers))
    except urllib.error.HTTPError as refusal:
        return refusal


for request in json.loads(sys.argv[1]):
    answer = ask(**request)
    print(json.dumps([answer.status, answer.read().decode()]), flush=True)
