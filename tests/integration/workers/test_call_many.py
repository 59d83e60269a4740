"""CallMany, and the signal Answered."""
import random
import signal

import pytest

from harness import SECOND, is_alive, expect_error, wait_until
from harness.client import PROPERTIES
from harness.workers import ECHO, make_shell_worker

ERROR_PREFIX = "org.executord.Error."


@pytest.fixture
def client(daemon):
    return daemon.connect(direct=True)


def list_replies(client):
    return [entry for (batch,) in client.get_signals("Answered") for entry in batch]


def wait_for_replies(client, count):
    """Waits for exactly `count` replies, and returns (error, bytes) by tag."""
    client.receive_until(lambda: len(list_replies(client)) >= count)
    client.ping()
    by_tag = {tag: (error, data) for tag, error, data in list_replies(client)}
    assert len(by_tag) == len(list_replies(client)) == count
    client.signals.clear()
    return by_tag


def test_each_request_gets_exactly_one_reply(client):
    pool = client.create_executor("echo", WorkerCommand=ECHO, CorePoolSize=3, WorkerMaxTasks=200)
    generator = random.Random(1)
    sizes = generator.choices([0, 5, 955, 5000], k=1000)
    requests = {generator.getrandbits(64): generator.randbytes(size) for size in sizes}
    pool.CallMany(list(requests.items()), {})
    pool.CallMany([(0, bytes(1 << 20))], {})
    requests[0] = bytes(1 << 20)
    assert wait_for_replies(client, 1001) == {tag: ("", request) for tag, request in requests.items()}
    pool.wait_for(CompletedTaskCount=1001)


def test_reply_does_not_wait_for_batch(client, latch):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=2)
    pool.CallMany([(1, latch.make_script(after="reply slow").encode()), (2, b"reply quick")], {})
    assert wait_for_replies(client, 1) == {2: ("", b"quick")}
    latch.release()
    assert wait_for_replies(client, 1) == {1: ("", b"slow")}


def test_requests_fail_independently(client):
    pool = client.create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1)
    pool.CallMany(list(enumerate([b"reply no 3", b"exit 4", bytes((16 << 20) + 1), b"reply yes"])), {})
    pool.CallMany([(4, b"sleep 600")], {"TimeoutUSec": SECOND // 20})
    result = wait_for_replies(client, 5)
    assert result[0] == (ERROR_PREFIX + "WorkerFailed", b"The worker answered with status 3: no")
    assert result[1][0] == ERROR_PREFIX + "WorkerFailed" and b"exited with status 4" in result[1][1]
    assert result[2][0] == "org.freedesktop.DBus.Error.LimitsExceeded"
    assert result[3] == ("", b"yes")
    assert result[4][0] == ERROR_PREFIX + "WorkerFailed" and b"within 50ms" in result[4][1]


@pytest.mark.parametrize("policy, errors", [("abort", ["", "", ERROR_PREFIX + "Rejected"]),
                                            ("discard-oldest", [ERROR_PREFIX + "Rejected", "", ""]),
                                            ("block", ["", "", ""])])
def test_rejection_policy_applies_per_request(client, policy, errors):
    pool = client.create_executor("echo", WorkerCommand=ECHO, CorePoolSize=1, QueueCapacity=2,
                                  RejectionPolicy=policy)
    pool.Pause()
    pool.CallMany([(tag, b"a") for tag in range(3)], {})
    pool.Resume()
    result = wait_for_replies(client, 3)
    assert [result[tag][0] for tag in range(3)] == errors


def test_requests_run_in_priority_order(client):
    pool = client.create_executor("echo", WorkerCommand=ECHO, CorePoolSize=1)
    pool.Pause()
    pool.CallMany([(1, b""), (2, b"")], {})
    pool.CallMany([(3, b""), (4, b"")], {"Priority": 1})
    pool.Resume()
    pool.drain()
    assert [tag for tag, *_ in list_replies(client)] == [3, 4, 1, 2]


def test_method_error_submits_no_request(daemon, client):
    pool = client.create_executor("echo", WorkerCommand=ECHO)
    with expect_error("LimitsExceeded", 1000):
        pool.CallMany([(tag, b"") for tag in range(1001)], {})
    with expect_error("InvalidArgs", "Label"):
        pool.CallMany([(1, b"")], {"Label": "a"})
    with expect_error("InvalidArgs", "DirectAddress"):
        daemon.connect().get_executor("echo").CallMany([(1, b"")], {})
    assert pool.TaskCount == 0 and list_replies(client) == []


def test_pipelined_batches_do_not_starve_other_connections(daemon, client):
    pool = client.create_executor("echo", WorkerCommand=ECHO, CorePoolSize=1)
    pool.Pause()
    other_client = daemon.connect(direct=True)
    other_client.ping()

    # Stop the daemon, so that all of these messages are pending at its next poll.
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        for _ in range(10):
            pool.call_async("CallMany", [(tag, b"") for tag in range(100)], {})
        property_call = other_client.call_async(pool.path, PROPERTIES, "Get", "ss", pool.interface,
                                                "QueueSize")
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    assert property_call.result() < 1000
    pool.wait_for(QueueSize=1000)


def test_caller_disconnect_cancels_calls(daemon, client, latch):
    pool = daemon.connect().create_executor("pool", WorkerCommand=make_shell_worker(), CorePoolSize=1)
    client.get_executor("pool").CallMany([(tag, latch.make_script().encode()) for tag in range(5)], {})
    latch.wait()
    client.close()
    pool.drain()
    assert pool.GetMetrics()["Finished"]["cancelled"] == 5
    wait_until(lambda: not is_alive(*latch.get_pids()), "the worker to end")


def test_service_stop_fails_all_pending_calls(daemon, client):
    pool = client.create_executor("echo", WorkerCommand=ECHO)
    pool.Pause()
    pool.CallMany([(tag, b"") for tag in range(50)], {})
    daemon.stop()
    client.receive_until(lambda: len(list_replies(client)) == 50)
    assert {error for _, error, _ in list_replies(client)} == {ERROR_PREFIX + "ShutDown"}
