"""The system service as installed: its unit, and the credentials of its tasks."""
import os
import stat
import subprocess
from pathlib import Path

import pytest

from harness import expect_error, wait_until
from system_service import run_as_root, write_file

pytest_plugins = ["system_service"]
PREFIX = os.environ.get("PREFIX", "/usr")


def read_process_status(executor):
    lines = executor.check_output("cat", "/proc/self/status").decode().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


@pytest.fixture(scope="module")
def supplementary_gid(alice):
    """Adds alice to the supplementary group "crew"."""
    run_as_root("groupadd", "--gid", 2000, "--users", "alice", "crew")
    yield 2000
    run_as_root("groupdel", "crew")


def test_unit_is_valid_and_bus_activated_by_any_user(system, bob):
    assert system.get_unit_property("FragmentPath").endswith("/lib/systemd/system/executord.service")
    assert f"path={PREFIX}/bin/executord " in system.get_unit_property("ExecStart")
    verify = subprocess.run(["systemd-analyze", "--man=no", "verify", "executord.service"],
                            capture_output=True)
    assert (verify.returncode, verify.stdout, verify.stderr) == (0, b"", b"")

    assert system.get_unit_property("ActiveState") == "inactive"
    assert system.connect(bob).manager.ProcessId == int(system.get_unit_property("MainPID"))
    modes = {"/etc/executord/executors.d": 0o700, "/var/lib/executord": 0o700, "/run/executord": 0o755}
    assert {path: stat.S_IMODE(os.stat(path).st_mode) for path in modes} == modes


def test_only_root_may_own_bus_name(system, bob):
    with expect_error("AccessDenied"):
        system.connect(bob).call_broker("RequestName", "su", "org.executord", 0)


def test_missing_bus_policy_fails_service_with_hint(system):
    policy = write_file(
        "/etc/dbus-1/system.d/zz-deny.conf",
        '<busconfig><policy context="mandatory"><deny own="org.executord"/></policy></busconfig>')
    system.callback(run_as_root, "systemctl", "reload", "dbus")
    system.callback(policy.unlink)
    run_as_root("systemctl", "reload", "dbus")
    assert subprocess.run(["systemctl", "start", "executord"]).returncode == 1
    wait_until(lambda: "systemctl reload dbus" in system.read_journal("cat"))


def test_polkit_actions_are_installed(system):
    for action in "tune", "shutdown", "manage":
        description = run_as_root("pkaction", "--verbose", "--action-id", f"org.executord.{action}")
        assert description.count("auth_admin_keep") == 3


def test_reload_reads_system_configuration(system, alice):
    run_as_root("systemctl", "start", "executord")
    write_file("/etc/executord/executors.d/builds.conf", "[Executor]\nAllowUsers=alice\n")
    run_as_root("systemctl", "reload", "executord")
    assert alice.run("executorctl", "--system", "run", "-e", "builds", "id", "-un") == "alice"


def test_command_runs_as_submitter_without_capabilities(system, alice, bob, supplementary_gid, transport):
    system.create_executor(CorePoolSize=1)
    for user, groups in (alice, {1001, supplementary_gid}), (bob, {1002}), (alice, {1001, supplementary_gid}):
        status = read_process_status(system.connect(user, transport).get_executor("shared"))
        assert status["Uid"] == [str(user.passwd_entry.pw_uid)] * 4
        assert status["Gid"] == [str(user.passwd_entry.pw_gid)] * 4
        assert set(map(int, status["Groups"])) == groups
        assert [int(status[name][0], 16) for name in ("CapInh", "CapPrm", "CapEff", "CapAmb")] == [0] * 4
        assert status["NoNewPrivs"] == ["0"]


def test_allow_groups_admits_members(system, alice, bob, supplementary_gid, transport):
    system.create_executor(AllowUsers=[], AllowGroups=["crew"])
    assert system.connect(alice, transport).get_executor("shared").check_output("id", "-un") == b"alice\n"
    with expect_error("AccessDenied", "bob", "AllowGroups"):
        system.connect(bob, transport).get_executor("shared").submit("true")


