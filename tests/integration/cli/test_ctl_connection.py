"""How executorctl finds or starts the daemon, and reconnects after a restart."""
import fcntl
import os
import signal
import socket

import pytest

from harness import TIMEOUT, Client, Ctl, Daemon, is_alive, wait_for, wait_until
from harness.cli import wait_for_pending_calls
from harness.processes import read_stat_fields

each_transport = pytest.mark.parametrize("transport", [[], ["--bus"]], ids=["socket", "bus"])
each_daemon_exit = pytest.mark.parametrize("exit_daemon", [Daemon.stop_for_restart, Daemon.crash])


def test_every_transport_connects_to_daemon(sandbox, bus, ctl, daemon):
    without_bus = {"DBUS_SESSION_BUS_ADDRESS": None}
    for options, environment in (
        ([], without_bus),
        ([], {**without_bus, "XDG_RUNTIME_DIR": str(sandbox.home)}),
        (["--bus"], without_bus),
        (["--address", daemon.direct_address], {}),
        (["--address", bus.address], {}),
        (["--system", "--bus"], {"DBUS_SYSTEM_BUS_ADDRESS": bus.address}),
    ):
        assert ctl.json(*options, env=environment)["ProcessId"] == daemon.pid
    absent_address = f"unix:path={sandbox.root}/absent"
    assert absent_address in ctl("list", env={"EXECUTORD_ADDRESS": absent_address}, status=125).stderr
    assert "systemctl start" in ctl("--system", "--bus", "list", status=125).stderr


def test_remote_host_connects_through_ssh(sandbox, bus, ctl, client):
    ssh = sandbox.home / "ssh"
    ssh.write_text(f"#!/bin/sh\nexec /usr/bin/systemd-stdio-bridge --bus-path={bus.address}\n")
    ssh.chmod(0o755)
    options = {"env": {"PATH": str(sandbox.home), "LOCAL": "secret"}}
    ctl("-H", "host.invalid", "submit", "--shell", "echo ${LOCAL-unset}", **options)
    ctl("-H", "host.invalid", "wait", 1, **options)
    assert ctl("-H", "host.invalid", "logs", 1, **options).stdout == "unset\n"
    ssh.write_text("#!/bin/sh\nexit 255\n")
    assert "ssh host.invalid" in ctl("-H", "host.invalid", "list", status=125, **options).stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can listen as another user")
def test_socket_of_other_user_is_rejected(sandbox):
    (sandbox.runtime / "executord").mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{sandbox.runtime}/executord/socket")
        os.seteuid(65534)
        try:
            listener.listen()
        finally:
            os.seteuid(0)
        assert "Another user" in Ctl(sandbox)("submit", "true", status=125).stderr


@pytest.mark.parametrize("with_bus", [False, True])
def test_concurrent_clients_start_one_detached_daemon(sandbox, request, with_bus):
    if with_bus:
        request.getfixturevalue("bus")
    ctl = Ctl(sandbox)
    with open(sandbox.home / "inherited", "w") as inherited:
        processes = [ctl.spawn("submit", "true", pass_fds=[inherited.fileno()]) for _ in range(8)]
    results = sorted(process.communicate(timeout=TIMEOUT) for process in processes)
    assert results == [(b"%d\n" % id, b"") for id in range(1, 9)]
    ctl("wait")

    pid = ctl.json("status")["ProcessId"]
    assert os.getsid(pid) == pid and os.readlink(f"/proc/{pid}/cwd") == "/"
    assert inherited.name not in [os.path.realpath(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")]
    os.kill(pid, signal.SIGTERM)
    wait_until(lambda: not is_alive(pid), "the daemon to stop")


def test_autostart_waits_for_state_directory_lock(sandbox):
    state = sandbox.state / "executord"
    state.mkdir()
    with open(state / "lock", "w") as lock:
        fcntl.lockf(lock, fcntl.LOCK_EX)
        process = Ctl(sandbox).spawn("run", "echo", "served")
        wait_until(lambda: (state / "executord.log").exists() and read_stat_fields(process.pid)[0] == b"S")
    assert process.communicate(timeout=TIMEOUT) == (b"served\n", b"")
    assert "Another executord" not in (state / "executord.log").read_text()


def test_autostart_failure_reports_daemon_error(sandbox):
    store = Daemon(sandbox).store
    store.parent.mkdir()
    store.write_text("This is no database. " * 100)
    errors = Ctl(sandbox)("list", status=125).stderr
    assert str(store) in errors and "executord.log" in errors


@each_transport
@each_daemon_exit
def test_wait_run_and_logs_reconnect_after_restart(ctl, daemon, latch, transport, exit_daemon):
    ctl("set", "CorePoolSize=2")
    ctl("submit", "--label", "l", *latch.make_command("echo before", "echo after; exit 3"))
    waits = [ctl.spawn(*transport, "wait", *selection)
             for selection in ([1], ["--label", "l"], ["-e", "default"])]
    logs = ctl.spawn(*transport, "logs", "-f", 1, bufsize=0)
    run = ctl.spawn(*transport, "run", *latch.make_command("echo once", "exit 4"))
    latch.wait(2)
    assert logs.stdout.readline() == b"before\n"
    wait_for_pending_calls(daemon, *waits)

    exit_daemon(daemon)
    daemon.start()
    latch.release(2)
    assert [wait.wait(TIMEOUT) for wait in waits] == [3, 3, 3]
    assert (logs.communicate(timeout=TIMEOUT), logs.returncode) == ((b"after\n", b""), 0)
    assert (run.communicate(timeout=TIMEOUT), run.returncode) == ((b"once\n", b""), 4)


@each_transport
@each_daemon_exit
@pytest.mark.parametrize("capacity", [1, 0], ids=["queued", "blocked"])
def test_unstarted_run_executes_once_after_restart(ctl, daemon, single_pool, blocking_task, latch, transport,
                                                   exit_daemon, capacity):
    single_pool.Configure({"QueueCapacity": capacity, "RejectionPolicy": "block"})
    run = ctl.spawn(*transport, "run", "-e", "single", "echo", "once")
    wait_for_pending_calls(daemon, run)
    wait_for(lambda: single_pool.list_ids(States=["queued"]), [2] * capacity)
    exit_daemon(daemon)
    daemon.start()
    latch.release()
    assert (run.communicate(timeout=TIMEOUT), run.returncode) == ((b"once\n", b""), 0)


@each_transport
def test_wait_fails_without_restarting_stopped_daemon(sandbox, ctl, daemon, transport):
    ctl("submit", "--delay", "1h", "true")
    process = ctl.spawn(*transport, "wait", 1, env={"EXECUTORCTL_RECONNECT_TIMEOUT": "100ms"})
    wait_for_pending_calls(daemon, process)
    daemon.stop()
    assert b"unknown" in process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == 125
    with pytest.raises(OSError):
        Client(daemon.direct_address)


@each_transport
def test_submit_is_not_resent_after_lost_reply(ctl, daemon, single_pool, blocking_task, transport):
    single_pool.Configure({"QueueCapacity": 0, "RejectionPolicy": "block"})
    process = ctl.spawn(*transport, "submit", "-e", "single", "true")
    wait_for_pending_calls(daemon, process)
    daemon.crash()
    daemon.start()
    assert b"may have been stored" in process.communicate(timeout=TIMEOUT)[1]
    assert (process.returncode, single_pool.list_ids()) == (125, [1])
