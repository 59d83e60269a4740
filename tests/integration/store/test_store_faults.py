"""ENOSPC and EIO: submissions are rejected, no acknowledged task is lost, and the daemon recovers."""
import pytest

from harness import Daemon, expect_error, wait_until
from harness.disk import SmallDisk


@pytest.fixture
def disk(sandbox):
    return SmallDisk(sandbox)


@pytest.fixture
def daemon(sandbox, bus, request):
    if "disk" in request.fixturenames:
        return Daemon(sandbox).start(prefix=request.getfixturevalue("disk").prefix)
    return Daemon(sandbox).start(env=request.getfixturevalue("faults").environment)


def test_full_disk_keeps_results_and_suspends_queue(disk, daemon, client, single_pool, blocking_task, latch):
    queued, cancelled = single_pool.submit("head", "-c", 100000, "/dev/zero"), single_pool.submit("true")
    disk.fill_when_idle()
    with expect_error("Storage", "full", "store.db"):
        single_pool.submit("touch", "refused")
    latch.release()
    assert blocking_task.wait() == ("succeeded", 0)
    cancelled.Cancel()
    wait_until(lambda: "full" in queued.WaitReason and "full" in daemon.status)

    disk.filler_path.unlink()
    assert (queued.wait(), len(queued.read_output())) == (("succeeded", 0), 100000)
    client.manager.wait_for(StorageError="")
    assert single_pool.CountTasks({}) == {"succeeded": 2, "cancelled": 1}


def test_daemon_starts_and_cleans_on_full_disk(disk, daemon, executor):
    ids = executor.submit_many([["true", "a" * 1000]] * 3000, DelayUSec=10**12)
    assert executor.CancelTasks({}) == len(ids)
    daemon.stop()
    disk.fill()
    daemon.start(prefix=disk.prefix)
    assert executor.Clean({}) == len(ids)
    assert executor.check_output("echo", "ok") == b"ok\n"


@pytest.mark.parametrize("batch", [20, 700])
def test_disk_filled_by_store_can_be_cleaned(disk, client, single_pool, batch):
    single_pool.Pause()
    ids = []
    while not (reply := single_pool.SubmitMany([[b"true", b"a" * 8000]] * batch, {}))[1]:
        ids += reply[0]
    assert reply == (
        [], "org.executord.Error.Storage") and single_pool.list_ids(Limit=1, Reverse=True) == ids[-1:]
    assert single_pool.CancelTasks({}) == single_pool.Clean({}) == len(ids)
    client.manager.wait_for(StorageError="")
    assert len(single_pool.submit_many([["true", "a" * 8000]] * 500)) == 500


def test_output_exceeding_free_space_fails_task_and_can_be_cleaned(disk, executor):
    task = executor.submit("head", "-c", "30M", "/dev/zero")
    assert (task.wait()[0], task.Cause) == ("failed", "output") and "No space" in task.Error
    assert executor.Clean({}) == 1
    assert len(executor.check_output("head", "-c", "1M", "/dev/zero")) == 1 << 20


@pytest.mark.parametrize("fault", ["fail-write", "fail-sync"])
def test_io_error_delays_results_and_rejects_changes(faults, client, single_pool, blocking_task, latch,
                                                     fault):
    queued = single_pool.submit("true")
    with faults(fault, "store.db"):
        with expect_error("Storage", "I/O error"):
            single_pool.submit("true")
        with expect_error("Storage"):
            single_pool.QueueCapacity = 5
        latch.release()
        single_pool.wait_for(CompletedTaskCount=1)
        assert (blocking_task.State, queued.State) == ("running", "queued")
        wait_until(lambda: "I/O error" in client.manager.StorageError)

    assert blocking_task.wait() == queued.wait() == ("succeeded", 0)
    assert (single_pool.list_ids(), single_pool.QueueCapacity) == ([blocking_task.id, queued.id], 2**32 - 1)
    client.manager.wait_for(StorageError="")


@pytest.mark.parametrize("fault", ["fail-write", "fail-sync"])
def test_crash_during_io_error_keeps_results_and_drops_rejected_tasks(faults, daemon, single_pool,
                                                                      blocking_task, latch, fault):
    with faults(fault, "store.db"):
        latch.release()
        single_pool.wait_for(CompletedTaskCount=1)
        with expect_error("Storage"):
            single_pool.submit("true")
        daemon.crash()
    daemon.start()
    assert (blocking_task.wait(), single_pool.list_ids()) == (("succeeded", 0), [blocking_task.id])


def test_submission_with_failed_sync_is_not_recovered(faults, daemon, executor):
    kept = executor.submit("true")
    kept.wait()
    with faults("fail-sync", "store.db"):
        with expect_error("Storage"):
            executor.submit("true")
        daemon.crash()
    daemon.start()
    assert executor.list_ids() == [kept.id]


def test_rejected_submission_discards_no_queued_task(faults, single_pool, blocking_task, latch):
    single_pool.Configure({"QueueCapacity": 1, "RejectionPolicy": "discard-oldest"})
    oldest = single_pool.submit("true")
    with faults("fail-write", "store.db"), expect_error("Storage"):
        single_pool.submit("true")
    latch.release()
    assert oldest.wait() == ("succeeded", 0)


def test_storage_error_clears_without_new_requests(faults, client, executor):
    with faults("fail-write", "store.db"):
        with expect_error("Storage"):
            executor.submit("true")
        wait_until(lambda: client.manager.StorageError)
    client.manager.wait_for(StorageError="")


def test_daemon_stops_while_retryable_result_cannot_be_stored(faults, daemon, single_pool, latch):
    task = single_pool.submit(*latch.make_command("echo >>attempts", "test $(wc -l <attempts) = 2"),
                              Retries=1)
    latch.wait()
    with faults("fail-write", "store.db"):
        latch.release()
        single_pool.wait_for(CompletedTaskCount=1)
        daemon.stop()
    daemon.start()
    latch.wait(2)
    latch.release()
    assert (task.wait(), task.Attempt) == (("succeeded", 0), 2)
