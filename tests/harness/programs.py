"""The broker, the daemon and executorctl, in a sandbox."""
import contextlib
import json
import signal
import socket
import subprocess
import threading

from .client import Client
from .sandbox import BUILD
from .waiting import TIMEOUT, wait_until

BUS_CONFIGURATION = """<busconfig>
  <type>session</type>
  <listen>{address}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow own="*"/>
    <allow send_destination="*" eavesdrop="true"/>
    <allow eavesdrop="true"/>
  </policy>
  {limits}
</busconfig>"""

# As in session.conf. The system bus has dbus-daemon's built-in limits.
SESSION_LIMITS = {
    "max_incoming_bytes": 10**9, "max_outgoing_bytes": 10**9, "max_message_size": 10**9,
    "max_incoming_unix_fds": 250000000, "max_outgoing_unix_fds": 250000000,
    "max_completed_connections": 100000, "max_connections_per_user": 100000,
    "max_match_rules_per_connection": 50000, "max_replies_per_connection": 50000,
}


class Bus:
    """A dbus-daemon without service activation, used as the sandbox's session bus."""

    def __init__(self, sandbox, system_limits=False):
        self.address = f"unix:path={sandbox.runtime}/bus"
        limits = "".join(f'<limit name="{name}">{value}</limit>' for name, value in SESSION_LIMITS.items())
        configuration = sandbox.root / "bus.conf"
        configuration.write_text(BUS_CONFIGURATION.format(
            address=self.address, limits="" if system_limits else limits))
        with open(sandbox.logs / "dbus-daemon", "ab") as log:
            self.process = sandbox.spawn("dbus-daemon", "--nofork", "--print-address", "--config-file",
                                         configuration, stdout=subprocess.PIPE, stderr=log)
        with self.process.stdout as address_pipe:
            assert address_pipe.readline(), "dbus-daemon did not start"
        sandbox.environment["DBUS_SESSION_BUS_ADDRESS"] = self.address


class NotifySocket:
    """Mock of systemd's NOTIFY_SOCKET. A thread drains it, because a full buffer blocks the daemon."""

    def __init__(self, path):
        self.path = str(path)
        self.lines = []
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind(self.path)
        self._reader = threading.Thread(target=self._read_messages, daemon=True)
        self._reader.start()

    def _read_messages(self):
        while message := self._socket.recv(65536):
            self.lines.extend(message.decode().splitlines())

    def close(self):
        self._socket.shutdown(socket.SHUT_RD)
        self._reader.join()
        self._socket.close()


class Daemon:
    """An executord process. Teardown stops it if it is still running, and asserts exit status 0."""

    PROGRAM = BUILD / "daemon/executord"

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.process = None
        self.direct_address = f"unix:path={sandbox.runtime}/executord/socket"
        self.store = sandbox.state / "executord/store.db"
        self._log_path = sandbox.logs / "executord"
        self._clock_offset_path = sandbox.root / "clock-offset"
        self._notify_socket = None
        sandbox.callback(self._clean_up)

    def _clean_up(self):
        try:
            if self.process and self.process.returncode is None:
                self.stop()
        finally:
            if self._notify_socket:
                self._notify_socket.close()

    @property
    def pid(self):
        return self.process.pid

    @property
    def notifications(self):
        """Every line that this run of the daemon has sent to NOTIFY_SOCKET."""
        return list(self._notify_socket.lines)

    @property
    def status(self):
        """The latest STATUS=."""
        return next((line[7:] for line in reversed(self.notifications) if line.startswith("STATUS=")), None)

    def read_log(self):
        """The standard error of every run so far."""
        return self._log_path.read_text(errors="replace")

    def start(self, *arguments, prefix=(), env=None, seconds=TIMEOUT, **options):
        """Starts the daemon and waits for READY=1. `prefix` is a wrapper command, such as prlimit."""
        if self._notify_socket:
            self._notify_socket.close()
        self._notify_socket = NotifySocket(self.sandbox.make_unique_path("notify"))
        with open(self._log_path, "ab") as log:
            self.process = self.sandbox.spawn(
                *prefix, self.PROGRAM, *arguments, stdout=log, stderr=log,
                env={"NOTIFY_SOCKET": self._notify_socket.path, **(env or {})}, **options)
        wait_until(lambda: "READY=1" in self.notifications or self.process.poll() is not None, "READY=1",
                   seconds)
        assert self.process.returncode is None, f"exit status {self.process.returncode}: {self.read_log()}"
        return self

    def start_with_fake_clock(self, preload="", suspended_seconds=0):
        """As start(), with set_clock_offset() enabled. `preload` is an additional LD_PRELOAD library."""
        return self.start(env={
            **self.sandbox.make_preload_environment(f"{BUILD}/tests/programs/wall-clock.so {preload}"),
            "WALL_CLOCK_OFFSET": str(self._clock_offset_path), "SUSPENDED_SECONDS": str(suspended_seconds)})

    def set_clock_offset(self, offset_seconds):
        link = self._clock_offset_path.with_suffix(".new")
        link.symlink_to(str(offset_seconds))
        link.replace(self._clock_offset_path)

    def end(self, signal_number, status=0):
        """Sends `signal_number` and asserts that the daemon exits with `status`."""
        self.process.send_signal(signal_number)
        assert self.process.wait(TIMEOUT) == status, self.read_log()

    def stop(self):
        """As `systemctl stop`: terminates running tasks."""
        self.end(signal.SIGTERM)

    def stop_for_restart(self):
        """The stop phase of `systemctl restart`: running tasks continue."""
        self.end(signal.SIGUSR2)

    def crash(self):
        """Sends SIGKILL and does not restart the daemon."""
        self.end(signal.SIGKILL, -signal.SIGKILL)

    def restart(self):
        self.stop_for_restart()
        return self.start()

    def connect(self, direct=False):
        address = self.direct_address if direct else self.sandbox.environment["DBUS_SESSION_BUS_ADDRESS"]
        return self.sandbox.enter_context(contextlib.closing(Client(address)))


class Ctl:
    """executorctl. The keywords are those of Sandbox.run() and Sandbox.spawn()."""

    PROGRAM = BUILD / "ipc/ctl/executorctl"

    def __init__(self, sandbox):
        self.sandbox = sandbox

    def __call__(self, *arguments, **options):
        """Runs executorctl to completion and asserts the exit status `status`, by default 0."""
        __tracebackhide__ = True
        return self.sandbox.run(self.PROGRAM, *arguments, **options)

    def json(self, *arguments, **options):
        return json.loads(self("--json", *arguments, **options).stdout)

    def spawn(self, *arguments, **options):
        """Starts executorctl with stdout and stderr on pipes, and returns the Popen."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return self.sandbox.spawn(self.PROGRAM, *arguments, **options)
