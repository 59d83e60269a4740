"""Cancelling, signalling and timing out."""
import os
import random
import signal

import pytest

from harness import FOREVER, HOUR, SECOND, expect_error, is_alive


def test_cancel_is_idempotent_in_every_state(single_pool, blocking_task):
    queued, waiting = single_pool.submit("true"), single_pool.submit("true", DelayUSec=HOUR)
    for task in queued, waiting, blocking_task:
        task.Cancel()
        task.Cancel()
        assert task.wait() == ("cancelled", 125)
        assert task.get("Cause", "Attempt") == ("cancel", int(task is blocking_task))
        task.Cancel()
    single_pool.wait_for(QueueSize=0, WaitingCount=0, ActiveCount=0)

    finished = single_pool.submit("true")
    finished.wait()
    finished.Cancel()
    assert finished.State == "succeeded"


def test_cancelled_command_runs_its_sigterm_handler(sandbox, executor, latch):
    executor.KillGraceUSec = HOUR
    cleanup_latch = sandbox.create_latch()
    task = executor.submit(
        *latch.make_command(before=f"clean() {{ {cleanup_latch.make_script()}; echo clean; exit; }}\n"
                            "trap clean TERM"))
    latch.wait()
    task.Cancel()
    cleanup_latch.wait()
    assert task.State == "running"
    cleanup_latch.release()
    assert task.wait() == ("cancelled", 125)
    assert task.read_output().endswith(b"clean\n")


@pytest.mark.parametrize("stop_method", ["cancel", "shutdown-now"])
def test_cancel_terminates_all_descendants(executor, latch, stop_method):
    executor.KillGraceUSec = SECOND // 10
    script = """sh -c "$0" &
                (setsid sh -c "$0" &)
                (trap '' TERM; setsid sh -c "$0" &)
                sh -c "$0" """
    task = executor.submit("sh", "-c", script, latch.make_script())
    latch.wait(4)
    task.Cancel() if stop_method == "cancel" else executor.ShutdownNow()
    assert task.wait() == ("cancelled", 125)
    assert [pid for pid in latch.get_pids() if os.path.exists(f"/proc/{pid}")] == []


def test_stopped_command_can_be_cancelled(single_pool, blocking_task):
    single_pool.KillGraceUSec = HOUR
    blocking_task.Kill(signal.SIGSTOP)
    blocking_task.Cancel()
    assert blocking_task.wait() == ("cancelled", 125)


def test_kill_signals_process_group(executor, latch):
    task = executor.submit("sh", "-c", 'trap : USR1; sh -c "$0"; echo $?', latch.make_script())
    latch.wait()
    task.Kill(signal.SIGUSR1)
    assert task.wait() == ("succeeded", 0)
    assert int(task.read_output().split()[-1]) == 128 + signal.SIGUSR1


def test_kill_requires_running_task_and_valid_signal(single_pool, blocking_task, latch):
    with expect_error("Busy", "not running"):
        single_pool.submit("true").Kill(signal.SIGTERM)
    for number in -1, 1000:
        with expect_error("InvalidArgs", number):
            blocking_task.Kill(number)
    assert is_alive(latch.wait())
    blocking_task.Kill(signal.SIGKILL)
    assert blocking_task.wait() == ("failed", 137)
    with expect_error("Busy"):
        blocking_task.Kill(signal.SIGTERM)


def test_task_timeout_overrides_executor_timeout(single_pool, latch):
    single_pool.TaskTimeoutUSec = 20000
    assert single_pool.submit("sleep", 1000).wait() == ("timed-out", 124)
    for usec in 0, HOUR:
        assert single_pool.submit("sleep", 0.1, TimeoutUSec=usec).wait() == ("succeeded", 0)


def test_timeout_excludes_queue_time(single_pool, blocking_task, latch):
    task = single_pool.submit("sleep", 1000, TimeoutUSec=10000)
    assert task.Wait(50000) == ("queued", -1)
    latch.release()
    assert (task.wait(), task.Attempt) == (("timed-out", 124), 1)


def test_cancel_racing_with_start_and_clean_gives_one_final_state(daemon, client, executor, select_size):
    rng = random.Random(1)
    client.manager.Subscribe()
    direct = daemon.connect(direct=True).get_executor("default")
    results = {}
    for _ in range(select_size(200, 1000)):
        task = direct.submit("true")
        task.Wait(rng.randrange(1500))
        waiter = task.call_async("Wait", FOREVER)
        calls = [task.call_async("Cancel"), task.call_async("Cancel"),
                 direct.call_async("Clean", {"BeforeId": task.id})]
        results[task.id] = waiter.result()
        for call in calls:
            call.result()

    client.receive_until(lambda: len(client.signals) >= len(results))
    executor.drain()
    signalled = [(id, (state, code)) for id, _, state, code in client.get_signals("TaskFinished")]
    assert sorted(signalled) == list(results.items())
    assert set(results.values()) <= {("succeeded", 0), ("cancelled", 125)}
