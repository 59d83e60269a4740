"""Growth, retirement and the rejection policies. The oracle's traces cover their combinations."""
import pytest

from harness import FOREVER, HOUR, SECOND, expect_error, list_children, wait_for, wait_until
from harness.processes import read_stat_fields


def test_counters_track_queueing_growth_and_rejection(any_client, latch):
    pool = any_client.create_executor("pool", CorePoolSize=1, MaximumPoolSize=2, QueueCapacity=1)
    for workers, queued in (1, 0), (1, 1), (2, 1):
        pool.submit(*latch.make_command())
        pool.wait_for(PoolSize=workers, ActiveCount=workers, QueueSize=queued, TaskCount=workers + queued)
    with expect_error("Rejected", "pool"):
        pool.submit("true")
    latch.release(3)
    pool.drain()
    pool.wait_for(PoolSize=2, LargestPoolSize=2, ActiveCount=0, QueueSize=0, TaskCount=3,
                  CompletedTaskCount=3,
                  RejectedCount=1)
    assert pool.CountTasks({}) == {"succeeded": 3}


@pytest.mark.parametrize("growth, capacity, workers", [
    ("auto", 10, 1), ("auto", 2**32 - 1, 3), ("queue-first", 2**32 - 1, 1), ("threads-first", 10, 3)])
def test_growth_policy_determines_pool_size(client, latch, growth, capacity, workers):
    pool = client.create_executor("pool", CorePoolSize=1, MaximumPoolSize=3, Growth=growth,
                                  QueueCapacity=capacity)
    pool.submit_many([latch.make_command()] * 5)
    pool.wait_for(PoolSize=workers, ActiveCount=workers, QueueSize=5 - workers)


def test_raising_core_size_starts_queued_tasks_in_distinct_slots(sandbox, single_pool, latch):
    single_pool.submit_many([latch.make_command(before="echo $EXECUTOR_SLOT >>slots")] * 4)
    single_pool.CorePoolSize = 3
    latch.wait(3)
    single_pool.wait_for(PoolSize=3, QueueSize=1)
    assert sorted((sandbox.home / "slots").read_text().split()) == ["1", "2", "3"]


def test_lowering_queue_capacity_drops_no_task(single_pool, blocking_task, latch):
    single_pool.submit_many([["true"]] * 3)
    single_pool.QueueCapacity = 1
    with expect_error("Rejected"):
        single_pool.submit("true")
    latch.release()
    single_pool.drain()
    assert single_pool.CountTasks({}) == {"succeeded": 4}


def test_lowering_keep_alive_stops_idle_workers_and_runners(daemon, client):
    pool = client.create_executor("pool", CorePoolSize=3, KeepAliveTimeUSec=HOUR)
    assert (pool.PrestartCoreThreads(), pool.PrestartCoreThreads(), pool.PoolSize) == (3, 0, 3)
    pool.check_output("true")
    pool.Configure({"AllowCoreThreadTimeOut": True, "KeepAliveTimeUSec": 1000})
    pool.wait_for(PoolSize=0, LargestPoolSize=3)
    wait_for(lambda: list_children(daemon.pid), [])
    assert pool.check_output("echo", "again") == b"again\n"


