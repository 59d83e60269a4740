"""AfterAny, AfterFailure and AfterLabel."""
import pytest

from harness import HOUR, expect_error, wait_until
from harness.batches import Batch

CONDITIONS = [("AfterAny", "true", True), ("AfterAny", "false", True), ("AfterFailure", "true", False),
              ("AfterFailure", "false", True), ("After", "true", True), ("After", "false", False)]


def assert_outcome(task, should_run):
    assert (task.wait()[0], task.Cause) == (("succeeded", "") if should_run else ("cancelled", "dependency"))


@pytest.mark.parametrize("moment", ["finished", "pending", "restarted"])
def test_conditions(daemon, executor, moment):
    dependencies = {command: executor.submit(command, Held=True) for command in ("true", "false")}
    if moment == "finished":
        executor.ReleaseTasks({})
        for dependency in dependencies.values():
            dependency.wait()
    tasks = [executor.submit("true", **{option: [dependencies[command].id]})
             for option, command, _ in CONDITIONS]
    if moment == "restarted":
        daemon.crash()
        daemon.start()
    executor.ReleaseTasks({})
    for task, (_, _, should_run) in zip(tasks, CONDITIONS):
        assert_outcome(task, should_run)


def test_conditions_outlast_cleaning(daemon, executor):
    success, failure, last = (executor.submit(command, Held=True) for command in ("true", "false", "true"))
    task = executor.submit("true", AfterAny=[success.id], AfterFailure=[failure.id], After=[last.id])
    handler = executor.submit("true", AfterFailure=[success.id])
    for dependency in (success, failure):
        dependency.Release()
        dependency.wait()
    assert_outcome(handler, False)
    assert executor.Clean({"Ids": [success.id, failure.id]}) == 0
    daemon.crash()
    daemon.start()
    last.Release()
    assert_outcome(task, True)
    assert executor.Clean({"Ids": [success.id, failure.id]}) == 2
    with expect_error("Busy", f"only if task {success.id} fails"):
        handler.Retry()


@pytest.mark.parametrize("should_restart", [False, True])
def test_condition_follows_a_retry_while_it_waits(daemon, client, executor, should_restart):
    first, second = executor.submit("true", Held=True), executor.submit("true", Held=True)
    task = executor.submit("true", AfterFailure=[first.id], After=[second.id])
    first.Cancel()
    retry = client.get_task(first.RetryWith({"Held": True}))
    if should_restart:
        daemon.crash()
        daemon.start()
    second.Release()
    second.wait()
    assert task.WaitReason == f"after task {retry.id}"
    retry.Release()
    assert_outcome(task, False)


def test_retry_keeps_the_condition(client, executor):
    first = executor.submit("false")
    second = executor.submit("false", AfterAny=[first.id])
    assert second.wait() == ("failed", 1)
    first_retry = client.get_task(first.RetryWith({"Held": True}))
    second_retry = client.get_task(second.Retry())
    assert second_retry.WaitReason == f"after task {first_retry.id}"
    first_retry.Release()
    assert second_retry.wait() == ("failed", 1)


@pytest.mark.parametrize("option", ["After", "AfterAny", "AfterFailure"])
def test_unknown_task_is_refused(executor, option):
    for id in (99, 2**62 + executor.submit("true").id):
        with expect_error("NoSuchTask"):
            executor.submit("true", **{option: [id]})


@pytest.mark.parametrize("should_restart", [False, True])
@pytest.mark.parametrize("command", ["true", "false"])
def test_after_label_waits_for_the_whole_batch(daemon, executor, command, should_restart):
    executor.submit("true", Label="first").wait()
    last = executor.submit(command, Label="first", Held=True)
    task = executor.submit("true", AfterLabel="first")
    if should_restart:
        daemon.crash()
        daemon.start()
    assert task.WaitReason == "after the batch 'first'"
    last.Release()
    assert_outcome(task, command == "true")


def test_after_label_is_kept_by_a_retry_and_follows_retries(client, executor):
    first = executor.submit("true", Label="first", Held=True)
    task = executor.submit("true", AfterLabel="first")
    first.Cancel()
    assert_outcome(task, False)
    first_retry = client.get_task(first.RetryWith({"Held": True}))
    retry = client.get_task(task.Retry())
    assert retry.WaitReason == "after the batch 'first'"
    first_retry.Release()
    assert_outcome(retry, True)


def test_satisfied_after_label_outlasts_its_batch(daemon, executor):
    executor.submit("true", Label="first").wait()
    task = executor.submit("true", AfterLabel="first", DelayUSec=HOUR)
    wait_until(lambda: task.WaitReason.startswith("delayed"), "the batch to be evaluated")
    assert executor.Clean({"Label": "first"}) == 1
    daemon.crash()
    daemon.start()
    assert task.WaitReason.startswith("delayed")


def test_invalid_after_label_is_refused(executor):
    executor.submit("true", Label="own")
    with expect_error("NoSuchBatch"):
        executor.submit("true", AfterLabel="absent")
    for label in ("own", ""):
        with expect_error("InvalidArgs", "AfterLabel"):
            executor.submit("true", Label="own", AfterLabel=label)


@pytest.mark.parametrize("command, state", [("true", "succeeded"), ("false", "cancelled")])
def test_batch_waits_for_the_input_of_another(client, command, state):
    client.create_executor("small", CorePoolSize=1, MaximumPoolSize=1, QueueCapacity=2)
    first, second = Batch(client, "first"), Batch(client, "second")
    part = first.create_part(["{}"], ["true"], InputComplete=False)
    second.create_part(["true", "{}"], range(20), {"AfterLabel": "first"}, executor="small")
    wait_until(lambda: first.Counts == {"succeeded": 1}, "the first item")
    assert set(second.Counts) == {"waiting"}
    first.append(part, 1, [command], InputComplete=True)
    assert second.wait() == {state: 20}


@pytest.mark.parametrize("link", ["task", "part"])
def test_label_cycle_is_refused(client, executor, link):
    first = executor.submit("true", Label="a", Held=True)
    executor.submit("true", Label="Z", Held=True)
    if link == "task":
        executor.submit_many([["true"]] * 3, Label="b", AfterLabel="Z")
        executor.submit("true", Label="b", AfterLabel="a")
    else:
        Batch(client, "b").create_part(["true", "{}"], [], {"AfterLabel": "a"}, InputComplete=False)
    executor.submit("true", Label="c", AfterLabel="b")
    for label in "b", "c":
        with expect_error("InvalidArgs", f"'{label}'", "waits for 'a'"):
            executor.submit("true", Label="a", AfterLabel=label)
        with expect_error("InvalidArgs", "waits for 'a'"):
            Batch(client, "a").create_part(["true", "{}"], [1], {"AfterLabel": label})
    executor.submit("true", Label="c", AfterLabel="a")

    Batch(client, "c").Cancel()
    executor.submit("true", Label="a", AfterLabel="c")
    assert first.State == "waiting"


def test_retry_that_closes_label_cycle_is_refused(executor):
    executor.submit("true", Label="a", Held=True)
    executor.submit("true", Label="b", Held=True)
    cancelled = executor.submit("true", Label="b", AfterLabel="a")
    cancelled.Cancel()
    executor.submit("true", Label="a", AfterLabel="b")
    with expect_error("InvalidArgs", "waits for 'b'"):
        cancelled.Retry()
