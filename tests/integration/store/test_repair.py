"""The repair that executord(8) describes."""
from harness import Daemon
from harness.store import open_store, repair_store


def corrupt_and_repair_store(sandbox, daemon, text=None, tables=()):
    """Overwrites the page that contains `text`, or the root pages of `tables`, then repairs the store."""
    daemon.stop()
    with open_store(daemon.store) as connection:
        [[page_size]] = connection.execute("PRAGMA page_size")
        roots = dict(connection.execute("SELECT name, rootpage - 1 FROM sqlite_schema"))
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    with open(daemon.store, "r+b") as file:
        for page in [file.read().index(text) // page_size] if text else map(roots.get, tables):
            file.seek(page * page_size)
            file.write(b"\xff" * page_size)
    assert "executord(8)" in sandbox.run(Daemon.PROGRAM, status=1).stderr

    repair_store(sandbox, daemon.store)
    daemon.start()


def queue_tasks(ctl, daemon):
    ctl("create", "kept", "CorePoolSize=1")
    ctl("pause", "kept")
    daemon.connect().get_executor("kept").submit_many([["echo", f"item-{n}-"] for n in range(1, 501)])


def test_documented_commands_repair_corrupt_store(sandbox, daemon, ctl):
    queue_tasks(ctl, daemon)
    corrupt_and_repair_store(sandbox, daemon, b"item-250-")
    ids = [task["Id"] for task in ctl.json("tasks")]
    assert 250 not in ids and len(ids) > 400
    ctl("promote", 500)
    ctl("resume", "kept")
    assert ctl("logs", "-f", 500).stdout == "item-500-\n"


def test_ids_of_lost_tasks_are_not_reused(sandbox, daemon, ctl, client, executor):
    queue_tasks(ctl, daemon)
    corrupt_and_repair_store(sandbox, daemon, b"item-500-")
    assert client.manager.ListTasks({"Ids": [500]}) == []
    assert executor.submit("true").id == 501


def test_numbering_continues_after_counters_are_lost(sandbox, daemon, executor):
    first = executor.submit("true")
    first.wait()
    corrupt_and_repair_store(sandbox, daemon, tables=["high_water"])
    second = executor.submit("true")
    assert second.wait() == ("succeeded", 0)
    assert executor.list_ids(FinishedAfter=first.FinishSequence) == [second.id] == [2]


def test_lost_environment_is_not_replaced_by_that_of_another_task(sandbox, daemon, single_pool):
    single_pool.Pause()
    corrupt_task = single_pool.submit("/usr/bin/printenv", "SECRET", Environment=["SECRET=mine"])
    corrupt_and_repair_store(sandbox, daemon, tables=["blobs", "blob_data"])
    other = single_pool.submit("/usr/bin/printenv", "SECRET", Environment=["SECRET=theirs"])
    single_pool.Resume()
    assert (corrupt_task.wait()[0], corrupt_task.read_output()) == (
        "failed", b"") and "damaged" in corrupt_task.Error
    assert (other.wait()[0], other.read_output()) == ("succeeded", b"theirs\n")
