"""Flow control for bus clients that read slowly or never. tests/system has the multi-user cases."""
import os
import signal
import time

import pytest

from harness import HOUR, Daemon, expect_error, wait_until
from harness.client import PROPERTIES
from harness.usage import MIB, count_descriptors, make_prlimit_prefix
from harness.workers import ECHO


@pytest.fixture
def large_task(client):
    """A queued task whose properties take 2 MB."""
    executor = client.create_executor("large")
    executor.Pause()
    return executor.submit("echo", *["x" * 100000] * 20)


def get_broker_queue_usage(observer, name):
    """Returns the bytes and descriptors that dbus-daemon has queued for the connection `name`."""
    broker = "org.freedesktop.DBus"
    stats = observer.call("/org/freedesktop/DBus", f"{broker}.Debug.Stats", "GetConnectionStats", "s", name,
                          destination=broker)
    return stats["OutgoingBytes"], stats["OutgoingFDs"]


@pytest.mark.system_limits
@pytest.mark.parametrize("request_kind", ["page", "property", "output"])
def test_slow_reader_blocks_no_client_and_loses_no_reply(daemon, client, large_task, request_kind):
    slow_reader = daemon.connect()
    senders = {"page": lambda: slow_reader.manager.call_async("ListTasks", {}),
               "property": lambda: slow_reader.call_async(large_task.path, PROPERTIES, "GetAll", "s", ""),
               "output": lambda: slow_reader.get_task(large_task.id).call_async("OpenOutput")}
    first_call = senders["property"]()
    calls = [senders[request_kind]() for _ in range(80)]

    def is_broker_queue_full():
        size, fd_count = get_broker_queue_usage(client, slow_reader.name)
        return size >= 46 * MIB or fd_count >= 16

    wait_until(is_broker_queue_full, "the bus to fill")
    assert client.get_executor("default").check_output("echo", "well") == b"well\n"
    size, fd_count = get_broker_queue_usage(client, slow_reader.name)
    assert size < 56 * MIB and fd_count <= 16

    assert first_call.result()["Id"] == large_task.id
    for call in calls:
        result = call.result()
        if request_kind == "output":
            result.close()
        else:
            assert (result[0] if request_kind == "page" else result)["Id"] == large_task.id


@pytest.mark.system_limits
def test_worker_replies_and_signals_are_deferred_for_slow_reader(daemon, client):
    pool = client.create_executor("pool", WorkerCommand=ECHO)
    task = client.get_executor("default").submit("true", DelayUSec=HOUR)
    slow_reader = daemon.connect()
    slow_reader.manager.Subscribe()
    pool.Pause()
    calls = [slow_reader.get_executor("pool").call_async("Call", bytes([number]) * (2 * MIB), {})
             for number in range(70)]
    pool.wait_for(QueueSize=70)
    pool.Resume()
    pool.drain()
    task.Cancel()

    assert [call.result() == bytes([number]) * (2 * MIB) for number, call in enumerate(calls)] == [True] * 70
    assert slow_reader.take_signal("TaskFinished")[:3] == (task.id, "default", "cancelled")


def test_one_connection_stats_query_covers_many_replies(daemon, client):
    pool = client.create_executor("pool", WorkerCommand=ECHO)
    monitor = daemon.connect()
    monitor.call_broker("AddMatch", "s", "eavesdrop=true,member='GetConnectionStats'")
    start = time.monotonic()
    for _ in range(40):
        pool.Call(bytes(20000), {})
    monitor.receive_until(lambda: monitor.incoming_calls)
    monitor.ping()
    assert len(monitor.incoming_calls) <= 1 + (time.monotonic() - start) / 0.02


def test_stopped_broker_does_not_block_direct_socket(daemon, bus, client):
    pool = client.create_executor("pool", WorkerCommand=ECHO)
    pool.Pause()
    calls = [pool.call_async("Call", bytes(4 * MIB), {}) for _ in range(8)]
    pool.wait_for(QueueSize=8)

    os.kill(bus.process.pid, signal.SIGSTOP)
    try:
        direct = daemon.connect(direct=True).get_executor("pool")
        direct.Resume()
        direct.drain()
        assert direct.CallText("hello") == "hello"
    finally:
        os.kill(bus.process.pid, signal.SIGCONT)
    assert [len(call.result()) for call in calls] == [4 * MIB] * 8


def test_descriptors_in_deferred_calls_are_limited(sandbox, bus):
    daemon = Daemon(sandbox).start(prefix=make_prlimit_prefix(nofile=256))
    client, slow_reader = daemon.connect(), daemon.connect()
    task = client.get_executor("default").submit("echo", *["x" * 100000] * 20, DelayUSec=HOUR)
    before = count_descriptors(daemon)
    for _ in range(28):
        slow_reader.call_async(task.path, PROPERTIES, "GetAll", "s", "")
    with open(os.devnull) as null:
        runs = [slow_reader.get_executor("default").call_async("Run", ["true"], {"Stdin": null})
                for _ in range(300)]
    wait_until(lambda: count_descriptors(daemon) >= before + 32, "the calls to arrive")
    assert client.get_executor("default").check_output("echo", "well") == b"well\n"
    assert count_descriptors(daemon) < 128

    assert runs[0].result()[1] == "succeeded"
    with expect_error("LimitsExceeded", "96 descriptors"):
        runs[32].result()
    assert "Lost the connection" not in daemon.read_log()
