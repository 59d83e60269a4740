"""A stop ends the tasks even while the daemon is down, and a disabled service stays stopped."""
import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import is_alive, expect_error, wait_for, wait_until
from system_service import run_as_root, get_error_output, write_file
from user_service import UNIT

pytest_plugins = ["system_service"]
GUARD_UNIT = "executord-guard.service"


class Unit:
    """The system service or alice's own, with one running and one queued task of alice."""

    def __init__(self, scope, system, alice):
        self.scope, self.alice, self.latch = scope, alice, system.create_latch()
        self.run = run_as_root if scope == "--system" else alice.run
        base = Path("/run/systemd/system") if scope == "--system" else alice.home / ".config/systemd/user"
        self.drop_in = base / f"{UNIT}.d/test.conf"

        allowed = ["AllowUsers=alice"] if scope == "--system" else []
        self.run("executorctl", scope, "set", "default", "CorePoolSize=1", "KillGrace=300ms", *allowed)
        self.running = self.run_ctl("submit", *self.latch.make_command("trap '' TERM; echo started"))
        self.queued = self.run_ctl("submit", "true")
        self.task_pid = self.latch.wait()

    def run_ctl(self, *arguments, **options):
        return self.alice.run("executorctl", self.scope, *arguments, **options)

    def systemctl(self, *arguments, unit=UNIT):
        return self.run("systemctl", self.scope, *arguments, unit)

    def get_unit_property(self, name, **options):
        return self.systemctl("show", "--value", "-p", name, **options)

    def write_override(self, text):
        write_file(self.drop_in, f"[Service]\n{text}\n")
        self.run("systemctl", self.scope, "daemon-reload")

    def remove_override(self):
        with contextlib.suppress(FileNotFoundError):
            self.drop_in.unlink()
            self.drop_in.parent.rmdir()
            self.run("systemctl", self.scope, "daemon-reload")
            self.run("systemctl", self.scope, "reset-failed")

    def signal_daemon(self, signal_number):
        os.kill(int(self.get_unit_property("MainPID")), signal_number)


@pytest.fixture(params=["--user", "--system"])
def unit(request, system, service, alice):
    unit = Unit(request.param, system, alice)
    yield unit
    unit.remove_override()


@pytest.mark.parametrize("override, signal_number, expected", [
    ("RestartSec=1h", signal.SIGKILL, {"SubState": "auto-restart"}),
    ("Restart=no", signal.SIGKILL, {"ActiveState": "failed"}),
    ("ExecStart=\nExecStart=/bin/false", signal.SIGKILL, {"ActiveState": "failed", "Result": "exit-code"}),
    ("", signal.SIGUSR2, {"ActiveState": "inactive"}),
], ids=["between-restarts", "failed", "start-limit", "exited"])
def test_stop_terminates_tasks_while_daemon_is_down(unit, override, signal_number, expected):
    unit.write_override(override)
    unit.systemctl("reset-failed")
    unit.signal_daemon(signal_number)
    wait_for(lambda: {name: unit.get_unit_property(name) for name in expected}, expected)
    wait_for(lambda: unit.get_unit_property("ActiveState", unit=GUARD_UNIT), "active")
    assert is_alive(unit.task_pid)

    unit.systemctl("stop")
    assert not is_alive(unit.task_pid)
    assert (unit.get_unit_property("MainPID"),
            unit.get_unit_property("ActiveState", unit=GUARD_UNIT)) == ("0", "inactive")

    unit.remove_override()
    unit.run_ctl("wait", unit.queued)
    unit.run_ctl("wait", unit.running, status=128 + signal.SIGKILL)
    assert '"service-stop"' in unit.run_ctl("--json", "status", unit.running)
    assert unit.run_ctl("logs", unit.running) == "started"


def test_restarts_keep_tasks_running(unit):
    def wait_for_new_daemon(old_pid):
        wait_until(lambda: unit.get_unit_property("MainPID") not in ("0", old_pid))
        wait_for(lambda: (unit.get_unit_property("ActiveState"),
                          unit.get_unit_property("ActiveState", unit=GUARD_UNIT)), ("active",) * 2)
        unit.systemctl("reset-failed")

    for event in (lambda: unit.signal_daemon(signal.SIGKILL), lambda: unit.systemctl("restart"),
                  lambda: unit.systemctl("try-restart")):
        pid = unit.get_unit_property("MainPID")
        event()
        wait_for_new_daemon(pid)
    unit.systemctl("restart", unit=GUARD_UNIT)

    unit.write_override("Restart=no")
    unit.signal_daemon(signal.SIGKILL)
    wait_for(lambda: unit.get_unit_property("ActiveState"), "failed")
    unit.systemctl("restart")
    unit.latch.release()
    unit.run_ctl("wait", unit.running)
    assert unit.latch.get_pids() == [unit.task_pid]


def test_disabled_system_service_is_not_activated(system, bob):
    assert system.connect(bob).manager.ProcessId == int(system.get_unit_property("MainPID"))
    run_as_root("systemctl", "disable", "--now", UNIT)
    with expect_error("NoSuchUnit"):
        system.connect(bob).manager.ListExecutors()
    assert "is not running" in get_error_output(bob, "executorctl", "--system", "status")
    assert system.get_unit_property("ActiveState") == "inactive"

    run_as_root("systemctl", "enable", UNIT)
    assert system.connect(bob).manager.ProcessId == int(system.get_unit_property("MainPID"))


def test_masked_user_service_is_not_activated(alice, service):
    service.systemctl("start")
    service.systemctl("mask", "--now")
    assert "masked" in get_error_output(alice, "executorctl", "run", "true")
    alice.run("executorctl", "run", "true", session=False, status=125)
    alice.run("pgrep", "-u", "alice", "-x", "executord", status=1)
    service.systemctl("unmask")
