"""A logged-in user, and that user's executord.service."""
import contextlib
import json
import pwd
import subprocess
from pathlib import Path

from harness import TIMEOUT, wait_for

UNIT = "executord.service"


class User:
    """A logged-in user with a user manager and a session bus."""

    def __init__(self, name):
        self.passwd_entry = pwd.getpwnam(name)
        self.home = Path(self.passwd_entry.pw_dir)
        self.runtime = Path(f"/run/user/{self.passwd_entry.pw_uid}")
        subprocess.run(["systemctl", "start", f"user@{self.passwd_entry.pw_uid}.service"], check=True)

    def spawn(self, *argv, session=True):
        """Without `session`, the environment lacks the session variables, as under cron."""
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home), "LANG": "C.UTF-8"}
        if session:
            environment["XDG_RUNTIME_DIR"] = str(self.runtime)
            environment["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.runtime}/bus"
        return subprocess.Popen(
            [str(argument) for argument in argv],
            user=self.passwd_entry.pw_uid, group=self.passwd_entry.pw_gid, extra_groups=[],
            cwd=self.home, env=environment, text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def run(self, *argv, status=0, **options):
        """Returns the standard output, having checked the exit status."""
        __tracebackhide__ = True
        process = self.spawn(*argv, **options)
        output, errors = process.communicate(timeout=TIMEOUT)
        assert process.returncode == status, f"{argv}: {errors}"
        return output.rstrip("\n")

    def write_file(self, path, text):
        path = self.home / path
        self.run("mkdir", "-p", path.parent)
        self.run("touch", path)
        path.write_text(text)
        return path


class UserService:
    """One user's executord.service, through systemctl, busctl and the journal."""

    def __init__(self, user):
        self.user = user
        last_entry = subprocess.check_output(["journalctl", "-n1", "-o", "json"])
        self._cursor = json.loads(last_entry)["__CURSOR"]

    def systemctl(self, *arguments, **options):
        return self.user.run("systemctl", "--user", *arguments, UNIT, **options)

    def get_unit_property(self, name):
        return self.systemctl("show", "--value", "-p", name)

    def wait_for(self, **expected):
        __tracebackhide__ = True
        wait_for(lambda: {name: self.get_unit_property(name) for name in expected}, expected)

    def busctl(self, verb, path, interface, *arguments):
        """Returns the reply's data, or None."""
        output = self.user.run("busctl", "--user", "--json=short", "--", verb, "org.executord",
                               f"/org/executord{path}", f"org.executord.{interface}", *arguments)
        return json.loads(output)["data"] if output else None

    def call_executor(self, verb, *arguments, name="default"):
        return self.busctl(verb, f"/executor/{name}", "Executor1", *arguments)

    def call_task(self, verb, id, *arguments):
        return self.busctl(verb, f"/task/{id}", "Task1", *arguments)

    def submit(self, *argv):
        return self.call_executor("call", "Submit", "asa{sv}", len(argv), *argv, 0)[0]

    def wait(self, id):
        return tuple(self.call_task("call", id, "Wait", "t", 2**64 - 1))

    def read_journal(self, **fields):
        """Returns this test's entries that match `fields`. With a cursor, journalctl 252 skips a match."""
        output = subprocess.check_output(["journalctl", "-o", "json", "--after-cursor", self._cursor])
        return [entry for entry in map(json.loads, output.splitlines())
                if all(entry.get(name) == str(value) for name, value in fields.items())]

    def list_processes(self):
        """Returns the pids in the unit's control group, whether or not the unit is active."""
        user_slice = Path(f"/sys/fs/cgroup/user.slice/user-{self.user.passwd_entry.pw_uid}.slice")
        with contextlib.suppress(OSError):
            return [int(pid) for path in user_slice.glob(f"*/app.slice/{UNIT}/cgroup.procs")
                    for pid in path.read_text().split()]
        return []