def test_pool_shrinks_under_low_load(client, latch):
    pool = client.create_executor("pool", CorePoolSize=1, MaximumPoolSize=6, KeepAliveTimeUSec=SECOND // 2)
    pool.submit_many([latch.make_command()] * 6)
    latch.wait(6)
    latch.release(6)
    wait_until(lambda: pool.check_output("echo") and pool.PoolSize == 1, "the pool to shrink")


def test_short_keep_alive_loses_no_task(client, select_size):
    pool = client.create_executor("pool", CorePoolSize=0, MaximumPoolSize=2, KeepAliveTimeUSec=300)
    for _ in range(select_size(50, 10000)):
        assert pool.submit("true").wait() == ("succeeded", 0)


def test_renewal_replaces_worker_between_tasks(single_pool, blocking_task, latch):
    tasks = [single_pool.submit("sh", "-c", "echo $PPID") for _ in range(2)]
    old_runner_pid = int(read_stat_fields(latch.wait())[1])
    single_pool.RenewWorkers()
    latch.release()
    assert [task.wait() for task in (blocking_task, *tasks)] == [("succeeded", 0)] * 3
    assert old_runner_pid != int(tasks[0].read_output()) == int(tasks[1].read_output())


@pytest.fixture
def queued(single_pool, blocking_task):
    """The task that fills the queue of `single_pool`."""
    single_pool.QueueCapacity = 1
    return single_pool.submit("true")


def test_caller_runs_policy_returns_error_to_caller(single_pool, queued):
    single_pool.RejectionPolicy = "caller-runs"
    with expect_error("CallerRuns"):
        single_pool.submit("true")
    single_pool.Launcher = ["env"]
    with expect_error("Rejected"):
        single_pool.submit("true")
    assert (single_pool.RejectedCount, len(single_pool.list_ids())) == (2, 2)


def test_discard_policy_discards_new_task(single_pool, queued):
    single_pool.RejectionPolicy = "discard"
    task = single_pool.submit("true")
    assert task.get("State", "Code", "Cause") == ("discarded", 75, "policy")
    assert single_pool.Run(["true"], {})[1:] == ("discarded", 75)
    assert (queued.State, single_pool.RejectedCount) == ("queued", 2)


def test_discard_oldest_replies_to_pending_wait(single_pool, queued):
    single_pool.RejectionPolicy = "discard-oldest"
    waiter = queued.call_async("Wait", FOREVER)
    task = single_pool.submit("true")
    assert waiter.result() == ("discarded", 75)
    assert (queued.Cause, task.State) == ("policy", "queued")


def test_discard_oldest_without_queue_discards_new_task(single_pool, blocking_task):
    single_pool.Configure({"RejectionPolicy": "discard-oldest", "QueueCapacity": 0})
    assert single_pool.submit("true").wait() == ("discarded", 75)
    assert blocking_task.State == "running"


@pytest.mark.parametrize("trigger", ["finish", "cancel", "capacity", "size"])
def test_block_policy_waits_for_capacity(client, single_pool, queued, latch, trigger):
    single_pool.RejectionPolicy = "block"
    call = single_pool.call_async("Submit", ["true"], {"BlockUSec": FOREVER})
    assert not call.done()
    {"finish": latch.release, "cancel": queued.Cancel,
     "capacity": lambda: single_pool.Configure({"QueueCapacity": 2}),
     "size": lambda: single_pool.Configure({"CorePoolSize": 2})}[trigger]()
    task = client.get_task(call.result())
    latch.release()
    assert task.wait() == ("succeeded", 0)


def test_blocked_submissions_are_admitted_in_order(single_pool, queued, latch):
    single_pool.RejectionPolicy = "block"
    calls = [single_pool.call_async("Submit", ["true"], {"Label": str(n)}) for n in range(5)]
    assert not calls[0].done()
    latch.release()
    ids = [call.result() for call in calls]
    single_pool.drain()
    assert single_pool.list_ids(FinishedAfter=0)[2:] == ids


def test_blocked_submission_fails_on_timeout_policy_change_or_shutdown(single_pool, queued):
    single_pool.RejectionPolicy = "block"
    for usec in 0, 20000:
        with expect_error("Rejected"):
            single_pool.submit("true", BlockUSec=usec)

    call = single_pool.call_async("Submit", ["true"], {"BlockUSec": FOREVER})
    single_pool.RejectionPolicy = "abort"
    with expect_error("Rejected"):
        call.result()

    single_pool.RejectionPolicy = "block"
    call = single_pool.call_async("Submit", ["true"], {"BlockUSec": FOREVER})
    single_pool.Shutdown()
    with expect_error("ShutDown"):
        call.result()


def test_disconnect_drops_blocked_submission(daemon, single_pool, queued, latch):
    single_pool.RejectionPolicy = "block"
    other = daemon.connect(direct=True)
    assert not other.get_executor("single").call_async("Submit", ["true"], {}).done()
    other.close()
    daemon.connect(direct=True).ping()
    latch.release()
    single_pool.drain()
    assert single_pool.CountTasks({}) == {"succeeded": 2}


def test_batch_stops_at_first_rejection(client, single_pool, blocking_task):
    single_pool.QueueCapacity = 2
    ids, error_name = single_pool.SubmitMany([[b"echo", b"%d" % n] for n in range(4)], {"Label": "batch"})
    assert error_name == "org.executord.Error.Rejected"
    assert [client.get_task(id).get("Argv", "Label") for id in ids] == [
        ([b"echo", b"0"], "batch"), ([b"echo", b"1"], "batch")]
    assert single_pool.SubmitMany([[b"true"]], {}) == ([], error_name)
    assert single_pool.SubmitMany([], {}) == ([], "")


def test_batch_blocks_until_fully_admitted(single_pool, blocking_task, latch):
    single_pool.Configure({"QueueCapacity": 2, "RejectionPolicy": "block"})
    ids, error_name = single_pool.SubmitMany([[b"true"]] * 3, {"BlockUSec": 20000})
    assert (len(ids), error_name) == (2, "org.executord.Error.Rejected")

    call = single_pool.call_async("SubmitMany", [[b"true"]] * 20, {"BlockUSec": FOREVER})
    assert not call.done()
    latch.release()
    ids, error_name = call.result()
    single_pool.drain()
    assert (single_pool.list_ids(FinishedAfter=0)[3:], len(ids), error_name) == (ids, 20, "")


def test_batch_can_discard_its_own_tasks(client, single_pool, blocking_task):
    single_pool.Configure({"QueueCapacity": 2, "RejectionPolicy": "discard-oldest"})
    ids = single_pool.submit_many([["true"]] * 5)
    assert [client.get_task(id).State for id in ids] == ["discarded"] * 3 + ["queued"] * 2
