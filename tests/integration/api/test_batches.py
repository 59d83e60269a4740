"""Batches: parts, items, counts and outcomes."""
import contextlib
import re
from pathlib import Path

import pytest

from harness import HOUR, SOURCE, Client, expect_error, wait_for, wait_until
from harness.batches import AUTOMATIC, Batch, make_keys, pack_items
from harness.store import query_store

FAIL_ODD = ["sh", "-c", 'test -n "$FIXED" || exit $(($0 % 2))', "{}"]


@pytest.fixture
def batch(client):
    return Batch(client)


def delete_tasks(executor):
    executor.Clean({"AfterId": 0, "States": ["succeeded", "failed", "cancelled"]})
    assert executor.list_ids() == []


def test_items_run_once_each_and_join_their_outcomes(client, batch):
    part = batch.create_part(["echo", "{#}", "{2}", "{1/.}"], [("a/b.c", "x"), ("d.e", "y z")],
                             Columns=[b"path", b"name"])
    assert batch.wait() == {"succeeded": 2}
    assert [(row.part, row.index, row.fields, row.output) for row in batch.list_results(WithOutput=True)] == [
        (part, 0, [b"a/b.c", b"x"], b"1 x b\n"), (part, 1, [b"d.e", b"y z"], b"2 y z d\n")]
    assert client.manager.GetBatch("batch") == batch.path
    assert (batch.Label, batch.Total, batch.EstimatedRemainingUSec) == ("batch", 2, 0)
    assert [(item["Label"], item["Parts"][0]["Columns"][1]) for item in client.manager.ListBatches()] == [
        ("batch", [b"path", b"name"])]


def test_unknown_label_is_an_error(client, batch):
    for call in (lambda: client.manager.GetBatch("batch"), batch.wait, batch.Cancel, batch.Retry,
                 batch.get_properties, batch.read_page, lambda: batch.append(1, 0, [1])):
        with expect_error("NoSuchBatch", "batch"):
            call()


def test_repeated_calls_store_nothing_twice(batch):
    part = batch.create_part(["echo", "{}"], [0, 1], InputComplete=False, Key=7)
    assert batch.create_part(["echo", "{}"], [0, 1], InputComplete=False, Key=7) == part
    assert batch.append(part, 1, [1, 2]) == batch.append(part, 0, [0]) == 3
    with expect_error("InvalidArgs", "FirstIndex", "3 items"):
        batch.append(part, 4, [4])
    assert not batch.Wait(0)[0]
    batch.append(part, 3, [], InputComplete=True)
    assert batch.wait() == {"succeeded": 3}
    assert [row.fields for row in batch.list_results()] == [[b"0"], [b"1"], [b"2"]]


def test_invalid_item_is_refused_with_its_index(batch):
    part = batch.create_part(["echo", "{2}"], [(1, 2)], InputComplete=False)
    with expect_error("InvalidArgs", "Index 2"):
        batch.append(part, 1, [(3, 4), 5])
    with expect_error("InvalidArgs", "Index 1"):
        batch.Append(part, [], make_keys({"FirstIndex": 1, "PackedItems": pack_items([(3, 4)])[:-1]}))
    with expect_error("LimitsExceeded", 10000):
        batch.append(part, 1, [(3, 4)] * 10001)
    assert batch.Total == 1


def test_input_is_abandoned_when_its_writer_disconnects(daemon, batch):
    with contextlib.closing(Client(daemon.direct_address)) as writer:
        Batch(writer).create_part(["true", "{}"], [1], InputComplete=False)
        pending = batch.call_async("Wait", HOUR)
        batch.read_page(FinishedAfter=0, WaitUSec=HOUR)
        assert batch.HasWriter and not pending.done()
    assert pending.result()[0] and batch.get("InputComplete", "HasWriter") == (False, False)


def test_partial_chunk_waits_for_more_input(executor, batch):
    part = batch.create_part(["echo", "{}"], range(5), ItemsPerTask=3, InputComplete=False)
    assert len(executor.list_ids()) == 1 and batch.PendingCount == 2
    batch.append(part, 5, [5, 6], InputComplete=True)
    assert batch.wait() == {"succeeded": 7}
    assert [row.output for row in batch.read_page(PerTask=True, WithOutput=True)] == [
        b"0 1 2\n", b"3 4 5\n", b"6\n"]


