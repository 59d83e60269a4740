"""Listing, counting, cancelling and cleaning by filter, and the history limits."""
import pytest

from harness import HOUR, Typed, expect_error, wait_for
from harness.store import open_store


@pytest.fixture
def mixed_tasks(client, executor, single_pool, latch):
    """`single_pool`: 1 succeeded, 2 retried as 3, 4 running, 5 queued, 6 waiting. `executor`: 7."""
    single_pool.submit("true", Label="a").wait()
    failed = single_pool.submit("false", Label="b")
    failed.wait()
    client.get_task(failed.Retry()).wait()
    single_pool.submit(*latch.make_command(), Label="a").wait_for(State="running")
    single_pool.submit("true", Label="b")
    single_pool.submit("true", DelayUSec=HOUR)
    executor.submit("true", Label="a").wait()


def list_output_files(sandbox):
    return [path for path in sandbox.state.rglob("*") if path.is_file() and b"MARK" * 10 in path.read_bytes()]


def submit_long_output(executor, **options):
    task = executor.submit("sh", "-c", "yes MARK | tr -d '\\n' | head -c 100000", **options)
    task.wait()
    return task


def test_filters_match_same_tasks_in_list_and_count(single_pool, mixed_tasks):
    for filter, ids in [
        ({}, [1, 2, 3, 4, 5, 6]), ({"States": ["failed", "queued"]}, [2, 3, 5]),
        ({"States": ["running"]}, [4]), ({"States": ["waiting"]}, [6]),
        ({"Label": "a"}, [1, 4]), ({"Label": "%"}, []), ({"Label": ""}, [6]),
        ({"Label": "' OR 1 --"}, []), ({"Ids": [5, 7, 1, 1, 99, 2**64 - 1]}, [1, 5]), ({"Ids": []}, []),
        ({"Retried": True}, [2]), ({"Retried": False, "States": ["failed"]}, [3]),
        ({"AfterId": 2, "BeforeId": 5}, [3, 4]), ({"AfterId": 2**64 - 1}, []), ({"BeforeId": 0}, []),
        ({"BeforeId": 2**64 - 1, "Label": "b"}, [2, 3, 5]), ({"FinishedAfter": 0}, [1, 2, 3]),
        ({"FinishedAfter": 2**64 - 1}, []),
    ]:
        assert (single_pool.list_ids(**filter),
                sum(single_pool.CountTasks(filter).values())) == (ids, len(ids)), filter
    assert single_pool.CountTasks({}) == {"succeeded": 1, "failed": 2, "running": 1, "queued": 1,
                                          "waiting": 1}
    assert single_pool.list_ids(Limit=2, AfterId=1) == [2, 3]
    assert single_pool.list_ids(Limit=2, Reverse=True) == [6, 5]


def test_manager_filters_apply_to_all_executors(client, mixed_tasks):
    manager = client.manager
    assert [(task["Id"], task["Executor"]) for task in manager.ListTasks({"Label": "a"})] == [
        (1, "single"), (4, "single"), (7, "default")]
    assert manager.CountTasks({"Label": "a"}) == {"succeeded": 2, "running": 1}
    assert manager.Clean({"Label": "a"}) == 2
    assert manager.CancelTasks({"Label": "b"}) == 1
    assert manager.CountTasks({}) == {"failed": 2, "running": 1, "cancelled": 1, "waiting": 1}


def test_invalid_filter_is_reported_and_changes_nothing(single_pool, mixed_tasks):
    before = single_pool.CountTasks({})
    for method in single_pool.ListTasks, single_pool.CountTasks, single_pool.CancelTasks, single_pool.Clean:
        for filter, fragment in [({"Lable": Typed("s", "a")}, "Lable"), ({"States": ["done"]}, "done"),
                                 ({"AfterId": Typed("u", 1)}, "AfterId")]:
            with expect_error("InvalidArgs", fragment):
                method(filter)
    with expect_error("LimitsExceeded", "Ids"):
        single_pool.Clean({"Ids": list(range(10001))})
    assert single_pool.CountTasks({}) == before


def test_cancel_by_filter_starts_no_queued_task(sandbox, single_pool, blocking_task):
    single_pool.submit_many([["touch", "ran"]] * 50)
    assert single_pool.CancelTasks({"States": ["succeeded"]}) == 0
    assert single_pool.CancelTasks({}) == 51
    single_pool.drain()
    assert single_pool.CountTasks({}) == {"cancelled": 51}
    assert not (sandbox.home / "ran").exists()


