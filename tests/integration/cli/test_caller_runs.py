"""Under caller-runs, a command that runs in the submitting process behaves like a task."""
import signal
import socket
import subprocess

import pytest

from harness import TIMEOUT, list_children, is_alive, wait_until

RUN = "executorctl run -e single"
FAIL_ONCE = "test -e tried || ! touch tried"


@pytest.fixture(autouse=True)
def full_pool(single_pool, blocking_task):
    single_pool.QueueCapacity = 0
    single_pool.RejectionPolicy = "caller-runs"
    yield single_pool
    assert single_pool.list_ids() == [blocking_task.id]


def run_script(sandbox, script, **options):
    return sandbox.run("bash", "-c", script, **options)


def test_explicit_environment_overrides_inherited_environment(sandbox):
    lines = run_script(sandbox, f"A=1 AB=2 {RUN} --env A=3 --env C=4 env").stdout.splitlines()
    assert sorted(line for line in lines if line.split("=")[0] in ("A", "AB", "C")) == ["A=3", "AB=2", "C=4"]


def test_extra_descriptors_keep_their_numbers(sandbox):
    script = f"{RUN} sh -c 'cat <&3; cat <&9; echo c >&5' 3< <(echo a) 9< <(echo b) 5>&1"
    assert run_script(sandbox, script).stdout == "a\nb\nc\n"


def spawn_with_descendant(sandbox, ctl, *options):
    """Returns executorctl's process, and the latch and pid of a descendant whose parent has exited."""
    latch = sandbox.create_latch()
    process = ctl.spawn("run", "-e", "single", *options, "sh", "-c", 'echo $$ >parent; "$@" & exit 3', "-",
                        *latch.make_command(after="touch finished"), stdout=None, stderr=None)
    pid = latch.wait()
    parent = int((sandbox.home / "parent").read_text())
    wait_until(lambda: not is_alive(parent), "the command to exit")
    return process, latch, pid


def wait_for_proxy(process):
    wait_until(lambda: any(map(is_alive, list_children(process.pid))), "the proxy to start")


def test_run_waits_for_descendants(sandbox, ctl):
    process, latch, _ = spawn_with_descendant(sandbox, ctl)
    wait_for_proxy(process)
    latch.release()
    assert process.wait(TIMEOUT) == 3
    assert (sandbox.home / "finished").exists()


def test_signal_terminates_descendants(sandbox, ctl):
    process, _, pid = spawn_with_descendant(sandbox, ctl)
    wait_for_proxy(process)
    wait_until(lambda: process.terminate() or process.poll() is not None, "executorctl to exit")
    assert process.returncode == 128 + signal.SIGTERM
    assert not is_alive(pid)


def test_timeout_terminates_descendants(sandbox):
    output = run_script(sandbox, f"{RUN} --timeout 1s sh -c 'sleep 600 & echo $!'", status=124).stdout
    assert not is_alive(int(output))


@pytest.mark.parametrize("source", ["option", "setting"])
def test_exit_type_main_does_not_wait(sandbox, ctl, full_pool, source):
    if source == "setting":
        full_pool.ExitType = "main"
    options = ["--exit-type", "main"] if source == "option" else []
    process, _, pid = spawn_with_descendant(sandbox, ctl, *options)
    assert process.wait(TIMEOUT) == 3
    assert is_alive(pid)


def test_new_session_is_not_awaited(sandbox):
    run_script(sandbox, f"{RUN} sh -c 'setsid sleep 600 >/dev/null 2>&1 &'")


@pytest.mark.parametrize("redirection", ["cat data |", "<data"], ids=["pipe", "file"])
def test_each_attempt_reads_entire_input(sandbox, redirection):
    (sandbox.home / "data").write_text("0123456789" * 30000)
    script = f"{redirection} {RUN} --retries 1 sh -c 'cmp - data && echo same; {FAIL_ONCE}'"
    assert run_script(sandbox, script).stdout == "same\nsame\n"


@pytest.mark.parametrize("source", ["pipe", "socket"])
def test_unread_input_is_not_consumed(sandbox, source):
    script = f"{RUN} --retries 1 sh -c 'read line; echo got $line; {FAIL_ONCE}'; cat"
    if source == "pipe":
        result = run_script(sandbox, script, input="a\nb\n")
    else:
        reader, writer = socket.socketpair()
        with reader, writer:
            writer.sendall(b"a\nb\n")
            writer.shutdown(socket.SHUT_WR)
            result = sandbox.run("sh", "-c", script, stdin=reader)
    assert result.stdout == "got a\ngot a\nb\n"


def test_reading_unprovided_input_fails(sandbox):
    submit = "echo data | executorctl submit -e single sh -c"
    assert "--input -" in run_script(sandbox, f"{submit} 'cat; true'", status=125).stderr
    assert run_script(sandbox, f"{submit} 'echo unread'", stderr=subprocess.DEVNULL).stdout == "unread\n"
