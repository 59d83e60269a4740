"""executorctl --system and -H, for an unprivileged user."""
import contextlib
import os
import pty
import select
import shlex
import subprocess
import termios

import pytest

from harness import TIMEOUT, HOUR, wait_until
from system_service import run_as_root, get_error_output

pytest_plugins = ["system_service"]
CTL = ["executorctl", "--system"]

# A fake ssh that runs the command locally. Like ssh, its pipes pass no descriptors.
SSH = """#!/bin/sh
while [ "$1" != -- ]; do shift; done
[ "$2" = far ] || { echo "ssh: Could not resolve hostname $2" >&2; exit 255; }
shift 2
/usr/bin/python3 -c 'import os; os.set_blocking(0, True)'
cat | "$@" | cat
"""


class Terminal(contextlib.AbstractContextManager):
    """A command in a login session, on its own terminal. The user manager stops when it exits."""

    def __init__(self, user, *argv):
        self._fd, slave_fd = pty.openpty()
        self.text = ""
        login = ["runuser", "--login", user.passwd_entry.pw_name, "--session-command", shlex.join(argv)]
        self.process = subprocess.Popen(["setsid", "--ctty", *login],
                                        stdin=slave_fd, stdout=slave_fd, stderr=slave_fd)
        os.close(slave_fd)

    def __exit__(self, *error):
        os.close(self._fd)
        self.process.kill()
        self.process.wait()

    def _read_output(self):
        """Returns False once no process has the terminal open."""
        assert select.select([self._fd], [], [], TIMEOUT)[0], self.text
        try:
            self.text += os.read(self._fd, 4096).decode()
        except OSError:
            return False
        return True

    def answer_prompt(self, prompt, line):
        while prompt not in self.text:
            assert self._read_output(), self.text
        # The prompt is printed before echo is disabled, which discards pending input.
        wait_until(lambda: not termios.tcgetattr(self._fd)[3] & termios.ECHO)
        os.write(self._fd, f"{line}\n".encode())

    def wait_for_exit(self):
        while self._read_output():
            pass
        return self.process.wait(TIMEOUT)


@pytest.fixture(scope="module")
def root_password(alice):
    run_as_root("chpasswd", input="root:open sesame")
    yield "open sesame"
    run_as_root("usermod", "--password", "*", "root")


@pytest.fixture
def remote_ctl(alice, service):
    ssh = alice.write_file(".local/bin/ssh", SSH)
    ssh.chmod(0o755)
    return ["env", f"PATH={ssh.parent}:/usr/local/bin:/usr/bin", "executorctl", "-H", "far"]


def test_privileged_verbs_check_polkit(system, alice):
    root = system.create_executor()
    id = system.connect(alice).get_executor("shared").submit("true", DelayUSec=HOUR).id
    for action, *arguments in [
        ("tune", "set", "shared", "QueueCapacity=9"),
        ("tune", "pause", "shared"), ("tune", "resume", "shared"),
        ("tune", "prestart", "shared"), ("tune", "renew", "shared"), ("tune", "promote", id),
        ("tune", "submit", "-e", "shared", "-p", 1, "true"), ("tune", "run", "-e", "shared", "-p", 1, "true"),
        ("shutdown", "shutdown", "--now", "--wait", "shared"), ("shutdown", "start", "shared"),
        ("tune", "retry", id), ("manage", "create", "another"), ("manage", "revert", "another"),
        ("manage", "remove", "another"), ("manage", "reload"),
    ]:
        system.grant_actions(alice)
        assert f"authorized for the polkit action org.executord.{action}" in get_error_output(
            alice, *CTL, *arguments)
        system.grant_actions(alice, action)
        alice.run(*CTL, *arguments)
    assert root.QueueCapacity == 9


def test_polkit_prompts_on_terminal(system, bob, root_password):
    root = system.create_executor()
    with Terminal(bob, *CTL, "pause", "shared") as terminal:
        terminal.answer_prompt("Password:", root_password)
        assert terminal.wait_for_exit() == 0, terminal.text
    assert "org.executord.tune" in terminal.text and root.Paused


