"""Input that was not stored, and piped input that several attempts read."""
import os
import socket

import pytest

from harness import TIMEOUT

READERS = ["sort", "cat", "python3 -c 'import sys; sys.stdin.read()'"]
SILENT_READERS = ["sort | uniq", "while read x; do :; done", "cat; cat; cat; true",
                  "cat /dev/stdin | wc", "wc </dev/fd/0; true"]

# Succeeds at its second attempt.
FAIL_ONCE = "test -e tried || { touch tried; exit 1; }"


@pytest.mark.parametrize("script", [*READERS, "cat /dev/stdin"])
def test_read_of_unreadable_input_fails_and_names_option(executor, script):
    task = executor.submit("sh", "-c", script, InputMode="unreadable")
    assert task.wait()[0] == "failed"
    assert "`--input -`" in task.Error and "`</dev/null`" in task.Error


@pytest.mark.parametrize("script", READERS + SILENT_READERS)
def test_read_of_forbidden_input_fails_regardless_of_exit_status(executor, script):
    task = executor.submit("bash", "-c", script, InputMode="forbidden")
    state, status = task.wait()
    assert (state, task.Cause) == ("failed", "input") and status != 0
    assert "`--input -`" in task.Error


@pytest.mark.parametrize("mode", ["unreadable", "forbidden"])
def test_command_that_does_not_read_is_unaffected(executor, mode):
    assert executor.check_output("/usr/bin/python3", "-c", "print(1)", InputMode=mode) == b"1\n"
    task = executor.submit("false", InputMode=mode)
    assert task.wait() == ("failed", 1)
    assert task.get("Cause", "Error") == ("", "")


@pytest.mark.parametrize("environment", [[], ["SHLVL=0"], ["SHLVL=3"]])
def test_bash_does_not_source_bashrc(sandbox, executor, environment):
    (sandbox.home / ".bashrc").write_text("echo sourced\n")
    assert executor.check_output("bash", "-c", "bash -c 'echo ran'", InputMode="forbidden",
                                 Environment=[f"HOME={sandbox.home}", *environment]) == b"ran\n"


@pytest.mark.parametrize("first_reader", ["cat", "head -c 5000", "true", "cat /dev/stdin"])
def test_each_attempt_receives_complete_input(sandbox, ctl, first_reader):
    data = os.urandom(1 << 20)
    script = f"test -e tried || {{ touch tried; {first_reader} >/dev/null; exit 1; }}; cat"
    assert ctl("run", "--retries", "1", "sh", "-c", script, input=data, text=False).stdout == data


def test_command_may_enlarge_its_input_pipe(ctl):
    data = os.urandom(1 << 20)
    copy = "import fcntl, os; fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 18); os.execlp('cat', 'cat')"
    assert ctl("run", "--retries", "1", "/usr/bin/python3", "-c", copy, input=data, text=False).stdout == data


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_only_bytes_read_by_command_are_consumed(ctl, kind):
    read_fd, write_fd = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    os.write(write_fd, b"a\nb\nc\n")
    with open(read_fd, "rb") as source:
        script = f"read x; echo $x; {FAIL_ONCE}"
        process = ctl.spawn("run", "--retries", "1", "sh", "-c", script, stdin=source)
        assert (process.communicate(timeout=TIMEOUT)[0], process.returncode) == (b"a\na\n", 0)
        os.close(write_fd)
        assert source.read() == b"b\nc\n"


@pytest.mark.parametrize("kind", ["pipe", "socket"])
@pytest.mark.parametrize("read_size", [1000, 4096, 10000])
def test_partially_read_chunk_is_neither_lost_nor_repeated(ctl, kind, read_size):
    data = os.urandom(60000)
    read_fd, write_fd = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    os.write(write_fd, data)
    os.close(write_fd)
    with open(read_fd, "rb") as source:
        script = f"dd bs={read_size} count=5 iflag=fullblock status=none; {FAIL_ONCE}"
        process = ctl.spawn("run", "--retries", "1", "sh", "-c", script, stdin=source)
        assert process.communicate(timeout=TIMEOUT)[0] == data[:5 * read_size] * 2
        assert source.read() == data[5 * read_size:]


def test_while_read_loop_loses_no_line(sandbox, ctl):
    script = 'while read x; do executorctl run --retries 2 echo "$x"; done'
    assert sandbox.run("bash", "-c", script, input="a\nb\nc\n").stdout == "a\nb\nc\n"


def test_input_above_limit_is_relayed_and_not_retried(client, ctl):
    client.create_executor("small", OutputLimit=10000)
    result = ctl("run", "-e", "small", "--retries", "1", "sh", "-c", "wc -c; exit 3",
                 input="x" * 100000, status=3)
    assert result.stdout == "100000\n"
