"""executorctl call, which also covers the client library's call stream."""
import json
import os
import select
import subprocess

import pytest

from harness import TIMEOUT, Ctl, Daemon, wait_until
from harness.cli import make_number_lines
from harness.workers import ECHO, start_blocked_call, make_shell_worker, format_worker_setting

CALL_LINES = "call", "-e", "pool", "--lines"


def to_request_line(script):
    return script.replace("\n", "; ") + "\n"


def read_line(process):
    assert select.select([process.stdout], [], [], TIMEOUT)[0]
    return process.stdout.readline()


def test_single_request(ctl):
    ctl("create", "pool", format_worker_setting(ECHO))
    assert ctl("call", "-e", "pool", "hello").stdout == "hello\n"
    assert ctl("call", "-e", "pool", "").stdout == "\n"
    assert ctl.json("call", "-e", "pool", 'a"\n') == {"Reply": 'a"\n'}
    for data in b"", os.urandom(1 << 20):
        assert ctl("call", "-e", "pool", input=data, text=False).stdout == data


def test_exit_status_of_each_failure(ctl, client, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1)
    failed = ctl("call", "-e", "pool", "reply sorry 3", status=1)
    assert failed.stdout == "" and "status 3: sorry" in failed.stderr
    assert "50ms" in ctl("call", "-e", "pool", "--timeout", "50ms", "sleep 1000", status=1).stderr
    assert "16 MiB" in ctl("call", "-e", "pool", input=bytes((16 << 20) + 1), status=125).stderr
    assert "no TEXT" in ctl(*CALL_LINES, "text", status=125).stderr
    for arguments in ["hello"], ["--lines"]:
        assert "no executor" in ctl("call", "-e", "absent", *arguments, status=125).stderr
        assert ctl("call", *arguments, input="a\nb\n", status=125).stderr.count("WorkerCommand") == 1

    start_blocked_call(pool, latch)
    latch.wait()
    pool.QueueCapacity = 0
    assert "full" in ctl("call", "-e", "pool", "reply ok", status=75).stderr
    assert "full" in ctl(*CALL_LINES, "--block", "10ms", input="reply ok\n", status=75).stderr


@pytest.mark.parametrize("text, replies",
                         [("", ""), ("\n", "\n"), ("a\n\n\0\udcff\nb", "a\n\n\0\udcff\nb\n")])
def test_each_line_is_one_request(ctl, text, replies):
    ctl("create", "pool", format_worker_setting(ECHO))
    assert ctl(*CALL_LINES, input=text).stdout == replies


def test_line_length_limit(ctl):
    ctl("create", "pool", format_worker_setting(ECHO))
    text = "a\n" + "b" * (16 << 20) + "\nc\n"
    result = ctl(*CALL_LINES, input=text + "d" * ((16 << 20) + 1), status=125)
    assert result.stdout == text and "Line 4" in result.stderr


@pytest.mark.system_limits
@pytest.mark.parametrize("transport", [[], ["--bus"]])
def test_pipelining_respects_broker_limits(ctl, client, transport):
    pool = client.create_executor("pool", WorkerCommand=ECHO, CorePoolSize=4, MaximumPoolSize=200,
                                  Growth="queue-first")
    assert ctl(*transport, *CALL_LINES, input=make_number_lines(10000)).stdout == make_number_lines(10000)
    pool.wait_for(CompletedTaskCount=10000)


@pytest.mark.parametrize("capacity", [0, 2])
@pytest.mark.parametrize("policy", ["abort", "discard", "discard-oldest", "block"])
def test_two_streams_share_a_bounded_queue(ctl, client, sandbox, policy, capacity):
    pool = client.create_executor("pool", WorkerCommand=ECHO, CorePoolSize=2, QueueCapacity=capacity,
                                  RejectionPolicy=policy)
    (path := sandbox.root / "input").write_text(make_number_lines(300))
    with open(path) as first, open(path) as second:
        for process in [ctl.spawn(*CALL_LINES, stdin=file) for file in (first, second)]:
            assert process.communicate(timeout=TIMEOUT) == (make_number_lines(300).encode(), b"")
    pool.wait_for(CompletedTaskCount=600)


def test_lines_run_in_parallel_and_print_in_order(ctl, client, sandbox):
    client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=3)
    latches = [sandbox.create_latch() for _ in range(3)]
    process = ctl.spawn(*CALL_LINES, stdin=subprocess.PIPE, bufsize=0)
    for number, latch in enumerate(latches):
        process.stdin.write(to_request_line(latch.make_script(after=f"reply {number}")).encode())
    for latch in reversed(latches):
        latch.wait()
        latch.release()
    assert process.communicate(timeout=TIMEOUT) == (b"0\n1\n2\n", b"")


def test_slow_line_bounds_read_ahead(ctl, client, sandbox, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=2)
    large_request = "echo 0 4000000 >&3; head -c 4000000 /dev/zero >&3\n"
    (path := sandbox.root / "input").write_text(
        to_request_line(latch.make_script(after="reply first")) + large_request * 40)
    with open(path) as file:
        process = ctl.spawn(*CALL_LINES, stdin=file, stdout=subprocess.DEVNULL)
    wait_until(lambda: pool.CompletedTaskCount >= 15)
    pool.wait_for(ActiveCount=1, QueueSize=0)
    assert pool.TaskCount <= 17
    latch.release()
    assert process.wait(TIMEOUT) == 0
    pool.wait_for(CompletedTaskCount=41)


def test_reply_is_printed_before_end_of_input(ctl):
    ctl("create", "pool", format_worker_setting(ECHO))
    process = ctl.spawn(*CALL_LINES, stdin=subprocess.PIPE, bufsize=0)
    for chunk, reply in (b"one\ntw", b"one\n"), (b"o\n", b"two\n"):
        process.stdin.write(chunk)
        assert read_line(process) == reply
    process.stdin.close()
    assert process.wait(TIMEOUT) == 0


def test_failed_line_keeps_output_aligned(ctl):
    ctl("create", "pool", format_worker_setting(make_shell_worker()))
    text = "reply a\nreply sorry 3\nexit\nreply d\n"
    result = ctl(*CALL_LINES, input=text, status=1)
    assert result.stdout == "a\n\n\nd\n"
    assert "Line 2: The worker answered with status 3: sorry" in result.stderr and "Line 3" in result.stderr
    replies = map(json.loads, ctl(*CALL_LINES, "--json", input=text, status=1).stdout.splitlines())
    assert [list(reply) for reply in replies] == [["Reply"], ["Error"], ["Error"], ["Reply"]]


def test_output_error_stops_infinite_input(ctl, sandbox):
    ctl("create", "pool", format_worker_setting(ECHO))
    assert sandbox.run("sh", "-c", "yes | executorctl call -e pool --lines | head -1").stdout == "y\n"
    result = sandbox.run("sh", "-c", "yes | executorctl call -e pool --lines >/dev/full", status=125)
    assert "Cannot write" in result.stderr


@pytest.mark.parametrize("busy", [False, True])
def test_daemon_disconnect_is_reported(sandbox, latch, busy):
    daemon, ctl = Daemon(sandbox).start(), Ctl(sandbox)
    ctl("create", "pool", format_worker_setting(make_shell_worker()))
    process = ctl.spawn(*CALL_LINES, stdin=subprocess.PIPE, bufsize=0)
    process.stdin.write(b"reply a\n")
    assert read_line(process) == b"a\n"
    if busy:
        process.stdin.write(to_request_line(latch.make_script()).encode())
        latch.wait()
    daemon.crash()
    assert process.wait(TIMEOUT) == 125 and b"lost" in process.stderr.read()
