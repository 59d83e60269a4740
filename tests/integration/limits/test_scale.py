"""Scale and leak tests. --full-size raises the task and iteration counts."""
import contextlib
import os
from pathlib import Path

import pytest

from harness import FOREVER, BusError, is_built_with, list_children, wait_until
from harness.usage import count_descriptors, count_non_store_descriptors


def get_resident_bytes(daemon):
    """Returns the daemon's RSS, or 0 under a sanitizer, which quarantines freed memory."""
    if is_built_with("asan") or is_built_with("tsan"):
        return 0
    return int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")


def assert_no_leak(daemon, action, round_count):
    for _ in range(3):
        action()
    memory, count = get_resident_bytes(daemon), count_descriptors(daemon)
    for _ in range(round_count):
        action()
    # SQLite keeps the descriptors of the store's few readers for reuse. A leak would take one every round.
    wait_until(lambda: count_descriptors(daemon) <= count + 8, "descriptors to be closed")
    assert get_resident_bytes(daemon) - memory < 16 << 20


def test_wait_for_short_task_always_returns(any_client, select_size):
    executor = any_client.get_executor("default")
    for _ in range(select_size(150, 10000)):
        assert executor.submit("true").wait() == ("succeeded", 0)


def test_queued_task_holds_no_process_or_descriptor(daemon, single_pool, blocking_task, select_size):
    before = count_non_store_descriptors(daemon), list_children(daemon.pid)
    count = select_size(20000, 100000)
    single_pool.submit_many([["true"]] * count)
    assert (count_non_store_descriptors(daemon), list_children(daemon.pid)) == before
    assert (single_pool.QueueSize, single_pool.CountTasks({"States": ["queued"]})) == (
        count, {"queued": count})


@pytest.mark.system_limits
def test_many_tasks_complete_within_system_bus_limits(client, executor, select_size):
    client.manager.Subscribe()
    ids = executor.submit_many([["true"]] * select_size(500, 10000))
    executor.drain(600)
    listed = []
    while page := executor.list_ids(AfterId=max(listed, default=0), States=["succeeded"], Limit=2**32 - 1):
        listed += page
    assert listed == ids == sorted(id for id, *_ in client.get_signals("TaskFinished"))


@pytest.mark.parametrize("policy", ["abort", "caller-runs", "discard", "discard-oldest", "block"])
def test_rejections_leak_no_resources(daemon, single_pool, blocking_task, policy, select_size):
    single_pool.Configure({"QueueCapacity": 1, "RejectionPolicy": policy, "HistoryLimit": 100})
    pool = daemon.connect(direct=True).get_executor("single")
    argv = ["true", "a" * select_size(60000, 100)]

    def submit_batch():
        for call in [pool.call_async("Submit", argv, {"BlockUSec": 1}) for _ in range(20)]:
            with contextlib.suppress(BusError):
                call.result()

    round_count = select_size(30, 50000)
    assert_no_leak(daemon, submit_batch, round_count)
    assert single_pool.RejectedCount >= 20 * round_count


def test_repeated_shutdown_now_leaks_no_resources(daemon, single_pool, select_size):
    def shut_down_and_start():
        single_pool.Pause()
        ids = single_pool.submit_many([["true", "a" * 100000]] * 10)
        assert single_pool.ShutdownNow() == ids
        assert single_pool.AwaitTermination(FOREVER)
        single_pool.Start()

    assert_no_leak(daemon, shut_down_and_start, select_size(30, 1000))


def test_short_lived_clients_leak_no_resources(daemon, single_pool, blocking_task):
    def connect_and_disconnect():
        with contextlib.closing(daemon.connect(direct=True)) as client, open(os.devnull) as file:
            client.manager.Subscribe()
            client.get_task(blocking_task.id).call_async("Wait", FOREVER)
            client.get_executor("single").call_async("AwaitIdle", FOREVER)
            client.get_executor("single").call_async("Run", ["true"], {"Stdin": file.fileno()})
            client.get_task(blocking_task.id).OpenOutput().close()

    assert_no_leak(daemon, connect_and_disconnect, 50)