def test_no_ask_password_fails_without_prompt(system, bob, root_password):
    root = system.create_executor()
    with Terminal(bob, *CTL, "--no-ask-password", "pause", "shared") as terminal:
        assert terminal.wait_for_exit() == 125
    assert "Password" not in terminal.text and "org.executord.tune" in terminal.text and not root.Paused


def test_run_uses_caller_streams(system, alice):
    system.create_executor()
    assert alice.run("sh", "-c", "echo abc | executorctl --system run -e shared tr a-c A-C") == "ABC"


def test_logs_follow_prints_running_task(system, alice):
    system.create_executor()
    latch = system.create_latch()
    id = alice.run(*CTL, "submit", "-e", "shared", *latch.make_command("echo one", "echo two"))
    follower = alice.spawn(*CTL, "logs", "-f", id)
    assert select.select([follower.stdout], [], [], TIMEOUT)[0]
    latch.release()
    assert follower.communicate(timeout=TIMEOUT) == ("one\ntwo\n", "")


def test_tasks_table_shows_owner(system, alice, bob):
    root = system.create_executor()
    for user in alice, bob:
        user.run(*CTL, "submit", "-e", "shared", "false")
    root.drain()
    heading, alice_row, bob_row = (line.split()
                                   for line in bob.run(*CTL, "tasks", "-e", "shared").splitlines())
    assert heading == ["ID", "USER", "STATE", "EXIT", "TIME", "COMMAND"]
    assert (alice_row[:3], alice_row[4:]) == (["1", "alice", "failed"], ["(private)"])
    assert (bob_row[:4], bob_row[5:]) == (["2", "bob", "failed", "1"], ["false"])
    assert "private to its owner" in bob.run(*CTL, "status", 1)


def test_selections_skip_and_ids_reject_tasks_of_other_users(system, alice, bob):
    root = system.create_executor()
    for user in alice, bob:
        user.run(*CTL, "submit", "-e", "shared", "--shell", "id -un; exit 3")
    root.drain()
    assert "alice" not in (logs := bob.run(*CTL, "logs", "--state", "failed")) and "bob" in logs
    bob.run(*CTL, "wait", "--state", "failed", status=3)
    bob.run(*CTL, "wait", "-e", "shared", status=3)
    assert bob.run(*CTL, "retry", "--state", "failed") == "3"
    for verb in "cancel", "clean", "kill", "retry", "logs", "wait":
        assert "only its owner and root" in get_error_output(bob, *CTL, verb, 1)


def test_remote_host_verbs(system, alice, remote_ctl):
    root = system.create_executor()
    id = alice.run(*remote_ctl, "submit", "-e", "shared", "--shell", "id -un; pwd; exit 3")
    alice.run(*remote_ctl, "wait", id, status=3)
    assert alice.run(*remote_ctl, "logs", id) == "alice\n/home/alice"
    assert "exit status 3" in alice.run(*remote_ctl, "status", id)
    assert "shared" in alice.run(*remote_ctl, "list")

    assert "org.executord.tune" in get_error_output(alice, *remote_ctl, "pause", "shared")
    system.grant_actions(alice, "tune")
    alice.run(*remote_ctl, "pause", "shared")
    assert root.Paused


def test_remote_descriptor_passing_and_ssh_errors_are_reported(system, alice, remote_ctl):
    system.create_executor()
    assert "cannot pass its streams" in get_error_output(alice, *remote_ctl, "run", "-e", "shared", "true")
    id = alice.run(*remote_ctl, "submit", "-e", "shared", "seq", 100000)
    alice.run(*remote_ctl, "wait", id)
    assert "cannot be passed from another host" in get_error_output(alice, *remote_ctl, "logs", id)
    assert "Does `ssh nowhere` work?" in get_error_output(alice, *remote_ctl[:-1], "nowhere", "list")
