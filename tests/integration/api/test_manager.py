"""Creating, finding and removing executors."""
import pytest

from harness import HOUR, Typed, expect_error, wait_for


def test_executors_are_created_found_and_listed(any_client):
    manager = any_client.manager
    path = manager.CreateExecutor("1a-b_c.", {"CorePoolSize": 3})
    assert path == manager.GetExecutor("1a-b_c.") == "/org/executord/executor/_31a_2db_5fc_2e"
    assert any_client.get_executor("1a-b_c.").get("Name", "CorePoolSize", "RunState") == (
        "1a-b_c.", 3, "RUNNING")
    manager.CreateExecutor("z" * 64, {})
    manager.CreateExecutor("b", {})
    assert manager.ListExecutors() == [(name, any_client.get_executor(name).path)
                                       for name in ("1a-b_c.", "b", "default", "z" * 64)]


def test_invalid_or_duplicate_executor_is_not_created(client, single_pool):
    for name in "", "-a", "../a", "a b", "é", "a" * 65:
        with expect_error("InvalidArgs", "name"):
            client.create_executor(name)
    for settings in {"CorePoolSize": 2, "MaximumPoolSize": 1}, {"Colour": Typed("s", "red")}:
        with expect_error("InvalidArgs", *settings):
            client.create_executor("new", **settings)
    with expect_error("ExecutorExists", "single"):
        client.create_executor("single", CorePoolSize=2)
    assert client.list_executor_names() == ["default", "single"]
    assert single_pool.CorePoolSize == 1


def test_error_names_missing_executor(any_client):
    missing = any_client.get_executor("missing")
    for attempt in (lambda: any_client.manager.GetExecutor("missing"), lambda: missing.submit("true"),
                    lambda: any_client.manager.RemoveExecutor("missing"), lambda: missing.PoolSize):
        with expect_error("NoSuchExecutor", "missing"):
            attempt()


def test_tasks_are_found_by_id(any_client):
    task = any_client.get_executor("default").submit("true")
    assert (task.id, any_client.manager.GetTask(1)) == (1, "/org/executord/task/1")
    for id in 0, 2, 2**64 - 1:
        missing = any_client.get_task(id)
        for attempt in (lambda: any_client.manager.GetTask(id), missing.Cancel, missing.wait,
                        lambda: missing.Id):
            with expect_error("NoSuchTask", id):
                attempt()


def test_removal_deletes_history_and_ids_are_not_reused(daemon, client, single_pool):
    task = single_pool.submit("true")
    task.wait()
    client.manager.RemoveExecutor("single")
    assert client.list_executor_names() == ["default"]
    with expect_error("NoSuchTask"):
        task.State

    daemon.restart()
    assert client.list_executor_names() == ["default"]
    recreated = client.create_executor("single")
    assert recreated.ListTasks({}) == []
    assert recreated.submit("true").id > task.id


@pytest.mark.parametrize("state", ["waiting", "queued", "running"])
def test_executor_with_unfinished_task_cannot_be_removed(client, single_pool, latch, state):
    if state == "queued":
        single_pool.Pause()
    task = single_pool.submit(*latch.make_command(), DelayUSec=HOUR if state == "waiting" else 0)
    task.wait_for(State=state)
    with expect_error("Busy", "single"):
        client.manager.RemoveExecutor("single")
    task.Cancel()
    task.wait()
    client.manager.RemoveExecutor("single")


def test_executor_with_config_file_cannot_be_removed(sandbox, client):
    path = sandbox.write_config("filed", "[Executor]\nCorePoolSize=3\n")
    client.manager.Reload()
    assert client.get_executor("filed").Origins["CorePoolSize"] == str(path)
    with expect_error("Busy", "filed"):
        client.manager.RemoveExecutor("filed")


def test_default_executor_cannot_be_removed(client):
    with expect_error("Busy", "default"):
        client.manager.RemoveExecutor("default")
    assert client.list_executor_names() == ["default"]


def test_reload_reports_error_and_applies_valid_files(sandbox, client):
    bad = sandbox.write_config("bad", "[Executor]\nCorePoolSize=many\n")
    sandbox.write_config("good", "[Executor]\nCorePoolSize=3\n")
    with expect_error("InvalidArgs", f"{bad}:2: ", "many"):
        client.manager.Reload()
    [error] = client.manager.ConfigurationErrors
    assert error.startswith(f"{bad}:2: ")
    assert client.get_executor("good").CorePoolSize == 3


def test_object_manager_lists_only_executors(client, executor):
    client.watch_broadcasts()
    executor.submit("true")
    pool = client.create_executor("pool", CorePoolSize=3)
    path, interfaces = client.take_signal("InterfacesAdded")
    assert (path, interfaces[pool.interface]["CorePoolSize"]) == (pool.path, ("u", 3))

    objects = client.call("/org/executord", "org.freedesktop.DBus.ObjectManager", "GetManagedObjects")
    assert set(objects) == {executor.path, pool.path}

    client.manager.RemoveExecutor("pool")
    path, interfaces = client.take_signal("InterfacesRemoved")
    assert path == pool.path and pool.interface in interfaces


@pytest.mark.parametrize("direct", [False, True], ids=["bus", "direct"])
def test_ephemeral_executor_is_removed_when_last_client_disconnects(daemon, client, direct):
    holder = daemon.connect(direct)
    pool = holder.create_executor("pool", Ephemeral=True)
    pool.RetainHistory("batch")
    pool.check_output("true", Label="batch")
    pool.drain()
    assert "pool" in client.list_executor_names()
    holder.close()
    wait_for(client.list_executor_names, ["default"])
