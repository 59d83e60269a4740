"""Recovery of tasks in each state, and of stale runtime files, after a crash or restart."""
import os
import signal

import pytest

from harness import FOREVER, HOUR, Daemon, expect_error, is_alive, wait_until
from harness.processes import read_stat_fields


@pytest.fixture(params=["crash", "stop_for_restart"])
def interrupt_daemon(daemon, request):
    return getattr(daemon, request.param)


def get_runner_pid(pid):
    return int(read_stat_fields(pid)[1])


def list_runner_records(sandbox):
    return list((sandbox.runtime / "executord/runners").iterdir())


def test_result_of_command_finished_during_downtime_is_recovered(daemon, executor, latch, interrupt_daemon):
    task = executor.submit(*latch.make_command("echo before", "echo after; exit 7"))
    runner = get_runner_pid(latch.wait())
    interrupt_daemon()
    latch.release()
    wait_until(lambda: not is_alive(runner))
    daemon.start()
    assert (task.wait(), task.read_output(), task.Attempt) == (("failed", 7), b"before\nafter\n", 1)


def test_adopted_commands_hold_their_slots_even_above_maximum(daemon, client, latch, interrupt_daemon):
    pool = client.create_executor("pool", CorePoolSize=2)
    pool.submit_many([latch.make_command()] * 3)
    latch.wait(2)
    pool.CorePoolSize = 1
    for _ in range(2):
        interrupt_daemon()
        daemon.start()
        pool.wait_for(ActiveCount=2, QueueSize=1)
    latch.release()
    pool.wait_for(ActiveCount=1, QueueSize=1, CompletedTaskCount=1)
    latch.release(2)
    pool.drain()
    assert (pool.CountTasks({}), len(latch.get_pids())) == ({"succeeded": 3}, 3)


def test_adopted_command_can_be_signalled_and_cancelled(daemon, executor, latch, interrupt_daemon):
    executor.CorePoolSize = 2
    killed, cancelled = executor.submit(*latch.make_command()), executor.submit(*latch.make_command())
    latch.wait(2)
    interrupt_daemon()
    daemon.start()
    executor.wait_for(ActiveCount=2)
    killed.Kill(signal.SIGUSR1)
    cancelled.Cancel()
    assert (killed.wait(), cancelled.wait()[0]) == (("failed", 128 + signal.SIGUSR1), "cancelled")


@pytest.mark.parametrize("daemon_state", ["up", "down", "adopted"])
def test_killing_runner_terminates_its_processes_and_marks_task_lost(daemon, single_pool, latch,
                                                                     daemon_state):
    task = single_pool.submit(*latch.make_command(f"echo so far; setsid sh -c '{latch.make_script()}' &"))
    following = single_pool.submit("true")
    latch.wait(2)
    runner = next(pid for pid in map(get_runner_pid, latch.get_pids()) if pid not in latch.get_pids())
    wait_until(task.read_output)
    if daemon_state != "up":
        daemon.crash()
    if daemon_state == "adopted":
        daemon.start()
    os.kill(runner, signal.SIGKILL)
    if daemon_state == "down":
        daemon.start()

    assert (task.wait(), task.Cause, task.read_output()) == (("lost", 125), "vanished", b"so far\n")
    assert not any(map(is_alive, latch.get_pids()))
    assert following.wait() == ("succeeded", 0)


def test_queue_is_restored_in_order_without_duplicates(sandbox, daemon, single_pool, interrupt_daemon):
    single_pool.Pause()
    command = ["sh", "-c", "echo $EXECUTOR_TASK_ID >>order"]
    equal_priority_ids = single_pool.submit_many([command] * 3, Label="")
    urgent, promoted, cancelled = (single_pool.submit(*command, Priority=p) for p in (1, 0, 0))
    promoted.SetPriority(2)
    cancelled.Cancel()
    interrupt_daemon()
    daemon.start()
    assert (single_pool.get("Paused", "QueueSize"), cancelled.State) == ((True, 5), "cancelled")
    single_pool.Resume()
    single_pool.drain()
    assert list(map(int, (sandbox.home / "order").read_text().split())) == [
        promoted.id, urgent.id, *equal_priority_ids]


@pytest.mark.parametrize("code, state", [(0, "succeeded"), (1, "cancelled")])
def test_waiting_tasks_are_restored(daemon, executor, latch, interrupt_daemon, code, state):
    finished = executor.submit("true")
    finished.wait()
    first = executor.submit(*latch.make_command(after=f"exit {code}"))
    batch = executor.submit_many([["true"]] * 3, After=[finished.id, first.id])
    executor.client.get_task(batch.pop(0)).Cancel()
    last = executor.submit("true", After=batch)
    delayed = executor.submit("true", DelayUSec=HOUR, UniqueKey="k")
    latch.wait()
    interrupt_daemon()
    daemon.start()

    assert executor.list_ids(States=["waiting"]) == [*batch, last.id, delayed.id]
    with expect_error("Busy", delayed.id):
        executor.submit("true", UniqueKey="k")
    latch.release()
    assert (last.wait()[0], delayed.State) == (state, "waiting")


