"""The daemon as a process: its options, signals, notifications and log."""
import signal
import stat
from pathlib import Path

import pytest

from harness import HOUR, SECOND, Daemon, list_children, is_alive, wait_for, wait_until


def test_daemon_owns_bus_name_when_ready(daemon, client):
    assert client.call_broker("GetConnectionUnixProcessID", "s", "org.executord") == daemon.pid
    assert client.manager.get("ProcessId", "StorageError", "ConfigurationErrors") == (daemon.pid, "", [])


def test_command_line_options(sandbox, client):
    assert client.manager.Version in sandbox.run(Daemon.PROGRAM, "--version").stdout.split()
    assert "--check-config" in sandbox.run(Daemon.PROGRAM, "--help").stdout
    for invalid_argument in "--nonsense", "nonsense":
        result = sandbox.run(Daemon.PROGRAM, invalid_argument, status=None)
        assert result.returncode > 0 and "nonsense" in result.stderr


def test_direct_socket_works_without_bus(sandbox):
    client = Daemon(sandbox).start().connect(direct=True)
    assert client.get_executor("default").check_output("echo", "hello") == b"hello\n"


def test_second_daemon_is_rejected(sandbox, daemon, blocking_task, latch):
    assert "already" in sandbox.run(Daemon.PROGRAM, status=1).stderr
    assert daemon.connect(direct=True).manager.ProcessId == daemon.pid
    latch.release()
    assert blocking_task.wait() == ("succeeded", 0)


def test_state_and_runtime_files_are_private(sandbox, bus):
    daemon = Daemon(sandbox).start(umask=0)
    daemon.connect().get_executor("default").check_output("head", "-c", 100000, "/dev/zero")
    directories = sandbox.state / "executord", sandbox.runtime / "executord"
    files = [path for directory in directories for path in directory.rglob("*") if path.is_file()]
    assert daemon.store in files
    assert [path for path in [*directories, *files] if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_status_notification_counts_tasks(daemon, single_pool, blocking_task):
    single_pool.submit_many([["true"]] * 3)
    single_pool.submit_many([["true"]] * 2, DelayUSec=HOUR)
    wait_for(lambda: daemon.status, "1 running, 3 queued, 2 waiting in 2 executors")


def test_log_reports_failures_without_control_characters(daemon, executor):
    assert executor.submit("no-such-\x1b[2J\ncommand", Label="\x1b[2J").wait() == ("failed", 127)
    wait_until(lambda: "failed" in daemon.read_log())
    assert "\x1b" not in daemon.read_log()


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_stop_terminates_running_tasks_and_keeps_pending_tasks(daemon, single_pool, blocking_task, latch,
                                                               signal_number):
    queued, waiting = single_pool.submit("true"), single_pool.submit("true", DelayUSec=HOUR)
    processes = latch.get_pids() + list_children(daemon.pid)
    daemon.end(signal_number)
    assert not any(map(is_alive, processes))

    daemon.start()
    assert blocking_task.get("State", "Signal", "Cause") == ("failed", signal.SIGTERM, "service-stop")
    assert blocking_task.Error
    assert queued.wait() == ("succeeded", 0)
    assert waiting.State == "waiting"
    assert single_pool.RunState == "RUNNING"


def test_stop_kills_task_after_grace_period(daemon, executor, latch):
    executor.KillGraceUSec = SECOND // 10
    task = executor.submit(*latch.make_command(before="trap '' TERM"))
    shell = latch.wait()
    daemon.stop()
    assert not is_alive(shell)
    daemon.start()
    assert task.wait() == ("failed", 128 + signal.SIGKILL)


def test_running_tasks_keep_slots_across_restart(daemon, single_pool, blocking_task, latch):
    queued = single_pool.submit("true")
    daemon.restart()
    assert (blocking_task.State, queued.State) == ("running", "queued")
    latch.release()
    assert blocking_task.wait() == queued.wait() == ("succeeded", 0)
    assert len(latch.get_pids()) == 1


def test_sighup_reloads_configuration(sandbox, daemon, client):
    sandbox.write_config("late", "[Executor]\n")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "late" in dict(client.manager.ListExecutors()))


def test_idle_daemon_has_no_wakeups(sandbox, daemon, executor):
    def read_context_switches():
        # The daemon names all its threads; ThreadSanitizer's periodic thread keeps the program's name.
        return [line for path in sorted(Path(f"/proc/{daemon.pid}/task").glob("*/status"))
                if path.with_name("comm").read_text() != "executord\n" or path.parent.name == str(daemon.pid)
                for line in path.read_text().splitlines() if "ctxt_switches" in line]

    def is_idle():
        before = read_context_switches()
        sandbox.run("sleep", 1.2)
        return read_context_switches() == before

    executor.check_output("true")
    wait_until(is_idle, "more than a second without a wake-up")
