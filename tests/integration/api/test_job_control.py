"""Priorities, delays, dependencies, retries and unique keys."""
import os
import signal

import pytest

from harness import HOUR, SECOND, Daemon, expect_error, is_alive, wait_until
from harness.processes import read_stat_fields
from harness.store import open_store


def test_queue_is_ordered_by_priority_then_fifo(single_pool, blocking_task, latch):
    ids = [single_pool.submit("true", Priority=priority).id for priority in (0, -2**31, 5, 0, 2**31 - 1, 5)]
    latch.release()
    single_pool.drain()
    assert single_pool.list_ids(FinishedAfter=blocking_task.FinishSequence) == [ids[n]
                                                                                for n in (4, 2, 5, 0, 3, 1)]


@pytest.mark.parametrize("restart", [False, True])
def test_set_priority_reorders_queue(daemon, single_pool, blocking_task, latch, restart):
    first, second, third = (single_pool.submit("true") for _ in range(3))
    third.SetPriority(1)
    first.SetPriority(-1)
    blocking_task.SetPriority(9)
    if restart:
        daemon.restart()
    latch.release()
    single_pool.drain()
    assert single_pool.list_ids(FinishedAfter=0) == [blocking_task.id, third.id, second.id, first.id]
    assert (third.Priority, blocking_task.Priority) == (1, 9)
    with expect_error("Busy"):
        third.SetPriority(2)


