"""Kills of the client and the daemon during a map."""
import contextlib
import random
import select
import socket
import subprocess

import pytest

from harness import TIMEOUT, wait_until
from harness.cli import make_number_lines

ITEMS_PER_KILL = 40


@pytest.mark.parametrize("options", [[], ["-k", "-n", 3], ["-X"]], ids=["single", "groups", "automatic"])
def test_no_item_is_lost_or_runs_twice(sandbox, ctl, daemon, select_size, options):
    """Each round supplies a longer input that stays open, and kills a process while the new items run."""
    kill_count = select_size(8, 334)
    generator = random.Random(1)
    log = sandbox.home / "log"
    log.touch()
    command = *options, "sh", "-c", 'printf "%s\\n" "$@" >>log', "sh"

    process, sent_count = None, 0
    for number in range(kill_count):
        if not process:
            process = ctl.spawn("map", "--resume" if number else "-l", "l", *command, stdin=subprocess.PIPE)
            sent_count = 0
        item_count = (number + 1) * ITEMS_PER_KILL
        process.stdin.write(make_number_lines(item_count - sent_count, sent_count).encode())
        process.stdin.flush()
        sent_count = item_count

        # A new item shows that the client has connected; before that, it would start a daemon of its own.
        threshold = item_count - generator.randrange(3, ITEMS_PER_KILL)
        wait_until(lambda: process.poll() is not None or log.read_bytes().count(b"\n") >= threshold)
        assert process.poll() is None, process.stderr.read()
        target = generator.choice(["client", "daemon", "both"])
        if target != "client":
            daemon.crash()
        if target != "daemon":
            process.kill()
            process.communicate(timeout=TIMEOUT)
            process = None
        if target != "client":
            daemon.start()

    if process:
        process.communicate(timeout=TIMEOUT)
        assert process.returncode == 0
    ctl("map", "--resume", "l", *command, input=make_number_lines(item_count))
    assert sorted(map(int, log.read_text().split())) == list(range(item_count))
    batch, = ctl.json("batches")
    assert (batch["Total"], batch["Counts"]["succeeded"]) == (item_count, item_count)


def relay_connection(listener, daemon, method=None):
    """Relays one client to the daemon until either side closes, or the client calls `method`."""
    with listener.accept()[0] as near, socket.socket(socket.AF_UNIX) as far:
        far.connect(daemon.direct_address.removeprefix("unix:path="))
        with contextlib.suppress(ConnectionError):
            while sender := next(iter(select.select([near, far], [], [], TIMEOUT)[0]), None):
                data = sender.recv(1 << 16)
                if not data or (method and sender is near and method + b"\0" in data):
                    return
                (far if sender is near else near).sendall(data)


@pytest.mark.parametrize("arguments, method, expected", [
    (["map", "-j", 2, "echo", ":::", "b"], b"CreateExecutor", b"b\n"),
    (["map", "-j", 2, "echo", ":::", "b"], b"CreatePart", b"b\n"),
    (["map", "--resume", "l", "echo", ":::", "a", "b"], b"RetainResults", b"b\n"),
    (["attach", "l"], b"RetainResults", b"a\n"),
])
def test_daemon_crash_during_setup(sandbox, ctl, daemon, arguments, method, expected):
    ctl("map", "-l", "l", "echo", ":::", "a")
    path = sandbox.make_unique_path("relay")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(TIMEOUT)
        process = ctl.spawn(f"--address=unix:path={path}", *arguments)
        relay_connection(listener, daemon, method)
        daemon.crash()
        daemon.start()
        relay_connection(listener, daemon)
    output, errors = process.communicate(timeout=TIMEOUT)
    assert (process.returncode, output) == (0, expected), errors
