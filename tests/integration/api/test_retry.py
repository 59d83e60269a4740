"""Retry and RetryWith: dependencies, options, and halt groups."""
import pytest

from harness import HOUR, SECOND, expect_error, wait_for, wait_until
from harness.store import query_store

SUCCESS = ("succeeded", 0)
FAILS_ONCE = "test -e $0 || ! touch $0"


@pytest.fixture
def pool(client):
    return client.create_executor("pool", CorePoolSize=4)


@pytest.fixture
def flaky_task(pool, latch):
    """A failed task, whose retry blocks on `latch` and then succeeds."""
    task = pool.submit(*latch.make_command(before="test -e marker || { touch marker; exit 1; }"))
    assert task.wait() == ("failed", 1)
    return task


def retry_task(task, **options):
    return task.client.get_task(task.RetryWith(options) if options else task.Retry())


def submit_finished(pool, *argv, **options):
    task = pool.submit(*argv, **options)
    task.wait()
    return task


def count_rows(daemon, table):
    return query_store(daemon.store, f"SELECT count(*) FROM {table}")[0][0]


@pytest.mark.parametrize("restarts", [False, True])
def test_retry_waits_for_retry_of_its_dependency(daemon, pool, flaky_task, latch, restarts):
    dependent = submit_finished(pool, "true", After=[flaky_task.id])
    if restarts:
        daemon.restart()
    with expect_error("Busy", f"depends on task {flaky_task.id}", "retry that one first"):
        dependent.Retry()
    first, second = retry_task(flaky_task), retry_task(dependent)
    latch.wait()
    if restarts:
        daemon.restart()
    assert second.WaitReason == f"after task {first.id}"
    latch.release()
    assert second.wait() == SUCCESS


def test_pipelined_retries_preserve_diamond_dependencies(client, pool, flaky_task, latch):
    left, right = pool.submit_many([["true"]] * 2, After=[flaky_task.id])
    bottom = submit_finished(pool, "true", After=[left, right])
    pool.drain()
    calls = [client.get_task(id).call_async("Retry") for id in (flaky_task.id, left, right, bottom.id)]
    top, left, right, bottom = (client.get_task(call.result()) for call in calls)
    assert [task.WaitReason for task in (left, right, bottom)] == [
        f"after task {top.id}", f"after task {top.id}", f"after task {left.id} and 1 more"]
    latch.release()
    assert bottom.wait() == SUCCESS


def test_retry_keeps_unfinished_dependencies(pool, latch):
    slow, failing = pool.submit(*latch.make_command()), pool.submit("sh", "-c", FAILS_ONCE, "marker")
    dependent = submit_finished(pool, "true", After=[slow.id, failing.id])
    retry_task(failing).wait()
    retried = retry_task(dependent)
    retried.Cancel()
    retried.wait()
    assert retry_task(retried).WaitReason == f"after task {slow.id}"


def test_new_dependency_follows_retries(daemon, pool, flaky_task, latch):
    cancelled = retry_task(flaky_task, DelayUSec=HOUR)
    cancelled.Cancel()
    cancelled.wait()
    assert submit_finished(pool, "true",
                           After=[flaky_task.id]).Error == f"Task {cancelled.id} did not succeed."

    latest = retry_task(cancelled)
    early = pool.submit("true", After=[flaky_task.id])
    latch.wait()
    daemon.restart()
    assert early.WaitReason == f"after task {latest.id}"
    latch.release()
    assert (early.wait(), pool.submit("true", After=[flaky_task.id]).wait()) == (SUCCESS, SUCCESS)


@pytest.mark.parametrize("succeeds", [False, True])
@pytest.mark.parametrize("deleted", [[0], [1], [2], [1, 2], [0, 1, 2]], ids=str)
def test_deleting_tasks_of_retry_chain_preserves_its_result(sandbox, pool, deleted, succeeds):
    chain = [submit_finished(pool, "test", "-e", "fixed")]
    dependent = submit_finished(pool, "true", After=[chain[0].id])
    for is_last in False, True:
        if is_last and succeeds:
            (sandbox.home / "fixed").touch()
        chain.append(retry_task(chain[-1]))
        chain[-1].wait()
    assert pool.Clean({"Ids": [chain[index].id for index in deleted]}) == len(deleted)

    if 0 not in deleted:
        state, _ = pool.submit("true", After=[chain[0].id]).wait()
        assert state == ("succeeded" if succeeds else "cancelled")
    if succeeds:
        assert retry_task(dependent).wait() == SUCCESS
    else:
        with expect_error("Busy", f"task {chain[2].id}", "deleted" if 2 in deleted else "retry that one"):
            dependent.Retry()


