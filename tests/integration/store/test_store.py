"""The store's files: earlier formats, corruption and content."""
import os
import tarfile

import pytest

from harness import HOUR, SECOND, SOURCE, Daemon, expect_error, wait_until
from harness.faults import list_all_tasks
from harness.store import execute_script


def read_store_files(daemon):
    """Returns the content of the database and its WAL. The shm and reserve files hold no data."""
    paths = daemon.store, daemon.store.with_name("store.db-wal")
    return {path.name: data for path in paths if path.exists() and (data := path.read_bytes())}


def test_version_1_store_loads_completely(sandbox, bus):
    """store-v1.tar.gz must not be regenerated: every release has to load it."""
    with tarfile.open(SOURCE / "tests/integration/store/store-v1.tar.gz") as archive:
        archive.extractall(sandbox.state)
    sandbox.write_config("filed", "invalid syntax")
    client = Daemon(sandbox).start().connect()
    terminated, paused, get_task = client.get_executor("done"), client.get_executor("held"), client.get_task

    terminated.wait_for(RunState="TERMINATED", RejectionPolicy="discard", KillGraceUSec=2 * SECOND)
    assert (paused.get("Paused", "Environment"),
            client.get_executor("filed").Nice) == ((True, ["B=two words"]), 7)
    assert get_task(10).wait() == ("lost", 125)
    assert {id: (t["State"], t["Code"], t["Cause"]) for id, t in list_all_tasks(client.manager).items()} == {
        1: ("succeeded", 0, ""), 2: ("succeeded", 0, ""), 3: ("failed", 3, ""),
        4: ("timed-out", 124, "timeout"), 5: ("cancelled", 125, "dependency"), 6: ("lost", 125, "vanished"),
        7: ("failed", 138, ""), 8: ("failed", 138, ""), 9: ("discarded", 75, "policy"),
        10: ("lost", 125, "vanished"), 11: ("queued", -1, ""), 12: ("waiting", -1, ""),
        13: ("waiting", -1, ""),
    }
    assert (terminated.list_ids(Label="greeting"), get_task(7).RetriedAs, get_task(11).Priority) == (
        [1], 8, 2)
    assert terminated.list_ids(FinishedAfter=get_task(7).FinishSequence) == [8, 9]
    assert (get_task(1).read_output(), get_task(2).read_error_output()) == (b"short\n", b"oops\n")
    assert get_task(2).read_output() == b"".join(b"%d\n" % n for n in range(1, 2001))
    with expect_error("Busy", 11):
        paused.submit("true", UniqueKey="key")

    paused.Resume()
    assert (get_task(12).wait(), get_task(12).read_output()) == (("succeeded", 0), b"caf\xe9\n")
    assert (get_task(11).read_output(), get_task(13).State) == (b"kept two words\ninput\n0027\n", "waiting")
    terminated.Revert()
    terminated.Start()
    copy = get_task(get_task(3).Retry())
    assert (copy.id, copy.wait(), copy.read_output()) == (15, ("failed", 3), b"kept\ninput")


