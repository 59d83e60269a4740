"""Per-client resource use is bounded, and exceeding a bound does not affect other clients."""
import contextlib
import os

import pytest
from jeepney import DBusAddress, new_method_call

from harness import FOREVER, HOUR, BusError, Client, Ctl, Daemon, expect_error, wait_for, wait_until
from harness.client import PROPERTIES
from harness.usage import MIB, count_descriptors, get_peak_bytes, make_prlimit_prefix, skip_with_sanitizer

MEMORY_LIMIT = 512 * MIB


@pytest.fixture
def low_fd_daemon(sandbox, bus):
    """A daemon with 256 descriptors: 32 for connections, and 96 for those that are passed."""
    return Daemon(sandbox).start(prefix=make_prlimit_prefix(nofile=256))


def get_error_names(calls):
    """Returns the error name of each call, or None where it succeeded."""
    names = []
    for call in calls:
        try:
            call.result()
            names.append(None)
        except BusError as error:
            names.append(error.name)
    return names


def assert_responsive(daemon):
    for direct in False, True:
        assert daemon.connect(direct).get_executor("default").check_output("echo", "well") == b"well\n"


@pytest.mark.parametrize("variable", ["XDG_RUNTIME_DIR", "XDG_STATE_HOME"])
def test_directory_longer_than_sun_path_works(sandbox, variable):
    long_path = sandbox.root / ("d" * 100) / ("e" * 100)
    long_path.mkdir(parents=True)
    sandbox.environment.update({"XDG_RUNTIME_DIR": str(sandbox.root / "absent"), variable: str(long_path)})
    daemon = Daemon(sandbox).start()
    assert Ctl(sandbox)("run", "echo", "deep").stdout == "deep\n"

    (socket,) = (path for path in long_path.rglob("socket") if not path.is_symlink())
    (sandbox.root / "short").symlink_to(socket)
    with contextlib.closing(Client(f"unix:path={sandbox.root}/short")) as client:
        with contextlib.closing(Client(client.manager.DirectAddress)) as other:
            assert other.manager.ProcessId == daemon.pid


def test_descriptors_passed_to_run_are_held_once_and_limited(low_fd_daemon):
    client = low_fd_daemon.connect(direct=True)
    executor = client.create_executor("paused")
    executor.Pause()
    before = count_descriptors(low_fd_daemon)
    with open(os.devnull) as null:
        runs = [executor.call_async("Run", ["true"], {"Stdin": null}) for _ in range(96)]
        with expect_error("LimitsExceeded", 96, "descriptors"):
            executor.Run(["true"], {"Stdin": null})
    wait_until(lambda: count_descriptors(low_fd_daemon) <= before + 96 + 8, "one descriptor for each")
    assert_responsive(low_fd_daemon)
    executor.Resume()
    assert {run.result()[1] for run in runs} == {"succeeded"}


@pytest.fixture
def low_memory_daemon(sandbox, bus):
    """A daemon with RLIMIT_DATA at 512 MiB, which makes each memory quota 64 MiB."""
    return Daemon(sandbox).start(prefix=make_prlimit_prefix(data=MEMORY_LIMIT))


@skip_with_sanitizer
def test_blocked_submissions_are_limited_in_bytes(low_memory_daemon):
    executor = low_memory_daemon.connect(direct=True).create_executor("full", QueueCapacity=0,
                                                                      RejectionPolicy="block")
    executor.Pause()
    options = {"Input": bytes(15 * MIB), "BlockUSec": FOREVER}
    blocked = [executor.call_async("Submit", ["true"], options) for _ in range(4)]
    with expect_error("LimitsExceeded", 64 * MIB, "blocked submissions"):
        executor.Submit(["true"], options)
    assert_responsive(low_memory_daemon)
    executor.Resume()
    assert get_error_names(blocked) == [None] * 4


@skip_with_sanitizer
def test_dependencies_are_limited_in_bytes(low_memory_daemon):
    executor = low_memory_daemon.connect(direct=True).get_executor("default")
    first = executor.submit("true", DelayUSec=HOUR)
    with expect_error("LimitsExceeded", "dependencies"):
        for _ in range(20):
            executor.submit("true", After=[first.id] * 100000)
    first.Cancel()
    executor.drain()
    executor.submit("true", After=[executor.submit("true").id] * 100000)


@skip_with_sanitizer
def test_pending_calls_and_retentions_are_limited(low_memory_daemon):
    client = low_memory_daemon.connect(direct=True)
    task = client.get_executor("default").submit("true", DelayUSec=HOUR)
    limit = MEMORY_LIMIT // 8 // 3072
    for _ in range(limit):
        task.call_async("Wait", FOREVER)
    with expect_error("LimitsExceeded", limit, "calls"):
        client.get_executor("default").RetainHistory("label")
    client.close()
    other = low_memory_daemon.connect().get_task(task.id)
    wait_for(lambda: get_error_names([other.call_async("Cancel")]), [None])
    assert get_peak_bytes(low_memory_daemon) < MEMORY_LIMIT // 4


