"""A user's entries in limits.conf apply to that user's commands."""
import struct
from pathlib import Path

import pytest

from harness import wait_until
from system_service import write_file

pytest_plugins = ["system_service"]
USER_PROCESS = 7


@pytest.fixture
def set_limits(system):
    """set_limits(LINE...) writes alice's entries in limits.conf."""
    path = Path("/etc/security/limits.d/alice.conf")
    system.callback(path.unlink)
    return lambda *lines: write_file(path, "".join(f"alice {line}\n" for line in lines))


def test_resource_limits_apply(system, set_limits, alice, bob):
    set_limits("soft nofile 300", "hard nofile 400")
    system.create_executor(CorePoolSize=1)
    command = ["sh", "-c", "ulimit -Sn; ulimit -Hn"]
    assert system.connect(alice).get_executor("shared").check_output(*command).split() == [b"300", b"400"]
    soft, hard = map(int, system.connect(bob).get_executor("shared").check_output(*command).split())
    assert soft == 1024 and hard > 400


def test_exemption_from_all_limits(system, set_limits, alice):
    set_limits("-")
    system.create_executor()
    assert system.connect(alice).get_executor("shared").check_output("id", "-un") == b"alice\n"


def test_priority_applies_unless_executor_nice_is_higher(system, set_limits, alice, bob):
    set_limits("- priority 7")
    root = system.create_executor(CorePoolSize=1)
    executors = [system.connect(user).get_executor("shared") for user in (alice, bob)]
    for nice, expected in (0, [7, 0]), (3, [7, 3]), (12, [12, 12]):
        root.Nice = nice
        assert [int(executor.check_output("nice")) for executor in executors] == expected


def test_nonewprivs_applies(system, set_limits, alice, bob):
    set_limits("- nonewprivs 1")
    system.create_executor(CorePoolSize=1)
    command = "grep", "NoNewPrivs", "/proc/self/status"
    assert [system.connect(user).get_executor("shared").check_output(*command).split()[1]
            for user in (alice, bob)] == [b"1", b"0"]


def test_chroot_limit_fails_task(system, set_limits, alice):
    set_limits("- chroot /home/alice")
    system.create_executor()
    task = system.connect(alice).get_executor("shared").submit("true")
    assert task.wait()[0] == "failed" and "pam_limits" in task.Error
    wait_until(lambda: "with chroot" in system.read_journal("cat"), "the reason in the journal")


def test_command_does_not_count_toward_maxlogins(system, set_limits, alice):
    set_limits("- maxlogins 1")
    utmp = Path("/run/utmp")
    system.callback(utmp.write_bytes, utmp.read_bytes() if utmp.exists() else b"")
    login = struct.pack("hi32s4s32s", USER_PROCESS, 1, b"pts/9", b"ts/9", b"alice")
    utmp.write_bytes(login.ljust(400, b"\0"))  # at least sizeof(struct utmp)
    system.create_executor()
    assert system.connect(alice).get_executor("shared").check_output("id", "-un") == b"alice\n"