def overwrite_bytes(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


CORRUPTIONS = {
    "header": (lambda daemon: overwrite_bytes(daemon.store, 0, b"garbage" * 20), "damaged"),
    "page": (lambda daemon: overwrite_bytes(daemon.store, 40 * 4096, b"\xff" * 4096 * 4), "damaged"),
    "cut short": (lambda daemon: os.truncate(daemon.store, 20 * 4096), "damaged"),
    "empty": (lambda daemon: os.truncate(daemon.store, 0), "empty"),
    "missing": (lambda daemon: daemon.store.unlink(), "missing"),
    "newer": (lambda daemon: execute_script(daemon.store, "PRAGMA user_version = 999"), "format 999, newer"),
    "foreign": (lambda daemon: execute_script(daemon.store, "PRAGMA application_id = 7"),
                "not one of executord's"),
    "table gone": (lambda daemon: execute_script(daemon.store, "DROP TABLE blob_data"), "damaged"),
}


@pytest.mark.parametrize("corruption, with_wal", [
    *((corruption, False) for corruption in CORRUPTIONS if corruption != "missing"),
    ("page", True), ("empty", True), ("missing", True)])
def test_unusable_store_is_reported_and_not_modified(sandbox, daemon, single_pool, corruption, with_wal):
    single_pool.Pause()
    single_pool.submit_many([["true", "a" * 200]] * 2000)
    if with_wal:
        daemon.restart()
        single_pool.Nice = 1
        daemon.crash()
    else:
        daemon.stop()
    corrupt_store, cause = CORRUPTIONS[corruption]
    corrupt_store(daemon)

    before = read_store_files(daemon)
    error = sandbox.run(Daemon.PROGRAM, status=1).stderr
    assert all(fragment in error for fragment in (str(daemon.store), cause, "move the directory away")), error
    assert read_store_files(daemon) == before


@pytest.mark.parametrize("corrupting_sql, state", [
    ("UPDATE tasks SET state = 77 WHERE id = 2", "lost"),
    ("UPDATE tasks SET state = 'x' WHERE id = 2", "lost"),
    ("UPDATE tasks SET executor = CAST(x'ff1b' AS TEXT) WHERE id = 2", "lost"),
    ("UPDATE tasks SET argv = substr(argv, 1, 8) WHERE id = 2", "failed"),
    ("DELETE FROM blob_data WHERE id = (SELECT environment FROM tasks WHERE id = 2)", "failed"),
    ("DELETE FROM blob_data WHERE id = (SELECT input FROM tasks WHERE id = 2)", "failed"),
])
def test_corrupt_task_fails_while_other_tasks_run(sandbox, daemon, client, single_pool, corrupting_sql,
                                                  state):
    single_pool.Pause()
    before, corrupt, after = (
        single_pool.submit("touch", f"ran-{n}", Environment=[f"N={n}", "PATH=/bin"], Input=b"%d" % n)
        for n in range(3))
    daemon.stop()
    execute_script(daemon.store, corrupting_sql)
    daemon.start()
    single_pool.Resume()

    assert [task.wait()[0] for task in (before, corrupt, after)] == ["succeeded", state, "succeeded"]
    assert sorted(os.listdir(sandbox.home)) == ["ran-0", "ran-2"]
    assert "damaged" in list_all_tasks(client.manager)[corrupt.id]["Error"]
    assert f"Task {corrupt.id} " in daemon.read_log()


def test_corrupt_setting_is_reported_and_other_settings_apply(daemon, single_pool):
    daemon.stop()
    settings = b"Nice=high\0CorePoolSize=5\0".hex()
    execute_script(daemon.store, f"UPDATE executors SET settings = x'{settings}';"
                                 " INSERT INTO executors (name) VALUES ('/')")
    daemon.start()
    assert single_pool.get("Nice", "CorePoolSize") == (0, 5)
    assert "setting is damaged" in daemon.read_log() and "executor is damaged" in daemon.read_log()


def test_ids_and_finish_sequences_are_not_reused(daemon, executor):
    last = executor.submit("true")
    last.wait()
    sequence = last.FinishSequence
    assert executor.Clean({}) == 1
    daemon.crash()
    daemon.start()
    task = executor.submit("true")
    task.wait()
    assert task.id > last.id and task.FinishSequence > sequence


def count_occurrences(daemon, text):
    return sum(data.count(text) for data in read_store_files(daemon).values())


def test_equal_environments_are_stored_once(daemon, single_pool):
    single_pool.Pause()
    for _ in range(3):
        single_pool.submit_many([["true"]] * 5, Environment=["NAME=a value to share"])
    daemon.stop()
    assert count_occurrences(daemon, b"a value to share") == 1


def test_environment_and_input_are_erased_when_unreferenced(daemon, executor):
    def submit(command, name, **options):
        return executor.submit(command, Environment=[f"KEY={name}-secret"],
                               Input=f"{name}-secret ".encode() * 5000, **options)

    waiting = submit("/bin/true", "shared", DelayUSec=HOUR)
    for command, name in ("/bin/true", "shared"), ("/bin/true", "success"), ("/bin/false", "failure"):
        submit(command, name).wait()
    wait_until(lambda: not count_occurrences(daemon, b"success-secret"), "the secret to be erased")
    assert count_occurrences(daemon, b"shared-secret") and count_occurrences(daemon, b"failure-secret")

    waiting.Cancel()
    executor.Clean({})
    daemon.stop()
    assert not count_occurrences(daemon, b"-secret")


def test_history_limit_applies_at_startup_and_reclaims_space(sandbox, daemon, single_pool):
    ids = single_pool.submit_many([["true", "a" * 1000]] * 5000, DelayUSec=HOUR)
    single_pool.CancelTasks({})
    daemon.stop()
    size = daemon.store.stat().st_size
    sandbox.write_config("single", "[Executor]\nHistoryLimit=10\n")
    daemon.start()
    wait_until(lambda: single_pool.list_ids() == ids[:10])  # CancelTasks goes in reverse order
    daemon.stop()
    assert daemon.store.stat().st_size < size / 10
