"""A daemon, a project, and the means to time contenders against each other."""

import json
import os
import statistics
import subprocess
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace

from harness import BUILD, Transom, made_up_key, scratch_folder
from served import Daemon, methods

STOPWATCH = BUILD / "tests" / "bin" / "stopwatch"
TRUE = {"argv": ["true"]}
# Only counts are raised. The walls, the gate, the limits and the audit log are the defaults.
POLICY = "budget.tool_calls = 1_000_000"
QUOTAS = ("--max-sandboxes", "2048", "--max-client-sandboxes", "2048")
PATIENCE_SECONDS = 600


class Timer:
    """A process that answers jobs as stopwatch.cc does."""

    def __init__(self, transom, *command):
        self.process = subprocess.Popen(
            command,
            env=transom.env,
            cwd=transom.workspace,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.answers = []

    def time(self, repeat, *steps):
        """The seconds that each repeat took."""
        print(json.dumps({"repeat": repeat, "steps": steps}), file=self.process.stdin, flush=True)
        result = json.loads(self.process.stdout.readline() or '{"error": "it ended"}')
        if "error" in result:
            raise RuntimeError(f"{self.process.args[0]}: {result['error']}")
        self.answers = [bytes.fromhex(answer) for answer in result["answers"]]
        return result["seconds"]

    def close(self):
        self.process.communicate()


class Rig:
    """`spawn`, `call`, `execute` and `tool` give contenders: from a count to that many times."""

    def __init__(self, transom, daemon, stopwatch):
        self.transom = transom
        self.daemon = daemon
        self.stopwatch = stopwatch

    def spawn(self, *argv):
        return lambda count: self.stopwatch.time(count, {"spawn": list(map(str, argv))})

    def step(self, rpc, **fields):
        method = methods()[rpc]
        request = method.request(**fields).SerializeToString().hex()
        return {"target": self.daemon.address, "method": method.path, "request": request}

    def answers(self, rpc):
        return [methods()[rpc].response.FromString(answer) for answer in self.stopwatch.answers]

    def call(self, rpc, check=None, after=(), **fields):
        """`check` must hold of every answer. The steps `after` which it comes are timed too."""
        step = self.step(rpc, **fields)

        def contender(count):
            seconds = self.stopwatch.time(count, *after, step)
            for answer in self.answers(rpc):
                assert check is None or check(answer), f"{rpc} answered {str(answer)[:1000]}"
            return seconds

        return contender

    def execute(self, command, **fields):
        def succeeded(answer):
            return answer.HasField("exit") and answer.exit.code == 0 and not answer.exit.truncated

        return self.call("Execute", succeeded, command=command, **fields)

    def tool(self, sandbox_id, name, expected, **arguments):
        return self.call(
            "CallTool",
            lambda answer: not answer.is_error and expected in answer.text,
            sandbox_id=sandbox_id,
            name=name,
            arguments=json.dumps(arguments),
        )

    def open(self, folder):
        return self.daemon.create(folder, deadline=PATIENCE_SECONDS)

    def close_all_but(self, *kept):
        """Closes and discards the others, and with them any snapshot that only they had."""
        ids = {box.id for box in kept}
        while others := [
            box.id for box in self.daemon.call("ListSandboxes").sandboxes if box.id not in ids
        ]:
            for other in others:
                self.daemon.call("CloseSandbox", sandbox_id=other, deadline=PATIENCE_SECONDS)
                self.daemon.call("DiscardRun", run_id=other, deadline=PATIENCE_SECONDS)


@contextmanager
def new_rig(program):
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder())
        no_gateway = SimpleNamespace(key=made_up_key(), base_url="http://127.0.0.1:9/v1")
        transom = stack.enter_context(closing(Transom(program, scratch, no_gateway)))
        daemon = Daemon(transom)
        daemon.policy(POLICY)
        daemon.start(*QUOTAS)
        stack.callback(daemon.process.wait, PATIENCE_SECONDS)
        stack.callback(daemon.process.terminate)
        yield Rig(transom, daemon, stack.enter_context(closing(Timer(transom, STOPWATCH))))


class Samples(list):
    @property
    def median(self):
        return statistics.median(self)

    @property
    def p99(self):
        return statistics.quantiles(self, n=100)[98]


def interleave(contenders, rounds, warm_up=True):
    """Takes turns, so that a change in the machine's speed reaches all alike.

    `contenders` maps a name to a contender, or to one and how often it runs in a turn.
    """
    turns = {name: it if isinstance(it, tuple) else (it, 1) for name, it in contenders.items()}
    os.sync()
    for contender, _ in turns.values() if warm_up else ():
        contender(1)
    samples = {name: Samples() for name in turns}
    for _ in range(rounds):
        for name, (contender, count) in turns.items():
            samples[name] += contender(count)
    return samples