def test_command_inherits_nothing_from_daemon(system, alice):
    system.create_executor()
    executor = system.connect(alice).get_executor("shared")
    environment = dict(line.split("=", 1) for line in executor.check_output("env").decode().splitlines())
    assert set(environment) == {"PATH", "HOME", "USER", "LANG", "EXECUTOR_NAME", "EXECUTOR_SLOT",
                                "EXECUTOR_TASK_ID"}
    assert (environment["HOME"], environment["USER"]) == ("/home/alice", "alice")
    assert executor.check_output("pwd") == b"/home/alice\n"
    assert executor.check_output("sh", "-c", "ls /proc/$$/fd").split() == [b"0", b"1", b"2"]


def test_users_do_not_share_a_session_keyring(system, alice, bob):
    system.create_executor(CorePoolSize=1)
    script = "import ctypes; print(ctypes.CDLL('libkeyutils.so.1').keyctl_get_keyring_ID(-3, 0))"
    keyrings = [
        int(system.connect(user).get_executor("shared").check_output("/usr/bin/python3", "-c", script))
        for user in (alice, bob)]
    if keyrings[0] < 0:
        pytest.skip("there are no keyrings here")
    assert keyrings[0] != keyrings[1]

    # Keyrings stay distinct with more running commands than the per-user key quota, maxkeys.
    count = int(Path("/proc/sys/kernel/keys/maxkeys").read_text())
    if count <= 200:
        root, latch = system.create_executor("wide", CorePoolSize=count + 2), system.create_latch()
        executor = system.connect(alice).get_executor("wide")
        executor.submit_many([latch.make_command()] * count)
        latch.wait(count)
        assert len({executor.check_output("/usr/bin/python3", "-c", script) for _ in range(2)}) == 2
        root.ShutdownNow()


def test_command_can_reopen_standard_streams(system, alice):
    system.create_executor()
    executor = system.connect(alice).get_executor("shared")
    script = "cat /dev/stdin >/dev/stdout; echo b >/dev/stderr"
    assert executor.check_output("sh", "-c", script, Input=b"a\n") == b"a\nb\n"


def test_paths_are_resolved_as_submitter(system, alice):
    system.create_executor()
    executor = system.connect(alice).get_executor("shared")
    private_directory = Path("/var/lib/executord/closed")
    write_file(private_directory / "hello", "#!/bin/sh\n").chmod(0o755)
    for task in (executor.submit("true", WorkingDirectory=str(private_directory)),
                 executor.submit(private_directory / "hello")):
        assert task.wait() == ("failed", 126)
        assert "Permission denied" in task.Error
    assert executor.submit("hello", Environment=[f"PATH={private_directory}"]).wait() == ("failed", 127)


def test_warm_worker_runs_as_configured_user(system, alice):
    worker = {"WorkerCommand": ["sh", "-c", "while read -r _; do id -un; done"], "WorkerProtocol": "lines"}
    with expect_error("InvalidArgs", "User"):
        system.create_executor(**worker)
    system.create_executor(User="bob", **worker)
    assert system.connect(alice).get_executor("shared").CallText("who") == "bob"


def test_restart_keeps_and_stop_terminates_user_task(system, alice):
    system.create_executor(CorePoolSize=1)
    latch = system.create_latch()
    executor = system.connect(alice).get_executor("shared")
    running, queued = (executor.submit(*latch.make_command("id -un", "exit 3")) for _ in range(2))
    latch.wait()
    run_as_root("systemctl", "restart", "executord")
    latch.release()
    assert (running.wait(), running.read_output()) == (("failed", 3), b"alice\n")

    pid = latch.wait(2)
    run_as_root("systemctl", "stop", "executord")
    wait_until(lambda: not Path(f"/proc/{pid}").exists())
    assert (queued.get("State", "Cause"), queued.read_output()) == (("failed", "service-stop"), b"alice\n")