def test_dependency_rows_are_deleted_with_their_last_task(daemon, pool, flaky_task):
    first, second = pool.submit_many([["true"]] * 2, After=[flaky_task.id])
    pool.drain()
    pool.Clean({"Ids": [first]})
    assert count_rows(daemon, "dependencies") == 1
    retry_task(flaky_task, DelayUSec=HOUR).Cancel()
    pool.drain()
    pool.Clean({})
    assert (count_rows(daemon, "dependencies"), count_rows(daemon, "retries")) == (0, 0)


def test_retries_of_one_submission_share_their_dependencies(daemon, client, pool, select_size):
    def retry_all(ids):
        for start in range(0, len(ids), 100):
            yield from [client.get_task(id).call_async("Retry") for id in ids[start:start + 100]]

    count = select_size(2000, 100000)
    paused_pool = client.create_executor("held")
    paused_pool.Pause()
    dependencies = paused_pool.submit_many([["true"]] * count)
    dependents = pool.submit_many([["true"]] * count, After=dependencies)
    last = client.get_task(dependencies[-1])
    last.Cancel()
    pool.drain(600)
    for call in retry_all(dependents):
        with expect_error("Busy", last.id):
            call.result()

    last.Retry()
    copies = [call.result() for call in retry_all(dependents)]
    daemon.restart()
    assert count_rows(daemon, "dependencies") == count
    assert client.get_task(copies[-1]).WaitReason == f"after task {dependencies[0]} and {count - 1} more"


def test_satisfied_dependency_set_is_deleted(daemon, pool, latch):
    dependent = pool.submit("false", After=[pool.submit(*latch.make_command()).id])
    latch.release()
    dependent.wait()
    wait_for(lambda: count_rows(daemon, "dependencies"), 0)
    assert retry_task(dependent).wait() == ("failed", 1)


def test_retry_options_override_stored_options(pool):
    script = "echo $A $B $C; echo error >&2; test -z $SLOW || sleep 600; exit 1"
    task = submit_finished(pool, "sh", "-c", script, Priority=3, SeparateStderr=True,
                           Environment=["A=old", "B=old", "PATH=/usr/bin:/bin"])
    task = retry_task(task, Environment=["B=new", "C=new"], Retries=1)
    assert (task.wait(), task.read_output()) == (("failed", 1), b"old new new\n")
    assert task.get("Priority", "Attempt") == (3, 2)

    task = retry_task(task, Priority=0, Retries=0, SeparateStderr=False)
    assert (task.wait(), task.read_output()) == (("failed", 1), b"old new new\nerror\n")
    assert task.get("Priority", "Attempt") == (0, 1)
    task = retry_task(task, Environment=["SLOW=1"], TimeoutUSec=SECOND // 10)
    assert (task.wait(), retry_task(task).wait()) == (("timed-out", 124), ("timed-out", 124))


def test_retry_with_adds_dependencies_and_delay(daemon, pool, flaky_task):
    dependent = submit_finished(pool, "true", After=[flaky_task.id])
    with expect_error("InvalidArgs", "Label"):
        flaky_task.RetryWith({"Label": "other"})
    first, other = retry_task(flaky_task, DelayUSec=HOUR), pool.submit("true", DelayUSec=HOUR)
    with expect_error("NoSuchTask"):
        dependent.RetryWith({"After": [999]})
    second = retry_task(dependent, After=[other.id])
    daemon.restart()
    assert first.WaitReason.startswith("delayed")
    assert second.WaitReason == f"after task {first.id} and 1 more"


@pytest.mark.parametrize("options, expected", [({}, "failed"), ({"Input": b"stored"}, "succeeded")])
def test_retried_run_does_not_read_empty_input(client, pool, options, expected):
    id, state, _ = pool.Run(["sh", "-c", f"{FAILS_ONCE} && cat", "marker"], options)
    assert (state, retry_task(client.get_task(id)).wait()[0]) == ("failed", expected)


def test_failure_halts_only_its_group(client, single_pool):
    single_pool.Pause()
    ids = single_pool.submit_many([["true"], ["false"], ["true"], ["true"]], HaltGroup=2**64 - 1)
    ids += [single_pool.submit("true", HaltGroup=1).id, single_pool.submit("true").id]
    single_pool.Resume()
    single_pool.drain()
    assert [client.get_task(id).get("State", "Cause") for id in ids] == [
        ("succeeded", ""), ("failed", ""), *[("cancelled", "halt")] * 2, *[("succeeded", "")] * 2]
    assert retry_task(client.get_task(ids[2])).wait() == SUCCESS


def test_halt_survives_clean_and_restart(daemon, single_pool):
    failed = submit_finished(single_pool, "false", HaltGroup=7)
    single_pool.Pause()
    queued = single_pool.submit("true", HaltGroup=7)
    assert single_pool.Clean({"Ids": [failed.id]}) == 0
    daemon.restart()
    single_pool.Resume()
    wait_until(lambda: queued.get("State", "Cause") == ("cancelled", "halt"))