def submit_large_task(client):
    executor = client.create_executor("large")
    executor.Pause()
    return executor, executor.submit("echo", *["x" * 100000] * 20)


@skip_with_sanitizer
@pytest.mark.parametrize("request_kind", ["page", "property", "setting"])
def test_large_replies_are_deferred_until_client_reads(low_memory_daemon, request_kind):
    client = low_memory_daemon.connect(direct=True)
    executor, task = submit_large_task(client)
    executor.Environment = ["A=" + "x" * 2000000]
    target = task if request_kind == "property" else executor
    calls = [executor.call_async("ListTasks", {}) if request_kind == "page" else
             client.call_async(target.path, PROPERTIES, "GetAll", "s", target.interface) for _ in range(60)]
    assert_responsive(low_memory_daemon)
    assert low_memory_daemon.connect().manager.CountTasks({})["queued"] == 1
    assert get_error_names(calls) == [None] * 60
    assert get_peak_bytes(low_memory_daemon) < 80 * MIB


def test_unread_descriptors_are_bounded(low_fd_daemon):
    client = low_fd_daemon.connect(direct=True)
    executor, task = submit_large_task(client)
    before = count_descriptors(low_fd_daemon)
    pages = [client.call_async(task.path, PROPERTIES, "GetAll", "s", "") for _ in range(6)]
    calls = [task.call_async("OpenOutput") for _ in range(200)]
    assert_responsive(low_fd_daemon)
    assert count_descriptors(low_fd_daemon) < before + 32
    assert get_error_names(pages) == [None] * 6
    for call in calls:
        call.result().close()


@pytest.mark.system_limits
def test_reply_above_bus_size_limit_is_rejected(daemon, client):
    for i in range(17):
        client.create_executor(f"wide{i}", Environment=["A=" + "x" * 2000000])
    with expect_error("LimitsExceeded", "one object at a time"):
        client.call("/org/executord", "org.freedesktop.DBus.ObjectManager", "GetManagedObjects")
    assert "Lost the connection" not in daemon.read_log()


@pytest.mark.system_limits
def test_calls_above_broker_limit_do_not_affect_other_clients(daemon, executor):
    task = executor.submit("true", DelayUSec=HOUR)
    waits = [task.call_async("Wait", FOREVER) for _ in range(130)]
    assert get_error_names(waits[128:]) == ["LimitsExceeded"] * 2
    assert_responsive(daemon)
    daemon.connect().get_task(task.id).Cancel()
    assert {wait.result()[0] for wait in waits[:128]} == {"cancelled"}


@skip_with_sanitizer
def test_partial_messages_are_limited_in_bytes(low_memory_daemon):
    address = DBusAddress("/org/executord/executor/default", "org.executord", "org.executord.Executor1")
    call = new_method_call(address, "Submit", "asa{sv}", (["true"], {"Input": ("ay", bytes(15 * MIB))}))
    data = call.serialise(serial=1)
    clients = [low_memory_daemon.connect(direct=True) for _ in range(12)]
    for client in clients:
        with contextlib.suppress(ConnectionError):
            client.send_bytes(data[:-1])
    wait_for(lambda: low_memory_daemon.read_log().count("half-sent"), 8)
    assert_responsive(low_memory_daemon)
    assert get_peak_bytes(low_memory_daemon) < 128 * MIB


def test_connection_above_limit_receives_error(sandbox, low_fd_daemon):
    clients = [low_fd_daemon.connect(direct=True) for _ in range(32)]
    for _ in range(20):
        excess_client = low_fd_daemon.connect(direct=True)
        with expect_error("LimitsExceeded", "32 connections"):
            excess_client.manager.Version
    assert "32 connections" in Ctl(sandbox)("list", status=None).stderr
    assert low_fd_daemon.connect().get_executor("default").check_output("echo") == b"\n"

    clients[0].close()
    wait_for(lambda: get_error_names([excess_client.manager.call_async("ListExecutors")]), [None])


def test_descriptors_in_partial_message_cannot_exhaust_reserve(low_fd_daemon):
    client = low_fd_daemon.connect(direct=True)
    before = count_descriptors(low_fd_daemon)
    with open(os.devnull) as null:
        client.send_bytes(b"l", [null.fileno()] * (220 - before))
    wait_until(lambda: "half-sent" in low_fd_daemon.read_log()
               and count_descriptors(low_fd_daemon) <= before + 8, "descriptors to close")
    assert_responsive(low_fd_daemon)


@skip_with_sanitizer
def test_maximum_input_is_accepted_under_low_memory_limit(sandbox):
    executor = Daemon(sandbox).start(prefix=make_prlimit_prefix(data=120 * MIB)).connect(
        direct=True).create_executor("paused")
    executor.Pause()
    assert executor.submit("true", Input=bytes(16 * MIB)).State == "queued"
