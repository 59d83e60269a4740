"""Core functionality with only the system calls and flags of Linux 5.10."""
import pytest

from harness import BUILD, SECOND, Ctl, Daemon, is_alive, wait_until

OLD_KERNEL = BUILD / "tests/programs/old-kernel"


@pytest.fixture
def daemon(sandbox, bus):
    return Daemon(sandbox).start(prefix=[OLD_KERNEL])


def test_tasks_run_under_seccomp_filter(executor):
    epoll_pwait2 = "import ctypes as c; c.CDLL(None, use_errno=True).syscall(441); print(c.get_errno())"
    assert executor.check_output("/usr/bin/python3", "-c", epoll_pwait2) == b"38\n"


def test_input_output_delays_and_timeouts_work(any_client):
    executor = any_client.get_executor("default")
    assert executor.check_output("cat", Input=b"short", DelayUSec=1000) == b"short"
    assert executor.check_output("head", "-c", 1000000, "/dev/zero") == bytes(1000000)
    assert executor.submit("sleep", "infinity", TimeoutUSec=SECOND // 50).wait()[0] == "timed-out"


def test_task_is_adopted_after_crash_and_cancelled_with_its_tree(daemon, executor, latch):
    task = executor.submit("sh", "-c", 'setsid "$@" & wait', "-", *latch.make_command())
    grandchild = latch.wait()
    daemon.crash()
    daemon.start(prefix=[OLD_KERNEL])
    assert task.State == "running"
    task.Cancel()
    assert task.wait()[0] == "cancelled"
    wait_until(lambda: not is_alive(grandchild), "the tree to end")


def test_warm_worker_replies(client):
    assert client.create_executor("warm", WorkerCommand=["cat"],
                                  WorkerProtocol="lines").CallText("hello") == "hello"


def test_executorctl_starts_daemon_and_runs_commands(sandbox):
    def ctl(*arguments, **options):
        return sandbox.run(OLD_KERNEL, Ctl.PROGRAM, *arguments, **options).stdout

    assert ctl("run", "cat", input="through") == "through"
    assert sorted(ctl("map", "echo", input="a\nb\n").split()) == ["a", "b"]
