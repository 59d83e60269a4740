"""Held tasks, and Edit."""
import pytest

from harness import HOUR, BusError, expect_error
from harness.batches import Batch


def test_held_task_waits_for_release(executor):
    task = executor.submit("true", Held=True)
    assert executor.submit("true").wait() == ("succeeded", 0)
    assert (task.State, task.WaitReason) == ("waiting", f"held until `executorctl release {task.id}`")
    task.Release()
    assert task.wait() == ("succeeded", 0)


def test_holds_and_releases_survive_a_crash(daemon, executor):
    executor.Pause()
    dependency = executor.submit("true")
    held = [executor.submit("true", Held=True), executor.submit("true"),
            executor.submit("true", After=[dependency.id])]
    released = executor.submit("true", Held=True)
    delayed = executor.submit("true", Held=True, DelayUSec=HOUR)
    for task in held:
        task.Hold()
    released.Release()
    delayed.Release()

    for _ in range(2):
        daemon.crash()
        daemon.start()
        executor.Resume()
        assert dependency.wait() == released.wait() == ("succeeded", 0)
        assert [task.WaitReason.split()[0] for task in held + [delayed]] == ["held"] * 3 + ["delayed"]
    assert executor.ReleaseTasks({}) == 3
    assert [task.wait() for task in held] == [("succeeded", 0)] * 3


def test_release_keeps_priority_and_age(single_pool):
    tasks = [single_pool.submit("true", Held=True, Priority=priority) for priority in (0, 5, 0, 5)]
    assert single_pool.ReleaseTasks({}) == 4
    for task in tasks:
        task.wait()
    assert sorted(range(4), key=lambda index: tasks[index].FinishSequence) == [1, 3, 0, 2]


def test_started_task_is_refused_by_id_and_skipped_by_filter(single_pool, blocking_task, latch):
    queued = single_pool.submit("true")
    for call in (blocking_task.Hold, lambda: blocking_task.Edit({"Retries": 1})):
        with expect_error("Busy", "has started"):
            call()
    assert [single_pool.HoldTasks({}) for _ in range(2)] == [1, 0]
    latch.release()
    blocking_task.wait()
    assert queued.State == "waiting"
    queued.Cancel()
    assert queued.wait()[0] == "cancelled"
    with expect_error("Busy", "has finished"):
        queued.Hold()


@pytest.mark.parametrize("options", [{}, {"DelayUSec": HOUR}])
def test_shutdown_is_refused_while_tasks_are_held(executor, options):
    task = executor.submit("true", Held=True, **options)
    with expect_error("Busy", "1 held task"):
        executor.Shutdown()
    assert executor.ShutdownNow() == [task.id]
    assert executor.AwaitTermination(HOUR) and task.State == "cancelled"


def test_holding_a_label_holds_items_without_tasks(daemon, client):
    pool = client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    pool.Pause()
    batch = Batch(client)
    batch.create_part(["true", "{}"], range(20), executor="small")
    pool.HoldTasks({"Label": batch.label})
    daemon.crash()
    daemon.start()
    pool.Resume()
    assert pool.submit("true").wait() == ("succeeded", 0)
    assert batch.Counts == {"waiting": 20}
    with expect_error("Busy", "20 held tasks"):
        pool.Shutdown()
    pool.ReleaseTasks({"Label": batch.label})
    assert batch.wait() == {"succeeded": 20}


def test_edit_changes_only_what_is_given(daemon, executor):
    executor.Pause()
    task = executor.submit("false", Environment=["A=1", "B=2"], Priority=3)
    other = executor.submit("sh", "-c", "echo $A $B", Environment=["A=1", "B=2"])
    task.Edit({"Argv": [b"sh", b"-c", b"echo $A $B $PWD"], "Environment": ["B=3"],
               "WorkingDirectory": "/usr"})
    daemon.crash()
    daemon.start()
    executor.Resume()
    assert task.wait() == other.wait() == ("succeeded", 0)
    assert (task.read_output(), task.Priority, other.read_output()) == (b"1 3 /usr\n", 3, b"1 2\n")


def test_edit_changes_priority_and_timeout(single_pool, blocking_task, latch):
    first, second = single_pool.submit("true"), single_pool.submit("sleep", "1000")
    second.Edit({"Priority": 1, "TimeoutUSec": 1000})
    latch.release()
    assert (first.wait()[0], second.State) == ("succeeded", "timed-out")


@pytest.mark.parametrize("options", [{"Argv": []}, {"Label": "l"}, {"WorkingDirectory": "relative"}])
def test_invalid_edit_changes_nothing(executor, options):
    task = executor.submit("true", Held=True)
    with expect_error("InvalidArgs"):
        task.Edit({"Priority": 1, **options})
    assert task.Priority == 0


def test_edit_never_races_with_the_start(single_pool):
    single_pool.Pause()
    tasks = [single_pool.submit("sh", "-c", "echo old $A", Environment=["A=old"]) for _ in range(60)]
    single_pool.Resume()
    changes = {"Argv": [b"sh", b"-c", b"echo new $A"], "Environment": ["A=new"]}
    expected_outputs = []
    for task in tasks:
        try:
            task.Edit(changes)
            expected = b"new new\n"
        except BusError as error:
            assert "has started" in str(error) or "has finished" in str(error)
            expected = b"old old\n"
        expected_outputs.append(expected)
    for task, expected in zip(tasks, expected_outputs):
        assert (task.wait(), task.read_output()) == (("succeeded", 0), expected)