def test_finished_after_pages_in_finish_order(single_pool, blocking_task, latch):
    first, second = single_pool.submit("true"), single_pool.submit("true")
    second.Cancel()
    first.Cancel()
    latch.release()
    blocking_task.wait()
    cursor, ids = 0, []
    while page := single_pool.ListTasks({"FinishedAfter": cursor, "Limit": 2}):
        ids += [task["Id"] for task in page]
        cursor = page[-1]["FinishSequence"]
    assert ids == [second.id, first.id, blocking_task.id]


def test_with_output_includes_only_complete_streams(executor, latch):
    executor.submit("sh", "-c", "echo out; echo error >&2", SeparateStderr=True).wait()
    submit_long_output(executor)
    executor.submit(*latch.make_command())
    short, long, running = executor.ListTasks({"WithOutput": True})
    assert (short["Output"], short["ErrorOutput"]) == (b"out\n", b"error\n")
    assert "Output" not in long and "Output" not in running
    assert "Output" not in executor.ListTasks({})[0]


def test_pages_are_bounded_in_entries(single_pool):
    single_pool.Pause()
    ids = single_pool.submit_many([["true"]] * 10001)
    assert single_pool.list_ids() == ids[:1000]
    page = single_pool.list_ids(Limit=2**32 - 1)
    assert 1000 < len(page) <= 10000 and page == ids[:len(page)]


@pytest.mark.system_limits
def test_pages_are_bounded_in_bytes(single_pool):
    single_pool.Pause()
    ids = [single_pool.submit("true", *["a" * 100000] * 19).id for _ in range(18)]
    listed = []
    while page := single_pool.list_ids(AfterId=max(listed, default=0)):
        assert len(page) <= 3
        listed += page
    assert listed == ids


def test_clean_deletes_finished_tasks_and_their_output(sandbox, single_pool, mixed_tasks, executor):
    task = submit_long_output(executor)
    assert list_output_files(sandbox)
    assert executor.Clean({"Ids": [task.id]}) == 1
    wait_for(lambda: list_output_files(sandbox), [])
    with expect_error("NoSuchTask"):
        task.OpenOutput()
    assert (single_pool.Clean({}), single_pool.list_ids(), executor.list_ids()) == (3, [4, 5, 6], [7])


def test_removing_executor_deletes_its_output(sandbox, client, single_pool):
    submit_long_output(single_pool)
    client.manager.RemoveExecutor("single")
    wait_for(lambda: list_output_files(sandbox), [])


def test_clean_skips_dependency_of_waiting_task(executor, single_pool, latch):
    dependency = single_pool.submit(*latch.make_command())
    waiting = executor.submit("true", After=[dependency.id], DelayUSec=HOUR)
    latch.release()
    dependency.wait()
    assert single_pool.Clean({}) == 0
    waiting.Cancel()
    assert single_pool.Clean({}) == 1


def test_oldest_successes_are_evicted_first(single_pool):
    single_pool.HistoryLimit = 3
    ids = single_pool.submit_many([["false"], ["true"], ["true"], ["true"], ["true"]])
    single_pool.drain()
    wait_for(single_pool.list_ids, [ids[0], ids[3], ids[4]])


def test_eviction_order_uses_finish_time(client, latch):
    pool = client.create_executor("pool", CorePoolSize=2)
    long = pool.submit(*latch.make_command())
    short = pool.submit_many([["true"]] * 3)
    client.get_task(short[-1]).wait()
    latch.release()
    long.wait()
    pool.HistoryLimit = 2
    wait_for(pool.list_ids, [long.id, short[-1]])


@pytest.mark.parametrize("limit, kept_count", [(20, 2), (5, 1)])
def test_old_failures_do_not_evict_all_new_successes(single_pool, limit, kept_count):
    failures = single_pool.submit_many([["false"]] * limit)
    successes = single_pool.submit_many([["true"]] * 5)
    single_pool.drain()
    single_pool.HistoryLimit = limit
    wait_for(single_pool.list_ids, failures[kept_count:] + successes[-kept_count:])


@pytest.mark.parametrize("limit", [{"HistoryLimit": 10}, {"HistoryBytes": 10 * 100}])
def test_owner_with_largest_share_is_evicted_first(daemon, single_pool, limit):
    small_share, medium_share, large_share = (single_pool.submit_many([["printf", "%100s"]] * count)
                                              for count in (2, 6, 20))
    single_pool.drain()
    daemon.stop()
    with open_store(daemon.store) as store:
        store.execute("UPDATE tasks SET owner = 1000 + (id > ?) + (id > ?)",
                      (small_share[-1], medium_share[-1]))
    daemon.start()
    single_pool.Configure(limit)
    wait_for(single_pool.list_ids, small_share + medium_share[-4:] + large_share[-4:])


