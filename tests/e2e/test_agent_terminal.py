"""An agent that is started on a terminal gets one, and can only draw on the real one."""

import fcntl
import os
import pty
import select
import signal
import struct
import termios
from contextlib import closing

import pytest

from harness import changes
from scripted_gateway import PATIENCE_SECONDS


class Screen:
    def __init__(self, transom):
        self.transom = transom
        self.ours, self.theirs = pty.openpty()
        self.shown = b""
        self.resize(30, 100)

    def start(self, script):
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], self.theirs)
        return self.transom.start("exec", "--gateway", "--", "bash", "-c", script, **streams)

    def resize(self, rows, columns):
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def wait_for(self, text):
        while text not in self.shown:
            assert select.select([self.ours], [], [], PATIENCE_SECONDS)[0], self.shown
            self.shown += os.read(self.ours, 65536)

    def type(self, keys):
        os.write(self.ours, keys)

    def close(self):
        os.close(self.ours)
        os.close(self.theirs)


@pytest.fixture
def screen(transom):
    with closing(Screen(transom)) as opened:
        yield opened


def test_it_gets_each_key_and_the_windows_size(transom, screen):
    before = termios.tcgetattr(screen.theirs)
    process = screen.start(
        "test -t 0 -a -t 1 -a -t 2 && stty size; read -sn1 key; echo got $key\n"
        "trap 'stty size' WINCH; trap 'exit 7' INT; echo ready; while :; do sleep 0.05; done"
    )
    screen.wait_for(b"30 100")
    screen.type(b"y")
    screen.wait_for(b"got y\r\nready")
    screen.resize(40, 120)
    process.send_signal(signal.SIGWINCH)
    screen.wait_for(b"40 120")
    screen.type(b"\x03")
    transom.finish(process, status=7)
    assert termios.tcgetattr(screen.theirs) == before


def test_it_can_only_draw_and_the_stop_key_keeps_its_diff(transom, screen):
    before = termios.tcgetattr(screen.theirs)
    drawing = r"\e[?1049h\e[31mred\e]52;c;aGk=\a\e[21tready"
    process = screen.start(f"stty raw -echo; echo 1 >new; printf '{drawing}'; sleep 600")
    screen.wait_for(b"\x1b[?1049h\x1b[31mredready")
    screen.type(b"unread " * 30_000 + b"\x1d")
    screen.wait_for(b"\x1b[?1049l")
    transom.finish(process, status=None)
    assert termios.tcgetattr(screen.theirs) == before
    record = transom("show", "last", "--json").json
    assert (record["status"], changes(record)) == ("cancelled", {"new": "added"})
