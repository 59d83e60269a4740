"""The user service, as installed."""
import os
import signal
from pathlib import Path

import pytest

from harness import is_alive, wait_for, wait_until

PREFIX = Path(os.environ.get("PREFIX", "/usr"))
CONFIG_DIRECTORY = ".config/executord/executors.d"


def test_unit_is_installed_under_prefix_and_valid(alice, service):
    assert service.get_unit_property("FragmentPath") == f"{PREFIX}/lib/systemd/user/executord.service"
    assert f"path={PREFIX}/bin/executord " in service.get_unit_property("ExecStart")
    verify = alice.spawn("systemd-analyze", "--user", "--man=no", "verify", "executord.service")
    assert verify.communicate() == ("", "") and verify.returncode == 0


def test_bus_call_activates_service(service):
    assert service.get_unit_property("ActiveState") == "inactive"
    assert service.wait(service.submit("sh", "-c", "exit 3")) == ("failed", 3)
    service.wait_for(ActiveState="active")
    assert service.busctl("get-property", "", "Manager1",
                          "ProcessId") == int(service.get_unit_property("MainPID"))


@pytest.mark.parametrize("session", [True, False], ids=["session", "cron"])
def test_executorctl_starts_the_service(alice, service, session):
    assert alice.run("executorctl", "run", "id", "-un", session=session) == "alice"
    service.wait_for(ActiveState="active")


def test_enabled_service_starts_with_user_manager(alice, service):
    service.systemctl("enable")
    assert "executord.service" in alice.run("systemctl", "--user", "show", "-p", "Wants", "default.target")


def test_status_line_tracks_task_counts(service, latch):
    service.call_executor("set-property", "CorePoolSize", "u", 2)
    for _ in range(5):
        service.submit(*latch.make_command())
    expected_status = "2 running, 3 queued, 0 waiting in 1 executor"
    wait_until(lambda: service.get_unit_property("StatusText").startswith(expected_status))
    assert 'Status: "2 running, 3 queued' in service.systemctl("status")
    latch.release(5)
    wait_until(lambda: service.get_unit_property("StatusText").startswith("0 running, 0 queued"))


def test_journal_has_fields_for_failures_and_changes(service):
    succeeded, failed = service.submit("true"), service.submit("sh", "-c", "exit 7")
    service.wait(succeeded)
    [entry] = wait_until(lambda: service.read_journal(TASK_ID=failed))
    assert (entry["EXECUTOR"], entry["TASK_STATE"], entry["TASK_CODE"]) == ("default", "failed", "7")
    assert entry["_SYSTEMD_USER_UNIT"] == "executord.service"

    service.call_executor("set-property", "QueueCapacity", "u", 17)
    service.call_executor("call", "Shutdown")
    for field in "QueueCapacity", "Terminated":
        wait_until(lambda: any(field in entry["MESSAGE"]
                               for entry in service.read_journal(EXECUTOR="default")))
    assert service.read_journal(TASK_ID=succeeded) == []


def test_task_inherits_nothing_from_systemd(alice, service):
    id = service.submit("env")
    service.wait(id)
    names = {line.partition("=")[0] for line in alice.run("executorctl", "logs", id).splitlines()}
    assert names == {"PATH", "HOME", "USER", "LANG", "EXECUTOR_NAME", "EXECUTOR_TASK_ID", "EXECUTOR_SLOT"}

    id = service.submit("grep", "-E", "^(SigBlk|SigIgn|NoNewPrivs)", "/proc/self/status")
    service.wait(id)
    assert [int(field, 16) for field in alice.run("executorctl", "logs", id).split()[1::2]] == [0, 0, 0]


def test_reload_applies_example_and_fails_on_invalid_setting(alice, service, latch):
    running = service.submit(*latch.make_command())
    example = (PREFIX / "share/doc/executord/examples/example.conf").read_text()
    alice.write_file(f"{CONFIG_DIRECTORY}/batch.conf", example)
    alice.run("executord", "--check-config")
    service.systemctl("reload")
    assert service.call_executor("get-property", "MaximumPoolSize", name="batch") == 8

    pid = service.get_unit_property("MainPID")
    alice.write_file(f"{CONFIG_DIRECTORY}/batch.conf", "[Executor]\nMaximumPoolSize=many\n")
    service.systemctl("reload", status=1)
    wait_until(lambda: any("batch.conf:2" in entry["MESSAGE"] for entry in service.read_journal()))
    assert service.call_executor("get-property", "MaximumPoolSize", name="batch") == 8
    service.wait_for(ActiveState="active", MainPID=pid)
    latch.release()
    assert service.wait(running) == ("succeeded", 0)