def test_delayed_task_starts_only_after_its_delay(single_pool):
    far_future = single_pool.submit("true", DelayUSec=HOUR)
    late = single_pool.submit("true", DelayUSec=SECOND // 2)
    early = single_pool.submit("true", DelayUSec=1000)
    assert late.wait() == early.wait() == ("succeeded", 0)
    assert late.StartTimeUSec - late.SubmitTimeUSec >= SECOND // 2
    assert (far_future.State, single_pool.WaitingCount) == ("waiting", 1) and far_future.WaitReason


def test_rejection_policy_does_not_apply_when_delay_expires(single_pool, blocking_task, latch):
    single_pool.Configure({"QueueCapacity": 0, "RejectionPolicy": "discard"})
    task = single_pool.submit("true", DelayUSec=1000)
    task.wait_for(State="queued")
    latch.release()
    assert task.wait() == ("succeeded", 0)


def test_after_waits_for_all_dependencies_across_executors(sandbox, executor, blocking_task, latch):
    finished, other_latch = executor.submit("true"), sandbox.create_latch()
    finished.wait()
    other = executor.submit(*other_latch.make_command())
    task = executor.submit("true", After=[finished.id, other.id, blocking_task.id, other.id])
    other_latch.release()
    other.wait()
    assert task.Wait(20000) == ("waiting", -1)
    assert str(blocking_task.id) in task.WaitReason
    latch.release()
    assert task.wait() == ("succeeded", 0)


def test_task_waits_for_both_delay_and_dependency(executor, blocking_task, latch):
    delayed = executor.submit("true", After=[blocking_task.id], DelayUSec=HOUR)
    dependent = executor.submit("true", After=[blocking_task.id], DelayUSec=1)
    assert dependent.Wait(20000) == ("waiting", -1)
    latch.release()
    assert (dependent.wait(), delayed.State) == (("succeeded", 0), "waiting")


def test_failure_cancels_transitive_dependents(executor, latch):
    chain = [executor.submit(*latch.make_command(after="false"))]
    for _ in range(3):
        chain.append(executor.submit("true", After=[chain[-1].id]))
    latch.release()
    chain[-1].wait()
    chain.append(executor.submit("true", After=[chain[-1].id]))
    for before, task in zip(chain, chain[1:]):
        assert (task.wait(), *task.get("Cause", "Attempt")) == (("cancelled", 125), "dependency", 0)
        assert str(before.id) in task.Error


def test_after_rejects_unknown_task_ids(executor):
    for id in 0, 1, 999:
        with expect_error("NoSuchTask", id):
            executor.submit("true", After=[id])
    assert executor.list_ids() == []


def test_task_accepts_ten_thousand_dependencies(single_pool, executor):
    single_pool.Pause()
    ids = single_pool.submit_many([["true"]] * 10000)
    task = executor.submit("true", After=ids)
    assert task.State == "waiting"
    assert single_pool.CancelTasks({}) == 10000
    assert (task.wait(), task.Cause) == (("cancelled", 125), "dependency")


def test_waiting_tasks_survive_restart(daemon, executor, blocking_task, latch):
    dependent = executor.submit("true", After=[blocking_task.id])
    unique = executor.submit("true", DelayUSec=HOUR, UniqueKey="key")
    daemon.restart()
    assert (dependent.State, unique.State, executor.WaitingCount) == ("waiting", "waiting", 2)
    with expect_error("Busy", unique.id):
        executor.submit("true", UniqueKey="key")
    latch.release()
    assert dependent.wait() == ("succeeded", 0)


def test_retries_back_off_and_report_only_last_attempt(sandbox, client, executor):
    client.manager.Subscribe()
    flaky = executor.submit("sh", "-c", "date +%s%6N >>times; n=$(wc -l <times); cat; echo $n; [ $n = 3 ]",
                            Retries=5, Input=b"attempt ")
    dependent = executor.submit("true", After=[flaky.id])
    always_failing = executor.submit("sh", "-c", "exit 3", Retries=1)
    slow = executor.submit("sleep", 1000, Retries=1, TimeoutUSec=10000)
    executor.drain()

    assert (flaky.wait(), flaky.Attempt, flaky.read_output()) == (("succeeded", 0), 3, b"attempt 3\n")
    first, second, third = map(int, (sandbox.home / "times").read_text().split())
    assert second - first >= SECOND and third - second >= 2 * SECOND
    assert dependent.State == "succeeded"
    assert (always_failing.get("Code", "Attempt"), slow.get("Code", "Attempt")) == ((3, 2), (124, 2))
    assert sorted(id for id, *_ in client.get_signals("TaskFinished")) == executor.list_ids()
    assert executor.CompletedTaskCount == 8


def test_lost_task_is_retried_with_same_output_file(executor, latch):
    task = executor.submit(*latch.make_command(before="echo $$"), Retries=1)
    first = latch.wait()
    with task.OpenOutput() as file:
        os.kill(int(read_stat_fields(first)[1]), signal.SIGKILL)
        second = latch.wait(2)
        latch.release()
        assert (task.wait(), task.Attempt, is_alive(first)) == (("succeeded", 0), 2, False)
        assert os.pread(file.fileno(), 100, 0) == b"%d\n" % second


def test_cancelled_task_is_not_retried(executor, latch):
    running = executor.submit(*latch.make_command(), Retries=9)
    backing_off = executor.submit("false", Retries=9)
    latch.wait()
    backing_off.wait_for(State="waiting", Code=-1)
    assert executor.CancelTasks({}) == 2
    assert running.wait() == backing_off.wait() == ("cancelled", 125)
    assert running.Attempt == 1


def test_retry_copies_task_once_with_new_id(client, single_pool, blocking_task, latch):
    task = single_pool.submit("sh", "-c", "echo $A $(pwd) $(umask) $(cat)", Label="label", Priority=4,
                              Environment=["A=a", "PATH=/usr/bin:/bin"], WorkingDirectory="/usr", UMask=0o77,
                              Input=b"in", DelayUSec=HOUR, After=[blocking_task.id])
    with expect_error("Busy"):
        task.Retry()
    task.Cancel()
    task.wait()
    latch.release()

    calls = [task.call_async("Retry"), task.call_async("Retry")]
    retried = client.get_task(calls[0].result())
    with expect_error("Busy"):
        calls[1].result()
    with expect_error("Busy", retried.id):
        task.Retry()
    assert (retried.wait(), retried.read_output()) == (("succeeded", 0), b"a /usr 0077 in\n")
    assert retried.get("Label", "Priority") == ("label", 4)
    assert task.get("State", "RetriedAs") == ("cancelled", retried.id)
    with expect_error("InvalidArgs", "succeeded"):
        retried.Retry()


def test_rejected_retry_can_be_repeated(client, single_pool, blocking_task, latch):
    task = single_pool.submit("true")
    task.Cancel()
    single_pool.QueueCapacity = 0
    with expect_error("Rejected"):
        task.Retry()
    assert task.RetriedAs == 0
    single_pool.QueueCapacity = 1
    assert client.get_task(task.Retry()).State == "queued"


def test_unique_key_rejects_duplicate_until_task_finishes(executor, single_pool, latch):
    calls = [single_pool.call_async("Submit", latch.make_command(), {"UniqueKey": "backup"})
             for _ in range(2)]
    id = calls[0].result()
    with expect_error("Busy", id):
        calls[1].result()
    single_pool.submit("true", UniqueKey="other")
    executor.check_output("true", UniqueKey="backup")
    latch.release()
    single_pool.client.get_task(id).wait()
    single_pool.check_output("true", UniqueKey="backup")


def test_batch_with_unique_key_admits_one_task(single_pool):
    single_pool.Pause()
    assert single_pool.SubmitMany([[b"true"]] * 2, {"UniqueKey": "key"}) == ([1], "org.executord.Error.Busy")


def test_rejected_task_releases_unique_key(single_pool, blocking_task):
    single_pool.QueueCapacity = 0
    with expect_error("Rejected"):
        single_pool.submit("true", UniqueKey="key")
    single_pool.QueueCapacity = 1
    assert single_pool.submit("true", UniqueKey="key").State == "queued"


@pytest.mark.parametrize("step", [-86400, 86400])
def test_wall_clock_step_does_not_move_deadlines(sandbox, bus, latch, step):
    daemon = Daemon(sandbox).start_with_fake_clock()
    client = daemon.connect()
    idle = client.create_executor("idle", CorePoolSize=1, AllowCoreThreadTimeOut=True, KeepAliveTimeUSec=HOUR)
    idle.PrestartCoreThreads()
    pool = client.create_executor("pool", CorePoolSize=1)
    running, older = pool.submit(*latch.make_command(), TimeoutUSec=HOUR), pool.submit("true")
    due_task, late = idle.submit("true", DelayUSec=SECOND // 3), idle.submit("true", DelayUSec=HOUR)
    latch.wait()

    daemon.set_clock_offset(step)
    newer = pool.submit("sleep", 1000, TimeoutUSec=10000)
    assert abs(newer.SubmitTimeUSec - older.SubmitTimeUSec - step * SECOND) < HOUR
    assert due_task.wait() == ("succeeded", 0)
    assert (running.State, late.State, idle.PoolSize) == ("running", "waiting", 1)
    latch.release()
    assert newer.wait() == ("timed-out", 124)
    assert pool.list_ids(FinishedAfter=0) == [running.id, older.id, newer.id]


def test_backward_clock_step_does_not_extend_delay_across_restart(sandbox, bus):
    daemon = Daemon(sandbox).start_with_fake_clock()
    pool = daemon.connect().get_executor("default")
    daemon.set_clock_offset(86400)
    failing = pool.submit("false", Retries=1)
    wait_until(lambda: failing.get("Attempt", "State") in [(1, "waiting"), (2, "failed")])
    due_task, late = pool.submit("true", DelayUSec=SECOND), pool.submit("true", DelayUSec=HOUR)

    daemon.restart()
    assert (failing.wait(), due_task.wait()) == (("failed", 1), ("succeeded", 0))
    assert late.State == "waiting"


def test_forward_clock_step_does_not_shorten_delay_across_restart(sandbox, bus):
    daemon = Daemon(sandbox).start_with_fake_clock()
    pool = daemon.connect().get_executor("default")
    daemon.set_clock_offset(-86400)
    late = pool.submit("true", DelayUSec=HOUR)
    daemon.restart()
    assert late.WaitReason.startswith("delayed for another")


def test_delay_uses_wall_clock_after_reboot(sandbox, bus):
    daemon = Daemon(sandbox).start_with_fake_clock()
    pool = daemon.connect().get_executor("default")
    daemon.set_clock_offset(-86400)
    due, late = pool.submit("true", DelayUSec=HOUR), pool.submit("true", DelayUSec=48 * HOUR)
    daemon.stop()
    with open_store(daemon.store) as store:
        # Simulates another boot id.
        store.execute("UPDATE tasks SET wait_stamp = (wait_stamp + (1 << 61)) % (1 << 62)")
    daemon.start()
    assert (due.wait(), late.State) == (("succeeded", 0), "waiting")