@pytest.mark.parametrize("items_per_task", [AUTOMATIC, 5000])
def test_chunks_stay_within_the_argument_limit(batch, items_per_task):
    part = batch.create_part(["true", "{}"], ItemsPerTask=items_per_task, InputComplete=False)
    batch.append(part, 0, ["x" * 1000] * 3000, InputComplete=True)
    assert batch.wait() == {"succeeded": 3000}


def test_outcomes_outlast_tasks_and_follow_retries(executor, batch):
    batch.create_part(FAIL_ODD, range(6))
    assert batch.wait() == {"succeeded": 3, "failed": 3}
    before = batch.list_results()
    delete_tasks(executor)
    assert [row._replace(is_deleted=True, error="") for row in before] == batch.list_results()
    assert batch.get("Counts", "DeletedCount") == ({"succeeded": 3, "failed": 3}, 6)

    assert batch.Retry() == 3 and batch.wait() == {"succeeded": 3, "failed": 3}
    assert batch.RetryWith({}, {"Environment": ["FIXED=1"]}) == 3 and batch.wait() == {"succeeded": 6}
    assert [row.is_deleted for row in batch.list_results()] == [True, False] * 3
    assert batch.Retry() == 0


def test_retry_of_a_task_moves_its_item(client, batch):
    batch.create_part(FAIL_ODD, [1])
    batch.wait()
    new_id = client.get_task(batch.list_results()[0].id).RetryWith({"Environment": ["FIXED=1"]})
    assert batch.wait() == {"succeeded": 1} and [row.id for row in batch.list_results()] == [new_id]


def test_plain_tasks_count_in_the_batch(executor, batch):
    task = executor.submit("sh", "-c", 'test -n "$FIXED"', Label="batch", DelayUSec=10000)
    batch.create_part(["true", "{}"], [1])
    assert batch.wait() == {"failed": 1, "succeeded": 1}
    assert [(row.part == 0, row.index) for row in batch.list_results()] == [(True, task.id), (False, 0)]
    assert batch.RetryWith({}, {"Environment": ["FIXED=1"]}) == 1 and batch.wait() == {"succeeded": 2}


@pytest.mark.parametrize("policy", ["abort", "discard", "discard-oldest", "caller-runs", "block"])
def test_bounded_queue_rejects_no_item(client, batch, policy):
    pool = client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2,
                                  RejectionPolicy=policy)
    pool.Pause()
    batch.create_part(["true", "{}"], range(20), executor="small")
    assert (pool.QueueSize, batch.Counts) == (2, {"queued": 20})
    pool.Shutdown()
    assert pool.AwaitTermination(HOUR) and batch.Counts == {"succeeded": 20}


@pytest.mark.parametrize("method", ["Cancel", "CancelTasks", "ShutdownNow"])
def test_cancelled_items_need_no_tasks_and_can_be_retried(client, batch, method):
    pool = client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    pool.Pause()
    part = batch.create_part(["true", "{}"], range(10), executor="small", InputComplete=False)
    assert not pool.AwaitIdle(0)
    if method == "ShutdownNow":
        pool.ShutdownNow()
        assert pool.AwaitTermination(HOUR)
    else:
        assert (batch.Cancel() if method == "Cancel" else pool.CancelTasks({"Label": "batch"})) == 10
    batch.append(part, 10, [10, 11], InputComplete=True)
    assert batch.wait() == {"cancelled": 12} and len(pool.list_ids()) == 2 and pool.AwaitIdle(HOUR)

    pool.Start()
    pool.Resume()
    assert batch.Retry() == 12 and batch.wait() == {"succeeded": 12}


@pytest.mark.parametrize("has_tasks", [True, False])
def test_cancel_counts_items_that_await_a_retry(client, batch, has_tasks):
    pool = client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    batch.create_part(["false", "{}"], range(10), executor="small")
    assert batch.wait() == {"failed": 10}
    if not has_tasks:
        delete_tasks(pool)
    pool.Pause()
    assert batch.Retry() == batch.Cancel() == 10
    assert batch.Retry() == 10 and (batch.CancelPending(0), batch.CancelPending(0)) == (8, 0)


def test_halt_starts_no_item_after_the_failure(client, batch):
    client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    batch.create_part(FAIL_ODD, [0, 2, 3] + [4] * 50, {"HaltGroup": 5}, executor="small")
    assert batch.wait() == {"succeeded": 2, "failed": 1, "cancelled": 50}
    assert {row.cause for row in batch.list_results(States=["cancelled"])} == {"halt"}
    assert batch.RetryWith({}, {"Environment": ["FIXED=1"], "HaltGroup": 6}) == 51
    assert batch.wait() == {"succeeded": 53}