def restart_daemon(service):
    service.systemctl("restart")


def crash_daemon(service):
    service.systemctl("kill", "--kill-whom=main", "--signal=KILL")
    service.wait_for(NRestarts="1", ActiveState="active")


def hang_daemon(service):
    os.kill(int(service.get_unit_property("MainPID")), signal.SIGSTOP)
    service.wait_for(NRestarts="1", ActiveState="active")
    assert any("Watchdog timeout" in entry["MESSAGE"] for entry in service.read_journal())


def shorten_watchdog_timeout(alice):
    alice.write_file(".config/systemd/user/executord.service.d/watchdog.conf",
                     "[Service]\nWatchdogSec=2s\nTimeoutAbortSec=1s\nLimitCORE=0\n")
    alice.run("systemctl", "--user", "daemon-reload")


@pytest.mark.parametrize("event", [restart_daemon, crash_daemon, hang_daemon])
def test_running_tasks_outlive_the_daemon(alice, service, latch, event):
    if event is hang_daemon:
        shorten_watchdog_timeout(alice)
    service.call_executor("set-property", "CorePoolSize", "u", 1)
    running = service.submit(*latch.make_command(before="echo before", after="echo after; exit 5"))
    queued = service.submit("true")
    shell_pid, old_pid = latch.wait(), service.get_unit_property("MainPID")
    waiter = alice.spawn("executorctl", "wait", running)

    event(service)
    assert service.get_unit_property("MainPID") != old_pid
    assert is_alive(shell_pid)
    assert [service.call_task("get-property", id, "State")
            for id in (running, queued)] == ["running", "queued"]

    latch.release()
    assert service.wait(running) == ("failed", 5)
    assert service.wait(queued) == ("succeeded", 0)
    assert alice.run("executorctl", "logs", running) == "before\nafter"
    waiter.communicate()
    assert waiter.returncode == 5
    assert latch.get_pids() == [shell_pid]


def test_idle_daemon_notifies_watchdog(alice, service):
    shorten_watchdog_timeout(alice)
    service.systemctl("start")
    first = int(service.get_unit_property("WatchdogTimestampMonotonic"))
    wait_until(lambda: int(service.get_unit_property("WatchdogTimestampMonotonic")) > first + 2000000)
    assert service.get_unit_property("NRestarts") == "0"


@pytest.mark.parametrize("adopted", [False, True], ids=["own", "adopted"])
def test_stop_leaves_no_process_and_keeps_the_queue(service, latch, adopted):
    service.call_executor("call", "Configure", "a{sv}", 2, "CorePoolSize", "u", 1, "KillGraceUSec", "t",
                          200000)
    running = service.submit(*latch.make_command(before="trap '' TERM; (setsid sleep 1000 &)"))
    queued = service.submit("true")
    assert latch.wait() in service.list_processes()
    if adopted:
        restart_daemon(service)

    service.systemctl("stop")
    assert service.list_processes() == []
    service.wait_for(ActiveState="inactive", Result="success")

    assert service.wait(queued) == ("succeeded", 0)
    assert service.wait(running) == ("failed", 128 + signal.SIGKILL)
    assert service.call_task("get-property", running, "Cause") == "service-stop"


def test_stop_waits_for_grace_period_beyond_unit_timeout(alice, service, latch):
    alice.write_file(".config/systemd/user/executord.service.d/stop.conf", "[Service]\nTimeoutStopSec=1s\n")
    alice.run("systemctl", "--user", "daemon-reload")
    service.call_executor("set-property", "KillGraceUSec", "t", 2000000)
    service.submit(*latch.make_command(before="trap '' TERM"))
    latch.wait()
    service.systemctl("stop")
    assert service.list_processes() == []
    wait_for(lambda: service.get_unit_property("Result"), "success")
