"""executorctl submit and run."""
import os
import pty
import signal
import subprocess

import pytest

from harness import TIMEOUT, is_built_with, is_alive, wait_for, wait_until
from harness.processes import read_stat_fields

SPECIAL_ARGUMENTS = [b"$$", b"${X}", b"%n", b"", b"a b", b"'\"", b"new\nline", b"-x", b"caf\xe9"]


@pytest.fixture
def full_pool(single_pool, blocking_task):
    """`single_pool` with its only worker busy and a QueueCapacity of 0."""
    single_pool.QueueCapacity = 0
    return single_pool


def test_task_inherits_arguments_environment_directory_and_umask(sandbox, ctl):
    directory = os.fsencode(sandbox.home) + b"/caf\xe9"
    os.mkdir(directory)
    script = 'printf "<%s>" "$@" "$V" "$(pwd)" "$(umask)"'
    expected = b"".join(b"<%s>" % argument for argument in [*SPECIAL_ARGUMENTS, b"\xe9", directory, b"0027"])
    options = {"cwd": directory, "env": {"V": b"\xe9"}, "umask": 0o27, "text": False}
    assert ctl("run", "sh", "-c", script, "-", *SPECIAL_ARGUMENTS, **options).stdout == expected
    assert ctl("submit", "sh", "-c", script, "-", *SPECIAL_ARGUMENTS, **options).stdout == b"2\n"
    assert ctl("logs", "-f", 2, text=False).stdout == expected


def test_task_options(ctl, client, blocking_task):
    ctl("submit", "--label", "l", "--priority", "-3", "--after", f"{blocking_task.id},{blocking_task.id}",
        "true")
    assert client.get_task(2).get("Label", "Priority", "State") == ("l", -3, "waiting")
    ctl("submit", "--delay", "1h", "true")
    assert client.get_task(3).State == "waiting"
    ctl("submit", "--input", "-", "--shell", "cat", "|", "tr a b", input="aa")
    assert ctl("logs", "-f", 4).stdout == "bb"
    assert ctl("run", "--input-text", "text", "cat").stdout == "text"


def test_zero_timeout_overrides_executor_timeout(ctl):
    ctl("set", "TaskTimeout=1ms")
    assert "timed-out" in ctl("run", "sleep", 600, status=124).stderr
    ctl("run", "--timeout", 0, "sleep", 0.05)


def test_duplicate_unique_key_is_skipped(ctl, latch):
    ctl("submit", "--unique", "backup", *latch.make_command())
    for verb in "submit", "run":
        result = ctl(verb, "--unique", "backup", "true", status=75)
        assert result.stdout == "" and "Skipped" in result.stderr and "1" in result.stderr
    latch.release()
    ctl("wait", 1)
    ctl("run", "--unique", "backup", "true")


@pytest.mark.parametrize("verb", ["submit", "run"])
@pytest.mark.parametrize("policy", ["abort", "discard", "discard-oldest"])
def test_full_queue_exits_75(ctl, full_pool, verb, policy):
    full_pool.RejectionPolicy = policy
    assert ctl(verb, "-e", "single", "true", status=75).stderr


@pytest.mark.parametrize("verb", ["submit", "run"])
def test_block_policy_waits_for_capacity(ctl, full_pool, latch, verb):
    full_pool.RejectionPolicy = "block"
    ctl(verb, "-e", "single", "--block", "10ms", "true", status=75)
    process = ctl.spawn(verb, "-e", "single", "touch", "ran")
    latch.release()
    assert process.wait(TIMEOUT) == 0
    ctl("wait", "-e", "single")
    assert (ctl.sandbox.home / "ran").exists()


