"""The direct socket."""
import os
import socket
import stat

import pytest
from jeepney import DBusAddress, new_method_call

from harness import TIMEOUT, Ctl, Daemon, expect_error
from harness.workers import ECHO, format_worker_setting

POOL = "org.executord", "/org/executord/executor/pool", "org.executord.Executor1"


def get_socket_path(daemon):
    return daemon.direct_address.removeprefix("unix:path=")


def connect_raw(daemon):
    connection = daemon.sandbox.enter_context(socket.socket(socket.AF_UNIX))
    connection.settimeout(TIMEOUT)
    connection.connect(get_socket_path(daemon))
    return connection


def make_auth_line(uid):
    return b"\0AUTH EXTERNAL " + str(uid).encode().hex().encode() + b"\r\n"


def serialize_call(text, serial=1):
    address = DBusAddress(POOL[1], POOL[0], POOL[2])
    return new_method_call(address, "CallText", "s", (text,)).serialise(serial)


@pytest.fixture
def pool(client):
    return client.create_executor("pool", WorkerCommand=ECHO, CorePoolSize=2)


def test_direct_socket_serves_same_objects_as_bus(daemon, client, pool):
    assert client.manager.DirectAddress == daemon.direct_address
    task = client.get_executor("default").submit("echo", "hello")
    task.wait()
    direct = daemon.connect(direct=True)
    for path in "/org/executord", pool.path, task.path:
        introspect = path, "org.freedesktop.DBus.Introspectable", "Introspect"
        assert sorted(direct.call(*introspect).splitlines()) == sorted(client.call(*introspect).splitlines())
    assert direct.get_executor("pool").get_properties() == pool.get_properties()
    assert direct.get_task(task.id).read_output() == b"hello\n"
    with expect_error("NoSuchExecutor"):
        direct.get_executor("absent").CallText("")


def test_busctl_works_on_direct_socket(sandbox, client, pool):
    busctl = "busctl", f"--address={client.manager.DirectAddress}"
    assert sandbox.run(*busctl, "call", *POOL, "CallText", "s", "hello").stdout == 's "hello"\n'
    assert sandbox.run(*busctl, "get-property", *POOL, "CorePoolSize").stdout == "u 2\n"
    assert POOL[1] in sandbox.run(*busctl, "tree", POOL[0]).stdout


def test_clients_prefer_direct_socket_and_fall_back_to_bus(daemon, ctl, pool, sandbox):
    call = "call", "-e", "pool", "hello"
    assert ctl(*call, env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={sandbox.root}/none"}).stdout == "hello\n"
    os.unlink(get_socket_path(daemon))
    assert ctl(*call).stdout == "hello\n"


def test_daemon_needs_no_bus_and_replaces_stale_socket(sandbox):
    daemon, ctl = Daemon(sandbox).start(), Ctl(sandbox)
    ctl("create", "pool", format_worker_setting(ECHO))
    daemon.crash()
    daemon.start()
    assert daemon.connect(direct=True).get_executor("pool").CallText("hello") == "hello"


def test_socket_directory_has_mode_0700(daemon):
    assert stat.S_IMODE(os.stat(os.path.dirname(get_socket_path(daemon))).st_mode) == 0o700


def test_client_cannot_claim_another_uid(daemon):
    connection = connect_raw(daemon)
    connection.sendall(make_auth_line(os.geteuid() + 1))
    assert connection.recv(100).startswith(b"REJECTED")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as another user")
def test_other_user_is_rejected_despite_directory_permissions(daemon, sandbox):
    for path in sandbox.root, sandbox.runtime, sandbox.runtime / "executord", get_socket_path(daemon):
        os.chmod(path, 0o777)
    argv = ["busctl", f"--address={daemon.direct_address}", "get-property", "org.executord", "/org/executord",
            "org.executord.Manager1", "Version"]
    assert sandbox.run(*argv).stdout
    rejected = sandbox.run(*argv, user=65534, cwd="/", status=1)
    assert rejected.stdout == "" and "Permission denied" not in rejected.stderr


def test_call_pipelined_with_authentication_is_answered(daemon, pool):
    for _ in range(20):
        with connect_raw(daemon) as connection:
            connection.sendall(make_auth_line(os.geteuid()) + b"BEGIN\r\n" + serialize_call("eager"))
            received = b""
            while b"eager" not in received:
                received += (chunk := connection.recv(4096))
                assert chunk


def test_stalled_or_malformed_clients_do_not_block_others(daemon, pool):
    handshake = make_auth_line(os.geteuid()) + b"BEGIN\r\n"
    unread = b"".join(serialize_call("x" * 100000, serial) for serial in range(1, 30))
    truncated = serialize_call("half")[:-3]
    for data in b"", b"\0AUTH", b"GET / HTTP/1.0\r\n\r\n", handshake + bytes(
            100), handshake + truncated, handshake + unread:
        connect_raw(daemon).sendall(data)
    assert daemon.connect(direct=True).get_executor("pool").CallText("hello") == "hello"


def test_unauthenticated_connection_times_out(daemon, select_size):
    if select_size(True, False):
        pytest.skip("it takes 30 s; use --full-size")
    idle, unauthenticated = daemon.connect(direct=True), connect_raw(daemon)
    unauthenticated.settimeout(30 + TIMEOUT)
    assert unauthenticated.recv(1) == b""
    assert idle.manager.ProcessId == daemon.pid


def test_replies_are_routed_to_their_clients(daemon, pool):
    pools = [daemon.connect(direct=True).get_executor("pool") for _ in range(5)]
    calls = {f"{index} {number}": client_pool.call_async("CallText", f"{index} {number}")
             for number in range(200) for index, client_pool in enumerate(pools)}
    assert all(call.result() == text for text, call in calls.items())