def test_retries_are_counted_across_restarts(sandbox, daemon, executor):
    task = executor.submit("sh", "-c", "echo >>runs; exit 3", Retries=1)
    wait_until(lambda: task.get("State", "Attempt") in [("waiting", 1), ("failed", 2)])
    daemon.crash()
    daemon.start()
    assert (task.wait(), task.Attempt, (sandbox.home / "runs").read_text()) == (("failed", 3), 2, "\n\n")
    copy = task.Retry()
    daemon.crash()
    daemon.start()
    assert task.RetriedAs == copy


@pytest.mark.parametrize("method", ["Cancel", "ShutdownNow"])
def test_cancelled_task_is_not_retried_after_restart(daemon, single_pool, latch, interrupt_daemon, method):
    single_pool.KillGraceUSec = HOUR
    task = single_pool.submit(*latch.make_command("trap '' TERM", "exit 1"), Retries=5)
    latch.wait()
    task.Cancel() if method == "Cancel" else single_pool.ShutdownNow()
    interrupt_daemon()
    daemon.start()
    latch.release()
    assert (task.wait()[0], task.Attempt) == ("cancelled", 1)


def test_run_state_is_restored_through_shutdown_and_start(daemon, single_pool, blocking_task, latch,
                                                          interrupt_daemon):
    queued = single_pool.submit("true")
    single_pool.Shutdown()
    interrupt_daemon()
    daemon.start()
    assert single_pool.RunState == "SHUTDOWN"
    latch.release()
    assert single_pool.AwaitTermination(FOREVER) and queued.State == "succeeded"

    interrupt_daemon()
    daemon.start()
    single_pool.wait_for(RunState="TERMINATED")
    with expect_error("ShutDown"):
        single_pool.submit("true")
    single_pool.Start()
    interrupt_daemon()
    daemon.start()
    assert single_pool.check_output("echo", "open") == b"open\n"


def test_task_cancelled_in_recovery_does_not_pin_its_dependency(daemon, executor):
    first = executor.submit("true")
    first.wait()
    caller = daemon.connect()
    caller.get_executor("default").call_async("Run", ["true"], {"After": [first.id], "DelayUSec": HOUR})
    waiting = executor.client.get_task(caller.take_signal("Admitted")[0])
    daemon.crash()
    daemon.start()
    assert waiting.wait()[0] == "cancelled"
    assert executor.Clean({}) == 2


def test_crash_cancels_queued_run(daemon, client, single_pool, blocking_task):
    single_pool.call_async("Run", ["true"], {})
    task = client.get_task(client.take_signal("Admitted")[0])
    daemon.crash()
    daemon.start()
    assert (task.wait()[0], task.Cause) == ("cancelled", "service-restart")


def replace_record_pid(record, pid):
    """Returns `record` with `pid` at offset 12 and the header's FNV-1a checksum recomputed."""
    header = record[:12] + pid.to_bytes(4, "little") + record[16:60]
    checksum = 2166136261
    for byte in header:
        checksum = (checksum ^ byte) * 16777619 % 2**32
    return header + checksum.to_bytes(4, "little") + record[64:]


@pytest.mark.parametrize("record", ["reused pid", "garbage", "missing"])
def test_stale_runtime_files_are_ignored_and_deleted(sandbox, daemon, single_pool, blocking_task, latch,
                                                     record):
    runner = get_runner_pid(latch.wait())
    record_path, = list_runner_records(sandbox)
    daemon.crash()
    os.kill(runner, signal.SIGKILL)
    wait_until(lambda: not is_alive(runner))

    unrelated_process = sandbox.spawn("sleep", "infinity")
    stale = replace_record_pid(record_path.read_bytes(),
                               unrelated_process.pid) if record == "reused pid" else b"x" * 100
    for path in (record_path, record_path.with_name("12345"), sandbox.runtime / "executord/lock"):
        path.write_bytes(stale)
    if record == "missing":
        record_path.unlink()

    daemon.start()
    blocking_task.Cancel()
    assert blocking_task.wait()[0] == "lost" and not is_alive(latch.wait())
    wait_until(lambda: not list_runner_records(sandbox), "the records to be deleted")
    assert single_pool.check_output("echo", "free") == b"free\n"
    assert unrelated_process.poll() is None


@pytest.mark.parametrize("changed_variable", ["XDG_RUNTIME_DIR", "XDG_STATE_HOME"])
def test_second_daemon_sharing_either_directory_is_rejected(sandbox, daemon, blocking_task, latch,
                                                            changed_variable):
    other = sandbox.root / "other"
    other.mkdir(mode=0o700)
    error = sandbox.run(Daemon.PROGRAM, env={changed_variable: str(other)}, status=1).stderr
    assert f"Another executord (process {daemon.pid})" in error
    latch.release()
    assert blocking_task.wait() == ("succeeded", 0)
