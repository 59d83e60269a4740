"""Deleted tasks stay counted by state, and retained tasks are not deleted."""
import contextlib

import pytest

from harness import FOREVER, HOUR, SECOND, expect_error, wait_for
from harness.store import open_store


@pytest.fixture
def count_deleted(client):
    return lambda **filter: client.manager.CountDeletedTasks(filter)


def run_batch(pool, *commands, **options):
    ids = pool.submit_many([[command] for command in commands], **options)
    pool.client.get_task(ids[-1]).wait()
    return ids


def test_deleted_tasks_are_counted_by_executor_and_label(daemon, client, single_pool, executor,
                                                         count_deleted):
    ids = run_batch(single_pool, "true", "false", "false", "true", Label="batch")
    run_batch(executor, "false")
    assert client.manager.Clean({"States": ["failed"]}) == 3
    assert single_pool.Clean({"Ids": ids[:1]}) == 1
    daemon.crash()
    daemon.start()
    assert count_deleted() == {"succeeded": 1, "failed": 3}
    assert count_deleted(Label="batch") == count_deleted(Executor="single") == {"succeeded": 1, "failed": 2}
    assert count_deleted(Label="") == count_deleted(Executor="default", States=["failed"]) == {"failed": 1}
    assert count_deleted(Label="other") == count_deleted(States=["lost"]) == {}
    with expect_error("InvalidArgs", "Ids"):
        count_deleted(Ids=[1])
    with expect_error("InvalidArgs", "Executor"):
        client.manager.CountTasks({"Executor": "single"})


def test_retried_task_is_not_counted(client, single_pool, count_deleted):
    [id] = run_batch(single_pool, "false")
    client.get_task(client.get_task(id).Retry()).wait()
    assert single_pool.Clean({"States": ["failed"]}) == 2
    assert count_deleted() == {"failed": 1}


def test_history_limit_counts_deleted_tasks(single_pool, count_deleted):
    single_pool.HistoryLimit = 2
    run_batch(single_pool, *["false"] * 5, Label="batch")
    wait_for(lambda: count_deleted(Label="batch"), {"failed": 3})


def test_clean_without_state_filter_resets_only_labels_without_tasks(single_pool, count_deleted):
    for label in "done", "going", "other":
        run_batch(single_pool, "false", Label=label)
    single_pool.submit("true", Label="going", DelayUSec=HOUR)
    single_pool.Clean({"States": ["failed"]})
    single_pool.Clean({"Label": "done"})
    assert (count_deleted(Label="done"), count_deleted()) == ({}, {"failed": 2})
    single_pool.Clean({})
    assert count_deleted() == count_deleted(Label="going") == {"failed": 1}


def test_clean_keeps_counts_during_await_idle(single_pool, latch, count_deleted):
    run_batch(single_pool, "false", Label="batch")
    single_pool.submit(*latch.make_command())
    idle = single_pool.call_async("AwaitIdle", FOREVER)
    assert single_pool.Clean({}) == 1
    latch.release()
    assert (idle.result(), count_deleted(Executor="single")) == (True, {"failed": 1})


def test_clean_skips_retained_tasks_and_counts(daemon, client, single_pool, executor, count_deleted):
    ids = run_batch(single_pool, "false", "true", Label="batch")
    single_pool.Clean({"Ids": ids[:1]})
    run_batch(single_pool, "true", Label="other")
    run_batch(executor, "true", Label="batch")
    with contextlib.closing(daemon.connect()) as retaining_client:
        retaining_client.get_executor("single").RetainHistory("batch")
        assert (client.manager.Clean({}), single_pool.Clean({"Ids": ids})) == (2, 0)
        assert (single_pool.list_ids(), count_deleted()) == (ids[1:], {"failed": 1})
    wait_for(lambda: (single_pool.Clean({}), count_deleted())[1], {})


def test_waiting_task_pins_dependency_in_another_executor(single_pool, executor):
    ids = run_batch(single_pool, "true")
    waiting = executor.submit("true", After=ids, DelayUSec=HOUR)
    assert single_pool.Clean({}) == 0
    waiting.Cancel()
    waiting.wait()
    assert single_pool.Clean({}) == 1


def test_removing_executor_deletes_its_counts(client, single_pool, count_deleted):
    run_batch(single_pool, "false", "true", Label="batch")
    single_pool.Clean({"States": ["failed"]})
    client.manager.RemoveExecutor("single")
    assert count_deleted() == {}


def test_label_counts_outlive_ephemeral_executor(client, count_deleted):
    pool = client.create_executor("brief", Ephemeral=True, CorePoolSize=1)
    pool.submit("false", Label="batch")
    run_batch(pool, "false")
    pool.Clean({"States": ["failed"]})
    wait_for(client.list_executor_names, ["default"])
    wait_for(count_deleted, {"failed": 1})
    assert count_deleted(Label="batch") == {"failed": 1}


def test_counts_expire_once_their_label_has_no_task_left(single_pool, count_deleted):
    waiting = single_pool.submit("true", Label="going", DelayUSec=HOUR)
    for label in "going", "done", "":
        run_batch(single_pool, "false", Label=label)
    single_pool.HistoryAgeUSec = 1000
    wait_for(lambda: (single_pool.list_ids(), count_deleted()), ([waiting.id], {"failed": 1}))
    assert count_deleted(Label="going") == {"failed": 1}
    waiting.Cancel()
    wait_for(lambda: (single_pool.list_ids(), count_deleted()), ([], {}))


def test_counts_expire_in_executor_without_tasks(single_pool, count_deleted):
    single_pool.HistoryAgeUSec = 2 * SECOND
    run_batch(single_pool, "false")
    single_pool.Clean({"States": ["failed"]})
    wait_for(count_deleted, {})


def test_counts_are_bounded_and_failures_are_evicted_last(daemon, single_pool, count_deleted):
    run_batch(single_pool, "false", Label="oldest")
    single_pool.Clean({"States": ["failed"]})
    run_batch(single_pool, "true")
    daemon.stop()
    with open_store(daemon.store) as store:
        store.execute("""
            INSERT INTO deleted_counts
            WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n LIMIT 9999)
            SELECT executor, i, owner, 3, 1, finish_time + i FROM deleted_counts, n""")
    daemon.start()
    single_pool.Clean({"States": ["succeeded"]})
    assert count_deleted() == {"succeeded": 7499, "failed": 1}
