"""Shutting down, starting again, pausing and waiting for an executor."""
import pytest

from harness import FOREVER, HOUR, SECOND, expect_error, list_children, wait_for


def test_shutdown_drains_accepted_tasks(single_pool, blocking_task, latch):
    single_pool.submit("true")
    single_pool.submit("true", After=[blocking_task.id])
    single_pool.submit("true", DelayUSec=SECOND // 5)
    terminated = single_pool.call_async("AwaitTermination", FOREVER)
    single_pool.Shutdown()
    single_pool.Shutdown()
    assert (single_pool.RunState, single_pool.AwaitTermination(0),
            single_pool.AwaitTermination(1000)) == ("SHUTDOWN", 0, 0)
    with expect_error("Busy", "single"):
        single_pool.Start()

    latch.release()
    assert terminated.result()
    assert single_pool.get("RunState", "PoolSize", "CompletedTaskCount") == ("TERMINATED", 0, 4)
    assert single_pool.CountTasks({}) == {"succeeded": 4}


@pytest.mark.parametrize("policy", ["abort", "caller-runs", "discard", "discard-oldest", "block"])
def test_every_policy_returns_error_after_shutdown(single_pool, blocking_task, policy):
    single_pool.RejectionPolicy = policy
    single_pool.Shutdown()
    for options in {}, {"DelayUSec": HOUR}:
        for method in single_pool.Submit, single_pool.Run:
            with expect_error("ShutDown", "single"):
                method(["true"], options)
    assert single_pool.SubmitMany([[b"true"]], {}) == ([], "org.executord.Error.ShutDown")
    assert single_pool.list_ids() == [blocking_task.id]


def test_shutdown_now_cancels_all_tasks(daemon, single_pool, latch):
    single_pool.KillGraceUSec = HOUR
    running = single_pool.submit(*latch.make_command(before="trap '' TERM"))
    latch.wait()
    others = [single_pool.submit("true"), single_pool.submit("true", DelayUSec=HOUR),
              single_pool.submit("true", After=[running.id])]
    waiter = others[0].call_async("Wait", FOREVER)

    assert sorted(single_pool.ShutdownNow()) == [task.id for task in others]
    assert waiter.result() == ("cancelled", 125)
    assert (single_pool.RunState, running.State, single_pool.ShutdownNow()) == ("STOP", "running", [])

    latch.release()
    assert single_pool.AwaitTermination(FOREVER)
    assert {task.get("State", "Cause") for task in [running, *others]} == {("cancelled", "shutdown-now")}
    wait_for(lambda: list_children(daemon.pid), [])


def test_start_resets_pool_and_allows_retries(client, single_pool, blocking_task):
    queued = single_pool.submit("echo", "again")
    single_pool.ShutdownNow()
    assert single_pool.AwaitTermination(FOREVER)
    with expect_error("ShutDown"):
        queued.Retry()

    single_pool.Start()
    assert single_pool.get("RunState", "CorePoolSize", "LargestPoolSize", "TaskCount") == ("RUNNING", 1, 0, 0)
    retried = client.get_task(queued.Retry())
    assert (retried.wait(), retried.read_output()) == (("succeeded", 0), b"again\n")


def test_run_states_survive_restart(daemon, client, single_pool, blocking_task, latch):
    shut_down, paused = client.create_executor("closed"), client.create_executor("paused")
    shut_down.Shutdown()
    single_pool.Shutdown()
    paused.Pause()
    queued = paused.submit("true")
    daemon.restart()
    assert (shut_down.AwaitTermination(FOREVER), single_pool.RunState) == (True, "SHUTDOWN")
    assert (paused.Paused, queued.State) == (True, "queued")
    latch.release()
    assert single_pool.AwaitTermination(FOREVER)


def test_pause_lets_running_tasks_finish_and_starts_no_more(single_pool, blocking_task, latch):
    queued = single_pool.submit("true")
    single_pool.Pause()
    single_pool.Pause()
    latch.release()
    assert blocking_task.wait() == ("succeeded", 0)
    assert queued.Wait(SECOND // 20) == ("queued", -1)
    assert single_pool.Paused and "paused" in queued.WaitReason.lower()
    single_pool.Resume()
    assert (queued.wait(), single_pool.Paused) == (("succeeded", 0), False)


def test_shutdown_clears_paused(single_pool):
    single_pool.Pause()
    task = single_pool.submit("true")
    single_pool.Shutdown()
    assert single_pool.AwaitTermination(FOREVER)
    assert (task.State, single_pool.Paused) == ("succeeded", False)


def test_await_idle_covers_waiting_queued_and_running_tasks(single_pool, latch):
    assert single_pool.AwaitIdle(0)
    running, waiting = single_pool.submit(*latch.make_command()), single_pool.submit("true", DelayUSec=HOUR)
    idle = single_pool.call_async("AwaitIdle", FOREVER)
    assert not single_pool.AwaitIdle(1000)
    latch.release()
    running.wait()
    assert not single_pool.AwaitIdle(0) and not idle.done()
    waiting.Cancel()
    assert idle.result()


def test_removal_completes_pending_await_termination(client, single_pool):
    terminated = single_pool.call_async("AwaitTermination", FOREVER)
    client.manager.RemoveExecutor("single")
    assert terminated.result()