def test_part_keeps_its_dependencies(client, executor, batch):
    client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    dependency = executor.submit("sh", "-c", 'test -n "$FIXED"', Held=True)
    batch.create_part(["true", "{}"], range(20), {"After": [dependency.id]}, executor="small")
    assert batch.Counts == {"waiting": 20}
    dependency.Release()
    assert batch.wait() == {"cancelled": 20}
    with expect_error("Busy", f"task {dependency.id}"):
        batch.Retry()
    dependency.RetryWith({"Environment": ["FIXED=1"]})
    assert batch.Retry() == 20 and batch.wait() == {"succeeded": 20}


def test_release_applies_to_items_without_tasks(client, batch):
    pool = client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    batch.create_part(["true", "{}"], range(20), {"Held": True}, executor="small")
    assert batch.Counts == {"waiting": 20}
    pool.ReleaseTasks({"Label": "batch"})
    assert batch.wait() == {"succeeded": 20}


def test_cursor_returns_each_result_once_and_then_the_end(executor, batch):
    executor.HistoryLimit = 0
    batch.create_part(["echo", "{}"], range(200), Retain=True)
    outputs, cursor = [], 0
    while page := batch.read_page(FinishedAfter=cursor, WithOutput=True, WaitUSec=HOUR, Limit=30):
        outputs += [int(row.output) for row in page]
        cursor = page[-1].finish_sequence
        batch.RetainResults(cursor, 0)
    assert sorted(outputs) == list(range(200))
    assert batch.ListResults(make_keys({"FinishedAfter": cursor})) == ([], True)


def test_recorded_outcomes_do_not_run(executor, batch):
    part = batch.create_part(["echo", "{#}"], ["a", "b"], InputComplete=False, Outcome="succeeded")
    batch.append(part, 2, ["c"], Outcome="cancelled", InputComplete=True)
    assert batch.DeletedCount == 0
    assert batch.Retry() == 1 and batch.wait() == {"succeeded": 3}
    assert [row.output for row in batch.list_results(WithOutput=True)] == [b"", b"", b"3\n"]
    delete_tasks(executor)
    assert batch.get("Counts", "DeletedCount") == ({"succeeded": 3}, 1)


def test_environment_is_erased_once_all_items_succeed(daemon, batch):
    batch.create_part(["true", "{}"], [1], {"Environment": ["SECRET=1"]})
    batch.wait()
    wait_for(lambda: query_store(daemon.store, "SELECT environment FROM part_definitions"), [(None,)])


@pytest.mark.parametrize("cause", ["Clean", "HistoryAge"])
def test_batch_is_deleted_whole(daemon, client, executor, batch, cause):
    batch.create_part(FAIL_ODD, range(4))
    batch.wait()
    if cause == "Clean":
        executor.Clean({"Label": "batch"})
    else:
        executor.HistoryAgeUSec = 1
    wait_until(lambda: client.manager.ListBatches() == [])
    for table in "part_items", "part_outcomes", "part_counts", "part_definitions":
        wait_for(lambda: query_store(daemon.store, f"SELECT count(*) FROM {table}"), [(0,)])


def test_large_batch_takes_bounded_memory(daemon, executor, batch, select_size):
    def get_peak_bytes():
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) << 10

    count = select_size(200000, 10000000)
    executor.Pause()
    part = batch.create_part(["true", "{}"], InputComplete=False)
    packed = pack_items(range(10000))
    for index in range(0, count, 10000):
        batch.Append(part, [], make_keys({"FirstIndex": index, "PackedItems": packed}))
    assert sum(executor.CountTasks({}).values()) <= 4096
    assert batch.Cancel() == batch.Retry() == count
    assert count < 10000000 or get_peak_bytes() < 64 << 20

    daemon.crash()
    daemon.start()
    assert batch.Counts == {"queued": count}
    assert count < 10000000 or get_peak_bytes() < 64 << 20


def test_manual_example_runs(sandbox, client):
    section = (SOURCE / "docs/bus.md").read_text().partition("## org.executord.Batch1")[2].partition("\n|")[0]
    output = sandbox.run("sh", "-ec", "\n".join(re.findall(r"^    (.*)", section, re.M))).stdout
    assert output.endswith('a{st} 1 "succeeded" 2\n')
    assert [row.output for row in Batch(client, "demo").list_results(WithOutput=True)] == [b"a\n", b"b\n"]
