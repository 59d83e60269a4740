"""Calls that need descriptors fail immediately on a connection without descriptor passing."""
import os
import sys

import pytest
from jeepney import DBusAddress, HeaderFields, new_method_call
from jeepney.io.blocking import open_dbus_connection

from harness import SOURCE, TIMEOUT, Bus, Daemon, programs

# Copies between its standard streams and a socket, and makes the server refuse descriptor passing.
RELAY = """#!{python}
import os, select, socket
server = socket.socket(socket.AF_UNIX)
server.connect({path!r})
while True:
    source = select.select([0, server.fileno()], [], [])[0][0]
    data = os.read(source, 4096)
    if not data:
        break
    os.write(1 if source else server.fileno(), data.replace(b"NEGOTIATE_UNIX_FD", b"UNKNOWN"))
"""

# The default policy of dbus-daemon's system.conf.
SYSTEM_BUS = """<busconfig>
  <listen>{address}</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow send_type="signal"/>
    <allow send_requested_reply="true" send_type="method_return"/>
    <allow send_requested_reply="true" send_type="error"/>
    <allow receive_type="method_call"/>
    <allow receive_type="method_return"/>
    <allow receive_type="error"/>
    <allow receive_type="signal"/>
    <allow send_destination="org.freedesktop.DBus"/>
  </policy>
  <include>POLICY</include>
</busconfig>"""


@pytest.fixture
def large_task(executor):
    """A finished task whose output is too large to be inlined in its properties."""
    task = executor.submit("seq", "10000")
    task.wait()
    return task


@pytest.mark.parametrize("transport", ["socket", "bus"])
def test_library_fails_without_fd_negotiation(sandbox, bus, daemon, ctl, executor, large_task, transport):
    relay = sandbox.home / "relay"
    path = (daemon.direct_address if transport == "socket" else bus.address).removeprefix("unix:path=")
    relay.write_text(RELAY.format(python=sys.executable, path=path))
    relay.chmod(0o755)
    for arguments in (["logs", large_task.id], ["run", "true"]):
        result = ctl("--address", f"unixexec:path={relay}", *arguments, status=125)
        assert "cannot pass descriptors" in result.stderr
    assert executor.list_ids() == [large_task.id]


def get_open_output_error(address, task_id):
    task = DBusAddress(f"/org/executord/task/{task_id}", "org.executord", "org.executord.Task1")
    with open_dbus_connection(address, enable_fds=False) as connection:
        reply = connection.send_and_get_reply(new_method_call(task, "OpenOutput"), timeout=TIMEOUT)
    return reply.header.fields[HeaderFields.error_name].rpartition(".")[2]


def test_open_output_fails_without_fd_negotiation(bus, daemon, large_task):
    assert get_open_output_error(daemon.direct_address, large_task.id) == "Failed"
    assert get_open_output_error(bus.address, large_task.id) == "NotSupported"


def test_system_bus_policy_allows_error_reply(sandbox, monkeypatch):
    policy = sandbox.root / "policy.conf"
    installed = (SOURCE / "systemd/system/org.executord.conf").read_text()
    policy.write_text(installed.replace('user="root"', f'user="{os.geteuid()}"'))
    monkeypatch.setattr(programs, "BUS_CONFIGURATION", SYSTEM_BUS.replace("POLICY", str(policy)))
    bus = Bus(sandbox)
    task = Daemon(sandbox).start().connect().get_executor("default").submit("seq", "10000")
    task.wait()
    assert get_open_output_error(bus.address, task.id) == "NotSupported"


def test_run_fails_above_bus_descriptor_limit(sandbox, executor):
    redirections = " ".join(f"{number}</dev/null" for number in range(10, 24))
    result = sandbox.run("bash", "-c", f"executorctl --bus run true {redirections}", status=None)
    assert result.returncode != 0 and "17 descriptors" in result.stderr
    assert executor.list_ids() == []
