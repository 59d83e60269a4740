"""Fixtures for the system service. A test module gets them with `pytest_plugins = ["system_service"]`."""
import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import TIMEOUT, Client
from harness.sandbox import Latch
from user_service import UNIT, User

ADDRESSES = {"bus": "unix:path=/run/dbus/system_bus_socket", "direct": "unix:path=/run/executord/socket"}
GRANTS = Path("/run/grants")

# polkit reloads rules asynchronously, so one fixed rule tests for a file in GRANTS on every check.
POLKIT_RULE = """polkit.addRule(function (action, subject) {
    try {
        polkit.spawn(["/usr/bin/test", "-e", "%s/" + subject.user + "-" + action.id]);
        return polkit.Result.YES;
    } catch (error) {}
});""" % GRANTS


def run_as_root(*argv, timeout=TIMEOUT, **options):
    """Returns the standard output of a command, which must succeed."""
    __tracebackhide__ = True
    result = subprocess.run([str(argument) for argument in argv], capture_output=True, text=True,
                            timeout=timeout, **options)
    assert result.returncode == 0, f"{argv}: {result.stdout[-2000:]}{result.stderr[-2000:]}"
    return result.stdout.rstrip("\n")


def write_file(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def get_error_output(user, *argv, status=125):
    """Returns the standard error of a command that must fail."""
    __tracebackhide__ = True
    process = user.spawn(*argv)
    errors = process.communicate(timeout=TIMEOUT)[1]
    assert process.returncode == status, f"{argv}: {errors}"
    return errors


class SystemService(contextlib.ExitStack):
    """The system service. On exit it is stopped, and has no state or configuration."""

    def __init__(self):
        super().__init__()
        self._cursor = run_as_root("journalctl", "-n0", "-q", "--show-cursor").split()[-1]
        GRANTS.mkdir()
        # Bus activation requires an enabled unit. In the delivery tests it is not installed yet.
        if (self.get_unit_property("LoadState") == "loaded" and
                self.get_unit_property("UnitFileState") == "disabled"):
            run_as_root("systemctl", "enable", UNIT)
        for directory in GRANTS, "/etc/executord", "/var/lib/executord", "/run/executord":
            self.callback(shutil.rmtree, directory, ignore_errors=True)
        self.callback(subprocess.run, ["systemctl", "reset-failed"])
        self.callback(subprocess.run, ["systemctl", "stop", UNIT])
        self.callback(lambda: print(self.read_journal("short-precise")[-5000:]))

    def get_unit_property(self, name):
        return run_as_root("systemctl", "show", "--value", "-p", name, UNIT)

    def read_journal(self, format):
        return run_as_root("journalctl", "--all", "-o", format, "--after-cursor", self._cursor)

    def connect(self, user=None, transport="bus"):
        """Returns a Client of `user`, or of root. A socket keeps the credentials that it connected with."""
        if transport == "direct":
            run_as_root("systemctl", "start", UNIT)
        try:
            if user:
                os.setegid(user.passwd_entry.pw_gid)
                os.seteuid(user.passwd_entry.pw_uid)
            return self.enter_context(contextlib.closing(Client(ADDRESSES[transport])))
        finally:
            os.seteuid(0)
            os.setegid(0)

    def create_executor(self, name="shared", **settings):
        """Creates an executor as root, and returns root's proxy. AllowUsers defaults to alice and bob."""
        return self.connect().create_executor(name, **{"AllowUsers": ["alice", "bob"], **settings})

    def grant_actions(self, user, *actions):
        """Replaces the polkit actions that `user` is authorized for with `actions`."""
        for path in GRANTS.glob(f"{user.passwd_entry.pw_name}-*"):
            path.unlink()
        for action in actions:
            (GRANTS / f"{user.passwd_entry.pw_name}-org.executord.{action}").touch()

    def create_latch(self):
        """Returns a Latch for any user. It is in /run, because in /tmp others cannot write root's files."""
        directory = Path(self.enter_context(tempfile.TemporaryDirectory(dir="/run")))
        latch = self.enter_context(contextlib.closing(Latch(directory / "latch")))
        directory.chmod(0o755)
        for path in directory.iterdir():
            path.chmod(0o666)
        return latch


@pytest.fixture(scope="session")
def bob(alice):
    return User("bob")


@pytest.fixture(scope="session")
def polkit_rule(alice):
    write_file("/etc/polkit-1/rules.d/10-grants.rules", POLKIT_RULE)
    run_as_root("systemctl", "restart", "polkit.service")


@pytest.fixture
def system(polkit_rule):
    with SystemService() as system:
        yield system


@pytest.fixture(params=ADDRESSES)
def transport(request):
    return request.param
