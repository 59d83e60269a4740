"""A user cannot exceed what the administrator set, in the executor or in limits.conf."""
import re
import subprocess

import pytest

from harness import SECOND, wait_until
from harness.client import BusError
from system_service import run_as_root, get_error_output, write_file

pytest_plugins = ["system_service"]
INFINITY = 2**64 - 1
CTL = ["executorctl", "--system", "-e", "shared"]
SLEEPING_WORKER = {"WorkerCommand": ["sh", "-c", "while read -r time; do sleep $time; echo done; done"],
                   "WorkerProtocol": "lines", "User": "bob"}


@pytest.mark.parametrize("timeout", ["0", "infinity", "1h"])
def test_task_timeout_caps_commands(system, alice, timeout):
    system.create_executor(TaskTimeoutUSec=SECOND // 5)
    alice.run(*CTL, "run", "-t", timeout, "sleep", "1000", status=124)
    task_id = alice.run(*CTL, "submit", "-t", timeout, "sleep", "1000")
    alice.run(*CTL, "wait", task_id, status=124)
    run_as_root(*CTL, "run", "-t", timeout, "sleep", "0.5")


def test_task_timeout_caps_retries(system, alice):
    system.create_executor(TaskTimeoutUSec=SECOND // 5)
    task = system.connect(alice).get_executor("shared").submit("sleep", "1000")
    task.wait()
    alice.run(*CTL, "wait", task.RetryWith({"TimeoutUSec": INFINITY}), status=124)


def test_user_may_set_shorter_timeout(system, alice):
    system.create_executor(TaskTimeoutUSec=3600 * SECOND)
    alice.run(*CTL, "run", "-t", "100ms", "sleep", "1000", status=124)


def test_task_timeout_caps_requests(system, alice):
    root = system.create_executor(TaskTimeoutUSec=SECOND // 2, **SLEEPING_WORKER)
    executor = system.connect(alice).get_executor("shared")
    assert executor.submit(Input=b"1000", TimeoutUSec=INFINITY).wait()[0] == "timed-out"
    assert "within 500ms" in get_error_output(alice, *CTL, "call", "-t", "0", "1000", status=1)
    assert root.submit(Input=b"1", TimeoutUSec=INFINITY).wait()[0] == "succeeded"


def test_output_limit_caps_task_option(system, alice):
    root = system.create_executor(OutputLimit=10000)
    tasks = [executor.submit("head", "-c", "100000", "/dev/zero", OutputLimit=INFINITY)
             for executor in (system.connect(alice).get_executor("shared"), root)]
    for task in tasks:
        task.wait()
    assert [task.OmittedOutputBytes for task in tasks] == [90000, 0]


def test_retry_requires_same_permissions_as_submit(system, alice, bob):
    system.create_executor()
    own_task, other_task = (system.connect(user).get_executor("shared").submit("false")
                            for user in (alice, bob))
    own_task.wait()
    for options in {"Priority": 1}, {"After": [other_task.id]}:
        with pytest.raises(BusError, match="AccessDenied|InteractiveAuthorizationRequired"):
            own_task.RetryWith(options)


def test_process_attributes_stay_within_limits_conf(system, alice):
    path = write_file("/etc/security/limits.d/alice.conf", "alice soft nofile 300\nalice hard nofile 400\n")
    system.callback(path.unlink)
    system.create_executor()
    script = "ulimit -Sn; ulimit -Hn"
    assert alice.run("prlimit", "--nofile=2000:3000", *CTL, "run", "sh", "-c", script) == "400\n400"
    assert alice.run("prlimit", "--nofile=350:380", *CTL, "run", "sh", "-c", script) == "350\n380"


def test_process_attributes_never_raise_the_priority(system, alice):
    root = system.create_executor()
    executor = system.connect(alice).get_executor("shared")
    for configured, requested, expected in (0, -10, 0), (5, -10, 5), (5, 2, 5), (5, 9, 9), (0, 7, 7):
        root.Nice = configured
        assert int(executor.check_output("nice", ProcessAttributes=[f"Nice={requested}"])) == expected
    real_time_io = 1 << 13
    assert b"realtime" not in executor.check_output("ionice",
                                                    ProcessAttributes=[f"IOPriority={real_time_io}"])


def test_command_keeps_newgrp_groups_or_is_rejected(system, alice):
    run_as_root("groupadd", "--gid", 2001, "project")
    system.callback(run_as_root, "groupdel", "project")
    system.create_executor()
    as_alice = ["setpriv", "--reuid=alice", "--regid=2001", "--groups=1001,2001"]
    result = subprocess.run([*as_alice, *CTL, "run", "id", "-gn"], capture_output=True, text=True, cwd="/")
    assert result.returncode == 125 and "--no-context-check" in result.stderr

    run_as_root("usermod", "--append", "--groups", "project", "alice")
    result = subprocess.run([*as_alice, *CTL, "run", "id", "-gn"], capture_output=True, text=True, cwd="/")
    assert result.stdout == "project\n" or result.returncode == 125 and "--no-context-check" in result.stderr


def test_hints_select_system_service(system, alice):
    system.create_executor(Nice=7)
    hint = re.search("`(executorctl .*?)`",
                     get_error_output(alice, "executorctl", "--system", "status", "missing"))
    assert "--system" in hint[1].split()

    write_file("/etc/executord/executors.d/shared.conf", "[Executor]\nNice=3\n")
    revert = "`executorctl --system revert shared`"
    run_as_root("systemctl", "reload", "executord")
    wait_until(lambda: revert in system.read_journal("cat"))
    for argv in ["executorctl", "--system", "reload"], ["executord", "--system", "--check-config"]:
        assert revert in subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    run_as_root(*revert.strip("`").split())
    assert run_as_root(*CTL, "run", "nice") == "3"


def test_check_config_looks_up_users_and_groups(system):
    path = write_file("/etc/executord/executors.d/pool.conf",
                      "[Executor]\nUser=carol\nAllowUsers=alice 1002 dave\nAllowGroups=bob 5000 crew\n")
    result = subprocess.run(["executord", "--system", "--check-config"], capture_output=True, text=True)
    assert (result.returncode, result.stderr.splitlines()) == (1, [
        f"{path}:2: User: Cannot look up the user 'carol': there is no such user.",
        f"{path}:3: AllowUsers: Cannot look up the user 'dave': there is no such user.",
        f"{path}:4: AllowGroups: Cannot look up the group 'crew': there is no such group."])