def test_caller_runs_policy_executes_in_submitter(ctl, full_pool):
    full_pool.RejectionPolicy = "caller-runs"
    process = ctl.spawn("run", "-e", "single", "--shell", "cat; echo $PPID; exit 3", stdin=subprocess.PIPE)
    assert process.communicate(b"in ", TIMEOUT) == (b"in %d\n" % process.pid, b"")
    assert process.returncode == 3

    result = ctl("submit", "-e", "single", "--input-text", "x", "cat")
    assert result.stdout == "x" and "runs here" in result.stderr
    assert ctl.json("submit", "-e", "single", "echo") == {"Id": None, "State": "succeeded", "Code": 0}
    assert "no-such" in ctl("run", "-e", "single", "no-such", status=127).stderr
    ctl("run", "-e", "single", "--timeout", "10ms", "sleep", 600, status=124)
    ctl("run", "-e", "single", "--retries", 1, "--shell", "test -e tried || ! touch tried")
    ctl("run", "-e", "single", "true", preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert len(full_pool.list_ids()) == 1


def test_run_forwards_streams_and_exit_status(ctl):
    result = ctl("run", "--shell", "cat; echo err >&2; exit 7", input="in", status=7)
    assert (result.stdout, result.stderr) == ("in", "err\n")
    assert ctl("run", "--shell", "kill -9 $$", status=137).stderr == ""
    assert "no-such" in ctl("run", "no-such", status=127).stderr
    ctl("run", "/etc/passwd", status=126)
    assert ctl.sandbox.run("sh", "-c", "executorctl run yes | head -1").stdout == "y\n"
    assert ctl.sandbox.run("sh", "-c", "executorctl run readlink /dev/fd/0 <&-").stdout == "/dev/null\n"


def skip_if_signals_are_deferred(caller_runs):
    if caller_runs and is_built_with("tsan"):
        pytest.skip("ThreadSanitizer defers signal handlers until waitid() returns")


@pytest.mark.parametrize("location", ["pool", "caller"])
@pytest.mark.parametrize("name", ["HUP", "INT", "QUIT", "TERM", "USR1", "WINCH"])
def test_run_forwards_signals(ctl, full_pool, location, name):
    skip_if_signals_are_deferred(location == "caller")
    full_pool.RejectionPolicy = "caller-runs"
    process = ctl.spawn("run", "-e", "single" if location == "caller" else "default", "--shell",
                        f"sleep 600 >/dev/null 2>&1 & trap 'kill -9 $!; exit 9' {name}; echo; wait")
    process.stdout.readline()
    process.send_signal(getattr(signal, "SIG" + name))
    assert process.wait(TIMEOUT) == 9


def test_signal_cancels_queued_run(ctl, single_pool, blocking_task):
    process = ctl.spawn("run", "-e", "single", "true")
    wait_for(lambda: single_pool.list_ids(States=["queued"]), [2])
    process.send_signal(signal.SIGTERM)
    assert process.wait(TIMEOUT) == 143
    assert single_pool.client.get_task(2).wait() == ("cancelled", 125)


@pytest.mark.parametrize("name", ["default", "single"], ids=["pool", "caller"])
def test_interrupted_run_is_not_retried(sandbox, ctl, full_pool, name):
    skip_if_signals_are_deferred(name == "single")
    full_pool.RejectionPolicy = "caller-runs"
    latch = sandbox.create_latch()
    process = ctl.spawn("run", "-e", name, "--retries", 3, *latch.make_command())
    latch.wait()
    process.send_signal(signal.SIGINT)
    assert process.wait(TIMEOUT) == 130
    full_pool.client.get_executor("default").drain()
    assert len(latch.get_pids()) == 1


def test_control_c_terminates_run_with_sigint(ctl, latch):
    master_fd, slave_fd = pty.openpty()
    process = ctl.sandbox.spawn("setsid", "--ctty", ctl.PROGRAM, "run", *latch.make_command(), stdin=slave_fd)
    pid = latch.wait()
    os.write(master_fd, b"\x03")
    assert process.wait(TIMEOUT) == -signal.SIGINT
    assert not is_alive(pid)
    os.close(master_fd)
    os.close(slave_fd)


def test_run_stops_and_continues_with_its_command(ctl, latch):
    process = ctl.spawn("run", *latch.make_command(), preexec_fn=os.setpgrp)
    pid = latch.wait()
    process.send_signal(signal.SIGTSTP)
    wait_until(lambda: read_stat_fields(pid)[0] == read_stat_fields(process.pid)[0] == b"T", "both to stop")
    process.send_signal(signal.SIGCONT)
    latch.release()
    assert process.wait(TIMEOUT) == 0