def test_history_is_bounded_in_bytes_and_age(sandbox, single_pool):
    single_pool.HistoryBytes = 250000
    ids = [submit_long_output(single_pool).id for _ in range(4)]
    wait_for(single_pool.list_ids, ids[2:])
    single_pool.HistoryAgeUSec = 1000
    wait_for(single_pool.list_ids, [])
    wait_for(lambda: list_output_files(sandbox), [])


def test_input_of_failed_tasks_counts_toward_history_bytes(single_pool):
    single_pool.HistoryBytes = 250000
    ids = [single_pool.submit("false", Input=bytes([number]) * 100000).id for number in range(4)]
    wait_for(single_pool.list_ids, ids[2:])


def test_labelled_failures_are_exempt_from_default_limit_only(daemon, single_pool):
    single_pool.submit("true").wait()
    single_pool.submit("false", Label="batch").wait()
    daemon.stop()
    with open_store(daemon.store) as store:
        store.executescript("""
            CREATE TEMP TABLE copies AS
                WITH RECURSIVE n(i) AS (VALUES(1) UNION ALL SELECT i + 1 FROM n LIMIT 100010)
                SELECT tasks.* FROM tasks, n WHERE id = 2;
            UPDATE copies SET id = id + rowid, finish_sequence = finish_sequence + rowid;
            INSERT INTO tasks SELECT * FROM copies;
            UPDATE tasks SET finish_time = 1 WHERE id = 1""")
    daemon.start()
    wait_for(lambda: single_pool.CountTasks({}), {"failed": 100011})  # the success expires in the same pass
    single_pool.HistoryLimit = 100005
    wait_for(lambda: single_pool.CountTasks({}), {"failed": 100005})


def test_cancelled_labelled_tasks_are_exempt_from_limit(single_pool):
    single_pool.Pause()
    batch = single_pool.submit_many([["true"]] * 5, Label="batch")
    others = single_pool.submit_many([["true"]] * 3)
    single_pool.HistoryLimit = 1
    assert single_pool.CancelTasks({}) == 8
    wait_for(single_pool.list_ids, batch + others[:1])  # CancelTasks goes in reverse order
    assert single_pool.Clean({}) == 6


def test_retained_label_is_exempt_until_client_disconnects(daemon, single_pool):
    retaining_client = daemon.connect()
    retaining_client.get_executor("single").RetainHistory("kept")
    single_pool.HistoryLimit = 0
    ids = single_pool.submit_many([["true"]] * 2, Label="kept")
    single_pool.submit_many([["true"]] * 2)
    wait_for(single_pool.list_ids, ids)
    retaining_client.close()
    wait_for(single_pool.list_ids, [])


def test_removed_executor_limits_do_not_apply_to_recreated_executor(daemon, client, single_pool):
    probe_pool = client.create_executor("witness", HistoryLimit=0)
    single_pool.HistoryLimit = 0
    first_client, second_client = daemon.connect(), daemon.connect()
    for retaining_client in first_client, second_client:
        retaining_client.get_executor("single").RetainHistory("held")
    client.manager.RemoveExecutor("single")
    recreated = client.create_executor("single")
    task = recreated.submit("true")
    task.wait()
    first_client.close()

    # The second pass on `probe_pool` runs a full trim interval after any that the disconnect triggered.
    for _ in range(2):
        probe_pool.submit("true").wait()
        wait_for(probe_pool.list_ids, [])
    assert recreated.list_ids() == [task.id]


def submit_large_inputs(executor, count):
    executor.Pause()
    for i in range(count):
        executor.submit("true", Input=bytes([i]) * (4 << 20))


def test_large_inputs_are_deleted_in_batches(daemon):
    """A single transaction would block every submission and copy all the inputs to the WAL."""
    executor = daemon.connect(direct=True).get_executor("default")
    submit_large_inputs(executor, 10)
    assert executor.CancelTasks({}) == executor.Clean({}) == 10
    assert daemon.store.with_suffix(".db-wal").stat().st_size < 36 << 20


def test_space_of_large_inputs_is_reclaimed_on_success(daemon):
    executor = daemon.connect(direct=True).get_executor("default")
    submit_large_inputs(executor, 3)
    executor.Resume()
    executor.drain()
    daemon.stop()
    assert daemon.store.stat().st_size < 4 << 20
